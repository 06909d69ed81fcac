"""The one rule. `fix`, `trial`, `check` and `score` differ only in where their candidates come from."""

from collections.abc import Sequence
from dataclasses import replace

from .checks import CheckKind, Probed
from .evidence import CandidateModel, EvalSet, Kind, of_kind, without_the_corpus
from .gain import LEAST_PRODUCTION, changes, gain_of, lead, mends_complaints, shares_of_luck
from .goal import RELIANCE, Goal
from .keeping import bound_results, complaint_counts
from .metrics.bootstrap import Draws
from .metrics.scored_sets import beats
from .recalls import recalls_of
from .review import REVIEWED_ROWS
from .round import Assessment, Reason, Round, Status

# The chance that any of the candidates passes for a gain though none is better. Many runs have nothing to gain, and
# every one of those that passes is a false verdict.
LUCK_OF_A_GAIN = 0.03
# A live model that is wrong on no more than this share of the production rows has nothing to fix, unless that is shown.
_FEW_ERRORS = 0.02
# Reliance that must be ruled out before a model is called free of a term.
_LARGE_RELIANCE = 0.1
# Reliance cannot be measured on fewer rows than the first. On fewer than the second, no model could show its skill.
_LEAST_FREE_ROWS, _ROWS_TO_SHOW_SKILL = 10, 60


def evaluate(
    live: CandidateModel,
    candidates: Sequence[CandidateModel],
    rows: Sequence[EvalSet],
    goal: Goal,
    probed: Sequence[Probed] = (),
) -> Round:
    """Test the claims of each candidate against the live model, and choose among those that pass.

    `probed` is how far the live model relies on each spurious term, where ending that is the goal.
    """
    lucks = shares_of_luck(of_kind(rows, Kind.PRODUCTION), live, candidates, LUCK_OF_A_GAIN)
    assessments = [
        _assess(live, candidate, rows, goal, luck) for candidate, luck in zip(candidates, lucks, strict=True)
    ]
    pairs = list(zip(candidates, assessments, strict=True))
    passing = [pair for pair in pairs if pair[1].passes]
    nearest = min(map(_distance, assessments), default=None)
    contest = passing or [pair for pair in pairs if _distance(pair[1]) == nearest]
    leading = best_of(live, contest, rows, goal) if contest else None

    if goal.metric == RELIANCE and not goal.is_gate and (doubt := _without_reliance(live, rows, goal, probed)):
        return Round(goal, live.model, doubt[0], leading, assessments, doubt[1])
    if passing:
        return Round(goal, live.model, Reason.PROVEN, leading, assessments)
    finding = Reason.FALLS_SHORT if candidates else Reason.NO_CANDIDATE
    if not any(candidate.review for candidate in candidates):
        finding = _without_grievance(live, rows, goal) or finding
    return Round(goal, live.model, finding, leading, assessments)


def _assess(
    live: CandidateModel, candidate: CandidateModel, sets: Sequence[EvalSet], goal: Goal, luck: float
) -> Assessment:
    if candidate.review is not None:
        return _assess_by_review(live, candidate, sets, goal)
    sets = without_the_corpus(sets) if candidate.has_learned_the_corpus else sets
    complaints = complaint_counts(sets, live.saved, candidate.saved)
    bounds = list(bound_results(goal, sets, live.saved, candidate))
    recalls = recalls_of(goal, sets, live.saved, candidate)
    rows = of_kind(sets, Kind.PRODUCTION, Kind.VALIDATION)
    changed = changes(rows, live, candidate, 1)[:: rows.task.width] if rows else None
    return Assessment(
        name=candidate.name,
        model=candidate.model,
        on=rows.name if rows else "",
        rows=len(rows) if rows else 0,
        distinct=rows.distinct if rows else 0,
        mended=0 if changed is None else int((changed > 0).sum()),
        broken=0 if changed is None else int((changed < 0).sum()),
        gain=gain_of(goal, rows, live, candidate, (complaints, bounds), luck),
        by_label=recalls.by_label,
        small_labels=recalls.small_labels,
        elsewhere=recalls.elsewhere,
        complaints=complaints,
        bounds=bounds,
        tests=[*candidate.objections, *(candidate.term_tests if goal.metric == RELIANCE else ())],
    )


def _assess_by_review(
    live: CandidateModel, candidate: CandidateModel, sets: Sequence[EvalSet], goal: Goal
) -> Assessment:
    """A review shows the gain. It gives no recall, so that is guarded on the corpus's held-out rows, if any."""
    review = candidate.review
    assert review is not None
    on_other_rows = _assess(live, replace(candidate, review=None), sets, goal, LUCK_OF_A_GAIN)
    recalls = review.recalls(goal)
    traffic = review.traffic()
    if review.is_only_evidence and (recalls or not traffic.changed):
        losses = [recall for recall in on_other_rows.recalls if recall.status == Status.FAILED]
        on_other_rows = replace(on_other_rows, by_label=recalls, small_labels=None, elsewhere=losses)
    else:
        on_other_rows = replace(on_other_rows, elsewhere=[*on_other_rows.elsewhere, *recalls])
    is_a_sample = traffic.rows >= LEAST_PRODUCTION
    return replace(
        on_other_rows,
        on=REVIEWED_ROWS,
        rows=traffic.labelled,
        distinct=traffic.labelled,
        mended=review.mended,
        broken=review.broken,
        gain=review.gain(is_a_sample and mends_complaints(goal, on_other_rows.complaints)),
        traffic=traffic,
    )


