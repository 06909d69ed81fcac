"""The threshold as a control: what each setting would do to the production rows. Nothing here runs a model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from despur.core.arrays import Array, RowMask, RowsByLabels
from despur.core.models.heads import Head
from despur.core.proof.evidence import EvalSet
from despur.core.proof.goal import Goal
from despur.core.repair.patch.labelled_rows import sides_of

_STEPS = 40


@dataclass(frozen=True)
class Crossing:
    """A row that is on the other side."""

    text: str
    label: str
    is_flagged: bool
    is_right: bool


@dataclass(frozen=True, eq=False)
class Dial:
    """A threshold is a probability. The scores are from patches that had not seen the rows."""

    log_odds: Array
    is_positive: RowMask
    texts: list[str]
    labels: list[str]
    chosen: float
    """The threshold that serves the goal."""

    @classmethod
    def of(cls, goal: Goal, rows: EvalSet, head: Head, logits: RowsByLabels) -> Self | None:
        """Take a candidate's head, and its logits before any threshold. None until there are rows on both sides."""
        if not (head.has_threshold and goal.shows_rates and all(sides_of(rows.task, goal.label))):
            return None
        label = rows.task.names.index(goal.label)
        texts = [" ".join(record[:-1]) for record in rows.records()]
        log_odds = head.margins(logits, label) * head.scale
        return cls(log_odds, rows.task.has(label), texts, rows.task.spelled(), head.threshold(label))

    def moved(self, threshold: float, way: int) -> float:
        """One step up or down. Each step takes some row to the other side."""
        values = np.unique(self.log_odds)
        cuts = np.concatenate([values[:1] - 1, (values[1:] + values[:-1]) / 2, values[-1:] + 1])
        passed = np.searchsorted(np.sort(self.log_odds), cuts)
        wanted = (~self._flagged(threshold)).sum() + way * max(len(self.log_odds) // _STEPS, 1)
        at = np.searchsorted(passed, wanted) if way > 0 else np.searchsorted(passed, wanted, "right") - 1
        return float(np.clip(1 / (1 + np.exp(-cuts[np.clip(at, 0, len(cuts) - 1)])), 1e-6, 1 - 1e-6))

    def rates(self, threshold: float) -> tuple[float, float]:
        """False alarms and recall."""
        flagged = self._flagged(threshold)
        return float(flagged[~self.is_positive].mean()), float(flagged[self.is_positive].mean())

    def crossings(self, threshold: float) -> list[Crossing]:
        """Beside the chosen threshold. The last to have crossed comes first."""
        flagged = self._flagged(threshold)
        rows = np.flatnonzero(flagged != self._flagged(self.chosen))
        rows = rows[np.argsort(self.log_odds[rows] * (1 if threshold < self.chosen else -1))]
        return [
            Crossing(self.texts[row], self.labels[row], bool(flagged[row]), bool(flagged[row] == self.is_positive[row]))
            for row in rows.tolist()
        ]

    def _flagged(self, threshold: float) -> RowMask:
        return np.asarray(self.log_odds > np.log(threshold / (1 - threshold)))
