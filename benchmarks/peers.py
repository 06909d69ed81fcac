"""The thesis's network as people write it in PyTorch, for the benchmarks to stand beside."""

from collections.abc import Iterator
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from despur.core.arrays import Array
from despur.core.models.cnn.network import Weights
from despur.core.models.model import EPSILON
from despur.core.models.words import Encoded

# Every row is cut or padded to this many words.
LENGTH = 75
BATCH_SIZE = 64


class Head(nn.Module):
    """The network from word vectors to the logit: a convolution, max pooling and one hidden layer."""

    def __init__(self) -> None:
        super().__init__()
        self.convolution = nn.Conv1d(50, 250, 3, padding=1)
        self.first_relu = nn.ReLU()
        self.hidden = nn.Linear(250, 250)
        self.second_relu = nn.ReLU()
        self.output = nn.Linear(250, 1)

    def forward(self, vectors: Tensor, mask: Tensor | None = None) -> Tensor:
        """Return rows × 1 logits for rows × words × 50 vectors. With a mask, windows centred on padding never win."""
        windows = self.convolution(vectors.transpose(1, 2))
        masked = windows if mask is None else windows + mask
        pooled = self.first_relu(masked.max(dim=2).values)
        hidden = self.second_relu(self.hidden(pooled))
        return self.output(nn.functional.dropout(hidden, 0.2, self.training))

    @classmethod
    def of(cls, weights: Weights) -> Self:
        """Return the network with the weights of despur's CNN, ready to predict."""
        head = cls().eval()
        arrays = (weights.kernel.transpose(1, 2, 0), weights.kernel_bias, weights.hidden.T, weights.hidden_bias)
        for parameter, array in zip(head.parameters(), (*arrays, weights.output, weights.output_bias), strict=True):
            parameter.data = torch.tensor(np.ascontiguousarray(array))
        return head


class PaddedRows:
    """Word ids as one tensor of rows × `LENGTH`, padded with zeros."""

    def __init__(self, rows: Encoded, device: str = "cpu") -> None:
        self.lengths = np.diff(rows.offsets)
        ids = np.zeros((len(rows), LENGTH), np.int64)
        ids[np.arange(LENGTH) < self.lengths[:, None]] = rows.ids
        self.ids = torch.tensor(ids, device=device)

    def batches(self, order: Array, size: int, bucketed: bool) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield each batch's row numbers and ids.

        If `bucketed`, rows of like length go together, and are padded only to the longest of them.
        """
        starts = np.arange(0, len(order), size)
        if bucketed:
            order = order[np.argsort(self.lengths[order], kind="stable")]
            np.random.default_rng(int(order[0])).shuffle(starts)
        on_device = torch.tensor(order, device=self.ids.device)
        for start in starts.tolist():
            length = max(int(self.lengths[order[start : start + size]].max()), 1) if bucketed else LENGTH
            yield on_device[start : start + size], self.ids[on_device[start : start + size], :length]


class PlainTrainer:
    """The network with its embedding and Adam. If `bucketed`, it batches rows by length and fuses Adam's steps."""

    def __init__(self, words: int, rows: PaddedRows, labels: Array, bucketed: bool) -> None:
        torch.manual_seed(0)
        self.rows = rows
        self._bucketed = bucketed
        device = rows.ids.device
        self.network = nn.Sequential(nn.Embedding(words, 50, padding_idx=0), nn.Dropout(0.2), Head()).to(device)
        nn.init.uniform_(next(self.network.parameters()).data[1:], -0.05, 0.05)
        self._labels = torch.tensor(labels, dtype=torch.float32, device=device)
        self._optimiser = torch.optim.Adam(self.network.parameters(), fused=bucketed or None)

    def train(self, order: Array) -> None:
        """Train for one pass over the rows in that order."""
        self.network.train()
        for batch, ids in self.rows.batches(order, BATCH_SIZE, self._bucketed):
            self._optimiser.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(self.network(ids)[:, 0], self._labels[batch]).backward()
            self._optimiser.step()

    @torch.no_grad()
    def logits(self) -> Array:
        """Return the logit of every row."""
        self.network.eval()
        logits = torch.empty(len(self.rows.ids), device=self.rows.ids.device)
        for batch, ids in self.rows.batches(np.arange(len(logits)), BATCH_SIZE, self._bucketed):
            logits[batch] = self.network(ids)[:, 0]
        return logits.cpu().numpy()


def padding_mask(ids: Tensor) -> Tensor:
    """Return rows × 1 × words of what `Head` adds to its windows. An empty row keeps its first window."""
    is_padding = (ids == 0) & (torch.arange(ids.shape[1], device=ids.device) > 0)
    return is_padding[:, None] * -1e9


def captum_relevance(weights: Weights, rows: PaddedRows, batch_size: int, bucketed: bool) -> Array:
    """Return Captum's LRP relevance of each token for the second label."""
    from captum.attr import LRP
    from captum.attr._utils.lrp_rules import EpsilonRule

    head = Head.of(weights)
    embedding = torch.tensor(weights.embedding)
    relevance = torch.zeros(rows.ids.shape)
    for batch, ids in rows.batches(np.arange(len(rows.ids)), batch_size, bucketed):
        # Captum takes its rules off again after every call.
        for layer in (head.convolution, head.hidden, head.output):
            layer.rule = EpsilonRule(EPSILON)
        vectors = embedding[ids].requires_grad_()
        attributions = LRP(head).attribute(vectors, 0, additional_forward_args=padding_mask(ids))
        relevance[batch, : ids.shape[1]] = attributions.detach().sum(dim=2)
    return relevance[rows.ids != 0].numpy()
