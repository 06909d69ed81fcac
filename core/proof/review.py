"""What a labelled random sample of the rows that change says about a whole log.

Every other row is right for both models or wrong for both, so all their difference lies in those rows.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np

from despur.core.arrays import Array, Mask

from .goal import Goal
from .metrics.side_by_side import Transition
from .round import Basis, Estimate, Gain, LabelRecall, Status, Traffic
from .tallies import MARGIN, chance_of_gain

REVIEWED_ROWS = "reviewed rows"
KNOWN_LABELS = "the labels that the model had"
FIRST_LABELS = 30
"""A candidate gets this many labels before it is given up, unless they show harm."""
MOST_LABELS = 120
"""A gain that these cannot show is too small to be worth the labelling."""
# The share of a review's allowance for luck that may be spent by so many rows which are mended or broken.
_ROWS_SEEN, _SHARES_SPENT = (0, 15, 30, 60, MOST_LABELS), (0, 0.12, 0.6, 0.9, 1)
_LUCK_OF_HARM = 0.02
_CONFIDENCE = 0.95
# A loss counts as ruled out at this confidence, as on labelled production rows.
_CONFIDENCE_OF_A_LOSS = 0.8
# A label is rare if few of the rows that the live model gives it truly have it: of those that change, and of those that
# keep it. A shortcut fools the model on the rows that change, so those alone would make any label look rare.
_RARE_AMONG_ALL, _RARE_AMONG_KEPT, _LEAST_KEPT_ROWS = 1 / 6, 1 / 3, 5
# The points of recall that a rare label loses for each percent of its rows that are no longer given it.
_RECALL_A_DROPPED_ROW = 0.4


def luck_of_review(earlier_reviews: int, total: float) -> float:
    """Return the chance of a false pass that a candidate may have, after so many that were not shown to gain.

    These chances add up to `total`. A candidate that was shown to gain hands its own on to the next.
    """
    return total * (0.6, 0.3)[earlier_reviews] if earlier_reviews < 2 else total * 0.1 / 2 ** (earlier_reviews - 1)


@cache
def least_mended(luck: float, chance: float = 0.5) -> Array:
    """Return, for each number of mended and broken rows, how many must be mended to prove a gain.

    This is a sign test that may be looked at after every label. The chance that a model which is no better ever
    reaches the boundary is at most `luck`, and is worked out exactly. Such a model mends a row by that `chance`.
    """
    boundary = np.arange(MOST_LABELS + 1) + 1
    not_stopped = np.ones(1)
    spent = 0.0
    for rows in range(1, MOST_LABELS + 1):
        not_stopped = np.convolve(not_stopped, [1 - chance, chance])
        at_least = np.append(np.cumsum(not_stopped[::-1])[::-1], 0)
        boundary[rows] = np.argmax(spent + at_least <= luck * np.interp(rows, _ROWS_SEEN, _SHARES_SPENT))
        spent += at_least[boundary[rows]]
        not_stopped[boundary[rows] :] = 0
    return boundary


@cache
def population_range(hits: int, drawn: int, population: int, confidence: float = _CONFIDENCE) -> tuple[int, int]:
    """Return the exact interval for the hits in a population, from those in a sample without replacement."""
    from scipy.special import gammaln

    def log_choose(total: Array | int, chosen: Array | int) -> Array:
        return np.asarray(gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1))

    totals = np.unique(np.linspace(hits, population - drawn + hits, 2_000).round())[:, None]
    counts = np.arange(drawn + 1)
    ways = log_choose(totals, counts) + log_choose(population - totals, drawn - counts)
    chances = np.exp(ways - log_choose(population, drawn))
    rarer_tail = np.minimum(chances[:, hits:].sum(axis=1), chances[:, : hits + 1].sum(axis=1))
    plausible = totals[rarer_tail > (1 - confidence) / 2, 0]
    return int(plausible[0]), int(plausible[-1])


def loss_if_rare(rows_before: float, rows_after: Array) -> Array:
    """Return the recall that a rare label is expected to lose, from how many rows are given it before and after.

    A review holds hardly a row with such a label. Its true rows go with the false alarms, though more slowly.
    """
    return _RECALL_A_DROPPED_ROW * (1 - rows_after / max(rows_before, 1))


@dataclass(frozen=True)
class LabelledChange:
    """A row on which the two models differ, with its true label."""

    before: str
    after: str
    label: str
    copies: int = 1
    """The rows of the log that it stands for: itself, and its near-copies."""


@dataclass(frozen=True)
class LogChanges:
    """How a candidate changes a log. It takes no label to know this."""

    log_rows: int
    rows: int
    """Those that both models were run on: all, or a random sample."""
    directions: list[Transition]
    agreed: dict[str, int]
    """By label, the rows that both models give it."""
    known: list[LabelledChange] = field(default_factory=list)
    """Changed rows that were labelled before the candidate was made. They taught it, and prove nothing."""
    rare_label: str | None = None
    """One that an earlier review has shown to be rare."""

    @property
    def changed(self) -> int:
        return sum(direction.rows for direction in self.directions)

    def loss_if_rare(self, label: str) -> float:
        agreed = self.agreed.get(label, 0)
        before = agreed + sum(direction.rows for direction in self.directions if direction.before == label)
        after = agreed + sum(direction.rows for direction in self.directions if direction.after == label)
        return float(loss_if_rare(before, np.array(after)))

    def label_in_doubt(self, tolerance: float) -> str | None:
        """Return the one of two labels that would lose too much if it were rare, while that is unknown."""
        names = {*self.agreed, *(name for it in self.directions for name in (it.before, it.after))}
        if len(names) != 2 or self.rare_label:
            return None
        return next((name for name in self.agreed if self.loss_if_rare(name) > tolerance), None)


@dataclass(frozen=True, eq=False)
class ReviewedSample:
    """The labels that a review has so far, and all that follows from them."""

    changes: LogChanges
    rows: Sequence[LabelledChange]
    """Drawn at random, with no two of them near-copies."""
    luck: float
    left: int
    """How many more rows there are to ask for."""
    skipped: int = 0
    has_several_labels: bool = False
    """Whether a label is a list of names, so that no row stands for one of them alone."""
    is_only_evidence: bool = False
    """Whether no held-out row of a corpus can show what the candidate does to each label."""
    kept: Sequence[LabelledChange] = ()
    """Random rows to which both models give the label that is in doubt. They show whether it is rare."""
    kept_left: int = 0

    @property
    def labelled(self) -> int:
        return len(self.rows) + len(self.kept)

    @cached_property
    def rare_label(self) -> str | None:
        """The label that is mostly a false alarm, if there is one."""
        if len(self.kept) < _LEAST_KEPT_ROWS:
            return self.changes.rare_label
        label = self.kept[0].before
        among_kept = np.mean([row.label == label for row in self.kept])
        among_all = np.mean([row.label == label for row in (*self.kept, *self.rows) if row.before == label])
        return label if among_kept <= _RARE_AMONG_KEPT and among_all <= _RARE_AMONG_ALL else None

    @cached_property
    def mended(self) -> int:
        return sum(row.after == row.label for row in self.rows)

    @cached_property
    def broken(self) -> int:
        return sum(row.before == row.label for row in self.rows)

    @property
    def is_gain_proven(self) -> bool:
        """The sign test passes, and so does the count of rows, in which one text with many copies could outweigh it."""
        mended, broken, boundary = self._sign_test
        seen = min(mended + broken, MOST_LABELS)
        return bool(seen - broken >= boundary[seen]) and self._net_rows > 0

    @cached_property
    def _sign_test(self) -> tuple[int, int, Array]:
        """The mended and the broken rows that are tested, and the boundary for them.

        Where a label was known to be rare, a row that is given it is nearly always broken. Counting every such row as
        broken, and testing whether the others make up for that, then takes far fewer labels.
        """
        rare, changed = self.changes.rare_label, self.changes.changed
        leaving = sum(direction.rows for direction in self.changes.directions if direction.before == rare)
        if 2 * leaving <= changed:
            return self.mended, self.broken, least_mended(self.luck)
        labels = [row.label for row in self.rows if row.before == rare]
        broken = labels.count(str(rare))
        return len(labels) - broken, broken, least_mended(self.luck, changed / (2 * leaving))

    @property
    def shows_harm(self) -> bool:
        return chance_of_gain(self.broken, self.mended) < _LUCK_OF_HARM

    @property
    def labels_needed(self) -> int | None:
        """About how many more labels would prove the gain, if they fall as these have. None if too many would."""
        if self.is_gain_proven:
            return 0
        # The first labels are set against what a good candidate does: it mends three rows for each that it breaks.
        prior = max(1 - len(self.rows) / FIRST_LABELS, 0) * 12
        mended, broken, boundary = self._sign_test
        mended_rate = (mended + 0.75 * prior + 0.5) / (len(self.rows) + prior + 1)
        broken_rate = (broken + 0.25 * prior + 0.5) / (len(self.rows) + prior + 1)
        more = np.arange(1, min(self.left, MOST_LABELS - len(self.rows)) + 1)
        seen = np.minimum(mended + broken + more * (mended_rate + broken_rate), MOST_LABELS)
        is_enough = mended + more * mended_rate >= boundary[seen.round().astype(int)]
        return int(more[is_enough][0]) if is_enough.any() else None

    @property
    def labels_short(self) -> int:
        """How many labels it lacks of a first round. A gain is often proven sooner, before a loss could show."""
        return min(max(FIRST_LABELS - self.labelled, 0), self.left + self.kept_left)

    def wants_labels(self, goal: Goal) -> bool:
        """Return whether more labels could still prove this candidate."""
        if not (self.left or self.kept_left) or len(self.rows) >= MOST_LABELS or self.shows_harm:
            return False
        if self.is_gain_proven:
            statuses = {recall.status for recall in self.recalls(goal)}
            is_in_doubt = Status.UNKNOWN in statuses and Status.FAILED not in statuses
            return is_in_doubt or (Status.FAILED in statuses and self.labelled < FIRST_LABELS)
        return self.labelled < FIRST_LABELS or self.labels_needed is not None

    def gain(self, mends_complaints: bool) -> Gain:
        """Test the first claim. Where every changed row has a label, no luck is left to allow for."""
        if self.is_gain_proven:
            return Gain(Status.PASSED, Basis.REVIEW)
        if mends_complaints and not (self.left or self._unlabelled_rows) and self._net_rows >= 0:
            return Gain(Status.PASSED, Basis.COMPLAINTS)
        is_failed = self.shows_harm or (self.labelled >= FIRST_LABELS and self.mended <= self.broken)
        return Gain(Status.FAILED if is_failed else Status.UNKNOWN, Basis.REVIEW, rows_needed=self.labels_needed)

    def traffic(self) -> Traffic:
        """Return the counts for the whole log."""
        changes = self.changes
        losers = dict.fromkeys(direction.before for direction in changes.directions)
        return Traffic(
            rows=changes.rows,
            log_rows=changes.log_rows,
            changed=changes.changed,
            directions=changes.directions,
            labelled=len(self.rows),
            kept=len(self.kept),
            skipped=self.skipped,
            seen_mended=self.mended,
            seen_broken=self.broken,
            mended=self._estimate(self._after == self._labels),
            broken=self._estimate(self._before == self._labels),
            broken_by_label={label: self._broken_of(label) for label in losers},
        )

    def share_with(self, label: str) -> float:
        """Return the share of the log that seems to have a label: by both models where they agree, else by the user."""
        return (self.changes.agreed.get(label, 0) + self._expected(self._labels == label)) / self.changes.rows

    def recalls(self, goal: Goal) -> list[LabelRecall]:
        """Test what each label loses, as a share of the rows that seem to have it.

        Those are the changed rows with the label, and the rows that both models give it. So this does not see the
        rows that both get wrong. If it `is_only_evidence`, a greater loss must also be ruled out.
        """
        if self.has_several_labels or not len(self._labels):
            return []
        names = dict.fromkeys([*self.changes.agreed, *(direction.before for direction in self.changes.directions)])
        bounded = goal.bounded_labels(tuple(names))
        guarded = [name for name in names if name not in bounded and name not in goal.new_labels]
        if len(names) <= 2:
            return [self._recall_of_two(name, goal.tolerance) for name in guarded]
        together = self._recall(KNOWN_LABELS, guarded, goal.tolerance, self.is_only_evidence)
        return [
            together,
            *(recall for name in guarded if (recall := self._sure_loss(name, goal.tolerance, len(names)))),
        ]

    def _recall_of_two(self, name: str, tolerance: float) -> LabelRecall:
        """Test one of two labels. One that is rare is judged by how many fewer rows are given it."""
        recall = self._recall(name, [name], tolerance, self.is_only_evidence)
        loss = self.changes.loss_if_rare(name)
        if not self._unlabelled_rows and not self._broken_of(name).high:
            return recall
        if name == self.rare_label and loss > recall.loss:
            status = Status.FAILED if loss > tolerance else recall.status
            return replace(recall, before=1.0, after=1 - loss, status=status, greatest_loss=loss)
        is_in_doubt = loss > tolerance and self.kept_left and len(self.kept) < _LEAST_KEPT_ROWS
        if is_in_doubt and recall.status == Status.PASSED:
            return replace(recall, status=Status.UNKNOWN, greatest_loss=loss)
        return recall

    def _recall(self, name: str, labels: Sequence[str], tolerance: float, must_rule_out: bool) -> LabelRecall:
        has_label = np.isin(self._labels, labels)
        is_broken, is_mended = has_label & (self._before == self._labels), has_label & (self._after == self._labels)
        agreed = sum(self.changes.agreed.get(label, 0) for label in labels)
        rows = max(agreed + self._expected(has_label), 1.0)
        before, after = ((agreed + self._expected(is_right)) / rows for is_right in (is_broken, is_mended))
        could_break = sum(direction.rows for direction in self.changes.directions if direction.before in labels)
        most_broken = min(self._estimate(is_broken, _CONFIDENCE_OF_A_LOSS).high, could_break)
        greatest_loss = (most_broken - self._expected(is_mended)) / rows
        status = Status.PASSED
        if before - after > tolerance:
            status = Status.FAILED
        elif must_rule_out and min(greatest_loss, 1) > tolerance + MARGIN:
            status = Status.UNKNOWN
        return LabelRecall(name, round(rows), REVIEWED_ROWS, before, after, status, greatest_loss=greatest_loss)

    def _sure_loss(self, name: str, tolerance: float, label_count: int) -> LabelRecall | None:
        """Return the result of one label among many, if it loses beyond luck. One broken row is no alarm."""
        has_label = self._labels == name
        is_broken = has_label & (self._before == name)
        recall = self._recall(name, [name], tolerance, must_rule_out=False)
        if is_broken.sum() < 2 or recall.status == Status.PASSED:
            return None
        least_broken = self._estimate(is_broken, 1 - 0.1 / label_count).low
        least_loss = (least_broken - self._expected(has_label & (self._after == name))) / recall.rows
        return recall if least_loss > tolerance else None

    def _broken_of(self, label: str) -> Estimate:
        estimate = self._estimate((self._labels == label) & (self._before == label))
        could_break = sum(direction.rows for direction in self.changes.directions if direction.before == label)
        return estimate.at_most(could_break)

    def _estimate(self, is_counted: Mask, confidence: float = _CONFIDENCE) -> Estimate:
        """Count the labelled rows of some kind with their copies, and add the same share of all other changed rows."""
        sure = int(self._copies[is_counted].sum())
        if not self.rows:
            return Estimate(None if self._unlabelled_rows else sure, sure, sure + self._unlabelled_rows)
        hits, drawn = int(is_counted[: len(self.rows)].sum()), len(self.rows)
        # The other rows come in groups of near-copies too, and so vary as fewer rows would.
        other_groups = max(round(self._unlabelled_rows / float(np.median(self._copies[:drawn]))), 1)
        ends = population_range(hits, drawn, drawn + other_groups, confidence)
        low, high = (sure + (end - hits) * self._unlabelled_rows / other_groups for end in ends)
        return Estimate(round(self._expected(is_counted)), int(np.floor(low)), int(np.ceil(high)))

    def _expected(self, is_counted: Mask) -> float:
        share = is_counted[: len(self.rows)].mean() if self.rows else 0.0
        return float(self._copies[is_counted].sum() + share * self._unlabelled_rows)

    @property
    def _net_rows(self) -> float:
        return self._expected(self._after == self._labels) - self._expected(self._before == self._labels)

    @cached_property
    def _unlabelled_rows(self) -> int:
        return max(self.changes.changed - int(self._copies.sum()), 0)

    @cached_property
    def _columns(self) -> Mapping[str, Array]:
        """The fields of the drawn rows, and then of those that were known before."""
        rows = [*self.rows, *self.changes.known]
        return {name: np.array([getattr(row, name) for row in rows], object) for name in ("before", "after", "label")}

    @property
    def _before(self) -> Array:
        return self._columns["before"]

    @property
    def _after(self) -> Array:
        return self._columns["after"]

    @property
    def _labels(self) -> Array:
        return self._columns["label"]

    @cached_property
    def _copies(self) -> Array:
        return np.array([row.copies for row in (*self.rows, *self.changes.known)], np.int64)
