"""The second claim: no label's recall falls by more than the tolerance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Array, Mask
from .evidence import Answers, Candidate, EvalSet, Kind, Run, View, of_kind
from .goal import Goal
from .round import LabelRecall, Status
from .tallies import LUCK, MARGIN, Tally
from .transfer import moved_as_traffic

ENOUGH_ROWS = 30
"""A label is judged on the production rows if this many distinct ones have it."""
SMALL_LABELS = "the small labels"
# Among more labels than this, some label of a few dozen rows always seems to lose a few points. It then takes more rows
# to be tested alone.
_FEW_LABELS, _ENOUGH_AMONG_MANY = 10, 100


def has_enough(production: EvalSet, view: View) -> Mask:
    """Return whether each label has enough production rows to be judged on them."""
    return np.bincount(view.codes, production.weights, len(view.names)).round(6) >= ENOUGH_ROWS


def are_guarded(goal: Goal, view: View) -> Mask:
    """Return which labels the tolerance holds for. A bound of the user's takes its place for the others."""
    return ~np.isin(view.names, list(goal.bounded_labels(view.names)))


def are_small(rows: Array) -> Mask:
    """Return which labels are tested together. Of two labels, each must be shown to hold by itself."""
    if len(rows) <= 2:
        return np.zeros(len(rows), bool)
    return rows.round(6) < (ENOUGH_ROWS if len(rows) <= _FEW_LABELS else _ENOUGH_AMONG_MANY)


def expected_in_production(sets: Sequence[EvalSet], live: Run, candidate: Candidate) -> Answers | None:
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


def recalls_of(goal: Goal, sets: Sequence[EvalSet], live: Run, candidate: Candidate) -> Recalls:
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
            is_judged_in_use = has_enough(production, view)
            counts = in_use.where(is_judged_in_use, stand_in)
            sources = [production.name if is_judged else held_out.name for is_judged in is_judged_in_use]
            elsewhere += _sure_losses(goal, view, in_use, ~is_judged_in_use)
        is_small = are_small(counts.distinct.rows)
        is_guarded = are_guarded(goal, view)
        loses = counts.distinct.surely_loses(goal.tolerance)
        # One row is no alarm, but more that make a large share are.
        may_lose = counts.distinct.broken - counts.distinct.mended > np.maximum(
            (goal.tolerance + MARGIN) * counts.distinct.rows, 1
        )
        # A label that only test rows have is one that no model can give.
        for label, name in enumerate(view.names[: len(first.task.classes)] if view.column is None else view.names):
            recall = replace(counts.recall(name, np.array([label]), goal.tolerance), on=sources[label])
            if is_small[label] and recall.rows:
                status = Status.FAILED if loses[label] else Status.UNKNOWN if may_lose[label] else Status.PASSED
                recall = replace(recall, status=status, is_small=True)
            by_label.append(recall if is_guarded[label] else replace(recall, status=Status.PASSED, is_bounded=True))
        if counts.distinct.rows[is_small & is_guarded].sum() >= ENOUGH_ROWS:
            small_labels = _together(counts, np.flatnonzero(is_small & is_guarded), goal.tolerance)
    return Recalls(by_label, small_labels, [*elsewhere, *_losses_on_files(goal, sets, live, candidate.saved)])


def _together(counts: _Counts, labels: Array, tolerance: float) -> LabelRecall:
    """Test the small labels as one, and allow for the worst of them.

    What one label gains does not make up for another, and losses gather in a few labels. So the worst is taken to lose
    what it would if all the losses fell on the square root of their number.
    """
    recall, tally = counts.recall(SMALL_LABELS, labels, tolerance), counts.distinct
    lost = (tally.broken - tally.mended)[labels].clip(0).sum() / tally.rows[labels].sum()
    worst = min(float(lost * np.sqrt(len(labels))), 1)
    if recall.status == Status.PASSED and worst > tolerance + MARGIN:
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
