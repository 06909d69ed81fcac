"""The threshold as a control: what each setting would do to the production rows. Nothing here runs a model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from despur.core.arrays import Array, RowMask, RowsByLabels
from despur.core.models.heads import Head
from despur.core.proof.evidence import EvalSet
from despur.core.proof.goal import Goal
from despur.core.proof.sweeps import cuts_between_rows
from despur.core.repair.patch.labelled_rows import has_both_sides

# It takes about this many steps to move the threshold past every row.
_STEPS = 40
# A threshold stays this far from 0 and 1, so that its log-odds are finite.
_EPSILON = 1e-6


@dataclass(frozen=True)
class Crossing:
    """A row that a threshold decides otherwise than the chosen one does."""

    text: str
    label: str
    is_flagged: bool
    """Whether it gets the goal's label under that threshold."""
    is_right: bool


@dataclass(frozen=True, eq=False)
class Dial:
    """The production rows with a candidate's scores, for trying other thresholds. A threshold is a probability."""

    log_odds: Array
    """Each row's log-odds of the goal's label, from a patch that had not seen the row."""
    is_positive: RowMask
    texts: list[str]
    labels: list[str]
    chosen: float
    """The threshold that serves the goal."""

    @classmethod
    def of(cls, goal: Goal, eval_set: EvalSet, head: Head, logits: RowsByLabels) -> Self | None:
        """Make the dial from a candidate's head, and its logits before any threshold.

        Return None if there is no threshold to show, or if too few rows have the goal's label or lack it.
        """
        if not (head.has_threshold and goal.shows_rates and has_both_sides(eval_set.task, goal.label)):
            return None
        label = eval_set.task.names.index(goal.label)
        return cls(
            log_odds=head.margins(logits, label) * head.scale,
            is_positive=eval_set.task.has(label),
            texts=[" ".join(record[:-1]) for record in eval_set.records()],
            labels=eval_set.task.spelled(),
            chosen=head.threshold(label),
        )

    def moved(self, threshold: float, direction: int) -> float:
        """Return the threshold one step up (+1) or down (-1). Each step takes some row to the other side."""
        # The cuts that make a difference: under all rows, between each two distinct scores, and over all rows.
        cuts = np.unique(cuts_between_rows(self.log_odds, np.append(-np.inf, self.log_odds)))
        rows_under_cut = np.searchsorted(np.sort(self.log_odds), cuts)

        rows_a_step = max(len(self.log_odds) // _STEPS, 1)
        target_rows = (~self._is_flagged(threshold)).sum() + direction * rows_a_step
        if direction > 0:
            cut_number = np.searchsorted(rows_under_cut, target_rows)
        else:
            cut_number = np.searchsorted(rows_under_cut, target_rows, "right") - 1
        cut = cuts[np.clip(cut_number, 0, len(cuts) - 1)]
        return float(np.clip(1 / (1 + np.exp(-cut)), _EPSILON, 1 - _EPSILON))

    def rates(self, threshold: float) -> tuple[float, float]:
        """Return the rate of false alarms and the recall under a threshold."""
        is_flagged = self._is_flagged(threshold)
        false_alarms = float(is_flagged[~self.is_positive].mean())
        recall = float(is_flagged[self.is_positive].mean())
        return false_alarms, recall

    def crossings(self, threshold: float) -> list[Crossing]:
        """Return the rows that a threshold decides otherwise than the chosen one. The last to cross comes first."""
        is_flagged = self._is_flagged(threshold)
        is_right = is_flagged == self.is_positive
        rows = np.flatnonzero(is_flagged != self._is_flagged(self.chosen))
        sort_keys = self.log_odds[rows] if threshold < self.chosen else -self.log_odds[rows]
        return [
            Crossing(self.texts[row], self.labels[row], bool(is_flagged[row]), bool(is_right[row]))
            for row in rows[np.argsort(sort_keys)].tolist()
        ]

    def _is_flagged(self, threshold: float) -> RowMask:
        return np.asarray(self.log_odds > np.log(threshold / (1 - threshold)))
