"""despur on one card, beside plain PyTorch and plain transformers. It needs no corpus and no download.

The argument names the device. With `cpu` it is a rehearsal on tiny models, whose figures mean nothing.
"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from despur.core.arrays import Array
from despur.core.compute.resources import Resources
from despur.core.corpus.corpus import Corpus
from despur.core.models.cnn.network import Weights
from despur.core.models.cnn.stack_trainer import StackTrainer
from despur.core.models.cnn.torch_network import TorchNetwork
from despur.core.models.heads import head_for
from despur.core.models.model import EPSILON, Rule

from .contest import Contest
from .generated import generated_rows
from .host import PLAIN_SCRIPT, write_csv
from .measuring import DESPUR, alternating, cost_of, print_table, require
from .peers import BATCH_SIZE, Head, PaddedRows, padding_mask
from .random_models import tokenizer_for, write_model


@dataclass(frozen=True)
class Sizes:
    """How much work each line of the table is."""

    cnns: int = 16
    cnn_rows: int = 20_000
    explained_rows: int = 200_000
    audited_rows: int = 20_000
    pairs: int = 4_000
    production_rows: int = 200
    encoder: str = "MiniLM"
    reward_model: str = "1B decoder"
    fixed_model: str = "BERT-base"
    rounds: int = 3


REHEARSAL = Sizes(2, 600, 600, 300, 150, 60, "tiny", "tiny decoder", "tiny", 1)


@dataclass(frozen=True)
class Line:
    """One line of the table. It holds if despur's time over the other's is no more than `most`."""

    work: str
    beside: str
    ours: float
    theirs: float
    most: float

    def cells(self) -> list[str]:
        """Return the line, with a ratio under 1 as a speed-up."""
        ratio = self.ours / self.theirs
        if self.most <= 1:
            figures = [f"{1 / ratio:.1f}× as fast", f"{1 / self.most:g}×"]
        else:
            figures = [f"{ratio:.1f} passes", f"At most {self.most:g}"]
        verdict = "holds" if ratio <= self.most else "MISSED"
        return [self.work, self.beside, f"{self.ours:.3g}", f"{self.theirs:.3g}", *figures, verdict]


def stabilised(totals: Tensor) -> Tensor:
    """Return the same values, with a gradient that makes gradient × input the ε rule."""
    scaled = totals * (totals / (totals + torch.where(totals >= 0, EPSILON, -EPSILON))).detach()
    return scaled + (totals - scaled).detach()


def autograd_relevance(weights: Weights, rows: PaddedRows) -> Array:
    """Return one value a token by LRP, through autograd on padded batches."""
    device = rows.ids.device
    head, embedding = Head.of(weights).requires_grad_(False).to(device), torch.tensor(weights.embedding, device=device)
    for layer in (head.convolution, head.hidden, head.output):
        layer.register_forward_hook(lambda _, __, totals: stabilised(totals))
    relevance = torch.zeros(rows.ids.shape, device=device)
    for batch, ids in rows.batches(np.arange(len(rows.ids)), 1_024, bucketed=False):
        vectors = embedding[ids].requires_grad_()
        [gradient] = torch.autograd.grad(head(vectors, padding_mask(ids)).sum(), vectors)
        relevance[batch] = (vectors.detach() * gradient).sum(dim=2)
    return relevance[rows.ids != 0].cpu().numpy()


def contest_of(rows: int) -> Contest:
    """Return so many generated rows, ready for the CNN and its peer."""
    texts, labels = zip(*generated_rows(rows), strict=True)
    return Contest(Corpus.from_lists(texts, labels))


def timed(device: str, ours: Callable[[], object], theirs: Callable[[], object], rounds: int) -> tuple[float, float]:
    """Return the median seconds of each after one run to warm up, up to when the device has finished."""

    def finish(work: Callable[[], object]) -> None:
        work()
        torch.zeros(1, device=device).item()

    works = {"ours": partial(finish, ours), "theirs": partial(finish, theirs)}
    alternating(works, 1)
    seconds = alternating(works, rounds)
    return seconds["ours"], seconds["theirs"]


def cnn_lines(device: str, sizes: Sizes) -> Iterator[Line]:
    """Time an epoch of several CNNs, and the relevance of a corpus."""
    contest = contest_of(sizes.cnn_rows)
    learners = [contest.learner(seed) for seed in range(sizes.cnns)]
    stack = StackTrainer(learners, contest.settings, head_for(contest.corpus.task), device)
    peers = [contest.peer(False, device) for _ in learners]
    orders = np.array([contest.order(seed) for seed in range(sizes.cnns)])
    orders = orders[:, : orders.shape[1] // BATCH_SIZE * BATCH_SIZE]
    batches = orders.reshape(sizes.cnns, -1, BATCH_SIZE).swapaxes(0, 1)

    def one_after_another() -> None:
        for peer, order in zip(peers, orders, strict=True):
            peer.train(order)

    seconds = timed(device, partial(stack.train, batches), one_after_another, sizes.rounds)
    yield Line(f"An epoch of {sizes.cnns} CNNs", "Plain PyTorch, one after another", *seconds, most=1 / 10)

    weights = stack.weights(0)
    texts, labels = zip(*generated_rows(sizes.explained_rows, seed=1), strict=True)
    other = Corpus.from_lists(texts, labels)
    rows = contest.words.encode(other.tokens)
    targets = np.ones(len(rows), int)

    def ours() -> Array:
        return TorchNetwork(weights, device).relevance(rows, Rule(), targets)[1]

    theirs = partial(autograd_relevance, weights, PaddedRows(rows, device))
    # By default cuDNN rounds a convolution's inputs to 10 bits, so that other windows win. It is timed with that.
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        require(np.isclose(ours(), theirs(), atol=1e-2).mean() > 0.99, "the relevance agrees")
    yield Line(f"LRP of {len(rows):,} rows", "Plain autograd", *timed(device, ours, theirs, sizes.rounds), most=1 / 20)


def transformer_lines(device: str, sizes: Sizes, folder: Path) -> Iterator[Line]:
    """Time two audits and a fix, each as a whole process."""
    rows = list(generated_rows(sizes.audited_rows))
    tokenizer = tokenizer_for(text for text, _ in rows)
    corpus = write_csv(folder / "rows.csv", ("text", "label"), rows)
    production = write_csv(folder / "production.csv", ("text", "label"), generated_rows(sizes.production_rows, seed=1))
    # A prompt is two generated rows long, and an answer five.
    texts = [text for text, _ in generated_rows(12 * sizes.pairs, seed=2)]
    records = (texts[start : start + 12] for start in range(0, len(texts), 12))
    pair_rows = ([" ".join(part) for part in (record[:2], record[2:7], record[7:])] for record in records)
    pairs = write_csv(folder / "pairs.csv", ("prompt", "chosen", "rejected"), pair_rows)

    def seconds_of(workspace: str, *arguments: object) -> float:
        # A fix that proves no gain has done all its work, and exits 1.
        options = ("--device", device, "-w", folder / workspace)
        return cost_of(*DESPUR, *arguments, *options, statuses=(0, 1)).seconds

    for shape, path in ((sizes.encoder, corpus), (sizes.reward_model, pairs)):
        model = write_model(folder / shape, shape, tokenizer, device, is_reward=path == pairs)
        audit = seconds_of(f"audit of {shape}", "audit", path, "--model", f"hf:{model}")
        one_pass = cost_of(*PLAIN_SCRIPT, "predict", model, path, device).seconds
        size = f"{sizes.pairs:,} pairs" if path == pairs else f"{len(rows):,} rows"
        yield Line(f"`audit` of {shape}, {size}", "One plain pass", audit, one_pass, most=4)

    model = write_model(folder / "live", sizes.fixed_model, tokenizer, device)
    fix = seconds_of("fix", "fix", "--model", model, "--production", production, "--out", folder / "fixed")
    retraining = cost_of(*PLAIN_SCRIPT, "train", model, corpus, device).seconds
    work = f"`fix` of {sizes.fixed_model}, {sizes.production_rows} rows"
    yield Line(work, f"Retraining on {len(rows):,} rows", fix, retraining, most=1)


def main() -> None:
    """Print the table as Markdown."""
    [device, *_] = Resources(sys.argv[1] if sys.argv[1:] else "cuda").devices
    sizes = REHEARSAL if device == "cpu" else Sizes()
    title = "A rehearsal on the CPU" if device == "cpu" else torch.cuda.get_device_name(device)
    with tempfile.TemporaryDirectory() as scratch:
        lines = chain(cnn_lines(device, sizes), transformer_lines(device, sizes, Path(scratch)))
        columns = ["Work", "Beside", "despur, s", "The other, s", "Ratio", "Must", ""]
        print_table(f"{title}, torch {torch.__version__}", columns, (line.cells() for line in lines))


if __name__ == "__main__":
    main()
