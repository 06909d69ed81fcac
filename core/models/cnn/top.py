"""The top of a CNN that has a hidden layer. A patch tunes that layer, on the pooled filters."""

from collections.abc import Callable

import torch

from ...arrays import Array
from ...corpus.rows import Rows
from ..deep_top import DeepTop
from ..heads import Head
from ..model import Model
from .network import Weights


class HiddenTop(DeepTop):
    def __init__(
        self, head: Head, weights: Weights, pooled: Callable[[Rows], Array], with_hidden: Callable[[Array], Model]
    ) -> None:
        self.head, self.shape, self._pooled, self._with_hidden = head, weights.hidden.shape, pooled, with_hidden
        self.inputs, self.weight_size = len(weights.hidden), float((weights.hidden**2).mean() ** 0.5)
        self._hidden, self._hidden_bias, self._output, self._output_bias = map(
            torch.tensor, (weights.hidden, weights.hidden_bias, weights.output, weights.output_bias)
        )

    def states(self, rows: Rows) -> Array:
        return self._pooled(rows)

    def forward(self, states: torch.Tensor, patches: torch.Tensor) -> torch.Tensor:
        hidden = torch.bmm(states.expand(len(patches), -1, -1), self._hidden + patches) + self._hidden_bias
        outputs = hidden.relu() @ self._output.T + self._output_bias
        return torch.cat([-outputs, outputs], dim=2) if outputs.shape[2] == 1 else outputs

    def patched(self, patch: Array) -> Model:
        return self._with_hidden(self._hidden.numpy() + patch)
