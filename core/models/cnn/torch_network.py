"""Prediction and relevance in torch, for a GPU. Results gather on the device and cross to the host once."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from despur.core.arrays import Array, blocks
from despur.core.models.batches import by_length
from despur.core.models.model import Rule
from despur.core.models.words import Encoded

from .network import Weights
from .torch_layers import Activations, DeviceRows, Layers

_BATCH_TOKENS = 131_072


class TorchNetwork:
    def __init__(self, weights: Weights, device: str) -> None:
        self._layers, self._device = Layers(weights, device), device

    def logits(self, rows: Encoded) -> Array:
        return self._run(rows, None, None, summed=True)[0]

    def relevance(self, rows: Encoded, rule: Rule, targets: Array | None) -> tuple[Array, Array]:
        logits, values = self._run(rows, rule, targets, summed=True)
        return logits, values[:, 0]

    def by_dimension(self, rows: Encoded, rule: Rule, targets: Array | None) -> Iterator[tuple[slice, Array]]:
        for part in blocks(rows.offsets, _BATCH_TOKENS):
            bounds = rows.offsets[part.start : part.stop + 1]
            block = Encoded(rows.ids[bounds[0] : bounds[-1]], bounds - bounds[0])
            yield part, self._run(block, rule, None if targets is None else targets[part], summed=False)[1]

    @torch.no_grad()
    def _run(self, rows: Encoded, rule: Rule | None, targets: Array | None, summed: bool) -> tuple[Array, Array]:
        layers, device, on_device = self._layers, self._device, DeviceRows(rows, self._device)
        logits = torch.empty((len(rows), len(layers.output)), device=device)
        values = torch.empty((len(rows.ids) + 1 if rule else 1, 1 if summed else layers.kernel.shape[2]), device=device)

        def work(batch: Array) -> None:
            chosen = torch.tensor(batch, device=device)
            ids, real, positions = on_device.padded(chosen, on_device.longest(batch))
            vectors = layers.embedding[ids]
            forward = layers.forward(vectors, real)
            logits[chosen] = forward.logits
            if rule is not None:
                wanted = None if targets is None else torch.tensor(targets[batch].astype(np.int64), device=device)
                found = self._by_dimension(forward, vectors, real, rule, wanted)
                values[positions] = found.sum(dim=2, keepdim=True) if summed else found

        for _ in by_length(on_device.lengths, _BATCH_TOKENS, work):
            pass
        return logits.cpu().numpy(), values[:-1].cpu().numpy()

    def _by_dimension(
        self, forward: Activations, vectors: Tensor, real: Tensor, rule: Rule, targets: Tensor | None
    ) -> Tensor:
        layers, factors = self._layers, self._factors(forward, rule, targets)
        at_windows = factors.new_zeros((*real.shape, factors.shape[1])).scatter_(
            1, forward.winners[:, None], factors[:, None]
        )
        gradient = self._to_tokens(torch.einsum("btf,ofd->obtd", at_windows, layers.kernel))
        if rule.method == "sa":
            return gradient.square()
        if not rule.delta:
            return gradient * vectors
        amounts = (at_windows * (layers.kernel_bias + _stabiliser(forward.pooled, rule))[:, None]).sum(
            dim=2, keepdim=True
        )
        inputs = layers.windows(real[..., None].float()).sum(dim=3).clamp(min=1) * vectors.shape[2]
        return gradient * vectors + rule.delta * self._to_tokens((amounts / inputs).expand(layers.width, -1, -1, -1))

    def _to_tokens(self, by_offset: Tensor) -> Tensor:
        """Adds what each window holds for each of its offsets to the token that stands there."""
        width, rows, length, size = by_offset.shape
        total = by_offset.new_zeros((rows, length + width - 1, size))
        for offset in range(width):
            total[:, offset : offset + length] += by_offset[offset]
        return total[:, (width - 1) // 2 :][:, :length]

    def _factors(self, forward: Activations, rule: Rule, targets: Tensor | None) -> Tensor:
        layers, logits = self._layers, forward.logits
        if logits.shape[1] == 1:
            factors = 2.0 * (logits > 0 if targets is None else targets[:, None]) - 1
        else:
            factors = torch.zeros_like(logits).scatter_(
                1, (logits.argmax(dim=1) if targets is None else targets)[:, None], 1
            )
        if rule.method == "lrp":
            factors = factors * logits / (logits + _stabiliser(logits, rule))
        if forward.hidden is None:
            return _descend(factors, layers.output, layers.output_bias, logits, forward.pooled, rule)
        factors = _descend(factors, layers.output, layers.output_bias, logits, forward.hidden, rule)
        return _descend(factors, layers.hidden.T, layers.hidden_bias, forward.hidden, forward.pooled, rule)


def _descend(factors: Tensor, weights: Tensor, bias: Tensor, above: Tensor, below: Tensor, rule: Rule) -> Tensor:
    """From the factors of a dense layer's outputs to those of the units that feed it."""
    if rule.method == "sa":
        return (factors @ weights) * (below > 0)
    shared = (factors * (bias + _stabiliser(above, rule))).sum(dim=1, keepdim=True) / below.shape[1]
    return (below.relu() * (factors @ weights) + rule.delta * shared) / (below + _stabiliser(below, rule))


def _stabiliser(totals: Tensor, rule: Rule) -> Tensor:
    return torch.where(totals >= 0, rule.epsilon, -rule.epsilon)
