"""What a review shows of each label's recall.

A label's rows are taken to be the changed rows that have it, and the rows that both models give it, unless some of
the latter were labelled too. So the change of a recall is known far better than the recall itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from despur.core.proof.goal import Goal
from despur.core.proof.round import LabelRecall, Status
from despur.core.proof.tallies import MARGIN

from .estimates import LabelledChangeArrays
from .log_changes import LogChanges
from .rare_label import RankedLabel

REVIEWED_ROWS = "reviewed rows"
KNOWN_LABELS = "the labels that the model had"
# A loss counts as ruled out at this confidence, as on labelled production rows.
_CONFIDENCE_OF_A_LOSS = 0.8
# Among many labels, their intervals share this chance of an error. Only the low end of each is used.
_ERROR_RATE_OF_ALL_LABELS = 0.1


@dataclass(frozen=True)
class LabelLosses:
    """Tests how much recall each label loses, by the labelled rows of a review."""

    changes: LogChanges
    rows: LabelledChangeArrays
    ranked_labels: Sequence[RankedLabel]
    is_only_evidence: bool
    """Whether nothing else shows the labels' recall, so that a greater loss must be ruled out as well."""
    prevalence: float | None
    """The share of the log that has the label at risk, if rows that keep it have shown that."""
    rare_label: str | None
    awaits_kept_rows: bool
    """Whether rows that keep the label at risk are still to be labelled."""

    def recalls(self, goal: Goal) -> list[LabelRecall]:
        """Test each of two labels. Test more labels together, and name only those that surely lose."""
        names = dict.fromkeys([*self.changes.agreed, *(direction.before for direction in self.changes.directions)])
        bounded = goal.bounded_labels(tuple(names))
        guarded = [name for name in names if name not in bounded and name not in goal.new_labels]
        if len(names) <= 2:
            return [self._recall_of_two(name, goal.tolerance) for name in guarded]

        recalls = [self._recall(KNOWN_LABELS, guarded, goal.tolerance, self.is_only_evidence)]
        for name in guarded:
            if loss := self._sure_loss(name, goal.tolerance, len(names)):
                recalls.append(loss)
        return recalls

    def _recall_of_two(self, name: str, tolerance: float) -> LabelRecall:
        """Test one of two labels. The changed rows hold too few of a rare one, so its loss is taken from the ranks."""
        counted = self._recall(name, [name], tolerance, self.is_only_evidence)
        ranked = self.changes.ranked
        is_known_to_be_common = self.prevalence is not None and not self.rare_label
        if ranked is None or name != ranked.label or is_known_to_be_common:
            return counted
        is_count_clear = counted.status == Status.FAILED or not self.rows.broken_of(name).high
        if is_count_clear and not self.rows.unlabelled_count:
            return counted

        loss = ranked.loss(self.ranked_labels)
        if loss.expected > tolerance and self.rare_label and not self.awaits_kept_rows:
            status = Status.FAILED
        elif loss.may_exceed(tolerance):
            status = Status.UNKNOWN
        else:
            status = Status.PASSED
        if self.rare_label:
            return replace(counted, before=1.0, after=1 - loss.expected, status=status, greatest_loss=loss.greatest)
        # The label is not known to be rare, and may be.
        status = status if counted.status == Status.PASSED else counted.status
        return replace(counted, status=status, greatest_loss=max(counted.greatest_loss or 0.0, loss.greatest))

    def _recall(self, name: str, labels: Sequence[str], tolerance: float, must_rule_out: bool) -> LabelRecall:
        """Test one label, or some as one. With `must_rule_out`, a loss far beyond the tolerance must be unlikely."""
        rows = self.rows
        has_label = np.isin(rows.labels, labels)
        is_broken = has_label & rows.is_broken
        mended = rows.expected(has_label & rows.is_mended)
        agreed = rows.agreed_with(labels)
        label_rows = max(self._rows_with(labels, agreed + rows.expected(has_label)), rows.expected(has_label), 1.0)
        understatement = self.changes.understatement(labels)
        broken = rows.expected(is_broken)
        before = min((agreed + broken) / label_rows, 1.0)
        after = max(before + (mended - understatement * broken) / label_rows, 0.0)

        most_broken = min(rows.estimate(is_broken, _CONFIDENCE_OF_A_LOSS).high, self.changes.rows_leaving(labels))
        # Earlier reviews drew the rows that break most easily. In a short log, few such rows are left to show a loss.
        learned = sum(self.changes.learned.get(label, 0) for label in labels)
        greatest_loss = (understatement * most_broken + learned - mended) / label_rows
        if before - after > tolerance:
            status = Status.FAILED
        elif must_rule_out and min(greatest_loss, 1) > tolerance + MARGIN:
            status = Status.UNKNOWN
        else:
            status = Status.PASSED
        return LabelRecall(name, round(label_rows), REVIEWED_ROWS, before, after, status, greatest_loss=greatest_loss)

    def _rows_with(self, labels: Sequence[str], counted_rows: float) -> float:
        """Return how many rows of the log have these labels. `counted_rows` trusts the two models where they agree."""
        if self.changes.ranked is None or self.prevalence is None:
            return counted_rows
        if self.changes.ranked.label in labels:
            return self.prevalence * self.changes.rows
        # The ranks are those of the label at risk. Where that is common, they say little of how rare the other is.
        return (1 - self.prevalence) * self.changes.rows if self.rare_label else counted_rows

    def _sure_loss(self, name: str, tolerance: float, label_count: int) -> LabelRecall | None:
        """Return the result of one label among many, if it loses beyond luck. One broken row is no alarm."""
        rows = self.rows
        has_label = rows.labels == name
        is_broken = has_label & rows.is_broken
        recall = self._recall(name, [name], tolerance, must_rule_out=False)
        if is_broken.sum() < 2 or recall.status == Status.PASSED:
            return None
        least_broken = rows.estimate(is_broken, 1 - _ERROR_RATE_OF_ALL_LABELS / label_count).low
        least_loss = (least_broken - rows.expected(has_label & rows.is_mended)) / recall.rows
        return recall if least_loss > tolerance else None
