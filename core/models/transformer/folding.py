"""Puts a threshold into a network's last layer, so that a plain argmax applies it."""

from collections.abc import Iterator

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.rows import Rows
from despur.core.models.last_layer import LastLayer
from despur.core.models.model import Model

# Where the weights would change more of the decisions than this, the threshold stays outside them.
_MOST_CHANGED = 0.01
# How closely the weights are fitted to the rows near the threshold, in logits. The first leaves all rows equal.
_FOCUS = (1e3, 1.0, 0.3, 0.1, 0.03, 0.01)
_RIDGE = 1e-4
# A bias that holds the shifts to within this needs no rows to be tried on.
_EXACT = 1e-5


def folded(model: Model, layer: LastLayer, rows: Rows) -> Model:
    """Return a model without shifts that decides the rows as `model` does with them, or else `model` itself."""
    shifts = np.array(model.head.shifts) @ np.linalg.pinv(layer.to_labels)
    plain = np.zeros_like(layer.weights)
    plain[-1] = shifts
    if layer.has_bias and np.allclose(layer.rounded(layer.weights + plain), layer.weights + plain, atol=_EXACT, rtol=0):
        return layer.changed(plain).with_shifts(())
    states = layer.features(model.prepare(rows)).astype(np.float64)
    logits = model.head.shifted(layer.logits(states))
    wanted = model.head.decide(logits)
    patches = list(_patches(layer, states, shifts, model.head.min_flip_margin(logits)))
    changed = [np.mean(model.head.decide(layer.logits(states, patch)) != wanted) for patch in patches]
    if min(changed) > _MOST_CHANGED and not layer.has_bias:
        return model
    return layer.changed(patches[int(np.argmin(changed))]).with_shifts(())


def _patches(layer: LastLayer, states: Array, shifts: Array, distances: Array) -> Iterator[Array]:
    """Yield changes to the layer that add the shifts to its outputs, the plainest first.

    A decoder's head has no bias, and one in 16 bits is too coarse. What is left of the shifts then goes along a
    direction in which the states agree, which is found by least squares.
    """
    plain = np.zeros_like(layer.weights)
    if layer.has_bias:
        plain[-1] = shifts
        yield plain
    rest = shifts - (layer.rounded(layer.weights + plain) - layer.weights)[-1]
    for focus in _FOCUS:
        weighted = states / (distances[:, None] ** 2 + focus**2)
        gram = weighted.T @ states
        ridge = _RIDGE * np.trace(gram) / len(gram) * np.eye(len(gram))
        direction = np.linalg.solve(gram + ridge, weighted.sum(axis=0))
        patch = plain.copy()
        patch[:-1] = np.outer(direction, rest)
        yield patch
