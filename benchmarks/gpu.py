"""The torch back end beside plain PyTorch on one GPU. Needs only torch and NumPy. The argument `cpu` tries it out."""

import sys
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from despur.core.arrays import Array
from despur.core.corpus.corpus import Corpus
from despur.core.models.cnn.network import Weights
from despur.core.models.cnn.torch_network import TorchNetwork
from despur.core.models.cnn.torch_trainer import TorchTrainer
from despur.core.models.model import EPSILON, Rule

from .contest import Contest
from .generated import generated_rows
from .measuring import alternating, print_table, require
from .peers import Head, PaddedRows, padding_mask


def stabilised(totals: Tensor) -> Tensor:
    """The same values, with a gradient that makes gradient × input the ε rule."""
    scaled = totals * (totals / (totals + torch.where(totals >= 0, EPSILON, -EPSILON))).detach()
    return scaled + (totals - scaled).detach()


def autograd_relevance(weights: Weights, rows: PaddedRows) -> Array:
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


def finished(device: str, work: Callable[[], object]) -> None:
    work()
    torch.zeros(1, device=device).item()


def main() -> None:
    device = sys.argv[1] if sys.argv[1:] else "cuda:0"
    if device != "cpu" and not torch.cuda.is_available():
        print("Skipped: PyTorch sees no CUDA GPU.")
        return
    texts, labels = zip(*generated_rows(10_000 if device == "cpu" else 100_000), strict=True)
    contest = Contest(Corpus.from_lists(texts, labels))
    ours, peer, order = (
        TorchTrainer(*contest.trainer_arguments(), device),
        contest.peer(False, device),
        contest.order(0),
    )
    epochs = {
        name: partial(finished, device, partial(own.train, order)) for name, own in (("ours", ours), ("peer", peer))
    }
    training, weights = alternating(epochs, 3), ours.weights()
    targets = np.ones(len(contest.rows), int)
    explanations: dict[str, Callable[[], Array]] = {
        "ours": lambda: TorchNetwork(weights, device).relevance(contest.rows, Rule(), targets)[1],
        "peer": partial(autograd_relevance, weights, peer.rows),
    }
    require(np.isclose(explanations["ours"](), explanations["peer"](), atol=1e-2).mean() > 0.99, "the relevance agrees")
    times = {"A training epoch": training, "LRP of the corpus": alternating(explanations, 5)}
    rows = (
        [work, f"{own['ours']:.3f}", f"{own['peer']:.3f}", f"{own['peer'] / own['ours']:.1f}×"]
        for work, own in times.items()
    )
    print_table(
        "CPU" if device == "cpu" else torch.cuda.get_device_name(device),
        ["Work", "despur, s", "Plain, s", "Ratio"],
        rows,
    )


if __name__ == "__main__":
    main()
