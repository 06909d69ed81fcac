"""The rest of the second claim: complaints that were right stay right, and every bound holds."""

from collections.abc import Iterator, Sequence

from .bounds import LEAST_ROWS, Requirement
from .evidence import Answers, CandidateModel, EvalSet, Kind, Run, of_kind
from .goal import Goal
from .recalls import ENOUGH_ROWS, expected_in_production
from .round import BoundResult, ComplaintCounts, Status

_WITH_THE_LABEL = ("recall", "recall_at_equal_false_alarms")
_WITHOUT_THE_LABEL = ("false_alarms", "false_alarms_at_equal_recall")


def complaint_counts(sets: Sequence[EvalSet], live: Run, run: Run) -> ComplaintCounts:
    """Count the complaints that are wrong before and after, and those that were right and no longer are."""
    if (complaints := of_kind(sets, Kind.COMPLAINTS)) is None:
        return ComplaintCounts()
    was_right, is_right = (complaints.is_right(side[complaints])[:: complaints.task.width] for side in (live, run))
    wrong_before, wrong_after, broken = ~was_right, ~is_right, was_right & ~is_right
    return ComplaintCounts(len(complaints), int(wrong_before.sum()), int(wrong_after.sum()), int(broken.sum()))


def rows_behind(rows: EvalSet, metric: str, label: str, answers: Answers | None = None) -> int:
    """Count the distinct rows that a metric rests on. Precision rests on those that the `answers` give the label."""
    number = rows.task.names.index(label)
    has_label = rows.task.has(number)
    if metric in _WITH_THE_LABEL:
        return round(rows.weights[has_label].sum())
    if metric in _WITHOUT_THE_LABEL:
        return round(rows.weights[~has_label].sum())
    if metric == "precision" and answers is not None:
        return round(rows.weights[rows.task.says(answers.decisions, number)].sum())
    return rows.distinct


def evidence_for(bound: Requirement, label: str, sets: Sequence[EvalSet]) -> EvalSet | None:
    """Return the production rows, unless they are too few for a label's rate, or else rows of the corpus."""
    if (production := of_kind(sets, Kind.PRODUCTION)) is None:
        return of_kind(sets, Kind.TEST)
    is_rate = bound.metric in (*_WITH_THE_LABEL, *_WITHOUT_THE_LABEL)
    if is_rate and rows_behind(production, bound.metric, label) < ENOUGH_ROWS:
        return of_kind(sets, Kind.HELD_OUT) or production
    return production


def bound_results(goal: Goal, sets: Sequence[EvalSet], live: Run, candidate: CandidateModel) -> Iterator[BoundResult]:
    """Test each bound on its evidence, and on every further file that has enough rows for it."""
    for bound in goal.bounds:
        label = bound.label or goal.label
        files = [
            rows for rows in sets if rows.kind == Kind.FILE and rows_behind(rows, bound.metric, label) >= LEAST_ROWS
        ]
        evidence = evidence_for(bound, label, sets)
        # The user's own files say more than the corpus does.
        if evidence is not None and (evidence.kind == Kind.PRODUCTION or not files):
            files.insert(0, evidence)
        if not files:
            yield BoundResult(bound.about(label), Status.UNKNOWN, "rows", 0, None)
        for rows in files:
            expected = expected_in_production(sets, live, candidate) if rows.kind == Kind.HELD_OUT else None
            yield bound_result(bound.about(label), label, rows, expected or candidate.saved[rows], live.get(rows))


def bound_result(bound: Requirement, label: str, rows: EvalSet, answers: Answers, live: Answers | None) -> BoundResult:
    """Test one bound on one set of rows. It is unknown where its figure rests on too few."""
    behind = rows_behind(rows, bound.metric, label, answers)
    value = rows.figures(label, answers, live)[bound.metric].value
    if live is None and "_at_equal_" in bound.metric:
        value = None
    before = None if live is None else rows.figures(label, live)[bound.metric].value
    if value is None or behind < LEAST_ROWS:
        return BoundResult(bound, Status.UNKNOWN, rows.name, behind, value, before)
    return BoundResult(bound, Status.PASSED if bound.holds(value) else Status.FAILED, rows.name, behind, value, before)