def best_of(
    live: CandidateModel, pairs: Sequence[tuple[CandidateModel, Assessment]], sets: Sequence[EvalSet], goal: Goal
) -> str:
    """Return the name of the candidate that does best in the goal or, within luck of that, costs and breaks least.

    One that leaves most of the complaints wrong is taken only where all do.
    """
    mending = [pair for pair in pairs if 2 * pair[1].complaints.mended >= pair[1].complaints.wrong_before]
    pairs = mending or pairs
    if rows := of_kind(sets, Kind.PRODUCTION, Kind.VALIDATION, Kind.HELD_OUT):
        best = max((candidate for candidate, _ in pairs), key=lambda candidate: lead(goal, rows, candidate, live)[0])
        gaps = [lead(goal, rows, best, candidate) for candidate, _ in pairs]
        pairs = [pair for pair, (gap, error) in zip(pairs, gaps, strict=True) if gap <= error]
        # Cross-fitting understates a model that learns, since each fold's has seen only some of the rows.
        pairs = [pair for pair in pairs if pair[0].has_learned and pair[1].mended > pair[1].broken] or pairs
    return min(pairs, key=lambda pair: _harm(*pair))[0].name


def _harm(candidate: CandidateModel, assessment: Assessment) -> tuple[tuple[float, ...], int, int, int]:
    """Order candidates that gain alike: by their cost, the complaints left wrong, and the rows that they break."""
    return candidate.cost, assessment.complaints.wrong_after, assessment.broken, -assessment.mended


def _distance(assessment: Assessment) -> tuple[bool, ...]:
    """Order candidates by how far they are from passing. One that is of no use is furthest, then one without a gain."""
    is_useless = any(not test.passed and test.test in (CheckKind.ROWS, CheckKind.VERDICT) for test in assessment.tests)
    status = assessment.gain.status
    keeps_all = assessment.keeps_labels and assessment.keeps_bounds and not assessment.complaints.broken
    return is_useless, status == Status.FAILED, status != Status.PASSED, not keeps_all


def _without_grievance(live: CandidateModel, sets: Sequence[EvalSet], goal: Goal) -> Reason | None:
    """Return why the live model can be left, where it keeps every bound and gets nearly everything right."""
    complaints = complaint_counts(sets, live.saved, live.saved)
    is_bound_missed = any(result.status != Status.PASSED for result in bound_results(goal, sets, live.saved, live))
    if goal.metric == RELIANCE or complaints.wrong_before or is_bound_missed:
        return None
    if (production := of_kind(sets, Kind.PRODUCTION)) is None:
        return Reason.COMPLAINTS_RIGHT if complaints.rows else None
    errors = 1 - production.is_right(live.saved[production]).mean()
    return Reason.NOTHING_TO_GAIN if errors <= _FEW_ERRORS and production.distinct >= LEAST_PRODUCTION else None


def _without_reliance(
    live: CandidateModel, sets: Sequence[EvalSet], goal: Goal, probed: Sequence[Probed]
) -> tuple[Reason, Probed | None] | None:
    """Return why there is no reliance to end, or no way to tell. None if the live model surely relies on a term."""
    rows = of_kind(sets, Kind.HELD_OUT)
    if rows is None or len(rows) < _LEAST_FREE_ROWS:
        return Reason.TOO_FEW_FREE_ROWS, None
    figures = [rows.figures(goal.label, run[rows]) for run in live.runs]
    can_show_skill = len(rows) >= _ROWS_TO_SHOW_SKILL and figures[0]["auc"].value is not None
    if can_show_skill and not beats(figures, "auc", Draws.exactly(0.5)):
        return Reason.NO_SKILL, None
    if any(map(_is_sure, probed)):
        return None
    doubtful = [term for term in probed if (term.reliance or 0) > term.allowance]
    doubtful += [term for term in probed if term.leans and (term.reliance or 0) + term.margin > _LARGE_RELIANCE]
    return (Reason.RELIANCE_IN_DOUBT, doubtful[0]) if doubtful else (Reason.NO_RELIANCE, None)


def _is_sure(term: Probed) -> bool:
    """Training labels that follow the term are evidence of their own, so the validation rows need show less."""
    reliance = term.reliance or 0.0
    return reliance > max(term.allowance, term.margin / 2) if term.leans else reliance - term.margin > term.allowance
