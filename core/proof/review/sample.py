"""A review as it stands: whether its labels prove a gain, and whether more of them could."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from despur.core.arrays import Array
from despur.core.proof.goal import Goal
from despur.core.proof.round import Basis, Gain, LabelRecall, Status, Traffic
from despur.core.proof.tallies import AIM, chance_of_gain

from .estimates import LabelledChangeArrays
from .label_losses import LabelLosses
from .log_changes import LabelledChange, LogChanges
from .rare_label import RankedLabel
from .sign_test import MOST_LABELS, least_mended

FIRST_LABELS = 30
"""A candidate gets this many labels before it is given up, unless they show harm."""
# No sheet that follows those is shorter.
_LEAST_LABELS_A_SHEET = 10
# The level at which the labels show that a candidate breaks more rows than it mends.
_LUCK_OF_HARM = 0.02
# A label is rare if at most this share of the rows that the live model gives it truly have it.
_PRECISION_IF_RARE = 1 / 3
# It takes so many labelled rows that keep a label to tell whether it is rare.
_LEAST_KEPT_ROWS = 5
# The first labels are set against what a good candidate does: it mends three rows for each that it breaks.
_PRIOR_MENDED_SHARE = 0.75
# That prior is worth so many rows at first, and nothing once there are FIRST_LABELS.
_PRIOR_ROWS = 12


class _SignTest(NamedTuple):
    """The mended and the broken rows that are tested, and the boundary for them."""

    mended: int
    broken: int
    boundary: Array


@dataclass(frozen=True, eq=False)
class ReviewedSample:
    """The labels that a review has so far, and all that follows from them."""

    changes: LogChanges
    rows: Sequence[LabelledChange]
    """Changed rows that were drawn at random, with no two of them near-copies."""
    luck: float
    """The chance of a false pass that this candidate may have."""
    left: int
    """How many more changed rows there are to ask for."""
    skipped: int = 0
    has_several_labels: bool = False
    """Whether a label is a list of names, so that no row stands for one of them alone."""
    is_only_evidence: bool = False
    """Whether no held-out row of a corpus can show what the candidate does to each label."""
    kept: Sequence[LabelledChange] = ()
    """Rows to which both models give the label that is in doubt. They show where its true rows lie."""
    kept_left: int = 0
    """How many more of those there are to ask for."""

    @property
    def labelled(self) -> int:
        """How many rows have a label, whether they change or not."""
        return len(self.rows) + len(self.kept)

    @cached_property
    def rare_label(self) -> str | None:
        """The label that is mostly a false alarm, if there is one."""
        return self._rare_by([*self.kept, *self.rows])

    @cached_property
    def ranked_labels(self) -> list[RankedLabel]:
        """The labelled rows of this review, as evidence on the label at risk."""
        return self._as_ranked([*self.kept, *self.rows])

    @property
    def all_ranked_labels(self) -> list[RankedLabel]:
        """The same with those of the earlier reviews."""
        return [*self.changes.ranked.earlier, *self.ranked_labels] if self.changes.ranked else []

    def affordable_share(self, tolerance: float) -> float:
        """Return how many fewer rows a candidate like this one could give a rare label, as a share."""
        ranked = self.changes.ranked
        return ranked.affordable_share(tolerance, self.ranked_labels) if ranked and self.rare_label else 0.0

    @cached_property
    def mended(self) -> int:
        """How many of the drawn rows the candidate gets right."""
        return sum(row.after == row.label for row in self.rows)

    @cached_property
    def broken(self) -> int:
        """How many of the drawn rows the live model gets right."""
        return sum(row.before == row.label for row in self.rows)

    @property
    def is_gain_proven(self) -> bool:
        """Whether the sign test passes, and so does the count of rows, in which one text with many copies can weigh."""
        if self._is_test_undecided:
            return False
        mended, broken, boundary = self._sign_test
        seen = min(mended + broken, MOST_LABELS)
        return bool(seen - broken >= boundary[seen]) and self._changed_rows.net_gain > 0

    @property
    def shows_harm(self) -> bool:
        """Whether the candidate breaks more rows than it mends, beyond luck."""
        return chance_of_gain(self.broken, self.mended) < _LUCK_OF_HARM

    @property
    def labels_needed(self) -> int | None:
        """About how many more labels would prove the gain, if they fall as these have. None if too many would."""
        if self.is_gain_proven:
            return 0
        mended, broken, boundary = self._sign_test
        drawn = len(self.rows)
        prior_rows = max(1 - drawn / FIRST_LABELS, 0) * _PRIOR_ROWS
        mended_rate = (mended + _PRIOR_MENDED_SHARE * prior_rows + 0.5) / (drawn + prior_rows + 1)
        broken_rate = (broken + (1 - _PRIOR_MENDED_SHARE) * prior_rows + 0.5) / (drawn + prior_rows + 1)

        more_labels = np.arange(1, min(self.left, MOST_LABELS - drawn) + 1)
        seen = np.minimum(mended + broken + more_labels * (mended_rate + broken_rate), MOST_LABELS)
        is_enough = mended + more_labels * mended_rate >= boundary[seen.round().astype(int)]
        return int(more_labels[is_enough][0]) if is_enough.any() else None

    @property
    def labels_short(self) -> int:
        """How many labels it lacks of a first round. A gain is often proven sooner, before a loss could show."""
        return min(max(FIRST_LABELS - self.labelled, 0), self.left + self.kept_left)

    @property
    def labels_to_ask_for(self) -> int:
        """How many rows the next sheet has. Once a first round is done, a gain that is nearly proven takes fewer."""
        if self.labelled < FIRST_LABELS or not self.labels_needed:
            return FIRST_LABELS
        # The estimate is too low about half of the time, and another sheet costs a run.
        return min(max(2 * self.labels_needed, _LEAST_LABELS_A_SHEET), FIRST_LABELS)

    def passes(self, goal: Goal) -> bool:
        """Return whether the gain is proven and every label is kept, as far as the review can tell."""
        return self.is_gain_proven and all(recall.status == Status.PASSED for recall in self.recalls(goal))

    def could_break_twice_as_many(self, goal: Goal) -> bool:
        """Return whether the labels that the model had would be kept, if twice as many rows were broken."""
        broken = self._changed_rows.expected(self._changed_rows.is_broken)
        return all(recall.loss + broken / recall.rows <= AIM * goal.tolerance for recall in self.recalls(goal))

    def wants_labels(self, goal: Goal) -> bool:
        """Return whether more labels could still prove this candidate."""
        has_rows_left = self.left or self.kept_left
        if not has_rows_left or len(self.rows) >= MOST_LABELS or self.shows_harm:
            return False
        is_first_round = self.labelled < FIRST_LABELS
        statuses = {recall.status for recall in self.recalls(goal)}
        # A candidate that loses a label cannot pass, however sure its gain becomes.
        if Status.FAILED in statuses:
            return is_first_round
        if not self.is_gain_proven:
            return is_first_round or self.labels_needed is not None
        return Status.UNKNOWN in statuses

    def gain(self, mends_complaints: bool) -> Gain:
        """Test the first claim. Where every changed row has a label, no luck is left to allow for."""
        if self.is_gain_proven:
            return Gain(Status.PASSED, Basis.REVIEW)
        is_complete = not (self.left or self._changed_rows.unlabelled_count)
        # The rows that taught the candidate count in the log, but may not make up for new ones that it breaks.
        breaks_no_more = self._changed_rows.net_gain >= 0 and self.mended >= self.broken
        if mends_complaints and is_complete and breaks_no_more:
            return Gain(Status.PASSED, Basis.COMPLAINTS)
        has_failed = self.shows_harm or (self.labelled >= FIRST_LABELS and self.mended <= self.broken)
        return Gain(Status.FAILED if has_failed else Status.UNKNOWN, Basis.REVIEW, rows_needed=self.labels_needed)

    def traffic(self) -> Traffic:
        """Return the counts for the whole log."""
        changes = self.changes
        changed_rows = self._changed_rows
        losing_labels = dict.fromkeys(direction.before for direction in changes.directions)
        rare_ranks = changes.ranked if self.rare_label else None
        return Traffic(
            rows=changes.rows,
            log_rows=changes.log_rows,
            changed=changes.changed,
            directions=changes.directions,
            agreed=changes.agreed,
            labelled=len(self.rows),
            kept=len(self.kept),
            skipped=self.skipped,
            rare_label=self.rare_label,
            rare_rows=sum(row.has_label for row in self.all_ranked_labels) if self.rare_label else 0,
            presumed_broken=changes.presumed_broken,
            false_alarms=rare_ranks.false_alarms(self.ranked_labels) if rare_ranks else None,
            seen_mended=self.mended,
            seen_broken=self.broken,
            mended=changed_rows.estimate(changed_rows.is_mended),
            broken=changed_rows.estimate(changed_rows.is_broken),
            broken_by_label={label: changed_rows.broken_of(label) for label in losing_labels},
        )

    def share_with(self, label: str) -> float:
        """Return the share of the log that seems to have a label: by both models where they agree, else by the user."""
        agreed = self._changed_rows.agreed_with([label])
        changed = self._changed_rows.expected(self._changed_rows.labels == label)
        return (agreed + changed) / self.changes.rows

    def recalls(self, goal: Goal) -> list[LabelRecall]:
        """Test what each label loses, as a share of the rows that seem to have it."""
        if self.has_several_labels or not len(self._changed_rows.labels):
            return []
        ranked = self.changes.ranked
        is_prevalence_shown = self.rare_label or self._has_enough_kept_rows
        losses = LabelLosses(
            changes=self.changes,
            rows=self._changed_rows,
            ranked_labels=self.ranked_labels,
            is_only_evidence=self.is_only_evidence,
            prevalence=ranked.prevalence(self.ranked_labels) if ranked and is_prevalence_shown else None,
            rare_label=self.rare_label,
            awaits_kept_rows=self.kept_left > 0,
        )
        return losses.recalls(goal)

    @cached_property
    def _changed_rows(self) -> LabelledChangeArrays:
        return LabelledChangeArrays(self.changes, self.rows)

    def _as_ranked(self, rows: Sequence[LabelledChange]) -> list[RankedLabel]:
        ranked = self.changes.ranked
        return [RankedLabel(row.ranks, row.label == ranked.label) for row in rows if ranked and row.ranks]

    def _rare_by(self, rows: Sequence[LabelledChange]) -> str | None:
        """Return the label that an earlier review has found to be rare, or else that seems so by these rows."""
        ranked = self.changes.ranked
        # A shortcut fools the model on the rows that change, so those alone would make any label look rare.
        if self.changes.rare_label or ranked is None or not self._has_enough_kept_rows:
            return self.changes.rare_label
        return ranked.label if ranked.precision(self._as_ranked(rows)) <= _PRECISION_IF_RARE else None

    @property
    def _has_enough_kept_rows(self) -> bool:
        """Whether enough rows that keep the label at risk have a label, or all that there are to ask for."""
        ranked = self.changes.ranked
        keeps_no_row = ranked is not None and ranked.label not in self.changes.agreed
        return len(self.kept) >= _LEAST_KEPT_ROWS or bool(self.kept and not self.kept_left) or keeps_no_row

    @property
    def _is_test_undecided(self) -> bool:
        """Whether rows that keep a label have yet to choose the test. To try both would be two chances of luck."""
        return bool(self.kept_left) and len(self.changes.directions) > 1 and not self.changes.rare_label

    @cached_property
    def _sign_test(self) -> _SignTest:
        """The test of the gain.

        Where a label is rare, a row that is given it is nearly always broken. Counting every such row as broken, and
        testing whether the others make up for that, then takes far fewer labels. It holds for a common label too.
        """
        # No changed row has a say in which test is made.
        rare_label = self._rare_by(self.kept)
        if not self.changes.mostly_leave(rare_label):
            return _SignTest(self.mended, self.broken, least_mended(self.luck))

        true_labels = [row.label for row in self.rows if row.before == rare_label]
        broken = sum(label == rare_label for label in true_labels)
        # A candidate breaks even if it mends this share of the rows that leave the rare label.
        break_even = self.changes.changed / (2 * self.changes.rows_leaving([rare_label]))
        return _SignTest(len(true_labels) - broken, broken, least_mended(self.luck, break_even))
