"""The top of a model: the layers that a patch tunes, on states that the layers below compute once for each text."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..arrays import Array, RowNumbers, RowsByLabels
from ..corpus.rows import Rows
from .heads import Head

AnyModel = Any
"""A `Model`, which in turn has a top."""
States = Any
"""Rows × features, dense or sparse."""
# The price of a squared weight, for features of unit length. It holds those that no row of the lesson has.
_RIDGE = 5e-5
_ITERATIONS = 60


@dataclass(frozen=True)
class Examples:
    """One part of what patches are taught. Rows are numbered by their places among the states."""

    rows: RowNumbers
    against: RowNumbers | None
    """Rows whose logits are subtracted first: the rival answers, or the copies that must score alike."""
    targets: RowsByLabels
    """Probabilities. For rows that are held steady, 1 for each label that must not move."""
    weights: Array
    """Patches × examples. With 0, that patch never sees the example."""
    batch: int
    """How many of them one step of training takes."""
    is_steady: bool = False
    steps: int = 100
    """How many steps of training it needs."""

    def losses(self, head: Head, logits: RowsByLabels, targets: RowsByLabels) -> tuple[Array, RowsByLabels]:
        """Each example's loss, and its gradient."""
        if not self.is_steady:
            return head.cross_entropy(logits, targets)
        moved = head.log_odds(logits) * targets
        return (moved**2).sum(axis=1), 2 * head.log_odds(moved)


class Top(ABC):
    """A patch is an array of changes to the weights. Several are tuned at once, and stand along the first axis."""

    head: Head

    @abstractmethod
    def states(self, rows: Rows) -> States: ...

    @abstractmethod
    def logits(self, states: States, patches: Array | None = None) -> Array:
        """Patches × rows × labels, each answer on its own. Without patches, there is one that changes nothing."""

    @abstractmethod
    def tuned(self, states: States, lesson: Sequence[Examples], progress: Callable[[float], None]) -> Array:
        """`progress` is told the share that is done."""

    @abstractmethod
    def patched(self, patch: Array) -> AnyModel:
        """A new model. The original is never changed."""


@dataclass(frozen=True, eq=False)
class LinearTop(Top):
    """The last layer alone, for which the problem is convex."""

    head: Head
    features: Callable[[Rows], States]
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

    def states(self, rows: Rows) -> States:
        return self.features(rows)

    def logits(self, states: States, patches: Array | None = None) -> Array:
        layers = [self.weights] if patches is None else [self.rounded(self.weights + patch) for patch in patches]
        return np.stack([self._by_label(states @ layer[:-1] + layer[-1]) for layer in layers])

    def _by_label(self, outputs: Array) -> RowsByLabels:
        logits = outputs @ self.to_labels
        return logits - outputs[:, self.others].max(axis=1, keepdims=True) if len(self.others) else logits

    def _by_output(self, slopes: RowsByLabels, outputs: Array) -> Array:
        """Turn a gradient by the logits into one by the outputs."""
        gradient = slopes @ self.to_labels.T
        if len(self.others):
            strongest = self.others[outputs[:, self.others].argmax(axis=1)]
            gradient[np.arange(len(slopes)), strongest] -= slopes.sum(axis=1)
        return gradient

    def patched(self, patch: Array) -> AnyModel:
        return self.with_weights((self.weights + patch).astype(self.weights.dtype))

    def tuned(self, states: States, lesson: Sequence[Examples], progress: Callable[[float], None]) -> Array:
        squares = np.asarray((states * states).sum(axis=0)).ravel()
        used, length = np.flatnonzero(squares), np.sqrt(max(squares.sum() / states.shape[0], 1e-12))
        features = states[:, used] / length
        before = states @ self.weights[:-1] + self.weights[-1]
        patches = np.zeros((len(lesson[0].weights), *self.weights.shape), np.float32)
        for number, patch in enumerate(patches):
            progress(number / len(patches))
            found = self._solved(features, before, lesson, number)
            patch[used], patch[-1] = found[:-1] / length, found[-1]
        return patches

    def _solved(self, features: States, before: Array, lesson: Sequence[Examples], number: int) -> Array:
        """Return the change in the weights for one patch. `before` are the layer's outputs as it is."""
        from scipy.optimize import minimize

        shape = features.shape[1] + 1, self.weights.shape[1]

        def loss(flat: Array) -> tuple[float, Array]:
            change = flat.reshape(shape).astype(features.dtype)
            outputs = before + features @ change[:-1] + change[-1]
            total, slopes = _loss(self.head, self._by_label(outputs), lesson, number)
            slopes = self._by_output(slopes, outputs).astype(features.dtype)
            gradient = np.vstack([features.T @ slopes, slopes.sum(axis=0) * self.has_bias])
            return total + _RIDGE * float(flat @ flat), gradient.ravel() + 2 * _RIDGE * flat

        start, options = np.zeros(np.prod(shape)), {"maxiter": _ITERATIONS, "maxcor": 5}
        return np.reshape(minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x, shape)


def _loss(head: Head, logits: RowsByLabels, lesson: Sequence[Examples], number: int) -> tuple[float, RowsByLabels]:
    """Of one patch, with its gradient by the logits."""
    total, slopes = 0.0, np.zeros(logits.shape)
    for part in lesson:
        scores = logits[part.rows] - (0 if part.against is None else logits[part.against])
        losses, gradient = part.losses(head, scores, part.targets)
        total += float(losses @ part.weights[number])
        np.add.at(slopes, part.rows, gradient * part.weights[number, :, None])
        if part.against is not None:
            np.subtract.at(slopes, part.against, gradient * part.weights[number, :, None])
    return total, slopes


def stacked(parts: Sequence[States]) -> States:
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    from scipy import sparse

    return sparse.csr_array(sparse.vstack(parts))


def dense_top(
    head: Head,
    features: Callable[[Rows], States],
    arrays: dict[str, Array],
    make: Callable[[dict[str, Array]], AnyModel],
) -> LinearTop:
    """For a model that keeps its last layer as the arrays `weights` and `bias`."""
    outputs = len(arrays["bias"])
    return LinearTop(
        head,
        features,
        np.vstack([arrays["weights"], arrays["bias"]]),
        np.array([[-1.0, 1.0]]) if outputs == 1 else np.eye(outputs),
        lambda weights: make(arrays | {"weights": weights[:-1], "bias": weights[-1]}),
    )
