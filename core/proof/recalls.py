"""The second claim: no label's recall falls by more than the tolerance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from despur.core.arrays import Array, Mask

from .evidence import Answers, CandidateModel, EvalSet, Kind, Run, View, of_kind
from .goal import Goal
from .review import KNOWN_LABELS
from .round import LabelRecall, Status
from .tallies import LUCK, MARGIN, Tally
from .transfer import moved_as_traffic

ENOUGH_ROWS = 30
"""A label is judged on the production rows if this many distinct ones have it."""
SMALL_LABELS = "the small labels"
# Among more labels than this, some label of a few dozen rows always seems to lose a few points. It then takes more rows
# to be tested alone.
_FEW_LABELS, _ENOUGH_AMONG_MANY = 10, 100


def are_guarded(goal: Goal, view: View) -> Mask:
    """Return which labels the tolerance holds for. A bound of the user's takes its place for some others."""
    return ~np.isin(view.names, list(goal.bounded_labels(view.names)))


def are_new(goal: Goal, view: View) -> Mask:
    """Return which labels the corpus lacks."""
    return np.isin(view.names, list(goal.new_labels))


def are_judged_in_use(goal: Goal, production: EvalSet, view: View) -> Mask:
    """Return which labels have the production rows for their evidence, and not the corpus's."""
    has_enough = np.bincount(view.codes, production.weights, len(view.names)).round(6) >= ENOUGH_ROWS
    return has_enough | are_new(goal, view)


def pooled_in_use(goal: Goal, production: EvalSet, view: View, is_small: Mask) -> Array:
    """Return the labels that are tested together on the production rows, if they have enough there between them.

    A new label takes rows from all the others in use, and hardly any of the corpus's, so then they always are.
    """
    is_pooled = are_guarded(goal, view) & ~are_new(goal, view)
    if not goal.new_labels:
        is_pooled &= is_small
    rows = production.weights[is_pooled[view.codes]].sum()
    return np.flatnonzero(is_pooled & bool(goal.new_labels or rows >= ENOUGH_ROWS))


def small_labels_that_lose(goal: Goal, tally: Tally) -> Mask:
    """Return which labels lose beyond luck. Beside a new label, which takes a little of each, that must be sure."""
    return tally.surely_loses(goal.tolerance, LUCK / tally.rows.shape[-1] if goal.new_labels else LUCK)


def are_small(rows: Array) -> Mask:
    """Return which labels are tested together. Of two labels, each must be shown to hold by itself."""
    if len(rows) <= 2:
        return np.zeros(len(rows), bool)
    return rows.round(6) < (ENOUGH_ROWS if len(rows) <= _FEW_LABELS else _ENOUGH_AMONG_MANY)


def expected_in_production(sets: Sequence[EvalSet], live: Run, candidate: CandidateModel) -> Answers | None:
    """Return the candidate's answers to the held-out rows as production would have them, where there are both."""
    production, held_out = of_kind(sets, Kind.PRODUCTION), of_kind(sets, Kind.HELD_OUT)
    if production is None or held_out is None:
        return None
    on_held_out, on_production = ((live[rows].logits, candidate.saved[rows].logits) for rows in (held_out, production))
    return Answers.of(candidate.head, moved_as_traffic(held_out, on_held_out, production, on_production))


@dataclass(frozen=True)
class _Counts:
    """One view of one set of rows, by label."""

    on: str
    right_before: Array
    plain: Tally
    """Of the rows as they are, each counting once."""
    judged: Tally
    """Of the rows as production would have them."""
    distinct: Tally
    """The same, with near-copies counting as one."""

    @classmethod
    def of(cls, rows: EvalSet, number: int, live: Answers, answers: Answers, expected: Answers | None) -> "_Counts":
        view = rows.views[number]
        size, records = len(view.names), np.full(len(view.codes), 1 / rows.task.width)
        was_right, is_right = rows.is_right(live, view), rows.is_right(answers, view)
        stays_right = rows.is_right(expected, view) if expected else is_right
        return cls(
            rows.name,
            np.bincount(view.codes, records * was_right, size),
            Tally.by_label(view.codes, size, was_right, is_right, records),
            Tally.by_label(view.codes, size, was_right, stays_right, records),
            Tally.by_label(view.codes, size, was_right, stays_right, rows.weights),
        )

    def where(self, is_kept: Mask, other: "_Counts") -> "_Counts":
        """Return these counts for some labels, and the other's for the rest."""
        return _Counts(
            " and ".join(name for name, used in ((self.on, is_kept), (other.on, ~is_kept)) if used.any()),
            np.where(is_kept, self.right_before, other.right_before),
            self.plain.where(is_kept, other.plain),
            self.judged.where(is_kept, other.judged),
            self.distinct.where(is_kept, other.distinct),
        )

    def recall(self, name: str, labels: Array, tolerance: float) -> LabelRecall:
        """Test one label, or some as one. The loss must be within the tolerance, and one far beyond it ruled out."""
        plain, judged, distinct = (tally.pooled(labels) for tally in (self.plain, self.judged, self.distinct))
        if not plain.rows:
            return LabelRecall(name, 0, self.on, None, None, Status.UNKNOWN if tolerance < 1 else Status.PASSED)
        status = Status.PASSED
        if max(judged.loss, distinct.loss) > tolerance:
            status = Status.FAILED
        elif min(float(distinct.greatest_loss), 1) > tolerance + MARGIN:
            status = Status.UNKNOWN
        before = float(self.right_before[labels].sum() / plain.rows)
        expected = before - float(judged.loss) if judged.loss != plain.loss else None
        after, greatest_loss = before - float(plain.loss), float(distinct.greatest_loss)
        return LabelRecall(name, round(float(plain.rows)), self.on, before, after, status, expected, greatest_loss)


