"""The network in torch operations alone. A batch is padded to its longest row, and the padding is masked."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from despur.core.arrays import Array
from despur.core.models.words import Encoded

from .network import Weights


class DeviceRows:
    """The tokens stay on the device. Their lengths are also known here, so making a batch waits for nothing."""

    def __init__(self, rows: Encoded, device: str) -> None:
        self.lengths = np.diff(rows.offsets)
        self._ids = torch.tensor(np.append(rows.ids, 0), dtype=torch.int32, device=device)
        self._offsets = torch.tensor(rows.offsets, device=device)

    def longest(self, batch: Array) -> int:
        return max(int(self.lengths[batch].max()), 1)

    def padded(self, batch: Tensor, length: int) -> tuple[Tensor, Tensor, Tensor]:
        """The ids, whether each is a token, and its position among all tokens; padding points past the last."""
        positions = self._offsets[batch, None] + torch.arange(length, device=batch.device)
        real = positions < self._offsets[batch + 1, None]
        positions = positions.masked_fill(~real, len(self._ids) - 1)
        return self._ids[positions].long(), real, positions


@dataclass(frozen=True)
class Activations:
    """Taken before their ReLU."""

    pooled: Tensor
    winners: Tensor
    hidden: Tensor | None
    logits: Tensor


class Layers:
    def __init__(self, weights: Weights, device: str) -> None:
        self.tensors = {name: torch.tensor(array, device=device) for name, array in weights.named().items()}
        self.embedding, self.kernel, self.kernel_bias, self.hidden, self.hidden_bias, self.output, self.output_bias = (
            self.tensors.values()
        )
        self.width = len(self.kernel)

    def windows(self, values: Tensor) -> Tensor:
        """From rows × tokens × n to rows × tokens × n × offsets, with zeros for the margins."""
        return functional.pad(values, (0, 0, (self.width - 1) // 2, self.width // 2)).unfold(1, self.width, 1)

    def forward(self, vectors: Tensor, real: Tensor, dropout: float = 0.0) -> Activations:
        totals = torch.einsum("btdo,ofd->btf", self.windows(vectors), self.kernel)
        # An empty row keeps its first window, which sees only margin.
        counts = real | (torch.arange(real.shape[1], device=real.device) == 0)
        pooled, winners = totals.masked_fill(~counts[..., None], -torch.inf).max(dim=1)
        pooled = pooled + self.kernel_bias
        hidden = pooled.relu() @ self.hidden + self.hidden_bias if self.hidden.numel() else None
        last = functional.dropout(pooled.relu() if hidden is None else hidden.relu(), dropout, training=dropout > 0)
        return Activations(pooled, winners, hidden, functional.linear(last, self.output, self.output_bias))
