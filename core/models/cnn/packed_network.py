"""Prediction and relevance on a CPU. With fixed weights, the convolution is a look-up in a table of the words in
use.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from despur.core.arrays import Array, blocks
from despur.core.models.model import Rule, two_sided
from despur.core.models.words import Encoded
from despur.core.threads import parallel
from despur.ext import convolution, dense

from .network import Weights
from .padded import aligned, pad, product, word_table, zeros

Result = TypeVar("Result")

_TABLE_BYTES = 256_000_000
_BLOCK_TOKENS = 8_192


@dataclass(frozen=True)
class _Pass:
    """The forward pass over a block of rows. Activations are taken before their ReLU."""

    words: Array
    ids: Array
    offsets: Array
    pooled: Array
    winners: Array
    parts: Array | None
    hidden: Array | None
    logits: Array


@dataclass(frozen=True)
class _Span:
    """Rows that share a table, with their words numbered as in it."""

    first_row: int
    words: Array
    ids: Array
    offsets: Array
    table: Array


class PackedNetwork:
    def __init__(self, weights: Weights) -> None:
        self._net = pad(weights)[1]
        self._width, self._filters, self._dimensions = weights.kernel.shape
        self._units = weights.output.shape[1]
        self._hidden_back = np.ascontiguousarray(self._net.hidden.T)

    def logits(self, rows: Encoded) -> Array:
        return np.concatenate([logits for _, logits in self._map(rows, lambda forward, _: forward.logits)])

    def relevance(self, rows: Encoded, rule: Rule, targets: Array | None) -> tuple[Array, Array]:
        def explain(forward: _Pass, part: slice) -> tuple[Array, Array]:
            chosen = None if targets is None else targets[part]
            if rule.method == "sa":
                return forward.logits, self._by_dimension(forward, rule, chosen).sum(axis=1)
            return forward.logits, self._by_token(forward, rule, chosen)

        logits, values = zip(
            *(result for _, result in self._map(rows, explain, with_parts=rule.method == "lrp")), strict=True
        )
        return np.concatenate(logits), np.concatenate(values)

    def by_dimension(self, rows: Encoded, rule: Rule, targets: Array | None) -> Iterator[tuple[slice, Array]]:
        return self._map(
            rows, lambda forward, part: self._by_dimension(forward, rule, None if targets is None else targets[part])
        )

    def _map(
        self, rows: Encoded, work: Callable[[_Pass, slice], Result], with_parts: bool = False
    ) -> Iterator[tuple[slice, Result]]:
        def run(span: _Span, block: slice) -> tuple[slice, Result]:
            among_all = slice(span.first_row + block.start, span.first_row + block.stop)
            return among_all, work(self._forward(span, block, with_parts), among_all)

        for span in self._spans(rows):
            yield from parallel(partial(run, span), blocks(span.offsets, _BLOCK_TOKENS))

    def _spans(self, rows: Encoded) -> Iterator[_Span]:
        net, places = self._net, np.zeros(len(self._net.embedding), np.int32)
        columns = net.kernel.shape[0] * net.kernel.shape[1]
        fitting = _TABLE_BYTES // (4 * columns)
        for own in blocks(rows.offsets, 4_000_000 if len(places) <= fitting else 2 * fitting):
            words, ids, offsets = convolution.pack_rows(rows.ids, rows.offsets, np.arange(own.start, own.stop), places)
            table = word_table(net.embedding[words], net.kernel, self._dimensions, aligned(len(words), columns))
            yield _Span(own.start, words, ids, offsets, table)

    def _forward(self, span: _Span, block: slice, with_parts: bool) -> _Pass:
        net, bounds = self._net, span.offsets[block.start : block.stop + 1]
        ids, bounds = span.ids[bounds[0] : bounds[-1]], bounds - bounds[0]
        pooled = aligned(len(bounds) - 1, len(net.kernel_bias))
        winners = aligned(*pooled.shape).view(np.int32)
        parts = aligned(len(pooled), span.table.shape[1]) if with_parts else None
        convolution.pool_windows(span.table, ids, bounds, net.kernel_bias, pooled, winners, parts)
        hidden = product(np.maximum(pooled, 0), net.hidden, net.hidden_bias) if net.hidden.size else None
        logits = dense.project(pooled if hidden is None else hidden, net.output, net.output_bias)
        return _Pass(span.words, ids, bounds, pooled, winners, parts, hidden, logits)

    def _by_token(self, forward: _Pass, rule: Rule, targets: Array | None) -> Array:
        factors = self._factors(forward, rule, targets)
        relevance = np.empty(len(forward.ids), np.float32)
        assert forward.parts is not None
        convolution.winner_relevance(factors, forward.winners, forward.parts, forward.offsets, relevance)
        return relevance + self._bias_shares(forward, factors, rule) if rule.delta else relevance

    def _by_dimension(self, forward: _Pass, rule: Rule, targets: Array | None) -> Array:
        net, size = self._net, self._dimensions
        factors = self._factors(forward, rule, targets)
        # Here every token is a word of its own, after the margin's word 0.
        vectors = net.embedding[np.append(0, forward.words[forward.ids])]
        gradient, numbers = zeros(*vectors.shape), np.arange(1, len(vectors), dtype=np.int32)
        convolution.winner_gradients(
            factors,
            forward.winners,
            numbers,
            forward.offsets,
            vectors,
            net.kernel,
            gradient,
            aligned(*net.kernel.shape),
            0,
            vectors.shape[1],
        )
        if rule.method == "sa":
            return gradient[1:, :size] ** 2
        return gradient[1:, :size] * vectors[1:, :size] + self._bias_shares(forward, factors, rule)[:, None] / size

    def _factors(self, forward: _Pass, rule: Rule, targets: Array | None) -> Array:
        """For each filter: under LRP its relevance over its stabilised input, under SA the logit's gradient."""
        net, logits = self._net, forward.logits
        targets = two_sided(logits).argmax(axis=1) if targets is None else targets
        units, signs = (targets * 0, 2 * targets - 1) if logits.shape[1] == 1 else (targets, np.ones_like(targets))
        totals = logits[np.arange(len(units)), units][:, None]
        factors = signs[:, None].astype(np.float32)
        if rule.method == "lrp":
            factors = factors * totals / (totals + _stabiliser(totals, rule))
        share = factors * (net.output_bias[units, None] + _stabiliser(totals, rule))
        factors = factors * net.output[units]
        if forward.hidden is not None:
            self._descend(factors, share, forward.hidden, self._units, rule)
            if rule.delta:
                share = (factors * (net.hidden_bias + _stabiliser(forward.hidden, rule))).sum(axis=1, keepdims=True)
            factors = product(factors, self._hidden_back)
        self._descend(factors, share, forward.pooled, self._filters, rule)
        return factors

    @staticmethod
    def _descend(factors: Array, share: Array, totals: Array, count: int, rule: Rule) -> None:
        """From the weighted factors of the layer above to this layer's own. `share` is what its biases hand down."""
        if rule.method == "sa":
            dense.where_active(factors, totals)
            return
        dense.through_relu(factors, totals, rule.epsilon)
        if rule.delta:
            real = totals[:, :count]
            factors[:, :count] += rule.delta * share / count / (real + _stabiliser(real, rule))

    def _bias_shares(self, forward: _Pass, factors: Array, rule: Rule) -> Array:
        shares = np.zeros(len(forward.ids), np.float32)
        if rule.delta:
            amounts = np.float32(rule.delta) * factors * (self._net.kernel_bias + _stabiliser(forward.pooled, rule))
            convolution.spread_evenly(amounts, forward.winners, forward.offsets, self._width, shares)
        return shares


def _stabiliser(totals: Array, rule: Rule) -> Array:
    return np.where(totals >= 0, np.float32(rule.epsilon), np.float32(-rule.epsilon))
