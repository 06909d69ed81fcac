"""despur beside its peers on davidson, with the same threads. The answers are checked as well as timed."""

import statistics
import warnings
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import torch
from sklearn.feature_extraction.text import CountVectorizer

from despur.core.arrays import Array
from despur.core.corpus.counts import Counts, count_terms
from despur.core.corpus.tokens import tokenize
from despur.core.corpus.vocabulary import Vocabulary
from despur.core.models.cnn.network import Weights
from despur.core.models.cnn.packed_network import PackedNetwork
from despur.core.models.cnn.packed_trainer import PackedTrainer
from despur.core.models.cnn.padded import aligned, pad, word_table
from despur.core.models.heads import head_for
from despur.core.models.model import Rule
from despur.core.threads import parallel, thread_count, thread_slices
from tests.support.twins import tokenizer as twin

from .contest import Contest
from .corpora import load
from .measuring import alternating, hardware, print_table, require, seconds_of
from .peers import PaddedRows, captum_relevance

EPOCHS = 5
Row = tuple[str, ...]


def compared(work: str, peer: str, ours: float, theirs: float, note: str) -> Row:
    return work, peer, f"{1000 * ours:,.1f}", f"{1000 * theirs:,.0f}", f"{theirs / ours:.1f}×", note


def counting(contest: Contest) -> Iterator[Row]:
    corpus = contest.corpus
    texts, rows = corpus.texts.cells(), np.arange(len(corpus))
    frame = pl.DataFrame({"text": texts, "label": corpus.task.targets})

    def ours() -> tuple[Vocabulary, Counts]:
        tokens = tokenize(corpus.texts, corpus.tokens.vocabulary.tokenizer)
        return tokens.vocabulary, count_terms(
            tokens.ids, len(tokens.vocabulary), tokens.offsets, rows, corpus.task.targets, 2
        )

    def polars() -> pl.DataFrame:
        words = frame.lazy().select("label", word=pl.col("text").str.to_lowercase().str.extract_all(r"\w+"))
        return (
            words.explode("word")
            .with_columns(pl.col("word").cast(pl.Categorical))
            .group_by("word", "label")
            .len()
            .collect()
        )

    vocabulary, counts = ours()
    expected = Counter(word for text in texts for word, _, _ in twin.default(text))
    require(
        dict(zip(vocabulary.words, counts.occurrences.sum(axis=1), strict=True)) == expected, "the counts are right"
    )
    works = {"despur": ours, "`CountVectorizer`": lambda: CountVectorizer().fit_transform(texts), "Polars": polars}
    times = alternating(works, 21)
    for peer in list(works)[1:]:
        yield compared("Text to ids and counts", peer, times["despur"], times[peer], "counts equal the twin's")


def training(contest: Contest, ours: PackedTrainer) -> Iterator[Row]:
    peers = {"`nn.Conv1d`, padded to 75": contest.peer(False), "Bucketed, fused Adam": contest.peer(True)}
    trainers: dict[str, Any] = {"despur": ours, **peers}
    times: dict[str, list[float]] = {name: [] for name in trainers}
    logits: dict[str, list[Array]] = {name: [] for name in trainers}
    for epoch in range(EPOCHS):
        for name, trainer in trainers.items():
            times[name].append(seconds_of(partial(trainer.train, contest.order(epoch))))
            logits[name].append(
                PackedNetwork(ours.weights()).logits(contest.rows)[:, 0] if trainer is ours else trainer.logits()
            )
    accuracy, epoch = contest.accuracy(logits["despur"])
    for peer in peers:
        theirs, their_epoch = contest.accuracy(logits[peer])
        require(accuracy > theirs - 0.01, f"the accuracy is within a point of {peer}")
        note = f"{accuracy:.1%} at epoch {epoch}; the peer {theirs:.1%} at {their_epoch}"
        own, other = (statistics.median(times[name]) for name in ("despur", peer))
        yield compared("A training epoch", peer, own, other, note)


def relevance(contest: Contest, weights: Weights) -> Iterator[Row]:
    rows, padded = contest.training_rows, PaddedRows(contest.training_rows)

    def ours() -> Array:
        return PackedNetwork(weights).relevance(rows, Rule(), np.ones(len(rows), np.int32))[1]

    for peer, bucketed in (("Captum, padded to 75", False), ("Captum, bucketed", True)):
        sizes = {size: partial(captum_relevance, weights, padded, size, bucketed) for size in (64, 128, 256, 1024)}
        size = min(sizes, key=lambda size: seconds_of(sizes[size]))
        # Where two windows tie to the last bit, the two libraries may round them apart.
        equal = np.isclose(ours(), sizes[size](), atol=1e-3).mean()
        require(equal > 0.9999, "the relevance equals Captum's")
        times = alternating({"despur": ours, peer: sizes[size]}, 7)
        note = f"{equal:.3%} of tokens agree to 0.001; its best batch, {size}"
        yield compared("LRP of the training rows", peer, times["despur"], times[peer], note)


def ceilings(contest: Contest, weights: Weights) -> Iterator[Row]:
    texts, tokenizer = contest.corpus.texts, contest.corpus.tokens.vocabulary.tokenizer
    memory, net = np.ones(1 << 27, np.int64), pad(weights)[1]
    table, square = aligned(len(net.embedding), net.kernel[:, :, 0].size), torch.rand(2048, 2048)
    works = {
        "tokenizer": lambda: tokenize(texts, tokenizer),
        "memory": lambda: parallel(lambda part: memory[part].max(), thread_slices(len(memory))),
        "table": lambda: word_table(net.embedding, net.kernel, weights.embedding.shape[1], table),
        "product": lambda: square @ square,
    }
    amounts = len(texts.data), memory.nbytes, 2 * len(table) * weights.kernel.size, 2 * len(square) ** 3
    rates = [amount / seconds / 1e9 for amount, seconds in zip(amounts, alternating(works, 11).values(), strict=True)]
    for name, unit, (own, most) in (("Tokenizer", "GB/s", rates[:2]), ("Convolution", "GFLOP/s", rates[2:])):
        yield name, f"{own:.3g} {unit}", f"{most:.3g} {unit}", f"{own / most:.1%}"


def main() -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(thread_count())
    contest = Contest(load("davidson"))
    trainer = PackedTrainer(contest.learner(), contest.settings, head_for(contest.corpus.task))
    rows = [*counting(contest), *training(contest, trainer), *relevance(contest, trainer.weights())]
    print_table(hardware(), ["Work", "Beside", "despur, ms", "Peer, ms", "Ratio", "Check"], rows)
    title = "Beside reading memory, and beside PyTorch's product of two 2048 × 2048 matrices"
    print_table(title, ["Kernel", "Rate", "The machine", "Share"], ceilings(contest, trainer.weights()))


if __name__ == "__main__":
    main()
