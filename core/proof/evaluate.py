"""Tests the claims of each candidate model against the live one, and decides the round.

`fix`, `trial`, `check` and `score` all use this one rule. They differ only in where their candidates come from.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from .checks import CheckKind, Probed
from .evidence import CandidateModel, EvalSet, Kind, of_kind, without_the_corpus
from .gain import LEAST_PRODUCTION, gain_of, lead, mends_complaints, row_changes, shares_of_luck
from .goal import MENDED, RELIANCE, Goal
from .keeping import bound_results, complaint_counts
from .metrics.bootstrap import Draws
from .metrics.scored_sets import beats
from .recalls import recalls_of
from .review.label_losses import REVIEWED_ROWS
from .review.sample import ReviewedSample
from .round import Assessment, Reason, Round, Status
from .shortcuts.allowance import LARGE_RELIANCE

# The chance that any of the candidates passes for a gain though none is better. Many runs have nothing to gain, and
# every one of those that passes is a false verdict.
LUCK_OF_A_GAIN = 0.03
# A live model that is wrong on no more than this share of the production rows has nothing to fix, unless that is shown.
_FEW_ERRORS = 0.02
# Between candidates that gain alike, a broken row outweighs so many mended ones. Users notice what used to work.
_WEIGHT_OF_A_BROKEN_ROW = 2
# Reliance cannot be measured on fewer held-out rows than this.
_LEAST_FREE_ROWS = 10
# On fewer held-out rows than this, no model could show that it beats chance.
_ROWS_TO_SHOW_SKILL = 60


class _Assessed(NamedTuple):
    """A candidate, and how it stands to the live model."""

    candidate: CandidateModel
    assessment: Assessment


class _Finding(NamedTuple):
    """Why a round has its outcome, with the term that is in doubt if that is why."""

    reason: Reason
    doubtful: Probed | None = None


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
    assessed = [
        _Assessed(candidate, _assess(live, candidate, rows, goal, luck))
        for candidate, luck in zip(candidates, lucks, strict=True)
    ]
    leading = best_of(live, _contenders(assessed), rows, goal) if assessed else None
    finding = _finding(live, assessed, rows, goal, probed)
    assessments = [entry.assessment for entry in assessed]
    return Round(goal, live.model, finding.reason, leading, assessments, finding.doubtful)


def best_of(
    live: CandidateModel, pairs: Sequence[tuple[CandidateModel, Assessment]], sets: Sequence[EvalSet], goal: Goal
) -> str:
    """Return the name of the candidate that does best in the goal or, within luck of that, costs and breaks least.

    One that leaves most of the complaints wrong is taken only where all do.
    """
    contenders = [_Assessed(*pair) for pair in pairs]
    contenders = [entry for entry in contenders if _mends_half_the_complaints(entry.assessment)] or contenders
    if rows := of_kind(sets, Kind.PRODUCTION, Kind.VALIDATION, Kind.HELD_OUT):
        contenders = _within_luck_of_the_best(live, contenders, rows, goal)
        # Cross-fitting understates a model that learns, since each fold's has seen only some of the rows.
        if learners := [entry for entry in contenders if _has_learned_and_gains(entry)]:
            # A count of mended rows turns on the few near a threshold. AUC uses them all, and so tells models apart.
            contenders = _within_luck_of_the_best(live, learners, rows, replace(goal, metric="auc"))
    return min(contenders, key=_harm).candidate.name


def _assess(
    live: CandidateModel, candidate: CandidateModel, sets: Sequence[EvalSet], goal: Goal, luck: float
) -> Assessment:
    """Test every claim of one candidate. `luck` is its share of the chance of a false pass."""
    if candidate.review is not None:
        return _assess_by_review(live, candidate, candidate.review, sets, goal)
    if candidate.has_learned_the_corpus:
        sets = without_the_corpus(sets)

    complaints = complaint_counts(sets, live.saved, candidate.saved)
    bounds = list(bound_results(goal, sets, live.saved, candidate))
    recalls = recalls_of(goal, sets, live.saved, candidate)
    rows = of_kind(sets, Kind.PRODUCTION, Kind.VALIDATION)
    tests = list(candidate.objections)
    if goal.metric == RELIANCE:
        tests += candidate.term_tests
    assessment = Assessment(
        name=candidate.name,
        model=candidate.model,
        gain=gain_of(goal, rows, live, candidate, complaints, bounds, luck),
        by_label=recalls.by_label,
        small_labels=recalls.small_labels,
        elsewhere=recalls.elsewhere,
        complaints=complaints,
        bounds=bounds,
        tests=tests,
    )
    if rows is None:
        return assessment

    record_changes = row_changes(rows, live, candidate, seeds=1)[:: rows.task.width]
    return replace(
        assessment,
        on=rows.name,
        rows=len(rows),
        distinct=rows.distinct,
        mended=int((record_changes > 0).sum()),
        broken=int((record_changes < 0).sum()),
    )


def _assess_by_review(
    live: CandidateModel, candidate: CandidateModel, review: ReviewedSample, sets: Sequence[EvalSet], goal: Goal
) -> Assessment:
    """Test a candidate whose gain is shown by a review.

    A review gives no true recall, so that is guarded on the corpus's held-out rows, if there are any.
    """
    assessment = _assess(live, replace(candidate, review=None), sets, goal, LUCK_OF_A_GAIN)
    reviewed_recalls = review.recalls(goal)
    traffic = review.traffic()
    if review.is_only_evidence and (reviewed_recalls or not traffic.changed):
        losses = [recall for recall in assessment.recalls if recall.status == Status.FAILED]
        assessment = replace(assessment, by_label=reviewed_recalls, small_labels=None, elsewhere=losses)
    else:
        assessment = replace(assessment, elsewhere=[*assessment.elsewhere, *reviewed_recalls])

    is_a_sample = traffic.rows >= LEAST_PRODUCTION
    return replace(
        assessment,
        on=REVIEWED_ROWS,
        rows=traffic.labelled,
        distinct=traffic.labelled,
        mended=review.mended,
        broken=review.broken,
        gain=review.gain(is_a_sample and mends_complaints(goal, assessment.complaints)),
        traffic=traffic,
    )


def _contenders(assessed: Sequence[_Assessed]) -> list[_Assessed]:
    """Return the candidates that pass or, if none does, those that come closest."""
    if passing := [entry for entry in assessed if entry.assessment.passes]:
        return passing
    nearest = min(_distance(entry.assessment) for entry in assessed)
    return [entry for entry in assessed if _distance(entry.assessment) == nearest]


def _distance(assessment: Assessment) -> tuple[bool, ...]:
    """Order candidates by how far they are from passing. One that is of no use is furthest, then one without a gain."""
    is_useless = any(not test.passed and test.test in (CheckKind.ROWS, CheckKind.VERDICT) for test in assessment.tests)
    if _shows_no_gain(assessment):
        # A model that changes nothing keeps every label too, so that brings a candidate no closer.
        return is_useless, True, True, not assessment.keeps_bounds
    gain = assessment.gain.status
    return is_useless, gain == Status.FAILED, gain != Status.PASSED, not assessment.keeps_all


def _shows_no_gain(assessment: Assessment) -> bool:
    """Return whether a gain was tested on labelled rows, and did not pass."""
    return assessment.gain.before is not None and assessment.gain.status != Status.PASSED


def _within_luck_of_the_best(
    live: CandidateModel, contenders: Sequence[_Assessed], rows: EvalSet, goal: Goal
) -> list[_Assessed]:
    """Return the candidates that are at most one standard error behind the one that does best in the goal."""
    best = max(contenders, key=lambda entry: lead(goal, rows, entry.candidate, live).size)
    close = []
    for entry in contenders:
        gap = lead(goal, rows, best.candidate, entry.candidate)
        if gap.size <= gap.standard_error:
            close.append(entry)
    return close


def _mends_half_the_complaints(assessment: Assessment) -> bool:
    return 2 * assessment.complaints.mended >= assessment.complaints.wrong_before


def _has_learned_and_gains(entry: _Assessed) -> bool:
    return entry.candidate.has_learned and entry.assessment.mended > entry.assessment.broken


def _harm(entry: _Assessed) -> tuple[tuple[float, ...], int, float, int]:
    """Order candidates that gain alike: by their cost, the complaints left wrong, and the rows that they break.

    Rows that show no gain are too few to choose by, so the remedy that usually wins then goes before those.
    """
    candidate, assessment = entry
    promise = candidate.promise if _shows_no_gain(assessment) else 0.0
    net_harm = _WEIGHT_OF_A_BROKEN_ROW * assessment.broken - assessment.mended
    return candidate.cost, assessment.complaints.wrong_after, -promise, net_harm


def _finding(
    live: CandidateModel, assessed: Sequence[_Assessed], sets: Sequence[EvalSet], goal: Goal, probed: Sequence[Probed]
) -> _Finding:
    """Return why the round has its outcome. Where there is no reliance to end, no remedy counts as proven."""
    must_show_reliance = goal.metric == RELIANCE and not goal.is_gate
    if must_show_reliance and (finding := _unless_reliance_is_shown(live, sets, goal, probed)):
        return finding
    if any(entry.assessment.passes for entry in assessed):
        return _Finding(Reason.PROVEN)
    is_under_review = any(entry.candidate.review for entry in assessed)
    if not is_under_review and (reason := _reason_to_leave(live, sets, goal)):
        return _Finding(reason)
    return _Finding(Reason.FALLS_SHORT if assessed else Reason.NO_CANDIDATE)


def _reason_to_leave(live: CandidateModel, sets: Sequence[EvalSet], goal: Goal) -> Reason | None:
    """Return why the live model can be left, where it keeps every bound and gets nearly everything right."""
    complaints = complaint_counts(sets, live.saved, live.saved)
    is_bound_missed = any(result.status != Status.PASSED for result in bound_results(goal, sets, live.saved, live))
    if goal.metric == RELIANCE or complaints.wrong_before or is_bound_missed:
        return None
    production = of_kind(sets, Kind.PRODUCTION)
    if production is None:
        # Complaints say nothing of a metric that the user has asked for.
        return Reason.COMPLAINTS_RIGHT if complaints.rows and goal.metric == MENDED else None
    error_rate = 1 - production.is_right(live.saved[production]).mean()
    if error_rate <= _FEW_ERRORS and production.distinct >= LEAST_PRODUCTION:
        return Reason.NOTHING_TO_GAIN
    return None


def _unless_reliance_is_shown(
    live: CandidateModel, sets: Sequence[EvalSet], goal: Goal, probed: Sequence[Probed]
) -> _Finding | None:
    """Return why there is no reliance to end, or no way to tell. It is None if the live model surely has one."""
    rows = of_kind(sets, Kind.HELD_OUT)
    if rows is None or len(rows) < _LEAST_FREE_ROWS:
        return _Finding(Reason.TOO_FEW_FREE_ROWS)

    figures = [rows.figures(goal.label, run[rows]) for run in live.runs]
    can_show_skill = len(rows) >= _ROWS_TO_SHOW_SKILL and figures[0]["auc"].value is not None
    if can_show_skill and not beats(figures, "auc", Draws.exactly(0.5)):
        return _Finding(Reason.NO_SKILL)

    if any(_is_surely_relied_on(term) for term in probed):
        return None
    doubtful = [term for term in probed if (term.reliance or 0) > term.allowance]
    doubtful += [term for term in probed if term.leans and (term.reliance or 0) + term.margin > LARGE_RELIANCE]
    if doubtful:
        return _Finding(Reason.RELIANCE_IN_DOUBT, doubtful[0])
    return _Finding(Reason.NO_RELIANCE)


def _is_surely_relied_on(term: Probed) -> bool:
    """Return whether the reliance on a term is over its allowance beyond doubt."""
    reliance = term.reliance or 0.0
    if term.leans:
        # Training labels that follow the term are evidence of their own, so the validation rows need show less.
        return reliance > max(term.allowance, term.margin / 2)
    return reliance - term.margin > term.allowance
