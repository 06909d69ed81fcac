"""How a candidate changes the predictions on a log, which takes no label to know."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from despur.core.arrays import Array
from despur.core.proof.metrics.side_by_side import Transition

# The points of recall that a rare label loses for each percent of its rows that are no longer given it.
_RECALL_A_DROPPED_ROW = 0.4
# A label that less than this share of the taught rows have may be rare.
_SELDOM_TAUGHT = 1 / 6


def loss_if_rare(rows_before: float, rows_after: Array) -> Array:
    """Return the recall that a rare label is expected to lose, from how many rows are given it before and after.

    A review holds hardly a row with such a label. Its true rows go with the false alarms, though more slowly.
    """
    return _RECALL_A_DROPPED_ROW * (1 - rows_after / max(rows_before, 1))


def share_dropped_at(loss: float) -> float:
    """Return the share of its rows that a rare label must give up to lose so much recall."""
    return loss / _RECALL_A_DROPPED_ROW


def is_seldom_taught(label: str, taught_labels: Sequence[str]) -> bool:
    """Return whether hardly a taught row has the label, as where all complaints are false alarms."""
    return taught_labels.count(label) < _SELDOM_TAUGHT * len(taught_labels)


@dataclass(frozen=True)
class LabelledChange:
    """A row of a log, with the live model's prediction, the candidate's, and its true label."""

    before: str
    after: str
    label: str
    copies: int = 1
    """The rows of the log that it stands for: itself, and its near-copies."""


@dataclass(frozen=True)
class LogChanges:
    """How many rows of a log a candidate moves from each label to each other, and how many it leaves."""

    log_rows: int
    rows: int
    """How many rows both models were run on: all, or a random sample."""
    directions: list[Transition]
    agreed: dict[str, int]
    """By label, the rows that both models give it."""
    known: list[LabelledChange] = field(default_factory=list)
    """Changed rows that were labelled before the candidate was made. They taught it, and prove nothing."""
    learned: dict[str, int] = field(default_factory=dict)
    """By label, the rows that taught the candidate and that it gets right. New rows like them it may get wrong."""
    held_out: "LogChanges | None" = None
    """Where the candidate was taught to keep its answers to some rows of the log: the changes among the others."""
    rare_label: str | None = None
    """A label that an earlier review has shown to be rare."""
    presumed_broken: int = 0
    """How many unlabelled rows are newly given that label. They count as broken, and are never asked about."""

    @classmethod
    def of(cls, transitions: Sequence[tuple[str, str]], log_rows: int) -> Self:
        """Count rows by the labels that the live model and the candidate give each."""
        counts = Counter(transitions).most_common()
        directions = [Transition(before, after, rows) for (before, after), rows in counts if before != after]
        agreed = {before: rows for (before, after), rows in counts if before == after}
        return cls(log_rows, len(transitions), directions, agreed)

    @property
    def changed(self) -> int:
        """How many rows the two models differ on."""
        return sum(direction.rows for direction in self.directions)

    @property
    def presumed_rows(self) -> list[LabelledChange]:
        """The rows of `presumed_broken`, as one row with that many copies that keeps the live model's answer."""
        if not self.presumed_broken:
            return []
        move = next(direction for direction in self.directions if direction.after == self.rare_label)
        return [LabelledChange(move.before, move.after, move.before, self.presumed_broken)]

    def with_rare_label(self, label: str | None) -> Self:
        """Return these changes, given that a label is rare. A row that is newly given it is nearly always broken."""
        changes = replace(self, rare_label=label)
        if not self.mostly_leave(label):
            return changes
        labelled = sum(row.copies for row in self.known if row.after == label)
        return replace(changes, presumed_broken=self.rows_arriving(label) - labelled)

    def mostly_leave(self, label: str | None) -> bool:
        """Return whether most of the changed rows are ones to which the live model gives this label."""
        return 2 * self.rows_leaving([label]) > self.changed

    def rows_leaving(self, labels: Collection[str | None]) -> int:
        """Count the changed rows to which the live model gives one of these labels."""
        return sum(direction.rows for direction in self.directions if direction.before in labels)

    def rows_arriving(self, label: str | None) -> int:
        """Count the changed rows to which the candidate gives this label."""
        return sum(direction.rows for direction in self.directions if direction.after == label)

    def understatement(self, labels: Collection[str]) -> float:
        """Return how many times more often new rows will leave these labels than the log's do. That is at least 1."""
        leaving = self.rows_leaving(labels)
        if not (self.held_out and leaving):
            return 1.0
        held_out_rate = self.held_out.rows_leaving(labels) / self.held_out.rows
        return max(held_out_rate * self.rows / leaving, 1.0)

    def loss_if_rare(self, label: str) -> float:
        """Return the recall that a label is expected to lose, if it is rare."""
        if self.held_out:
            return self.held_out.loss_if_rare(label)
        agreed = self.agreed.get(label, 0)
        return float(loss_if_rare(agreed + self.rows_leaving([label]), np.array(agreed + self.rows_arriving(label))))

    def label_in_doubt(self, tolerance: float, taught_labels: Sequence[str] = ()) -> str | None:
        """Return the one of two labels of which it matters whether it is rare, while that is unknown.

        That is one which would lose too much if it were. It is also one that hardly a taught row has, if as many rows
        leave it or are given it. The latter would nearly all be broken, and hide the gain.
        """
        labels = set(self.agreed)
        for direction in self.directions:
            labels |= {direction.before, direction.after}
        if len(labels) != 2 or self.rare_label:
            return None
        for label, agreed in self.agreed.items():
            loss_if_all_left = loss_if_rare(agreed + self.changed, np.array(agreed))
            may_be_rare = is_seldom_taught(label, taught_labels)
            if self.loss_if_rare(label) > tolerance or (may_be_rare and loss_if_all_left > tolerance):
                return label
        return None
