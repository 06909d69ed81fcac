"""The second claim: no label's recall falls by more than the tolerance.

A label with enough rows is tested alone. The small labels are tested together, and each alone only for a sure loss.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from despur.core.arrays import Array, Mask

from .evidence import Answers, CandidateModel, EvalSet, Kind, Run, View, of_kind
from .goal import Goal
from .review.label_losses import KNOWN_LABELS
from .round import LabelRecall, Status
from .tallies import LUCK, MARGIN, Tally
from .transfer import LogitPair, moved_as_traffic

ENOUGH_ROWS = 30
"""A label is judged on the production rows if this many distinct ones have it."""
SMALL_LABELS = "the small labels"
# Among more labels than this, some label of a few dozen rows always seems to lose a few points.
_FEW_LABELS = 10
# A label then takes this many rows to be tested alone.
_ENOUGH_AMONG_MANY = 100


def are_guarded(goal: Goal, view: View) -> Mask:
    """Return which labels the tolerance holds for. A bound of the user's takes its place for the others."""
    return ~np.isin(view.names, list(goal.bounded_labels(view.names)))


def are_new(goal: Goal, view: View) -> Mask:
    """Return which labels the corpus lacks."""
    return np.isin(view.names, list(goal.new_labels))


def are_small(label_sizes: Array) -> Mask:
    """Return which labels are tested together. Of two labels, each must be shown to hold by itself."""
    if len(label_sizes) <= 2:
        return np.zeros(len(label_sizes), bool)
    enough = ENOUGH_ROWS if len(label_sizes) <= _FEW_LABELS else _ENOUGH_AMONG_MANY
    return label_sizes.round(6) < enough


def are_judged_on_production(goal: Goal, production: EvalSet, view: View) -> Mask:
    """Return which labels have the production rows for their evidence, and not the corpus's."""
    label_sizes = np.bincount(view.codes, production.weights, len(view.names))
    return (label_sizes.round(6) >= ENOUGH_ROWS) | are_new(goal, view)


def pooled_on_production(goal: Goal, production: EvalSet, view: View, is_small: Mask) -> Array:
    """Return the labels that are tested together on the production rows, if they have enough there between them.

    A new label takes rows from all the others in production, and hardly any of the corpus's, so then they always are.
    """
    is_pooled = are_guarded(goal, view) & ~are_new(goal, view)
    if goal.new_labels:
        return np.flatnonzero(is_pooled)
    is_pooled &= is_small
    pooled_rows = production.weights[is_pooled[view.codes]].sum()
    return np.flatnonzero(is_pooled) if pooled_rows >= ENOUGH_ROWS else np.empty(0, int)


def small_labels_that_lose(goal: Goal, tally: Tally) -> Mask:
    """Return which labels lose beyond luck. Beside a new label, which takes a little of each, that must be sure."""
    label_count = tally.rows.shape[-1]
    return tally.surely_loses(goal.tolerance, LUCK / label_count if goal.new_labels else LUCK)


def expected_in_production(sets: Sequence[EvalSet], live: Run, candidate: CandidateModel) -> Answers | None:
    """Return the candidate's answers to the held-out rows as production would have them, where there are both."""
    production = of_kind(sets, Kind.PRODUCTION)
    held_out = of_kind(sets, Kind.HELD_OUT)
    if production is None or held_out is None:
        return None
    on_held_out = LogitPair(live[held_out].logits, candidate.saved[held_out].logits)
    on_production = LogitPair(live[production].logits, candidate.saved[production].logits)
    return Answers.of(candidate.head, moved_as_traffic(held_out, on_held_out, production, on_production))


@dataclass(frozen=True)
class Recalls:
    """The results of this claim, as the fields of `Assessment` with the same names hold them."""

    by_label: list[LabelRecall]
    small_labels: LabelRecall | None
    elsewhere: list[LabelRecall]


def recalls_of(goal: Goal, sets: Sequence[EvalSet], live: Run, candidate: CandidateModel) -> Recalls:
    """Test each label on the production rows if they have enough of it, and else on the corpus's held-out rows."""
    main_rows = of_kind(sets, Kind.PRODUCTION, Kind.HELD_OUT)
    if main_rows is None:
        untested = LabelRecall(goal.label, rows=0, on="rows", before=None, after=None, status=Status.UNKNOWN)
        return Recalls([untested], None, [])
    stand_in_rows = of_kind(sets, Kind.HELD_OUT) if main_rows.kind == Kind.PRODUCTION else None
    expected = expected_in_production(sets, live, candidate)

    by_label: list[LabelRecall] = []
    elsewhere: list[LabelRecall] = []
    small_labels = None
    for view_number, view in enumerate(main_rows.views):
        counts = _LabelCounts.of(main_rows, view_number, live, candidate.saved)
        stand_in = None
        if stand_in_rows:
            stand_in = _LabelCounts.of(stand_in_rows, view_number, live, candidate.saved, expected)
        of_view = _recalls_of_view(goal, main_rows, view, counts, stand_in)
        by_label += of_view.by_label
        elsewhere += of_view.elsewhere
        small_labels = of_view.small_labels or small_labels
    elsewhere += _losses_on_files(goal, sets, live, candidate.saved)
    return Recalls(by_label, small_labels, elsewhere)


