"""A model's last layer, on fixed features. It is all that a linear model has to tune, and holds any threshold."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from despur.core.arrays import Array, Mask, RowsByLabels
from despur.core.corpus.rows import Rows

from .heads import Head
from .tuning import AnyModel, Loss, ReportShare, Tuner

Features = Any
"""Rows × features, dense or sparse."""

# The L2 penalty on a change in a weight, for features of unit length. It holds the weights that few rows touch.
_RIDGE = 5e-5
# The most iterations of L-BFGS for one loss.
_MAX_ITERATIONS = 60
# How many past steps L-BFGS keeps to estimate the curvature.
_HISTORY_SIZE = 5


@dataclass(frozen=True, eq=False)
class LastLayer:
    """A linear layer's weights, with functions that compute its inputs and build a model from new weights."""

    head: Head
    features: Callable[[Rows], Features]
    weights: Array
    """Features × outputs, and then a row for the bias."""
    to_labels: Array
    """Outputs × labels: the matrix that turns the layer's outputs into the logits of the corpus's labels."""
    with_weights: Callable[[Array], AnyModel]
    """Builds the whole model with other weights in this layer."""
    has_bias: bool = True
    others: Array = field(default_factory=lambda: np.empty(0, int))
    """The outputs for labels that the corpus lacks. The logits are relative to the strongest of them."""
    rounded: Callable[[Array], Array] = np.asarray
    """Rounds weights as the model's files would hold them."""

    def logits(self, features: Features, change: Array | None = None) -> RowsByLabels:
        """Return the logits under the weights as they are, or as they would be saved after a change."""
        weights = self.weights if change is None else self.rounded(self.weights + change)
        return self.by_label(features @ weights[:-1] + weights[-1])

    def changed(self, change: Array) -> AnyModel:
        """Return a new model whose layer has that change."""
        return self.with_weights((self.weights + change).astype(self.weights.dtype))

    def by_label(self, outputs: Array) -> RowsByLabels:
        """Turn the layer's outputs into the logits of the corpus's labels."""
        logits = outputs @ self.to_labels
        if not len(self.others):
            return logits
        return logits - outputs[:, self.others].max(axis=1, keepdims=True)

    def output_gradient(self, logit_gradient: RowsByLabels, outputs: Array) -> Array:
        """Backpropagate through `by_label`: turn a gradient by the logits into one by the outputs."""
        gradient = logit_gradient @ self.to_labels.T
        if len(self.others):
            strongest = self.others[outputs[:, self.others].argmax(axis=1)]
            gradient[np.arange(len(logit_gradient)), strongest] -= logit_gradient.sum(axis=1)
        return gradient


