"""How a candidate changes the predictions on a log, which takes no label to know."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from despur.core.proof.metrics.side_by_side import Transition

from .rare_label import RankedLog, Ranks

# A label that less than this share of the taught rows have may be rare.
_SELDOM_TAUGHT = 1 / 6
# It hardly is if both models give it to over this share of the log. The complaints are then misses of the other.
_USUAL_ANSWER = 0.8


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
    ranks: Ranks | None = None
    """Where the two models rank it, if the log is `ranked`."""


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
    ranked: RankedLog | None = None
    """With two labels: how the models rank the log for the one that is at risk."""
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
    def new_answers(self) -> list[str]:
        """The labels that the candidate gives to some rows, and the live model to none."""
        given = {*self.agreed, *(direction.before for direction in self.directions)}
        return sorted({direction.after for direction in self.directions} - given)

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

    def label_at_risk(self, taught_labels: Sequence[str]) -> str | None:
        """Return the one of two labels whose true rows may be lost unseen, since it may be rare.

        That is a label which hardly a taught row has, or else the one that most of the changed rows leave.
        """
        labels = sorted({*self.agreed, *(name for move in self.directions for name in (move.before, move.after))})
        if len(labels) != 2:
            return None
        seldom_taught = (label for label in labels if is_seldom_taught(label, taught_labels))
        return next(seldom_taught, None) or max(labels, key=lambda name: self.rows_leaving([name]))

    def is_label_in_doubt(self, tolerance: float, taught_labels: Sequence[str]) -> bool:
        """Return whether the review must find out where the true rows of the label at risk lie.

        That is so if it is rare, if hardly a taught row has it, or if it may lose too much for all that is known.
        """
        if self.ranked is None:
            return False
        label = self.ranked.label
        is_usual_answer = self.agreed.get(label, 0) > _USUAL_ANSWER * self.rows
        if self.rare_label or (is_seldom_taught(label, taught_labels) and not is_usual_answer):
            return True
        return self.ranked.loss().may_exceed(tolerance)
