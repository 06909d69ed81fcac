"""Counts of mended and broken rows, and the tests that are made of them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from despur.core.arrays import Array, Labels, RowMask, RowWeights

LUCK = 0.05
"""The chance, at most, that luck alone passes a test."""
MARGIN = 0.05
"""A loss of this much beyond the tolerance must be ruled out, as well as unseen."""
AIM = 0.8
"""A candidate for review aims at this share of the tolerance, since its own labels will move the estimate."""
# A loss is ruled out if it lies this many standard errors beyond the one that was seen, for about 90% confidence.
_DEVIATIONS = 1.28


@dataclass(frozen=True)
class Tally:
    """Rows, and how many of them a candidate mends and breaks. The last axis is that of the labels."""

    rows: Array
    mended: Array
    broken: Array

    @classmethod
    def by_label(cls, codes: Labels, size: int, was_right: RowMask, is_right: RowMask, weights: RowWeights) -> Self:
        """Count the weighted rows of each of `size` labels, from whether each row is right before and after."""
        is_mended = is_right & ~was_right
        is_broken = was_right & ~is_right
        return cls(
            rows=np.bincount(codes, weights, size),
            mended=np.bincount(codes, weights * is_mended, size),
            broken=np.bincount(codes, weights * is_broken, size),
        )

    def where(self, is_kept: Array, other: "Tally") -> "Tally":
        """Return these counts for some labels, and the other tally's for the rest."""
        return Tally(
            rows=np.where(is_kept, self.rows, other.rows),
            mended=np.where(is_kept, self.mended, other.mended),
            broken=np.where(is_kept, self.broken, other.broken),
        )

    def pooled(self, labels: Array) -> "Tally":
        """Return the counts of those labels as one."""
        return Tally(
            rows=self.rows[..., labels].sum(axis=-1),
            mended=self.mended[..., labels].sum(axis=-1),
            broken=self.broken[..., labels].sum(axis=-1),
        )

    @property
    def loss(self) -> Array:
        """The fall in the share of rows that are right."""
        return np.round((self.broken - self.mended) / np.maximum(self.rows, 1e-9), 9)

    @property
    def standard_error(self) -> Array:
        """The standard error of `loss`."""
        return np.sqrt(self.broken + self.mended) / np.maximum(self.rows, 1)

    @property
    def greatest_loss(self) -> Array:
        """The greatest true loss that these rows leave plausible.

        One more broken row is counted, so that a few rows of which none changed do not rule out every loss.
        """
        rows = self.rows + 1
        loss = (self.broken + 1 - self.mended) / rows
        variance = np.maximum((self.broken + 1 + self.mended) / rows - loss**2, 0) / rows
        return loss + _DEVIATIONS * np.sqrt(variance)

    def surely_loses(self, tolerance: float, luck: float = LUCK) -> Array:
        """Return whether the loss is significantly over the tolerance, by a binomial test at the level `luck`."""
        from scipy.special import betainc

        lost = np.maximum(self.broken - self.mended, 0)
        # The binomial tail, which the incomplete beta function extends to rows that weigh less than 1.
        tail = betainc(np.maximum(lost, 1e-9), np.maximum(self.rows - lost, 0) + 1, max(tolerance, 1e-9))
        return (self.loss > tolerance) & (tail < luck - 1e-9)


def chance_of_gain(mended: float, broken: float) -> float:
    """Return the mid-p value of the sign test: how often a model that is no better would mend as many by luck."""
    from scipy.special import betainc

    if mended > broken:
        return float(betainc(mended + 0.5, broken + 0.5, 0.5))
    return 1.0