@dataclass(frozen=True)
class Recalls:
    """The fields of `Assessment` that hold this claim."""

    by_label: list[LabelRecall]
    small_labels: LabelRecall | None
    elsewhere: list[LabelRecall]


def recalls_of(goal: Goal, sets: Sequence[EvalSet], live: Run, candidate: CandidateModel) -> Recalls:
    """Test each label on the production rows if they have enough of it, and else on the corpus's held-out rows."""
    production, held_out = of_kind(sets, Kind.PRODUCTION), of_kind(sets, Kind.HELD_OUT)
    if (first := production or held_out) is None:
        return Recalls([LabelRecall(goal.label, 0, "rows", None, None, Status.UNKNOWN)], None, [])
    expected = expected_in_production(sets, live, candidate)
    by_label: list[LabelRecall] = []
    elsewhere: list[LabelRecall] = []
    small_labels = None
    for number, view in enumerate(first.views):
        counts = in_use = _Counts.of(first, number, live[first], candidate.saved[first], None)
        sources = [first.name] * len(view.names)
        if production and held_out:
            stand_in = _Counts.of(held_out, number, live[held_out], candidate.saved[held_out], expected)
            is_judged_in_use = are_judged_in_use(goal, production, view)
            counts = in_use.where(is_judged_in_use, stand_in)
            sources = [production.name if is_judged else held_out.name for is_judged in is_judged_in_use]
            elsewhere += _sure_losses(goal, view, in_use, ~is_judged_in_use)
        is_small = are_small(counts.distinct.rows)
        pooled = pooled_in_use(goal, production, view, is_small) if production else np.empty(0, int)
        # A label that only test rows have is one that no model can give.
        names = view.names[: len(first.task.classes)] if view.column is None else view.names
        recalls = _of_each_label(goal, view, counts, is_pool_enough=len(pooled) > _FEW_LABELS)
        by_label += [replace(recall, on=source) for recall, source, _ in zip(recalls, sources, names, strict=False)]

        together = np.flatnonzero(is_small & are_guarded(goal, view) & ~are_new(goal, view))
        pools = []
        if len(pooled):
            pools.append(in_use.recall(KNOWN_LABELS if goal.new_labels else SMALL_LABELS, pooled, goal.tolerance))
        if counts.distinct.rows[together].sum() >= ENOUGH_ROWS:
            pools.append(_together(counts, together, goal))
        if pools:
            small_labels = pools[0]
            elsewhere += [pool for pool in pools[1:] if pool.status != Status.PASSED]
    return Recalls(by_label, small_labels, [*elsewhere, *_losses_on_files(goal, sets, live, candidate.saved)])


def _of_each_label(goal: Goal, view: View, counts: _Counts, is_pool_enough: bool) -> Iterator[LabelRecall]:
    """Test every label alone. With `is_pool_enough`, one without any row is left to the test of them all."""
    tally = counts.distinct
    is_small, is_guarded, is_new = are_small(tally.rows), are_guarded(goal, view), are_new(goal, view)
    loses = small_labels_that_lose(goal, tally)
    # One row is no alarm, but more that make a large share are.
    may_lose = tally.broken - tally.mended > np.maximum((goal.tolerance + MARGIN) * tally.rows, 1)
    may_lose &= not goal.new_labels
    for label, name in enumerate(view.names):
        recall = replace(counts.recall(name, np.array([label]), goal.tolerance), is_new=bool(is_new[label]))
        if is_small[label] and (recall.rows or is_pool_enough or is_new[label]):
            status = Status.FAILED if loses[label] else Status.UNKNOWN if may_lose[label] else Status.PASSED
            recall = replace(recall, status=status, is_small=True)
        yield recall if is_guarded[label] else replace(recall, status=Status.PASSED, is_bounded=True)


def _together(counts: _Counts, labels: Array, goal: Goal) -> LabelRecall:
    """Test the small labels as one, and allow for the worst of them.

    What one label gains does not make up for another, and losses gather in a few labels. So the worst is taken to lose
    what it would if all the losses fell on the square root of their number. A new label takes a little from
    each of them, so beside one they are held to the tolerance only as a whole.
    """
    tolerance = goal.tolerance
    recall, tally = counts.recall(SMALL_LABELS, labels, tolerance), counts.distinct
    lost = (tally.broken - tally.mended)[labels].clip(0).sum() / tally.rows[labels].sum()
    worst = min(float(lost * np.sqrt(len(labels))), 1)
    if recall.status == Status.PASSED and worst > tolerance + MARGIN and not goal.new_labels:
        return replace(recall, status=Status.UNKNOWN, greatest_loss=worst)
    return recall


def _sure_losses(goal: Goal, view: View, counts: _Counts, among: Mask) -> Iterator[LabelRecall]:
    """Give the labels that lose beyond luck on rows that are not their evidence."""
    is_guarded = are_guarded(goal, view)
    loses = counts.distinct.surely_loses(goal.tolerance, LUCK if len(view.names) <= 2 else LUCK / len(view.names))
    for label in np.flatnonzero(loses & among & is_guarded).tolist():
        yield replace(counts.recall(view.names[label], np.array([label]), goal.tolerance), status=Status.FAILED)


def _losses_on_files(goal: Goal, sets: Sequence[EvalSet], live: Run, run: Run) -> Iterator[LabelRecall]:
    for file in (rows for rows in sets if rows.kind == Kind.FILE and len(rows) and rows in live):
        for number, view in enumerate(file.views):
            counts = _Counts.of(file, number, live[file], run[file], None)
            yield from _sure_losses(goal, view, counts, np.ones(len(view.names), bool))
