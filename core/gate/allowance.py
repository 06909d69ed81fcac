"""How much reliance on a term is too much. A trial and `check` hold a model to the same rule."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Array
from .probes import Probe
from .reactions import Reliance

ALLOWED_FLIPS = 0.02
"""Reliance that is always allowed."""
_MOST_MARGIN = 0.03
_MOST_BY_CHANCE = 0.2
_TAIL, _ERROR_RATE = 0.25, 0.05


def own_label(probe: Probe, at: int, seeds: Sequence[Reliance]) -> int:
    """The label that the term's rows lean to; without one, the label that it turns most rows to."""
    if probe.label is not None:
        return probe.label
    return int(np.sum([own.by_label(at) for own in seeds], axis=0).argmax())


def chance_reliance(seeds: Sequence[Reliance], words: int) -> Array:
    """Each neutral word's reliance, toward the label that it turns most rows to."""
    return np.array([np.mean([own.by_label(at) for own in seeds], axis=0).max() for at in range(words)])


def worst_by_chance(reliances: Array, terms: int) -> float:
    """What the worst of so many neutral words exceeds one time in twenty, from an exponential fit to their tail."""
    if not len(reliances):
        return 0.0
    start = np.quantile(reliances, 1 - _TAIL)
    scale = (reliances[reliances >= start] - start).mean()
    return min(float(start + scale * np.log(_TAIL * terms / _ERROR_RATE)), _MOST_BY_CHANCE)


def allowance(probe: Probe, margin: float, by_chance: float) -> float:
    """Any word turns some rows. One that the training labels do not follow may turn as many as the worst of those.

    `margin` is half the interval of its reliance, which is capped, so that few rows cannot excuse a real shortcut.
    """
    least = ALLOWED_FLIPS + min(margin, _MOST_MARGIN * (1 + 2 * probe.on_real_rows))
    return least if probe.label is not None else max(least, by_chance)
