"""Estimates the recall that one of two labels loses, where a review holds only a few true rows of it.

Both models rank the log by their scores for the label. A row's chance of truly having it is taken to follow a logistic
curve in those two ranks. Each of a grid of such curves is weighted by how well it explains the labelled rows, which is
Bayesian logistic regression. A curve then says how many true rows are among the flags that are dropped and added.

The weights hold however the labelled rows were chosen, as long as it was by their scores and not by their labels.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from despur.core.arrays import Array
from despur.core.proof.tallies import AIM, MARGIN

# The shares of the log that may have the label. Each is as likely beforehand.
_PREVALENCES = np.geomspace(0.003, 0.9, 20)
# How steeply the log-odds may rise with the rank: from scores that say nothing, to ones that part the labels cleanly.
_SLOPES = np.array([0.1, 0.3, 0.5, 0.75, 1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 8])
# The mean of the exponential prior of the slope.
_MEAN_SLOPE = 3
# How much of the slope may go with the candidate's rank. The rest goes with the live model's.
_CANDIDATE_SHARES = (0.4, 0.7, 1.0)
# Some true rows look just like the false alarms that a candidate has learned, and no rank tells them apart. These are
# the shares of the true rows that may lie evenly among the live model's flags, each with its prior probability. A
# review seldom shows which holds, so the second limits how many flags even a sharp model may drop.
_HIDDEN_SHARES = {0.0: 0.7, 0.2: 0.3}
# Labels are sometimes wrong, so no row's chance lies outside these.
_LEAST_CHANCE = 0.001
_GREATEST_CHANCE = 0.95
# A greater loss counts as ruled out at this confidence, as on labelled production rows.
_CONFIDENCE = 0.9

Ranks = tuple[float, float]
"""A row's normal score among the rows of the log: by the live model, and by the candidate."""


class Loss(NamedTuple):
    """The recall that a label loses. A gain is negative."""

    expected: float
    greatest: float
    """The greatest loss that the labels leave plausible."""

    def may_exceed(self, tolerance: float) -> bool:
        """Return whether the loss is expected to be over a tolerance, or one far beyond it is not ruled out."""
        return self.expected > tolerance or self.greatest > tolerance + MARGIN


@dataclass(frozen=True)
class RankedLabel:
    """A labelled row, with its ranks from before any model had learned from it."""

    ranks: Ranks
    has_label: bool


