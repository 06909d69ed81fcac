"""The rest of the second claim: complaints that were right stay right, and every bound holds."""

from collections.abc import Iterator, Sequence

from .bounds import LEAST_ROWS, Requirement
from .evidence import Answers, CandidateModel, EvalSet, Kind, Run, of_kind
from .goal import Goal
from .metrics.registry import METRICS
from .recalls import ENOUGH_ROWS, expected_in_production
from .round import BoundResult, ComplaintCounts, Status


def complaint_counts(sets: Sequence[EvalSet], live: Run, run: Run) -> ComplaintCounts:
    """Count the complaints that are wrong before and after, and those that were right and no longer are."""
    complaints = of_kind(sets, Kind.COMPLAINTS)
    if complaints is None:
        return ComplaintCounts()
    width = complaints.task.width
    was_right = complaints.is_right(live[complaints])[::width]
    is_right = complaints.is_right(run[complaints])[::width]
    return ComplaintCounts(
        rows=len(complaints),
        wrong_before=int((~was_right).sum()),
        wrong_after=int((~is_right).sum()),
        broken=int((was_right & ~is_right).sum()),
    )


def rows_behind(rows: EvalSet, metric: str, label: str, answers: Answers | None = None) -> int:
    """Count the distinct rows that a metric rests on. For some metrics, that depends on the `answers`."""
    label_number = rows.task.names.index(label)
    is_flagged = None if answers is None else rows.task.says(answers.decisions, label_number)
    is_counted = METRICS[metric].rests_on.among(rows.task.has(label_number), is_flagged)
    return round(rows.weights[is_counted].sum())


def evidence_for(bound: Requirement, label: str, sets: Sequence[EvalSet]) -> EvalSet | None:
    """Return the rows to test a bound on: production rows, or the corpus's if those are too few for a label's rate."""
    production = of_kind(sets, Kind.PRODUCTION)
    if production is None:
        return of_kind(sets, Kind.TEST)
    if METRICS[bound.metric].is_a_rate and rows_behind(production, bound.metric, label) < ENOUGH_ROWS:
        return of_kind(sets, Kind.HELD_OUT) or production
    return production


def bound_results(goal: Goal, sets: Sequence[EvalSet], live: Run, candidate: CandidateModel) -> Iterator[BoundResult]:
    """Test each bound on its evidence, and on every further file that has enough rows for it."""
    for bound in goal.bounds:
        label = bound.label or goal.label
        tested_sets = _sets_to_test(bound, label, sets)
        if not tested_sets:
            yield BoundResult(bound.about(label), Status.UNKNOWN, on="rows", rows=0, value=None)
        for rows in tested_sets:
            expected = expected_in_production(sets, live, candidate) if rows.kind == Kind.HELD_OUT else None
            answers = expected or candidate.saved[rows]
            yield bound_result(bound.about(label), label, rows, answers, live.get(rows))


def bound_result(bound: Requirement, label: str, rows: EvalSet, answers: Answers, live: Answers | None) -> BoundResult:
    """Test one bound on one set of rows. It is unknown where its figure rests on too few."""
    row_count = rows_behind(rows, bound.metric, label, answers)
    value = rows.figures(label, answers, live)[bound.metric].value
    if live is None and bound.needs_live_answers:
        value = None
    before = None if live is None else rows.figures(label, live)[bound.metric].value

    if value is None or row_count < LEAST_ROWS:
        status = Status.UNKNOWN
    elif bound.holds(value):
        status = Status.PASSED
    else:
        status = Status.FAILED
    return BoundResult(bound, status, rows.name, row_count, value, before, is_on_a_file=rows.kind == Kind.FILE)


def _sets_to_test(bound: Requirement, label: str, sets: Sequence[EvalSet]) -> list[EvalSet]:
    """Return every set that a bound must hold on."""
    files = [rows for rows in sets if rows.kind == Kind.FILE and rows_behind(rows, bound.metric, label) >= LEAST_ROWS]
    evidence = evidence_for(bound, label, sets)
    # The user's own files say more than the corpus does.
    if evidence is not None and (evidence.kind == Kind.PRODUCTION or not files):
        return [evidence, *files]
    return files
