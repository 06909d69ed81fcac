"""Training on a CPU. A batch's distinct words are multiplied once, and only winning windows pass a gradient back."""

from collections.abc import Callable
from functools import partial

import numpy as np

from despur.core.arrays import Array
from despur.core.models.heads import Head
from despur.core.models.words import Encoded
from despur.core.threads import parallel, shares
from despur.ext import convolution, dense

from .network import CnnSettings, Weights, adam_scales
from .padded import aligned, flat_views, pad, padded_shapes, product, unpad, word_table, zeros

OutputGradient = Callable[[Array], Array]
"""Gives the gradient of a batch's loss by the network's outputs."""


class PackedTrainer:
    def __init__(
        self,
        weights: Weights,
        settings: CnnSettings,
        rows: Encoded,
        labels: Array,
        row_weights: Array,
        seed: int,
        head: Head | None = None,
    ) -> None:
        self._settings, self._rows, self._labels, self._row_weights = settings, rows, labels, row_weights
        self._head = head or Head()
        self._shapes = [array.shape for array in weights.named().values()]
        self._flat, self._net = pad(weights)
        self._flat_gradient, views = flat_views(padded_shapes(weights)[1:])
        self._gradient = Weights(np.empty(0), *views)
        self._moments = zeros(2, len(self._flat))
        self._word_moments = zeros(
            len(weights.embedding) if settings.embedding_rate else 0, 2, self._net.embedding.shape[1]
        )
        self._places = np.zeros(len(weights.embedding), np.int32)
        self._buffers: dict[str, Array] = {}
        self._steps, self._seed = 0, (seed % 2**24) << 36

    def train(self, order: Array) -> None:
        for start in range(0, len(order), self._settings.batch_size):
            batch = order[start : start + self._settings.batch_size]
            self.step(batch, partial(self._errors, batch))

    def step(self, batch: Array, by_output: OutputGradient, rate_factor: float = 1.0) -> None:
        """Take one step of Adam on the rows of the batch, under any loss."""
        settings = self._settings
        words, word_gradient = self._backpropagate(batch, by_output)
        self._steps += 1
        scale, floor = adam_scales(self._steps)
        scale *= rate_factor
        dense.adam(self._flat, self._flat_gradient, self._moments, settings.learning_rate * scale, floor)
        if rate := settings.embedding_rate * scale:
            dense.adam_rows(self._net.embedding, words[1:], word_gradient[1:], self._word_moments, rate, floor)

    def gradients(self, batch: Array) -> Weights:
        words, word_gradient = self._backpropagate(batch, partial(self._errors, batch))
        self._gradient.embedding = np.zeros_like(self._net.embedding)
        self._gradient.embedding[words[1:]] = word_gradient[1:]
        return unpad(self._gradient, self._shapes)

    def weights(self) -> Weights:
        return unpad(self._net, self._shapes)

    def _backpropagate(self, batch: Array, by_output: OutputGradient) -> tuple[Array, Array]:
        """Writes the layers' gradients, and returns the batch's words with theirs."""
        net, rate, seed = self._net, self._settings.embedding_dropout, self._seed + 3 * self._steps
        words, ids, offsets = convolution.pack_rows(
            self._rows.ids, self._rows.offsets, batch, self._places, self._settings.word_dropout, seed + 2
        )
        width, filters, size = net.kernel.shape
        vectors = np.take(net.embedding, words, 0, self._buffer("vectors", len(words), size), "clip")
        dense.dropout(vectors, rate, seed)
        table = word_table(vectors, net.kernel, self._shapes[0][1], self._buffer("table", len(words), width * filters))
        pooled, winners = self._buffer("pooled", len(batch), filters), np.empty((len(batch), filters), np.int32)
        convolution.pool_windows(table, ids, offsets, net.kernel_bias, pooled, winners)
        factors = self._through_head(np.maximum(pooled, 0, out=pooled), by_output, seed + 1)
        factors.sum(axis=0, out=self._gradient.kernel_bias)
        word_gradient = self._buffer("word gradient", len(words), size)
        word_gradient.fill(0)
        arrays = factors, winners, ids, offsets, vectors, net.kernel, word_gradient, self._gradient.kernel
        parallel(
            lambda part: convolution.winner_gradients(*arrays, part.start * dense.PADDING, part.stop * dense.PADDING),
            shares(size // dense.PADDING),
        )
        dense.dropout(word_gradient, rate, seed)
        return words, word_gradient

    def _through_head(self, pooled: Array, by_output: OutputGradient, seed: int) -> Array:
        """Forward and back through the dense layers. Returns the gradient at each filter's maximum."""
        net, gradient, rate = self._net, self._gradient, self._settings.dropout
        units = net.output.shape[1]
        last = pooled
        if net.hidden.size:
            last = product(pooled, net.hidden, net.hidden_bias, self._buffer("hidden", len(pooled), units))
            np.maximum(last, 0, out=last)
        dense.dropout(last, rate, seed)
        errors = by_output(dense.project(last, net.output, net.output_bias))
        # Products of vanishing errors would be subnormal numbers, which are a hundred times slower.
        errors[np.abs(errors) < 1e-14] = 0
        product(errors.T, last, out=gradient.output)
        errors.sum(axis=0, out=gradient.output_bias)
        back = product(errors / np.float32(1 - rate), net.output, out=self._buffer("back", len(pooled), units))
        dense.where_active(back, last)
        if not net.hidden.size:
            return back
        product(pooled.T, back, out=gradient.hidden)
        back.sum(axis=0, out=gradient.hidden_bias)
        factors = product(back, net.hidden.T, out=self._buffer("factors", *pooled.shape))
        dense.where_active(factors, pooled)
        return factors

    def _errors(self, batch: Array, logits: Array) -> Array:
        """The gradient of the batch's mean weighted cross-entropy."""
        errors = self._head.errors(logits, self._labels[batch])
        errors *= self._row_weights[batch, None] / len(batch)
        return errors

    def _buffer(self, name: str, rows: int, columns: int) -> Array:
        if name not in self._buffers or len(self._buffers[name]) < rows:
            self._buffers[name] = aligned(rows + rows // 2, columns)
        return self._buffers[name][:rows]