@dataclass(frozen=True)
class _LabelCounts:
    """What a candidate mends and breaks of each label, in one view of a set of rows."""

    on: str
    """The name of the rows."""
    right_before: Array
    observed: Tally
    """The rows as they are, each counting once."""
    expected: Tally
    """The rows as production would have them."""
    distinct: Tally
    """The same as `expected`, with near-copies counting as one."""

    @classmethod
    def of(cls, rows: EvalSet, view_number: int, live: Run, run: Run, expected: Answers | None = None) -> Self:
        """Count one view. `expected` is the candidate's answers as production would have them, if they differ."""
        view = rows.views[view_number]
        label_count = len(view.names)
        record_weights = np.full(len(view.codes), 1 / rows.task.width)
        was_right = rows.is_right(live[rows], view)
        is_right = rows.is_right(run[rows], view)
        would_be_right = rows.is_right(expected, view) if expected else is_right
        return cls(
            on=rows.name,
            right_before=np.bincount(view.codes, record_weights * was_right, label_count),
            observed=Tally.by_label(view.codes, label_count, was_right, is_right, record_weights),
            expected=Tally.by_label(view.codes, label_count, was_right, would_be_right, record_weights),
            distinct=Tally.by_label(view.codes, label_count, was_right, would_be_right, rows.weights),
        )

    def where(self, is_kept: Mask, other: "_LabelCounts") -> "_LabelCounts":
        """Return these counts for some labels, and the other's for the rest."""
        names = []
        if is_kept.any():
            names.append(self.on)
        if not is_kept.all():
            names.append(other.on)
        return _LabelCounts(
            on=" and ".join(names),
            right_before=np.where(is_kept, self.right_before, other.right_before),
            observed=self.observed.where(is_kept, other.observed),
            expected=self.expected.where(is_kept, other.expected),
            distinct=self.distinct.where(is_kept, other.distinct),
        )

    def recall(self, name: str, labels: Array, tolerance: float) -> LabelRecall:
        """Test one label, or some as one. The loss must be within the tolerance, and one far beyond it ruled out."""
        observed = self.observed.pooled(labels)
        if not observed.rows:
            return LabelRecall(name, 0, self.on, None, None, Status.UNKNOWN if tolerance < 1 else Status.PASSED)

        expected = self.expected.pooled(labels)
        distinct = self.distinct.pooled(labels)
        greatest_loss = float(distinct.greatest_loss)
        if max(expected.loss, distinct.loss) > tolerance:
            status = Status.FAILED
        elif min(greatest_loss, 1) > tolerance + MARGIN:
            status = Status.UNKNOWN
        else:
            status = Status.PASSED

        before = float(self.right_before[labels].sum() / observed.rows)
        return LabelRecall(
            label=name,
            rows=round(float(observed.rows)),
            on=self.on,
            before=before,
            after=before - float(observed.loss),
            status=status,
            expected=before - float(expected.loss) if expected.loss != observed.loss else None,
            greatest_loss=greatest_loss,
        )


def _recalls_of_view(
    goal: Goal, rows: EvalSet, view: View, on_rows: _LabelCounts, stand_in: _LabelCounts | None
) -> Recalls:
    """Test the labels of one view. `stand_in` counts the held-out rows, where `rows` are from production."""
    counts = on_rows
    sources = [rows.name] * len(view.names)
    elsewhere: list[LabelRecall] = []
    if stand_in:
        is_on_production = are_judged_on_production(goal, rows, view)
        counts = on_rows.where(is_on_production, stand_in)
        sources = [rows.name if is_judged else stand_in.on for is_judged in is_on_production]
        is_alone = ~are_small(counts.distinct.rows)
        elsewhere += _losses(goal, view, on_rows, is_tested=~is_on_production, is_alone=is_alone)

    is_small = are_small(counts.distinct.rows)
    pooled_labels = np.empty(0, int)
    if rows.kind == Kind.PRODUCTION:
        pooled_labels = pooled_on_production(goal, rows, view, is_small)

    recalls = _test_each_label(goal, view, counts, is_pool_enough=len(pooled_labels) > _FEW_LABELS)
    by_label = [replace(recall, on=source) for recall, source in zip(recalls, sources, strict=True)]
    if view.column is None:
        # A label that only test rows have is one that no model can give.
        by_label = by_label[: len(rows.task.classes)]

    pools = []
    if len(pooled_labels):
        name = KNOWN_LABELS if goal.new_labels else SMALL_LABELS
        pools.append(on_rows.recall(name, pooled_labels, goal.tolerance))
    small_labels = np.flatnonzero(is_small & are_guarded(goal, view) & ~are_new(goal, view))
    if counts.distinct.rows[small_labels].sum() >= ENOUGH_ROWS:
        pools.append(_test_together(counts, small_labels, goal))
    elsewhere += [pool for pool in pools[1:] if pool.status != Status.PASSED]
    return Recalls(by_label, pools[0] if pools else None, elsewhere)


