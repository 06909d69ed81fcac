"""A model's last layer, on fixed features. It is all that a linear model has to tune, and holds any threshold."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from despur.core.arrays import Array, RowsByLabels
from despur.core.corpus.rows import Rows

from .heads import Head
from .tuning import AnyModel, Loss, ReportShare, Tuner

Features = Any
"""Rows × features, dense or sparse."""
# The price of a squared change in a weight, for features of unit length. It holds the weights that few rows touch.
_RIDGE = 5e-5
_ITERATIONS = 60


@dataclass(frozen=True, eq=False)
class LastLayer:
    """The layer's weights, with the ways to its inputs and back to a model."""

    head: Head
    features: Callable[[Rows], Features]
    weights: Array
    """Features × outputs, and then a row for the bias."""
    to_labels: Array
    """Outputs × labels."""
    with_weights: Callable[[Array], AnyModel]
    has_bias: bool = True
    others: Array = field(default_factory=lambda: np.empty(0, int))
    """The outputs for labels that the corpus lacks. The logits are relative to the strongest of them."""
    rounded: Callable[[Array], Array] = np.asarray
    """Gives weights as the model's files would hold them."""

    def logits(self, features: Features, change: Array | None = None) -> RowsByLabels:
        """Return the logits under the weights as they are, or as they would be saved after a change."""
        weights = self.weights if change is None else self.rounded(self.weights + change)
        return self.by_label(features @ weights[:-1] + weights[-1])

    def changed(self, change: Array) -> AnyModel:
        """Return a new model whose layer has that change."""
        return self.with_weights((self.weights + change).astype(self.weights.dtype))

    def by_label(self, outputs: Array) -> RowsByLabels:
        logits = outputs @ self.to_labels
        return logits - outputs[:, self.others].max(axis=1, keepdims=True) if len(self.others) else logits

    def by_output(self, gradient: RowsByLabels, outputs: Array) -> Array:
        """Turn a gradient by the logits into one by the outputs."""
        by_output = gradient @ self.to_labels.T
        if len(self.others):
            strongest = self.others[outputs[:, self.others].argmax(axis=1)]
            by_output[np.arange(len(gradient)), strongest] -= gradient.sum(axis=1)
        return by_output


class LastLayerTuner(Tuner):
    """Solves for the change in the layer by L-BFGS, since the problem is convex."""

    def __init__(self, layer: LastLayer, rows: Sequence[Rows]) -> None:
        self._layer = layer
        features = _stacked([layer.features(part) for part in rows])
        self._outputs = features @ layer.weights[:-1] + layer.weights[-1]
        squares = np.asarray((features * features).sum(axis=0)).ravel()
        self._used = np.flatnonzero(squares)
        self._norm = np.sqrt(max(squares.sum() / features.shape[0], 1e-12))
        self._features = features[:, self._used] / self._norm

    def extent(self, loss: Loss) -> str:
        return "the linear layer"

    def tuned(self, losses: Sequence[Loss], progress: ReportShare) -> Iterator[AnyModel]:
        for number, loss in enumerate(losses):
            progress(number / len(losses))
            solution = self._solved(loss)
            change = np.zeros_like(self._layer.weights)
            change[self._used] = solution[:-1] / self._norm
            change[-1] = solution[-1]
            yield self._layer.changed(change)

    def _solved(self, loss: Loss) -> Array:
        from scipy.optimize import minimize

        layer, features = self._layer, self._features
        shape = features.shape[1] + 1, layer.weights.shape[1]
        ridge = _RIDGE * loss[0].sharpness ** 2

        def value_and_gradient(flat: Array) -> tuple[float, Array]:
            change = flat.reshape(shape).astype(features.dtype)
            outputs = self._outputs + features @ change[:-1] + change[-1]
            logits = layer.by_label(outputs)
            value = ridge * float(flat @ flat)
            by_logit = np.zeros(logits.shape)
            for term in loss:
                rows = np.concatenate(term.sides)
                of_term, gradient = term.value_and_gradient(layer.head, logits[rows])
                value += of_term
                np.add.at(by_logit, rows, gradient)
            by_output = layer.by_output(by_logit, outputs).astype(features.dtype)
            by_weight = np.vstack([features.T @ by_output, by_output.sum(axis=0) * layer.has_bias])
            return value, by_weight.ravel() + 2 * ridge * flat

        options = {"maxiter": _ITERATIONS, "maxcor": 5}
        solution = minimize(value_and_gradient, np.zeros(np.prod(shape)), jac=True, method="L-BFGS-B", options=options)
        return np.reshape(solution.x, shape)


def _stacked(parts: Sequence[Features]) -> Features:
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
    """Return the layer of a model that keeps it as the arrays `weights` and `bias`."""
    outputs = len(arrays["bias"])
    return LastLayer(
        head,
        features,
        np.vstack([arrays["weights"], arrays["bias"]]),
        np.array([[-1.0, 1.0]]) if outputs == 1 else np.eye(outputs),
        lambda weights: make(arrays | {"weights": weights[:-1], "bias": weights[-1]}),
    )


def with_more_outputs(weights: Array, bias: Array, count: int, logit: float) -> dict[str, Array]:
    """Return a layer's `weights` and `bias` with so many more outputs, each of which gives that logit to every row.

    A single output, which speaks for the second of two labels, first becomes one for each.
    """
    if len(bias) == 1:
        weights = np.hstack([-weights, weights]) / 2
        bias = np.append(-bias, bias) / 2
    return {"weights": np.pad(weights, ((0, 0), (0, count))), "bias": np.pad(bias, (0, count), constant_values=logit)}


def between(old: Array, new: Array, share: float) -> Array:
    """Return the weights that lie that share of the way from the old to the new."""
    return (old + share * (new - old)).astype(new.dtype)
