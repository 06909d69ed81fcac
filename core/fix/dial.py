"""The threshold as a control: what each setting would do to the production rows. Nothing here runs a model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Array, RowMask
from ..gate.goals import sides_of
from ..gate.thresholds import cuts_among
from ..patch.proof import Proof
from .measuring import Measured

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
    def of(cls, proof: Proof, leading: Measured) -> Self | None:
        """None until there are production rows on both sides."""
        rows, head = np.flatnonzero(~proof.taught.is_complaint), proof.head
        task = proof.taught.task.take(rows)
        if not (head.has_threshold and all(sides_of(task, proof.goal.label))):
            return None
        log_odds = head.margins(leading.remedy.held_out[rows], proof.positive) * head.scale
        texts = [" ".join(record[:-1]) for record in proof.taught.production]
        return cls(log_odds, task.has(proof.positive), texts, task.spelled(), leading.head.threshold(proof.positive))

    def moved(self, threshold: float, way: int) -> float:
        """One step up or down. Each step takes some row to the other side."""
        cuts = cuts_among(self.log_odds)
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
