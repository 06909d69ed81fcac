"""Prediction and relevance in torch, for a GPU. As on a CPU, the convolution is a look-up in a table of words.

Rows are packed without padding. Results gather on the device, and cross to the host once.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from despur.core.arrays import Array, blocks
from despur.core.models.batches import out_of_memory
from despur.core.models.model import Rule
from despur.core.models.words import Encoded

from .device_rows import DeviceRows, PackedRows, add_exactly, as_floats, window_offsets, windows_of
from .network import Weights

# A block has about so many activations of its filters, which is 500 MB. Larger ones would be no faster.
_BLOCK_ACTIVATIONS = 2**27
# Relevance by dimension is large, so it goes to the host in parts of so many tokens.
_PART_TOKENS = 131_072
_MAX_MODE = 2
"""What `torch.embedding_bag` calls the mode that also gives the winners."""


@dataclass(frozen=True)
class _WordTable:
    """Each word's product with each offset of each filter."""

    products: Tensor
    """(Words × offsets) × filters, for the words in use."""
    place_of_word: Tensor


@dataclass(frozen=True)
class _Forward:
    """The forward pass over a block of rows. Activations are taken before their ReLU."""

    packed: PackedRows
    table: _WordTable
    entries: Tensor
    """Slots × offsets: the rows of the table that each window adds up."""
    pooled: Tensor
    winners: Tensor
    """Rows × filters: the slot whose window won."""
    hidden: Tensor | None
    logits: Tensor


