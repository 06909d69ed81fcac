"""How much reliance on a term is too much. A trial and `check` hold a model to the same rule."""

from collections.abc import Sequence

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.task import Task

from .probes import Probe
from .reactions import Direction, Reliance

ALLOWED_FLIPS = 0.02
"""Reliance that is always allowed."""
_MOST_MARGIN = 0.03
_MOST_BY_CHANCE = 0.2
_TAIL, _ERROR_RATE = 0.25, 0.05


def directions_of(probe: Probe, task: Task, is_pretrained: bool = False) -> list[Direction]:
    """Those that the training labels could have taught. A model that came trained may have learned any."""
    labels = [at for at, name in enumerate(task.classes) if name in (probe.only_for or task.classes)]
    is_binary = len(task.classes) == 2 and task.loss != "each"
    every = [Direction(label, away) for away in (False, True)[: 2 - is_binary] for label in labels]
    taught = [
        Direction(label, away) for label, away in ((probe.label, False), (probe.lacks, True)) if label is not None
    ]
    # A remedy can overshoot. That shows only for a single word: several dilute a row more than a neutral one does.
    is_a_word = bool(probe.examples) and all(example.text.isalnum() for example in probe.examples)
    if is_pretrained or not taught or (is_binary and is_a_word):
        return sorted(every, key=lambda direction: direction not in taught)
    return [direction for direction in taught if direction in every]


def chance_reliance(seeds: Sequence[Reliance], words: int, task: Task) -> Array:
    """Each neutral word's reliance, in the direction in which it changes most rows."""
    directions = directions_of(Probe("", ()), task)
    return np.array([np.mean([seed.estimates(at, directions) for seed in seeds], axis=0).max() for at in range(words)])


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
    return least if probe.leans else max(least, by_chance)
