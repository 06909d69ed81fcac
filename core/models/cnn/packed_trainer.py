"""Training on a CPU. A batch's distinct words are multiplied once, and only winning windows pass a gradient back."""

from collections.abc import Callable
from functools import partial

import numpy as np

from despur.core.arrays import Array
from despur.core.models.heads import Head
from despur.core.threads import parallel, thread_slices
from despur.ext import convolution, dense

from .network import CnnSettings, Learner, Weights, adam_scales
from .padded import aligned, flat_views, pad, padded_shapes, product, unpad, word_table, zeros

OutputGradient = Callable[[Array], Array]
"""Gives the gradient of a batch's loss by the network's outputs."""


class PackedTrainer:
    """Trains one CNN with the kernels, by Adam."""

    def __init__(self, learner: Learner, settings: CnnSettings, head: Head) -> None:
        weights = learner.weights
        self._learner = learner
        self._settings = settings
        self._head = head
        self._shapes = [array.shape for array in weights.named().values()]
        self._flat, self._net = pad(weights)
        self._flat_gradient, views = flat_views(padded_shapes(weights)[1:])
        self._gradient = Weights(np.empty(0), *views)
        self._moments = zeros(2, len(self._flat))
        trained_words = len(weights.embedding) if settings.embedding_rate else 0
        self._word_moments = zeros(trained_words, 2, self._net.embedding.shape[1])
        self._places = np.zeros(len(weights.embedding), np.int32)
        self._buffers: dict[str, Array] = {}
        self._steps = 0
        # The low bits are left for the step, so that no two seeds share a mask.
        self._seed = (learner.seed % 2**24) << 36

    def train(self, order: Array) -> None:
        """Take one step for each batch of the rows in that order."""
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
        # The first word is the margin, which stays all zeros.
        if rate := settings.embedding_rate * scale:
            dense.adam_rows(self._net.embedding, words[1:], word_gradient[1:], self._word_moments, rate, floor)

    def gradients(self, batch: Array) -> Weights:
        """Return the gradient of one batch's training loss."""
        words, word_gradient = self._backpropagate(batch, partial(self._errors, batch))
        self._gradient.embedding = np.zeros_like(self._net.embedding)
        self._gradient.embedding[words[1:]] = word_gradient[1:]
        return unpad(self._gradient, self._shapes)

    def weights(self) -> Weights:
        """Return a copy of the weights."""
        return unpad(self._net, self._shapes)

    def _backpropagate(self, batch: Array, by_output: OutputGradient) -> tuple[Array, Array]:
        """Write the layers' gradients, and return the batch's distinct words with theirs."""
        net = self._net
        rows = self._learner.rows
        settings = self._settings
        # Each of a step's three kinds of dropout has a seed of its own.
        seed = self._seed + 3 * self._steps
        words, ids, offsets = convolution.pack_rows(
            rows.ids, rows.offsets, batch, self._places, settings.word_dropout, seed + 2
        )
        width, filters, dimensions = net.kernel.shape
        vectors = np.take(net.embedding, words, 0, self._buffer("vectors", len(words), dimensions), "clip")
        dense.dropout(vectors, settings.embedding_dropout, seed)
        unpadded_dimensions = self._shapes[0][1]
        table = word_table(vectors, net.kernel, unpadded_dimensions, self._buffer("table", len(words), width * filters))
        pooled = self._buffer("pooled", len(batch), filters)
        winners = np.empty((len(batch), filters), np.int32)
        convolution.pool_windows(table, ids, offsets, net.kernel_bias, pooled, winners)

        factors = self._through_head(np.maximum(pooled, 0, out=pooled), by_output, seed + 1)
        factors.sum(axis=0, out=self._gradient.kernel_bias)
        word_gradient = self._buffer("word gradient", len(words), dimensions)
        word_gradient.fill(0)
        arrays = factors, winners, ids, offsets, vectors, net.kernel, word_gradient, self._gradient.kernel
        # Each thread takes some of the dimensions, so that no two write to the same place.
        parallel(
            lambda part: convolution.winner_gradients(*arrays, part.start * dense.PADDING, part.stop * dense.PADDING),
            thread_slices(dimensions // dense.PADDING),
        )
        dense.dropout(word_gradient, settings.embedding_dropout, seed)
        return words, word_gradient

    def _through_head(self, pooled: Array, by_output: OutputGradient, seed: int) -> Array:
        """Go forward and back through the dense layers, and return the gradient at each filter's maximum."""
        net = self._net
        gradient = self._gradient
        rate = self._settings.dropout
        unit_count = net.output.shape[1]
        units = pooled
        if net.hidden.size:
            units = product(pooled, net.hidden, net.hidden_bias, self._buffer("hidden", len(pooled), unit_count))
            np.maximum(units, 0, out=units)
        dense.dropout(units, rate, seed)
        errors = by_output(dense.project(units, net.output, net.output_bias))
        # Products of vanishing errors would be subnormal numbers, which are a hundred times slower.
        errors[np.abs(errors) < 1e-14] = 0

        product(errors.T, units, out=gradient.output)
        errors.sum(axis=0, out=gradient.output_bias)
        by_unit = product(errors / np.float32(1 - rate), net.output, out=self._buffer("back", len(pooled), unit_count))
        dense.where_active(by_unit, units)
        if not net.hidden.size:
            return by_unit
        product(pooled.T, by_unit, out=gradient.hidden)
        by_unit.sum(axis=0, out=gradient.hidden_bias)
        by_filter = product(by_unit, net.hidden.T, out=self._buffer("factors", *pooled.shape))
        dense.where_active(by_filter, pooled)
        return by_filter

    def _errors(self, batch: Array, logits: Array) -> Array:
        """Return the gradient of the batch's mean weighted cross-entropy by its logits."""
        errors = self._head.errors(logits, self._learner.labels[batch])
        errors *= self._learner.row_weights[batch, None] / len(batch)
        return errors

    def _buffer(self, name: str, rows: int, columns: int) -> Array:
        """Return an uninitialised array that is kept for the next step, with room to spare."""
        if name not in self._buffers or len(self._buffers[name]) < rows:
            self._buffers[name] = aligned(rows + rows // 2, columns)
        return self._buffers[name][:rows]
