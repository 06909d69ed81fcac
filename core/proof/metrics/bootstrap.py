"""A paired bootstrap over groups of near-duplicate rows, and over seeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist

import numpy as np

from despur.core.arrays import Array

from .records import MetricChange

RESAMPLES = 400
# Groups are dealt at random into at most this many lots, and the lots are resampled. That has the same variance,
# and its cost does not grow with the rows.
_MOST_LOTS = 1_000
_ERROR_RATE = 0.05


@dataclass(frozen=True)
class Draws:
    """One model's figure on the rows as they are, and then on each resample. NaN is undefined."""

    values: Array
    """1 + RESAMPLES."""
    texts: float = np.inf
    """How many distinct texts it rests on."""

    @classmethod
    def exactly(cls, value: float | None) -> "Draws":
        """A figure that no sampling of rows would change."""
        return cls(np.full(1 + RESAMPLES, np.nan if value is None else value))

    def __sub__(self, other: "Draws") -> "Draws":
        return Draws(self.values - other.values, min(self.texts, other.texts))

    @property
    def value(self) -> float | None:
        return None if np.isnan(self.values[0]) else float(self.values[0])


class Resampler:
    """Sums over a set of rows under fixed Poisson weights. Models that share one are thereby paired."""

    def __init__(self, groups: Array) -> None:
        _, numbers, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        rng = np.random.default_rng(0)
        self._lots, self._shares = rng.permutation(len(sizes))[numbers] % _MOST_LOTS, 1 / sizes[numbers]
        self._weights = np.ones((min(len(sizes), _MOST_LOTS), 1 + RESAMPLES))
        self._weights[:, 1:] = rng.poisson(size=(len(self._weights), RESAMPLES))

    def totals(self, rows: Array, cells: Array, size: int, values: Array | None = None) -> Array:
        """Cells × draws: the count of the rows in each cell, or the sum of their values."""
        sums = np.bincount(self._lots[rows] * size + cells, values, len(self._weights) * size).reshape(-1, size)
        used = np.flatnonzero(sums.any(axis=1))
        # Picking out the weights costs more than multiplying by a few zeros.
        return sums.T @ self._weights if 4 * len(used) > len(sums) else sums[used].T @ self._weights[used]

    def mean(self, rows: Array, values: Array) -> Draws:
        """`values` is aligned with `rows`."""
        ones = np.ones(len(rows))
        total, count = self.totals(np.tile(rows, 2), np.repeat([0, 1], len(rows)), 2, np.append(values, ones))
        return Draws(ratio(total, count), self.texts(rows))

    def texts(self, rows: Array) -> float:
        return max(float(self._shares[rows].sum()), 1.0)


def ratio(top: Array, bottom: Array) -> Array:
    return np.divide(top, bottom, out=np.full(np.shape(top), np.nan), where=bottom > 0)


def deviations_for(comparisons: int) -> float:
    """The half-width of 95% intervals that hold for so many comparisons at once, by Bonferroni's rule."""
    return NormalDist().inv_cdf(1 - _ERROR_RATE / 2 / max(comparisons, 1))


def mean_value(seeds: Sequence[Draws]) -> float | None:
    known = [seed.value for seed in seeds if seed.value is not None]
    return float(np.mean(known)) if known else None


def standard_error(seeds: Sequence[Draws]) -> float:
    """Of the mean over the seeds. With one seed, only the rows are resampled."""
    known = [seed for seed in seeds if seed.value is not None]
    means = (_seed_weights(len(known)) * np.array([own.values[1:] for own in known])).sum(axis=0)
    means = means[~np.isnan(means)]
    # A bootstrap sees no doubt where a few rows all agree. This adds that of two more texts going the other way.
    unseen = 2 / min(own.texts for own in known) ** 2
    return float(np.sqrt((means.var() if len(means) else 1.0) + unseen))


def difference(own: Sequence[Draws], other: Sequence[Draws], deviations: float) -> MetricChange | None:
    """Seed by seed and resample by resample, so that what the two have in common cancels.

    Seeds that only one of them has are left out.
    """
    paired = [one - two for one, two in zip(own, other, strict=False)]
    if (change := mean_value(paired)) is None:
        return None
    margin = deviations * standard_error(paired)
    return MetricChange(change, (change - margin, change + margin), abs(change) <= margin)


def interval_of(draws: Draws) -> tuple[float, float] | None:
    """The 95% interval of a share."""
    if draws.value is None:
        return None
    margin = deviations_for(1) * standard_error([draws])
    return max(draws.value - margin, 0.0), min(draws.value + margin, 1.0)


@cache
def _seed_weights(seeds: int) -> Array:
    """Seeds × resamples. They are widened, since drawing n of n values understates their variance by (n − 1) / n."""
    drawn = np.random.default_rng(1).multinomial(seeds, np.ones(seeds) / seeds, RESAMPLES).T
    return (1 + (drawn - 1) * np.sqrt(seeds / max(seeds - 1, 1))) / seeds
