"""Estimates how many of a log's changed rows are of some kind, from those that have labels."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from despur.core.arrays import Array, Mask
from despur.core.proof.round import Estimate

from .log_changes import LabelledChange, LogChanges

# The confidence of the intervals that a user is shown.
_CONFIDENCE = 0.95
# In a large population, only so many evenly spaced totals are tried as the ends of an interval.
_MOST_TOTALS = 2_000

# At most this share of the rows that both models answer alike is taken to have a label that the live model lacks.
_MOST_MISSED_SHARE = 0.5


@cache
def population_range(hits: int, drawn: int, population: int, confidence: float = _CONFIDENCE) -> tuple[int, int]:
    """Return the exact interval for the hits in a population, from those in a sample without replacement."""
    from scipy.special import gammaln

    def log_choose(total: Array | int, chosen: Array | int) -> Array:
        return np.asarray(gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1))

    totals = np.unique(np.linspace(hits, population - drawn + hits, _MOST_TOTALS).round())[:, None]
    sample_hits = np.arange(drawn + 1)
    # Totals × hits in the sample: the hypergeometric distribution under each possible total.
    log_ways = log_choose(totals, sample_hits) + log_choose(population - totals, drawn - sample_hits)
    probabilities = np.exp(log_ways - log_choose(population, drawn))

    upper_tails = probabilities[:, hits:].sum(axis=1)
    lower_tails = probabilities[:, : hits + 1].sum(axis=1)
    plausible = totals[np.minimum(upper_tails, lower_tails) > (1 - confidence) / 2, 0]
    return int(plausible[0]), int(plausible[-1])


class LabelledChangeArrays:
    """The changed rows that have labels, as arrays: first those drawn at random, then those known or presumed.

    A method's mask picks some of them. Only the drawn rows say anything about the changed rows without a label.
    """

    def __init__(self, changes: LogChanges, drawn: Sequence[LabelledChange]) -> None:
        rows = [*drawn, *changes.known, *changes.presumed_rows]
        before = np.array([row.before for row in rows], object)
        after = np.array([row.after for row in rows], object)
        self._changes = changes
        self._drawn_count = len(drawn)
        self._copies = np.array([row.copies for row in rows], np.int64)
        self.labels = np.array([row.label for row in rows], object)
        self.is_mended: Mask = after == self.labels
        self.is_broken: Mask = before == self.labels
        self.unlabelled_count = max(changes.changed - int(self._copies.sum()), 0)

    @property
    def net_gain(self) -> float:
        """How many more rows of the log are expected to be mended than broken."""
        return self.expected(self.is_mended) - self.expected(self.is_broken)

    def expected(self, is_counted: Mask) -> float:
        """Count the labelled rows of some kind with their copies, and add the same share of all other changed rows."""
        share = is_counted[: self._drawn_count].mean() if self._drawn_count else 0.0
        return float(self._copies[is_counted].sum() + share * self.unlabelled_count)

    def agreed_with(self, labels: Sequence[str]) -> float:
        """Estimate how many of the rows that both models answer alike have one of some labels.

        Those rows are trusted, unless the live model never gives a label that the log has. The candidate is then taken
        to miss as many rows of it as it finds. Without that, the other labels would seem larger and their loss smaller.
        """
        agreed = self._changes.agreed
        all_agreed = max(sum(agreed.values()), 1)
        found = {name: self.expected(self.labels == name) for name in self._changes.new_answers}
        all_found = max(sum(found.values()), 1e-9)
        missed = min(all_found, _MOST_MISSED_SHARE * all_agreed)
        trusted = sum(agreed.get(label, 0) for label in labels) * (1 - missed / all_agreed)
        return trusted + missed * sum(found.get(label, 0) for label in labels) / all_found

    def estimate(self, is_counted: Mask, confidence: float = _CONFIDENCE) -> Estimate:
        """Return the `expected` count of the rows of some kind, with its interval."""
        certain = int(self._copies[is_counted].sum())
        drawn = self._drawn_count
        unlabelled = self.unlabelled_count
        if not drawn:
            return Estimate(None if unlabelled else certain, certain, certain + unlabelled)

        hits = int(is_counted[:drawn].sum())
        # The other rows come in groups of near-copies too, and so vary as fewer rows would.
        usual_copies = float(np.median(self._copies[:drawn]))
        other_groups = max(round(unlabelled / usual_copies), 1)
        fewest_hits, most_hits = population_range(hits, drawn, drawn + other_groups, confidence)
        low = certain + (fewest_hits - hits) * unlabelled / other_groups
        high = certain + (most_hits - hits) * unlabelled / other_groups
        return Estimate(round(self.expected(is_counted)), int(np.floor(low)), int(np.ceil(high)))

    def broken_of(self, label: str) -> Estimate:
        """Estimate how many rows of one label are broken. That is at most all the rows that leave it."""
        estimate = self.estimate((self.labels == label) & self.is_broken)
        return estimate.at_most(self._changes.rows_leaving([label]))
