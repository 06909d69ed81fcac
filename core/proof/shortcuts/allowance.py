"""How much reliance on a term is too much. A trial and `check` hold a model to the same rule."""

from collections.abc import Sequence

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.task import Task

from .probes import Probe
from .reactions import Direction, Reliance

ALLOWED_FLIPS = 0.02
"""Reliance that is always allowed."""
LARGE_RELIANCE = 0.1
"""Reliance that must be ruled out before a model is called free of a term that its training labels follow."""
# The most that is allowed for noise on top of that, so that few rows cannot excuse a real shortcut.
_MOST_MARGIN = 0.03
# A term that is measured on real rows, with it and without, is allowed so many times as much for noise.
_REAL_ROWS_FACTOR = 3
# The most that is allowed because neutral words change as much.
_MOST_BY_CHANCE = 0.2
# The share of the neutral words, those that change most, to which the tail is fitted.
_TAIL_SHARE = 0.25
# The chance that the worst of the terms goes over its allowance though all are harmless.
_ERROR_RATE = 0.05


def directions_of(probe: Probe, task: Task, is_pretrained: bool = False) -> list[Direction]:
    """Return the directions to test a term in, which are those that the training labels could have taught.

    A model that came trained may have learned any.
    """
    labels = [label for label, name in enumerate(task.classes) if name in (probe.only_for or task.classes)]
    possible = [Direction(label) for label in labels]
    # Of two labels, away from one is toward the other.
    is_binary = len(task.classes) == 2 and task.loss != "each"
    if not is_binary:
        possible += [Direction(label, away=True) for label in labels]

    taught = taught_directions(probe)
    # A remedy can overshoot. That shows only for a single word: several dilute a row more than a neutral one does.
    is_a_word = bool(probe.examples) and all(example.text.isalnum() for example in probe.examples)
    if is_pretrained or not taught or (is_binary and is_a_word):
        return sorted(possible, key=lambda direction: direction not in taught)
    return [direction for direction in taught if direction in possible]


def taught_directions(probe: Probe) -> list[Direction]:
    """Return the directions that a term's training rows teach: to the label they lean to, and from one they avoid."""
    directions = []
    if probe.label is not None:
        directions.append(Direction(probe.label))
    if probe.lacks is not None:
        directions.append(Direction(probe.lacks, away=True))
    return directions


def chance_reliance(seeds: Sequence[Reliance], word_count: int, task: Task) -> Array:
    """Return each neutral word's reliance, in the direction in which it changes most rows."""
    directions = directions_of(Probe("", ()), task)
    reliances = []
    for word in range(word_count):
        by_direction = np.mean([seed.estimates(word, directions) for seed in seeds], axis=0)
        reliances.append(by_direction.max())
    return np.array(reliances)


def worst_by_chance(reliances: Array, term_count: int) -> float:
    """Return what the worst of so many neutral words exceeds one time in twenty, by an exponential fit to the tail."""
    if not len(reliances):
        return 0.0
    tail_start = np.quantile(reliances, 1 - _TAIL_SHARE)
    scale = (reliances[reliances >= tail_start] - tail_start).mean()
    worst = tail_start + scale * np.log(_TAIL_SHARE * term_count / _ERROR_RATE)
    return min(float(worst), _MOST_BY_CHANCE)


def allowance(probe: Probe, margin: float, by_chance: float) -> float:
    """Return the most that a model may rely on a term. `margin` is half the interval of that reliance.

    Any word changes some predictions. A term that the training labels do not follow may change as many as the worst
    neutral word would, which is `by_chance`.
    """
    most_margin = _MOST_MARGIN * _REAL_ROWS_FACTOR if probe.on_real_rows else _MOST_MARGIN
    least = ALLOWED_FLIPS + min(margin, most_margin)
    return least if probe.leans else max(least, by_chance)
