"""Steers a label that is rare, by where its true rows lie in two models' ranks. A row with it is *flagged*."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from despur.core.arrays import Array
from despur.core.models.heads import Head
from despur.core.proof.review.rare_label import RankedLabel, RankedLog
from despur.core.proof.sweeps import cuts_between_rows

from .remedies import RepairedModel
from .steering import Steering

# For each row that leaves a rare label, at most so many may be given it. Four in five of the former must then be
# mended to break even, and 60 labels can show that nineteen in twenty are.
_MOST_ARRIVALS = 0.6


@dataclass(frozen=True, eq=False)
class SteeringByRanks(Steering):
    """Drops as many of a label's flags as it can afford, by the labelled rows of the reviews so far."""

    labelled: Sequence[RankedLabel]

    def allows(self, remedy: RepairedModel, head: Head) -> bool:
        """Return whether, under a head's thresholds, the label should be kept and a gain can be shown."""
        margins = self._margins(remedy, head)
        departures = np.sum((self._live_margins > 0) & (margins <= 0))
        arrivals = np.sum((self._live_margins <= 0) & (margins > 0))
        # Rows that are newly given a rare label all count as broken.
        can_show_a_gain = arrivals <= _MOST_ARRIVALS * departures
        return bool(can_show_a_gain and self._ranked(margins).loss().expected <= self.tolerance)

    def _best_cut(self, remedy: RepairedModel) -> float:
        """Return the highest cut under which the label should keep its recall. Most flags that go are mended."""
        margins = self._margins(remedy, remedy.starting_head)
        flagged_share = np.mean(self._live_margins > 0) * (1 - self._ranked(margins).affordable_share(self.tolerance))
        return float(cuts_between_rows(margins, np.quantile(margins, np.clip(1 - flagged_share, 0, 1))))

    def _ranked(self, margins: Array) -> RankedLog:
        return RankedLog.of(self.label, self._live_margins, margins, self.labelled)

    @property
    def _live_margins(self) -> Array:
        return self.log.live.margins(self.label)

    def _margins(self, remedy: RepairedModel, head: Head) -> Array:
        return self.log.answers_of(remedy, head).margins(self.label)