class LastLayerTuner(Tuner):
    """Patches a model by changing its last layer alone. The problem is convex, so L-BFGS solves it."""

    def __init__(self, layer: LastLayer, rows: Sequence[Rows]) -> None:
        self._layer = layer
        features = _stacked([layer.features(part) for part in rows])
        self._initial_outputs = features @ layer.weights[:-1] + layer.weights[-1]
        # The solver sees only the features that some row has, scaled so that a typical row is of unit length.
        column_squares = np.asarray((features * features).sum(axis=0)).ravel()
        self._used_columns = np.flatnonzero(column_squares)
        self._row_norm = np.sqrt(max(column_squares.sum() / features.shape[0], 1e-12))
        self._features = features[:, self._used_columns] / self._row_norm

    def extent(self, loss: Loss) -> str:
        """Name the weights that are tuned, which are the same under every loss."""
        return "the linear layer"

    def tuned(self, losses: Sequence[Loss], progress: ReportShare) -> Iterator[AnyModel]:
        """Yield, for each loss, the model whose last layer minimises it."""
        for number, loss in enumerate(losses):
            progress(number / len(losses))
            solution = self._solve(loss)
            change = np.zeros_like(self._layer.weights)
            change[self._used_columns] = solution[:-1] / self._row_norm
            change[-1] = solution[-1]
            yield self._layer.changed(change)

    def _are_tuned(self, loss: Loss) -> Mask:
        """Return whether each feature's weights may change: whether a term that does more than restrain has it."""
        is_teaching = np.zeros(self._features.shape[0], self._features.dtype)
        for term in loss:
            if not term.only_restrains:
                is_teaching[np.concatenate(term.sides)] = 1
        return np.asarray(abs(self._features).T @ is_teaching > 0)

    def _solve(self, loss: Loss) -> Array:
        """Return the best change in the weights of the scaled features, with the change in the bias as a last row."""
        from scipy.optimize import minimize

        layer = self._layer
        features = self._features
        is_tuned = self._are_tuned(loss)
        shape = (features.shape[1] + 1, layer.weights.shape[1])
        ridge = _RIDGE * loss[0].sharpness ** 2

        def value_and_gradient(flat_change: Array) -> tuple[float, Array]:
            """Return the penalised loss after a change, and its gradient by that change."""
            change = flat_change.reshape(shape).astype(features.dtype)
            outputs = self._initial_outputs + features @ change[:-1] + change[-1]
            logits = layer.by_label(outputs)

            value = ridge * float(flat_change @ flat_change)
            logit_gradient = np.zeros(logits.shape)
            for term in loss:
                rows = np.concatenate(term.sides)
                term_value, term_gradient = term.value_and_gradient(layer.head, logits[rows])
                value += term_value
                np.add.at(logit_gradient, rows, term_gradient)

            output_gradient = layer.output_gradient(logit_gradient, outputs).astype(features.dtype)
            bias_gradient = output_gradient.sum(axis=0)
            if not layer.has_bias:
                bias_gradient = np.zeros_like(bias_gradient)
            gradient = np.vstack([is_tuned[:, None] * (features.T @ output_gradient), bias_gradient])
            return value, gradient.ravel() + 2 * ridge * flat_change

        options = {"maxiter": _MAX_ITERATIONS, "maxcor": _HISTORY_SIZE}
        solution = minimize(value_and_gradient, np.zeros(np.prod(shape)), jac=True, method="L-BFGS-B", options=options)
        return np.reshape(solution.x, shape)


def _stacked(parts: Sequence[Features]) -> Features:
    """Stack dense or sparse matrices of features, one below another."""
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    from scipy import sparse

    return sparse.csr_array(sparse.vstack(parts))


def layer_of_arrays(
    head: Head,
    features: Callable[[Rows], Features],
    arrays: dict[str, Array],
    make: Callable[[dict[str, Array]], AnyModel],
) -> LastLayer:
    """Return the layer of a model that keeps it as the arrays `weights` and `bias`, and that `make` builds."""

    def with_weights(weights: Array) -> AnyModel:
        """Build the model from a matrix whose last row is the bias."""
        return make(arrays | {"weights": weights[:-1], "bias": weights[-1]})

    output_count = len(arrays["bias"])
    to_labels = np.array([[-1.0, 1.0]]) if output_count == 1 else np.eye(output_count)
    return LastLayer(head, features, np.vstack([arrays["weights"], arrays["bias"]]), to_labels, with_weights)


def with_more_outputs(weights: Array, bias: Array, count: int, logit: float) -> dict[str, Array]:
    """Return a layer's `weights` and `bias` with so many more outputs, each of which gives that logit to every row.

    A single output, which speaks for the second of two labels, first becomes one for each.
    """
    if len(bias) == 1:
        weights = np.hstack([-weights, weights]) / 2
        bias = np.append(-bias, bias) / 2
    return {"weights": np.pad(weights, ((0, 0), (0, count))), "bias": np.pad(bias, (0, count), constant_values=logit)}


def interpolate(old: Array, new: Array, share: float) -> Array:
    """Return the weights that lie that share of the way from the old to the new."""
    return (old + share * (new - old)).astype(new.dtype)
