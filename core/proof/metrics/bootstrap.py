"""A paired bootstrap over groups of near-duplicate rows, and over seeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist
from typing import Self

import numpy as np

from despur.core.arrays import Array

from .records import MetricChange

RESAMPLES = 400
"""How many times the rows are resampled."""
# Groups are dealt at random into at most this many lots, and the lots are resampled. That has the same variance,
# and its cost does not grow with the rows.
_MOST_LOTS = 1_000
# Every interval is one of 95%.
_ERROR_RATE = 0.05


@dataclass(frozen=True)
class Draws:
    """One model's figure on the rows as they are, and then on each resample. NaN is undefined."""

    values: Array
    """Its length is 1 + RESAMPLES."""
    texts: float = np.inf
    """How many distinct texts it rests on."""

    @classmethod
    def exactly(cls, value: float | None) -> Self:
        """Return a figure that no sampling of rows would change."""
        return cls(np.full(1 + RESAMPLES, np.nan if value is None else value))

    def __sub__(self, other: "Draws") -> "Draws":
        return Draws(self.values - other.values, min(self.texts, other.texts))

    @property
    def value(self) -> float | None:
        """The figure on the rows as they are, or None where it is undefined."""
        return None if np.isnan(self.values[0]) else float(self.values[0])


class Resampler:
    """Sums over a set of rows under fixed Poisson weights. Models that share one are thereby paired."""

    def __init__(self, groups: Array) -> None:
        """Draw the weights. `groups` has a number for each row, which is equal for near-duplicates."""
        _, group_numbers, group_sizes = np.unique(groups, return_inverse=True, return_counts=True)
        self._share_of_text = 1 / group_sizes[group_numbers]

        rng = np.random.default_rng(0)
        self._lot_of_row = rng.permutation(len(group_sizes))[group_numbers] % _MOST_LOTS
        lot_count = min(len(group_sizes), _MOST_LOTS)
        self._lot_weights = np.ones((lot_count, 1 + RESAMPLES))
        self._lot_weights[:, 1:] = rng.poisson(size=(lot_count, RESAMPLES))

    def totals(self, rows: Array, cells: Array, size: int, values: Array | None = None) -> Array:
        """Return cells × draws: the count of the rows in each of `size` cells, or the sum of their values.

        `cells` and `values` are aligned with `rows`.
        """
        lot_count = len(self._lot_weights)
        sums = np.bincount(self._lot_of_row[rows] * size + cells, values, lot_count * size).reshape(-1, size)
        used_lots = np.flatnonzero(sums.any(axis=1))
        # Picking out the weights costs more than multiplying by a few zeros.
        if 4 * len(used_lots) > len(sums):
            return sums.T @ self._lot_weights
        return sums[used_lots].T @ self._lot_weights[used_lots]

    def mean(self, rows: Array, values: Array) -> Draws:
        """Return the mean of one value for each of the rows, under every resample."""
        # One pass gives both: the rows are listed twice, with their values in one cell and with ones in the other.
        cells = np.repeat([0, 1], len(rows))
        total, count = self.totals(np.tile(rows, 2), cells, 2, np.append(values, np.ones(len(rows))))
        return Draws(ratio(total, count), self.texts(rows))

    def texts(self, rows: Array) -> float:
        """Return how many distinct texts the rows amount to, and at least 1."""
        return max(float(self._share_of_text[rows].sum()), 1.0)


def ratio(numerator: Array, denominator: Array) -> Array:
    """Divide two arrays, with NaN where the denominator is not positive."""
    return np.divide(numerator, denominator, out=np.full(np.shape(numerator), np.nan), where=denominator > 0)


def z_for_comparisons(comparisons: int) -> float:
    """Return the half-width, in standard errors, of 95% intervals that hold for so many comparisons at once.

    This is Bonferroni's rule.
    """
    return NormalDist().inv_cdf(1 - _ERROR_RATE / 2 / max(comparisons, 1))


def mean_value(seeds: Sequence[Draws]) -> float | None:
    """Return the mean of a figure over the seeds for which it is defined, or None if there are none."""
    known = [seed.value for seed in seeds if seed.value is not None]
    return float(np.mean(known)) if known else None


def standard_error(seeds: Sequence[Draws]) -> float:
    """Return the standard error of the mean over the seeds. With one seed, only the rows are resampled."""
    known = [seed for seed in seeds if seed.value is not None]
    resampled = np.array([seed.values[1:] for seed in known])
    means = (_seed_weights(len(known)) * resampled).sum(axis=0)
    means = means[~np.isnan(means)]
    variance = means.var() if len(means) else 1.0
    # A bootstrap sees no doubt where a few rows all agree. This adds that of two more texts going the other way.
    unseen_variance = 2 / min(seed.texts for seed in known) ** 2
    return float(np.sqrt(variance + unseen_variance))


def difference(seeds: Sequence[Draws], baseline: Sequence[Draws], deviations: float) -> MetricChange | None:
    """Return how a figure differs from a baseline's, with an interval of so many standard errors each way.

    They are compared seed by seed and resample by resample, so that what the two have in common cancels. Seeds that
    only one of them has are left out.
    """
    paired = [draws - baseline_draws for draws, baseline_draws in zip(seeds, baseline, strict=False)]
    change = mean_value(paired)
    if change is None:
        return None
    margin = deviations * standard_error(paired)
    return MetricChange(change, interval=(change - margin, change + margin), within_noise=abs(change) <= margin)


def interval_of(draws: Draws) -> tuple[float, float] | None:
    """Return the 95% interval of a share, or None where the share is undefined."""
    if draws.value is None:
        return None
    margin = z_for_comparisons(1) * standard_error([draws])
    return max(draws.value - margin, 0.0), min(draws.value + margin, 1.0)


@cache
def _seed_weights(seeds: int) -> Array:
    """Return seeds × resamples: each seed's weight in each resampled mean.

    The weights are spread wider, since drawing n of n values understates their variance by (n − 1) / n.
    """
    times_drawn = np.random.default_rng(1).multinomial(seeds, np.ones(seeds) / seeds, RESAMPLES).T
    widening = np.sqrt(seeds / max(seeds - 1, 1))
    return (1 + (times_drawn - 1) * widening) / seeds