def _test_each_label(goal: Goal, view: View, counts: _LabelCounts, is_pool_enough: bool) -> Iterator[LabelRecall]:
    """Test every label alone. With `is_pool_enough`, one without any row is left to the test of them all."""
    is_small = are_small(counts.distinct.rows)
    is_guarded = are_guarded(goal, view)
    is_new = are_new(goal, view)
    statuses_if_small = _statuses_if_small(goal, counts.distinct)
    for label, name in enumerate(view.names):
        recall = counts.recall(name, np.array([label]), goal.tolerance)
        recall = replace(recall, is_new=bool(is_new[label]))
        if is_small[label] and (recall.rows or is_pool_enough or is_new[label]):
            recall = replace(recall, status=statuses_if_small[label], is_small=True)
        if not is_guarded[label]:
            recall = replace(recall, status=Status.PASSED, is_bounded=True)
        yield recall


def _statuses_if_small(goal: Goal, tally: Tally) -> list[Status]:
    """Return each label's status under the lenient rule for small labels: it passes unless it shows a loss."""
    statuses = []
    for surely_loses, may_lose in zip(small_labels_that_lose(goal, tally), _lose_many(goal, tally), strict=True):
        if surely_loses:
            statuses.append(Status.FAILED)
        elif may_lose and not goal.new_labels:
            statuses.append(Status.UNKNOWN)
        else:
            statuses.append(Status.PASSED)
    return statuses


def _lose_many(goal: Goal, tally: Tally) -> Mask:
    """Return which labels lose a large share of their rows. One row is no alarm, however few they have."""
    return tally.broken - tally.mended > np.maximum((goal.tolerance + MARGIN) * tally.rows, 1)


def _test_together(counts: _LabelCounts, labels: Array, goal: Goal) -> LabelRecall:
    """Test the small labels as one, and allow for the worst of them.

    What one label gains does not make up for another, and losses gather in a few labels. So the worst is taken to lose
    what it would if all the losses fell on the square root of their number. A new label takes a little from
    each of them, so beside one they are held to the tolerance only as a whole.
    """
    recall = counts.recall(SMALL_LABELS, labels, goal.tolerance)
    tally = counts.distinct
    lost_rows = (tally.broken - tally.mended)[labels].clip(0).sum()
    lost_share = lost_rows / tally.rows[labels].sum()
    worst_loss = min(float(lost_share * np.sqrt(len(labels))), 1)
    if recall.status == Status.PASSED and worst_loss > goal.tolerance + MARGIN and not goal.new_labels:
        return replace(recall, status=Status.UNKNOWN, greatest_loss=worst_loss)
    return recall


def _losses(
    goal: Goal, view: View, counts: _LabelCounts, is_tested: Mask | bool = True, is_alone: Mask | bool = False
) -> Iterator[LabelRecall]:
    """Yield those of the tested labels that lose beyond luck, on rows that are not their evidence.

    For a label of `is_alone`, whose loss no test of several together would show, a large share is enough.
    """
    luck = LUCK if len(view.names) <= 2 else LUCK / len(view.names)
    loses = counts.distinct.surely_loses(goal.tolerance, luck) | (_lose_many(goal, counts.distinct) & is_alone)
    for label in np.flatnonzero(loses & is_tested & are_guarded(goal, view)).tolist():
        recall = counts.recall(view.names[label], np.array([label]), goal.tolerance)
        yield replace(recall, status=Status.FAILED)


def _losses_on_files(goal: Goal, sets: Sequence[EvalSet], live: Run, run: Run) -> Iterator[LabelRecall]:
    """Yield the labels that lose beyond luck on a further file."""
    files = [rows for rows in sets if rows.kind == Kind.FILE and len(rows) and rows in live]
    for file in files:
        for view_number, view in enumerate(file.views):
            counts = replace(_LabelCounts.of(file, view_number, live, run), on=f"rows of {file.name}")
            yield from _losses(goal, view, counts)