@dataclass(frozen=True)
class RankedLog:
    """The rows of a log, counted by their ranks for one label. A row is *flagged* if it is given that label."""

    label: str
    cells: list[tuple[float, float, int, int, int]]
    """Each pair of ranks that occurs, with its rows, those that the live model flags, and those the candidate does."""
    earlier: list[RankedLabel] = field(default_factory=list)
    """The labelled rows of earlier reviews."""

    @classmethod
    def of(cls, label: str, live_margins: Array, margins: Array, earlier: Sequence[RankedLabel] = ()) -> Self:
        """Count the rows by the two models' margins for the label, which are over 0 where they flag a row."""
        pairs, cell_of_row = np.unique(ranks_of(live_margins, margins), axis=0, return_inverse=True)
        counts = [
            np.bincount(cell_of_row.ravel(), flags).astype(int) for flags in (None, live_margins > 0, margins > 0)
        ]
        columns = [column.tolist() for column in (*pairs.T, *counts)]
        return cls(label, list(zip(*columns, strict=True)), list(earlier))

    @property
    def dropped_share(self) -> float:
        """How many fewer rows the candidate flags, as a share of the live model's flags."""
        *_, flags_before, flags_after = self._columns
        return float(1 - flags_after.sum() / max(flags_before.sum(), 1))

    def precision(self, labelled: Sequence[RankedLabel] = ()) -> float:
        """Return the share of the live model's flags that are expected to be true."""
        *_, flags_before, _ = self._columns
        return float(self._weights(labelled) @ (self._chances @ flags_before) / max(flags_before.sum(), 1))

    def prevalence(self, labelled: Sequence[RankedLabel] = ()) -> float:
        """Return the share of the log that is expected to have the label."""
        _, _, rows, *_ = self._columns
        return float(self._weights(labelled) @ (self._chances @ rows) / rows.sum())

    def false_alarms(self, labelled: Sequence[RankedLabel] = ()) -> tuple[float, float]:
        """Return the share of the rows without the label that are expected to be flagged: before, and after."""
        _, _, rows, flags_before, flags_after = self._columns
        lacks_label = 1 - self._weights(labelled) @ self._chances
        rows_without = lacks_label @ rows
        return float(lacks_label @ flags_before / rows_without), float(lacks_label @ flags_after / rows_without)

    def loss(self, labelled: Sequence[RankedLabel] = ()) -> Loss:
        """Return the recall that the label loses under the candidate."""
        _, _, rows, flags_before, flags_after = self._columns
        losses = (self._chances @ (flags_before - flags_after)) / (self._chances @ rows)
        return _summed_up(losses, self._weights(labelled))

    def affordable_share(self, tolerance: float, labelled: Sequence[RankedLabel] = ()) -> float:
        """Return how many fewer rows the candidate could flag within a tolerance, as a share of the live flags."""
        flag_counts, losses = self._losses_by_threshold
        weights = self._weights(labelled)
        by_threshold = [_summed_up(column, weights) for column in losses.T]
        excesses = [
            max(loss.expected - AIM * tolerance, loss.greatest - AIM * tolerance - MARGIN) for loss in by_threshold
        ]
        # The excess falls as more rows are flagged, and the fewest flags that can be afforded are where it reaches 0.
        fewest_flags = np.interp(0, -np.array(excesses), flag_counts)
        *_, flags_before, _ = self._columns
        return float(1 - fewest_flags / max(flags_before.sum(), 1))

    @cached_property
    def _columns(self) -> Array:
        return np.array(self.cells).T

    @cached_property
    def _chances(self) -> Array:
        """Curves × cells: the chance that a row has the label."""
        return self._chances_at(self._columns[:2].T)

    @cached_property
    def _losses_by_threshold(self) -> tuple[Array, Array]:
        """The rows that are flagged under ever lower thresholds of the candidate, and curves × those: the loss."""
        _, ranks, rows, flags_before, _ = self._columns
        is_flagged = ranks[:, None] >= np.append(np.inf, np.unique(ranks)[::-1])
        flags = rows[:, None] * is_flagged
        lost_rows = self._chances @ (flags_before[:, None] - flags)
        return flags.sum(axis=0), lost_rows / (self._chances @ rows)[:, None]

    def _chances_at(self, ranks: Array) -> Array:
        """Return curves × rows: the chance that a row with those ranks has the label."""
        from scipy.special import expit

        curves = _curves()
        chances = _GREATEST_CHANCE * expit(curves.intercepts[:, None] + curves.slopes @ ranks.T)
        live_ranks, _, rows, flags_before, _ = self._columns
        is_flagged = ranks[:, 0] >= live_ranks[flags_before > 0].min(initial=np.inf)
        hidden_share_of_flags = curves.hidden_rows * rows.sum() / max(flags_before.sum(), 1)
        chances += np.outer(hidden_share_of_flags, is_flagged)
        return np.asarray(np.minimum(chances + _LEAST_CHANCE, _GREATEST_CHANCE))

    def _weights(self, labelled: Sequence[RankedLabel]) -> Array:
        """Return the posterior probability of each curve, given these rows and those of earlier reviews."""
        rows = [*self.earlier, *labelled]
        chances = self._chances_at(np.reshape([row.ranks for row in rows], (-1, 2)))
        likelihoods = np.where([row.has_label for row in rows], chances, 1 - chances)
        log_weights = _curves().log_priors + np.log(likelihoods).sum(axis=1)
        weights = np.exp(log_weights - log_weights.max())
        return np.asarray(weights / weights.sum())


def ranks_of(live_margins: Array, margins: Array) -> Array:
    """Return rows × 2: each row's `Ranks`. They are rounded, so that a long log has few cells."""
    from scipy.special import ndtri

    columns = []
    for values in (live_margins, margins):
        ordered = np.sort(values)
        # Rows with equal scores share the middle of their places.
        places = (np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")) / 2
        columns.append(ndtri(places / len(values)))
    return np.column_stack(columns).round(1)


class _Curves(NamedTuple):
    """The grid of logistic curves."""

    intercepts: Array
    slopes: Array
    """Curves × 2: by the live model's rank, and by the candidate's."""
    hidden_rows: Array
    """The share of the log that has the label and that the curve does not explain."""
    log_priors: Array


@cache
def _curves() -> _Curves:
    """Return a curve for each slope, prevalence, share of the candidate and hidden share."""
    from scipy.special import expit, ndtri

    ranks = ndtri((np.arange(400) + 0.5) / 400)
    tried_intercepts = np.linspace(-30, 15, 200)
    intercepts = []
    slopes = []
    hidden_rows = []
    log_priors = []
    for slope, spacing in zip(_SLOPES, np.gradient(_SLOPES), strict=True):
        mean_chances = expit(tried_intercepts[:, None] + slope * ranks).mean(axis=1)
        for prevalence, share, hidden_share in product(_PREVALENCES, _CANDIDATE_SHARES, _HIDDEN_SHARES):
            intercepts.append(np.interp(prevalence * (1 - hidden_share), mean_chances, tried_intercepts))
            slopes.append((slope * (1 - share), slope * share))
            hidden_rows.append(prevalence * hidden_share)
            log_priors.append(np.log(spacing * _HIDDEN_SHARES[hidden_share]) - slope / _MEAN_SLOPE)
    return _Curves(*map(np.array, (intercepts, slopes, hidden_rows, log_priors)))


def _summed_up(losses: Array, weights: Array) -> Loss:
    """Return the mean of the curves' losses under their weights, and its upper limit."""
    order = np.argsort(losses)
    place_of_the_limit = np.searchsorted(np.cumsum(weights[order]), _CONFIDENCE)
    return Loss(float(weights @ losses), float(losses[order[place_of_the_limit]]))
