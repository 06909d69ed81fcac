"""Prediction and relevance on a CPU. With fixed weights, the convolution is a look-up in a table of words."""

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

# The most memory for one table, and the most tokens that share one.
_TABLE_BYTES = 256_000_000
_SPAN_TOKENS = 4_000_000
# A thread takes so many tokens at a time.
_BLOCK_TOKENS = 8_192


@dataclass(frozen=True)
class _Pass:
    """The forward pass over a block of rows. Activations are taken before their ReLU."""

    words: Array
    ids: Array
    offsets: Array
    pooled: Array
    winners: Array
    """Rows × filters: the place in the row of the window that won."""
    parts: Array | None
    """What each offset of the winning window added to each filter. Only LRP needs it."""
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
    """A network with fixed weights, run by the kernels."""

    def __init__(self, weights: Weights) -> None:
        self._net = pad(weights)[1]
        self._width, self._filters, self._dimensions = weights.kernel.shape
        self._units = weights.output.shape[1]
        self._hidden_back = np.ascontiguousarray(self._net.hidden.T)

    def logits(self, rows: Encoded) -> Array:
        """Return rows × logits."""
        return np.concatenate([logits for _, logits in self._map(rows, lambda forward, _: forward.logits)])

    def relevance(self, rows: Encoded, rule: Rule, targets: Array | None) -> tuple[Array, Array]:
        """Return the logits, and one value a token."""

        def explain(forward: _Pass, block: slice) -> tuple[Array, Array]:
            block_targets = None if targets is None else targets[block]
            if rule.method == "sa":
                return forward.logits, self._by_dimension(forward, rule, block_targets).sum(axis=1)
            return forward.logits, self._by_token(forward, rule, block_targets)

        results = [result for _, result in self._map(rows, explain, with_parts=rule.method == "lrp")]
        logits, relevance = zip(*results, strict=True)
        return np.concatenate(logits), np.concatenate(relevance)

    def by_dimension(self, rows: Encoded, rule: Rule, targets: Array | None) -> Iterator[tuple[slice, Array]]:
        """Give each block of rows with its relevance, as tokens × dimensions."""

        def explain(forward: _Pass, block: slice) -> Array:
            return self._by_dimension(forward, rule, None if targets is None else targets[block])

        return self._map(rows, explain)

    def _map(
        self, rows: Encoded, work: Callable[[_Pass, slice], Result], with_parts: bool = False
    ) -> Iterator[tuple[slice, Result]]:
        """Run the forward pass on blocks of rows in parallel, and give each block with what `work` makes of it."""

        def run(span: _Span, block: slice) -> tuple[slice, Result]:
            among_all = slice(span.first_row + block.start, span.first_row + block.stop)
            return among_all, work(self._forward(span, block, with_parts), among_all)

        for span in self._spans(rows):
            yield from parallel(partial(run, span), blocks(span.offsets, _BLOCK_TOKENS))

    def _spans(self, rows: Encoded) -> Iterator[_Span]:
        """Cut the rows into runs whose distinct words fit in one table."""
        net = self._net
        places = np.zeros(len(net.embedding), np.int32)
        columns = net.kernel.shape[0] * net.kernel.shape[1]
        fitting_words = _TABLE_BYTES // (4 * columns)
        # Far fewer than half of a run's tokens are distinct words.
        span_tokens = _SPAN_TOKENS if len(places) <= fitting_words else 2 * fitting_words
        for span in blocks(rows.offsets, span_tokens):
            words, ids, offsets = convolution.pack_rows(
                rows.ids, rows.offsets, np.arange(span.start, span.stop), places
            )
            table = word_table(net.embedding[words], net.kernel, self._dimensions, aligned(len(words), columns))
            yield _Span(span.start, words, ids, offsets, table)

    def _forward(self, span: _Span, block: slice, with_parts: bool) -> _Pass:
        """Pool each row's windows from the table, and run the dense layers."""
        net = self._net
        bounds = span.offsets[block.start : block.stop + 1]
        ids = span.ids[bounds[0] : bounds[-1]]
        offsets = bounds - bounds[0]
        pooled = aligned(len(offsets) - 1, len(net.kernel_bias))
        winners = aligned(*pooled.shape).view(np.int32)
        parts = aligned(len(pooled), span.table.shape[1]) if with_parts else None
        convolution.pool_windows(span.table, ids, offsets, net.kernel_bias, pooled, winners, parts)
        hidden = product(np.maximum(pooled, 0), net.hidden, net.hidden_bias) if net.hidden.size else None
        logits = dense.project(pooled if hidden is None else hidden, net.output, net.output_bias)
        return _Pass(span.words, ids, offsets, pooled, winners, parts, hidden, logits)

    def _by_token(self, forward: _Pass, rule: Rule, targets: Array | None) -> Array:
        """Return each token's relevance by LRP. Only the tokens of the winning windows get any."""
        factors = self._factors(forward, rule, targets)
        relevance = np.empty(len(forward.ids), np.float32)
        assert forward.parts is not None
        convolution.winner_relevance(factors, forward.winners, forward.parts, forward.offsets, relevance)
        return relevance + self._bias_shares(forward, factors, rule) if rule.delta else relevance

    def _by_dimension(self, forward: _Pass, rule: Rule, targets: Array | None) -> Array:
        """Return tokens × dimensions of relevance."""
        net = self._net
        factors = self._factors(forward, rule, targets)
        # Here every token is a word of its own, after the margin's word 0.
        vectors = net.embedding[np.append(0, forward.words[forward.ids])]
        ids = np.arange(1, len(vectors), dtype=np.int32)
        gradient = zeros(*vectors.shape)
        unused = aligned(*net.kernel.shape)
        convolution.winner_gradients(
            factors, forward.winners, ids, forward.offsets, vectors, net.kernel, gradient, unused, 0, vectors.shape[1]
        )
        gradient = gradient[1:, : self._dimensions]
        if rule.method == "sa":
            return gradient**2
        bias_shares = self._bias_shares(forward, factors, rule)[:, None] / self._dimensions
        return gradient * vectors[1:, : self._dimensions] + bias_shares

    def _factors(self, forward: _Pass, rule: Rule, targets: Array | None) -> Array:
        """Return, for each filter, its relevance over its stabilised input under LRP, or the gradient under SA."""
        net = self._net
        logits = forward.logits
        if targets is None:
            targets = two_sided(logits).argmax(axis=1)
        if logits.shape[1] == 1:
            # A single logit speaks for the second label, and negated for the first.
            outputs = np.zeros_like(targets)
            signs = 2 * targets - 1
        else:
            outputs = targets
            signs = np.ones_like(targets)
        totals = logits[np.arange(len(outputs)), outputs][:, None]
        factors = signs[:, None].astype(np.float32)
        if rule.method == "lrp":
            factors = factors * totals / (totals + _stabiliser(totals, rule))
        from_biases = factors * (net.output_bias[outputs, None] + _stabiliser(totals, rule))
        factors = factors * net.output[outputs]
        if forward.hidden is not None:
            _descend(factors, from_biases, forward.hidden, self._units, rule)
            if rule.delta:
                from_biases = (factors * (net.hidden_bias + _stabiliser(forward.hidden, rule))).sum(
                    axis=1, keepdims=True
                )
            factors = product(factors, self._hidden_back)
        _descend(factors, from_biases, forward.pooled, self._filters, rule)
        return factors

    def _bias_shares(self, forward: _Pass, factors: Array, rule: Rule) -> Array:
        """Return what each token gets of the biases of the filters whose winning window it is in."""
        shares = np.zeros(len(forward.ids), np.float32)
        if rule.delta:
            amounts = np.float32(rule.delta) * factors * (self._net.kernel_bias + _stabiliser(forward.pooled, rule))
            convolution.spread_evenly(amounts, forward.winners, forward.offsets, self._width, shares)
        return shares


def _descend(factors: Array, from_biases: Array, totals: Array, unit_count: int, rule: Rule) -> None:
    """Turn the weighted factors of the layer above into this layer's own, in place."""
    if rule.method == "sa":
        dense.where_active(factors, totals)
        return
    dense.through_relu(factors, totals, rule.epsilon)
    if rule.delta:
        unpadded = totals[:, :unit_count]
        factors[:, :unit_count] += rule.delta * from_biases / unit_count / (unpadded + _stabiliser(unpadded, rule))


def _stabiliser(totals: Array, rule: Rule) -> Array:
    """Return ε with the sign of each total."""
    return np.where(totals >= 0, np.float32(rule.epsilon), np.float32(-rule.epsilon))
