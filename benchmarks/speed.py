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
Line = tuple[str, ...]


def compared(work: str, peer: str, seconds: float, peer_seconds: float, note: str) -> Line:
    """Return the line that sets despur's time beside a peer's."""
    return work, peer, f"{1000 * seconds:,.1f}", f"{1000 * peer_seconds:,.0f}", f"{peer_seconds / seconds:.1f}×", note


def counting(contest: Contest) -> Iterator[Line]:
    """Time the way from texts to counts of words, and check the counts against the slow twin of the tokenizer."""
    corpus = contest.corpus
    texts = corpus.texts.cells()
    rows = np.arange(len(corpus))
    frame = pl.DataFrame({"text": texts, "label": corpus.task.targets})

    def with_despur() -> tuple[Vocabulary, Counts]:
        tokens = tokenize(corpus.texts, corpus.tokens.vocabulary.tokenizer)
        counts = count_terms(tokens.ids, len(tokens.vocabulary), tokens.offsets, rows, corpus.task.targets, 2)
        return tokens.vocabulary, counts

    def with_polars() -> pl.DataFrame:
        words = frame.lazy().select("label", word=pl.col("text").str.to_lowercase().str.extract_all(r"\w+"))
        tokens = words.explode("word").with_columns(pl.col("word").cast(pl.Categorical))
        return tokens.group_by("word", "label").len().collect()

    vocabulary, counts = with_despur()
    counted = dict(zip(vocabulary.words, counts.occurrences.sum(axis=1), strict=True))
    expected = Counter(word for text in texts for word, _, _ in twin.default(text))
    require(counted == expected, "the counts are right")
    peers = {"`CountVectorizer`": lambda: CountVectorizer().fit_transform(texts), "Polars": with_polars}
    times = alternating({"despur": with_despur, **peers}, 21)
    for peer in peers:
        yield compared("Text to ids and counts", peer, times["despur"], times[peer], "counts equal the twin's")


def training(contest: Contest, packed: PackedTrainer) -> Iterator[Line]:
    """Time an epoch of despur's trainer and of two in PyTorch, and check that despur's model is as accurate."""
    peers = {
        "`nn.Conv1d`, padded to 75": contest.peer(bucketed=False),
        "Bucketed, fused Adam": contest.peer(bucketed=True),
    }
    trainers: dict[str, Any] = {"despur": packed, **peers}
    times: dict[str, list[float]] = {name: [] for name in trainers}
    logits: dict[str, list[Array]] = {name: [] for name in trainers}
    for epoch in range(EPOCHS):
        for name, trainer in trainers.items():
            times[name].append(seconds_of(partial(trainer.train, contest.order(epoch))))
            if trainer is packed:
                logits[name].append(PackedNetwork(packed.weights()).logits(contest.rows)[:, 0])
            else:
                logits[name].append(trainer.logits())
    accuracy, best_epoch = contest.accuracy(logits["despur"])
    seconds = statistics.median(times["despur"])
    for peer in peers:
        peer_accuracy, peer_epoch = contest.accuracy(logits[peer])
        require(accuracy > peer_accuracy - 0.01, f"the accuracy is within a point of {peer}")
        note = f"{accuracy:.1%} at epoch {best_epoch}; the peer {peer_accuracy:.1%} at {peer_epoch}"
        yield compared("A training epoch", peer, seconds, statistics.median(times[peer]), note)


def relevance(contest: Contest, weights: Weights) -> Iterator[Line]:
    """Time LRP beside Captum at its best batch size, and check that the two agree."""
    rows = contest.training_rows
    padded = PaddedRows(rows)

    def with_despur() -> Array:
        return PackedNetwork(weights).relevance(rows, Rule(), np.ones(len(rows), np.int32))[1]

    for peer, bucketed in (("Captum, padded to 75", False), ("Captum, bucketed", True)):
        by_size = {size: partial(captum_relevance, weights, padded, size, bucketed) for size in (64, 128, 256, 1024)}
        best_size = min(by_size, key=lambda size: seconds_of(by_size[size]))
        with_captum = by_size[best_size]
        # Where two windows tie to the last bit, the two libraries may round them apart.
        equal = np.isclose(with_despur(), with_captum(), atol=1e-3).mean()
        require(equal > 0.9999, "the relevance equals Captum's")
        times = alternating({"despur": with_despur, peer: with_captum}, 7)
        note = f"{equal:.3%} of tokens agree to 0.001; its best batch, {best_size}"
        yield compared("LRP of the training rows", peer, times["despur"], times[peer], note)


def ceilings(contest: Contest, weights: Weights) -> Iterator[Line]:
    """Yield the rates of the tokenizer and of the convolution, each beside the most that the machine can do."""
    texts = contest.corpus.texts
    tokenizer = contest.corpus.tokens.vocabulary.tokenizer
    memory = np.ones(1 << 27, np.int64)
    padded = pad(weights)[1]
    table = aligned(len(padded.embedding), padded.kernel[:, :, 0].size)
    square = torch.rand(2048, 2048)
    works = {
        "tokenizer": lambda: tokenize(texts, tokenizer),
        "memory": lambda: parallel(lambda part: memory[part].max(), thread_slices(len(memory))),
        "table": lambda: word_table(padded.embedding, padded.kernel, weights.embedding.shape[1], table),
        "product": lambda: square @ square,
    }
    # Bytes for the first two, and floating-point operations for the others.
    amounts = {
        "tokenizer": len(texts.data),
        "memory": memory.nbytes,
        "table": 2 * len(table) * weights.kernel.size,
        "product": 2 * len(square) ** 3,
    }
    rates = {name: amounts[name] / seconds / 1e9 for name, seconds in alternating(works, 11).items()}
    for name, unit, rate, ceiling in (
        ("Tokenizer", "GB/s", rates["tokenizer"], rates["memory"]),
        ("Convolution", "GFLOP/s", rates["table"], rates["product"]),
    ):
        yield name, f"{rate:.3g} {unit}", f"{ceiling:.3g} {unit}", f"{rate / ceiling:.1%}"


def main() -> None:
    """Print the table of peers, and that of the machine's ceilings."""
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