class TorchNetwork:
    """A network with fixed weights on any torch device."""

    def __init__(self, weights: Weights, device: str) -> None:
        self._device = device
        self._weights = {name: torch.tensor(array, device=device) for name, array in weights.named().items()}
        self._width, self._filters, self._dimensions = weights.kernel.shape

    def logits(self, rows: Encoded) -> Array:
        """Return rows × logits."""
        return self._run(rows)[0]

    def relevance(self, rows: Encoded, rule: Rule, targets: Array | None) -> tuple[Array, Array]:
        """Return the logits, and one value a token."""

        def by_token(forward: _Forward, factors: Tensor) -> Tensor:
            if rule.method == "sa":
                return self._by_dimension(forward, factors, rule).sum(dim=1)
            return self._by_token(forward, factors, rule)

        return self._run(rows, rule, targets, by_token)

    def by_dimension(self, rows: Encoded, rule: Rule, targets: Array | None) -> Iterator[tuple[slice, Array]]:
        """Give each part of the rows with its relevance, as tokens × dimensions."""

        def by_dimension(forward: _Forward, factors: Tensor) -> Tensor:
            return self._by_dimension(forward, factors, rule)

        for part in blocks(rows.offsets, _PART_TOKENS):
            bounds = rows.offsets[part.start : part.stop + 1]
            part_rows = Encoded(rows.ids[bounds[0] : bounds[-1]], bounds - bounds[0])
            part_targets = None if targets is None else targets[part]
            yield part, self._run(part_rows, rule, part_targets, by_dimension, (self._dimensions,))[1]

    @torch.no_grad()
    def _run(
        self,
        rows: Encoded,
        rule: Rule | None = None,
        targets: Array | None = None,
        explain: Callable[[_Forward, Tensor], Tensor] | None = None,
        value_shape: tuple[int, ...] = (),
    ) -> tuple[Array, Array]:
        """Return the logits, and for each token the value that `explain` gives its slot."""
        device = self._device
        try:
            on_device = DeviceRows(rows, device)
            table = self._table_for(on_device)
            all_targets = None if targets is None else torch.tensor(targets.astype(np.int64), device=device)
            logits = torch.empty((len(rows), len(self._weights["output"])), device=device)
            # The slots without a token write to one more place at the end.
            values = torch.empty((len(rows.ids) + 1 if explain else 1, *value_shape), device=device)
            for block in blocks(rows.offsets, _BLOCK_ACTIVATIONS // self._filters):
                numbers = torch.arange(block.start, block.stop, device=device)
                packed = on_device.packed(numbers, int(on_device.slot_counts[block].sum()), self._width)
                forward = self._forward(packed, table)
                logits[block] = forward.logits
                if rule and explain:
                    factors = self._factors(forward, rule, None if all_targets is None else all_targets[block])
                    values[packed.positions] = explain(forward, factors)
        except torch.cuda.OutOfMemoryError:
            raise out_of_memory("a block of rows") from None
        return logits.cpu().numpy(), values[:-1].cpu().numpy()

    def _table_for(self, rows: DeviceRows) -> _WordTable:
        """Multiply each word that the rows use with the filters, once. The margin's word 0 keeps place 0."""
        embedding = self._weights["embedding"]
        is_used = torch.zeros(len(embedding), dtype=torch.bool, device=self._device)
        is_used[rows.ids] = True
        products = embedding[is_used] @ self._weights["kernel"].flatten(0, 1).T
        return _WordTable(products.view(-1, self._filters), is_used.cumsum(dim=0) - 1)

    def _forward(self, packed: PackedRows, table: _WordTable) -> _Forward:
        """Sum each window from the table, keep each filter's best in each row, and run the dense layers."""
        weights = self._weights
        device = packed.ids.device
        places = windows_of(table.place_of_word[packed.ids][:, None], self._width)[:, 0] * packed.in_window
        entries = places * self._width + torch.arange(self._width, device=device)
        totals = functional.embedding_bag(entries, table.products, mode="sum")
        slots = torch.arange(len(totals), device=device)
        pooled, _, _, winners = torch.embedding_bag(totals, slots, packed.starts, False, _MAX_MODE)

        pooled = pooled + weights["kernel_bias"]
        hidden = pooled.relu() @ weights["hidden"] + weights["hidden_bias"] if weights["hidden"].numel() else None
        units = pooled if hidden is None else hidden
        logits = functional.linear(units.relu(), weights["output"], weights["output_bias"])
        return _Forward(packed, table, entries, pooled, winners, hidden, logits)

    def _by_token(self, forward: _Forward, factors: Tensor, rule: Rule) -> Tensor:
        """Return each slot's relevance by LRP. Only the tokens of the winning windows get any."""
        filters = torch.arange(self._filters, device=factors.device)[:, None]
        contributions = forward.table.products[forward.entries[forward.winners], filters]
        amounts = factors[..., None] * contributions
        if rule.delta:
            amounts = amounts + self._bias_shares(forward, factors, rule)
        return self._summed_by_slot(forward, amounts)

    def _by_dimension(self, forward: _Forward, factors: Tensor, rule: Rule) -> Tensor:
        """Return slots × dimensions of relevance."""
        packed = forward.packed
        slot_count = len(packed.ids)
        by_window = factors.new_zeros((slot_count, self._filters)).scatter_(0, forward.winners, factors)
        # The gradient has a margin on each side, for the windows that reach beyond the first and the last slot.
        gradient = factors.new_zeros((slot_count + self._width - 1, self._dimensions))
        for offset, kernel in enumerate(self._weights["kernel"]):
            gradient[offset : offset + slot_count] += (by_window @ kernel) * packed.in_window[:, offset, None]
        gradient = gradient[(self._width - 1) // 2 :][:slot_count]
        if rule.method == "sa":
            return gradient.square()
        relevance = gradient * self._weights["embedding"][packed.ids]
        if rule.delta:
            shares = self._summed_by_slot(forward, self._bias_shares(forward, factors, rule))
            relevance = relevance + shares[:, None] / self._dimensions
        return relevance

    def _bias_shares(self, forward: _Forward, factors: Tensor, rule: Rule) -> Tensor:
        """Return rows × filters × offsets: each filter's bias, shared evenly among the tokens of its winning window."""
        is_token = forward.packed.in_window[forward.winners]
        amounts = rule.delta * factors * (self._weights["kernel_bias"] + _stabiliser(forward.pooled, rule))
        return amounts[..., None] * is_token / is_token.sum(dim=2, keepdim=True).clamp(min=1)

    def _summed_by_slot(self, forward: _Forward, amounts: Tensor) -> Tensor:
        """Add rows × filters × offsets to the slots of the winning windows. Whatever is in a margin must be 0."""
        slot_count = len(forward.packed.ids)
        slots = (forward.winners[..., None] + window_offsets(self._width, amounts.device)).clamp(0, slot_count - 1)
        sums = torch.zeros(slot_count, dtype=torch.long, device=amounts.device)
        return as_floats(add_exactly(sums, slots.flatten(), amounts.flatten()))

    def _factors(self, forward: _Forward, rule: Rule, targets: Tensor | None) -> Tensor:
        """Return, for each filter, its relevance over its stabilised input under LRP, or the gradient under SA."""
        weights = self._weights
        logits = forward.logits
        if logits.shape[1] == 1:
            # A single logit speaks for the second label, and negated for the first.
            factors = 2.0 * (logits > 0 if targets is None else targets[:, None]) - 1
        else:
            chosen = logits.argmax(dim=1) if targets is None else targets
            factors = torch.zeros_like(logits).scatter_(1, chosen[:, None], 1)
        if rule.method == "lrp":
            factors = factors * logits / (logits + _stabiliser(logits, rule))
        if forward.hidden is None:
            return _descend(factors, weights["output"], weights["output_bias"], logits, forward.pooled, rule)
        factors = _descend(factors, weights["output"], weights["output_bias"], logits, forward.hidden, rule)
        return _descend(factors, weights["hidden"].T, weights["hidden_bias"], forward.hidden, forward.pooled, rule)


def _descend(factors: Tensor, weights: Tensor, bias: Tensor, above: Tensor, below: Tensor, rule: Rule) -> Tensor:
    """Go from the factors of a dense layer's outputs to those of the units that feed it."""
    if rule.method == "sa":
        return (factors @ weights) * (below > 0)
    bias_share = (factors * (bias + _stabiliser(above, rule))).sum(dim=1, keepdim=True) / below.shape[1]
    return (below.relu() * (factors @ weights) + rule.delta * bias_share) / (below + _stabiliser(below, rule))


def _stabiliser(totals: Tensor, rule: Rule) -> Tensor:
    """Return ε with the sign of each total."""
    return torch.where(totals >= 0, rule.epsilon, -rule.epsilon)
