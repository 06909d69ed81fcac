"""Words a `Round`, whichever command it came from: its claims as tests, the reason for its outcome, and what next.

The clauses of the first two claims come from `gains.py` and `label_recalls.py`. Counts come before shares, and every
rate names its label.
"""

from collections.abc import Sequence
from typing import Any

from despur.core.display import counted, listed, percent
from despur.core.proof.bounds import LEAST_ROWS
from despur.core.proof.checks import Check, CheckKind, Probed
from despur.core.proof.evidence import PAIRS, PRODUCTION_ROWS
from despur.core.proof.gain import LEAST_PRODUCTION
from despur.core.proof.goal import RELIANCE, TOLERANCE, Goal
from despur.core.proof.metrics.registry import meaning_of
from despur.core.proof.recalls import ENOUGH_ROWS, SMALL_LABELS
from despur.core.proof.review.label_losses import KNOWN_LABELS
from despur.core.proof.round import (
    Assessment,
    Basis,
    BoundResult,
    ComplaintCounts,
    Reason,
    Round,
    Status,
    Traffic,
)

from .gains import directions_clause, gain_clause, labelled_clause, traffic_clause
from .label_recalls import labels_sentence, recall_clause
from .wording import capitalised, points

# How many labelled production rows the user is advised to give.
_ADVISED_ROWS = 200
# The findings whose words need no figure.
_PLAIN_REASONS = {
    Reason.NO_CANDIDATE: "Without a sample of traffic, no fix can be shown to be safe.",
    Reason.COMPLAINTS_RIGHT: "The live model already gets every complaint right.",
    Reason.NOTHING_TO_GAIN: "The live model gets nearly every production row right.",
    Reason.NO_RELIANCE: "The terms marked spurious change the model's predictions no more than ordinary words do.",
    Reason.TOO_FEW_FREE_ROWS: "The spurious terms are in nearly every held-out row.",
    Reason.NO_SKILL: (
        "On held-out rows the original model does no better than chance, so no repair can be shown. "
        "Train a better model, or on more rows."
    ),
}
# What to do next, for the kinds of failed test whose advice is always the same.
_ADVICE_BY_TEST = {
    CheckKind.VERDICT: "Try a remedy that acts on one label, such as reweight.",
    CheckKind.ROWS: "Mark fewer or narrower terms, or try a remedy that keeps the rows.",
    CheckKind.COMPLAINTS: "Check that no complaint contradicts another, or withdraw one that no longer matters.",
    CheckKind.MODEL: "Give production rows, to judge it by real errors, or mark what is left of the shortcut.",
    CheckKind.DATA: "Mark what is left of the shortcut, or try another remedy.",
}


def goal_words(goal: Goal) -> str:
    """Return what the goal is, to follow "The goal:"."""
    aims = {
        "mended": "to mend more production rows than are broken",
        "reliance": "no reliance on the terms marked spurious",
        "false_alarms": f"fewer false alarms for '{goal.label}'",
        "false_alarms_at_equal_recall": f"fewer false alarms for '{goal.label}', at today's recall",
        "recall_at_equal_false_alarms": f"more recall of '{goal.label}', at today's false alarms",
    }
    words = aims.get(goal.metric) or f"better {meaning_of(goal.metric, goal.label)}"
    if goal.tolerance != TOLERANCE:
        words += f", at a loss of up to {points(goal.tolerance)}"
    if goal.bounds:
        words += f", keeping {' and '.join(map(str, goal.bounds))}"
    return words


def complaints_sentence(counts: ComplaintCounts) -> str:
    """Return how many complaints a candidate gets right, or nothing where there are none."""
    if counts.rows == 1:
        return "Your complaint is still wrong." if counts.wrong_after else "Your complaint is now right."
    if counts.wrong_after:
        right = counts.rows - counts.wrong_after
        return f"Of your {counts.rows:,} complaints, it gets {right:,} right and {counts.wrong_after:,} still wrong."
    return f"All {counts.rows:,} complaints are now right." if counts.rows else ""


def bound_clause(result: BoundResult) -> str:
    """Return, as a clause, how a bound's figure stands, and on how many rows it rests."""
    metric = meaning_of(result.bound.metric, result.bound.label)
    if result.value is None and result.bound.needs_live_answers and result.rows >= LEAST_ROWS:
        return f"{metric} needs the live model's answers to {result.on}"
    rows = counted(result.rows, "row")
    place = result.on if result.is_on_a_file else f"the {result.on}"
    if result.status == Status.UNKNOWN:
        return f"{metric} rests on {rows} of {place}, and a rate takes {LEAST_ROWS}"
    return f"{metric} is {percent(result.value)} on {place} ({rows})"


def checks_of(assessment: Assessment, goal: Goal) -> list[Check]:
    """Return every claim about a candidate as a test."""
    checks = list(assessment.tests)
    if assessment.gain.basis != Basis.RELIANCE:
        checks.append(_check(CheckKind.GOAL, goal.metric, assessment.gain.status, gain_clause(assessment)))
    elif not any(check.test == CheckKind.MODEL and check.made for check in checks):
        checks.append(Check.unknown(CheckKind.GOAL, goal.metric, "no term could be tested"))
    checks += [bound_check(result, goal) for result in assessment.bounds]
    checks += label_checks(assessment, goal)
    if assessment.complaints.rows:
        checks.append(complaints_check(assessment.complaints))
    return checks


def first_failure(assessment: Assessment, goal: Goal) -> Check:
    """Return the first test that a candidate does not pass. There must be one."""
    return next(check for check in checks_of(assessment, goal) if not check.passed)


def bound_check(result: BoundResult, goal: Goal) -> Check:
    """Return a bound's result as a test. The bound is written without its label if that is the goal's."""
    bound = result.bound
    spelling = str(bound).replace(f":{goal.label}{bound.sign}", bound.sign)
    facts = {
        "file": result.on,
        "metric": bound.metric,
        "value": result.value,
        "label": bound.label,
        "rows": result.rows,
    }
    return _check(CheckKind.BOUND, spelling, result.status, bound_clause(result), facts)


def complaints_check(counts: ComplaintCounts, most_wrong: int | None = None) -> Check:
    """Test that no complaint is wrong again and, with `most_wrong`, that no more than so many are wrong at all."""
    passed = not counts.broken and (most_wrong is None or counts.wrong_after <= most_wrong)
    complaints = counted(counts.rows, "complaint")
    if passed:
        text = f"it gets {counts.rows - counts.wrong_after:,} of {complaints} right"
    else:
        text = f"it gets {counts.wrong_after:,} of {complaints} wrong"
    if counts.broken:
        verb = "was" if counts.broken == 1 else "were"
        text += f", and {counts.broken:,} of those {verb} right before"
    return Check(CheckKind.COMPLAINTS, "complaints", passed, text, {"rows": counts.rows, "wrong": counts.wrong_after})


def reason_of(proof: Round, probed: Sequence[Probed] = (), is_brief: bool = False) -> str:
    """Return why a round has its outcome, and what would settle a doubt. With `is_brief`, the closest goes unnamed."""
    leader = proof.leader
    if proof.finding == Reason.PROVEN and leader:
        passing = sum(assessment.passes for assessment in proof.assessments)
        standing = "the only remedy tried that passes" if passing == 1 else f"the best of the {passing} that pass"
        return f"With {leader.name}, {gain_clause(leader, probed)}. It is {standing}."
    if leader and leader.traffic and leader.gain.status != Status.PASSED:
        return _under_review(leader, leader.traffic)
    if proof.finding == Reason.FALLS_SHORT and leader:
        failure = first_failure(leader, proof.goal)
        advice = "" if leader.passes else _advice(leader, failure, proof.goal)
        shortfall = f"{_shortfall(failure, probed)}. {advice}"
        return capitalised(shortfall) if is_brief else f"The closest is {leader.name}, but {shortfall}"
    if term := proof.doubtful:
        return (
            f"The validation rows cannot tell whether the model relies on {term.term}: it changes "
            f"{percent(term.reliance or 0)} ± {percent(term.margin)} of the predictions. "
            "A larger corpus or labelled production rows would decide."
        )
    if proof.finding in (Reason.NO_CANDIDATE, Reason.TOO_FEW_FREE_ROWS):
        return f"{_PLAIN_REASONS[proof.finding]} {_ask_for_rows(proof.goal)}"
    return _PLAIN_REASONS[proof.finding]


def why_random_rows(goal: Goal) -> str:
    """Return why random rows of the log must be labelled before any candidate is made."""
    if goal.figure == "accuracy":
        return "Without a complaint, a fix must first learn from some labelled rows of the log."
    return f"To measure {meaning_of(goal.figure, goal.label)}, a fix needs labels for a random sample of the log."


def _ask_for_rows(goal: Goal) -> str:
    """Return the request for production rows. With some, reliance gives way to accuracy as the goal."""
    if goal.figure in ("accuracy", RELIANCE):
        return f"Give a log of production rows, or about {_ADVISED_ROWS} with labels."
    return f"Give about {_ADVISED_ROWS} production rows with labels. A log without any can show only accuracy."


def _check(test: CheckKind, term: str, status: Status, text: str, facts: dict[str, Any] | None = None) -> Check:
    """Return a claim as a test. A claim that is unknown is a test that could not be made."""
    return Check(test, term, status == Status.PASSED, text, facts or {}, made=status != Status.UNKNOWN)


def label_checks(assessment: Assessment, goal: Goal) -> list[Check]:
    """Return one test for each label that is not kept, the worst first, or else one for them all."""
    failing = [recall for recall in assessment.recalls if recall.status != Status.PASSED]
    if failing:
        failing.sort(key=lambda recall: -recall.loss)
        return [_check(CheckKind.LABEL, recall.label, recall.status, recall_clause(recall)) for recall in failing]
    sentence = labels_sentence(assessment, goal).removesuffix(".")
    return [_check(CheckKind.LABEL, "every label", Status.PASSED, sentence[:1].lower() + sentence[1:])]


def _under_review(leader: Assessment, traffic: Traffic) -> str:
    """Return how a review stands that has not shown a gain."""
    opening = f"With this candidate, {traffic_clause(traffic)}"
    if not traffic.labelled:
        return f"{opening}: {directions_clause(traffic.directions)}." if traffic.changed else f"{opening}."
    so_far = f"{opening}. {capitalised(labelled_clause(traffic))}"
    if leader.gain.status == Status.FAILED:
        return f"{so_far}, which is no gain."
    text = f"{so_far}, which could be luck."
    if leader.gain.rows_needed:
        text += f" About {counted(leader.gain.rows_needed, 'more label')} would decide."
    return text


def _shortfall(failure: Check, probed: Sequence[Probed]) -> str:
    """Return, as a clause, where a candidate falls short."""
    live = next((term for term in probed if term.term == failure.term), None)
    if failure.test == CheckKind.MODEL and failure.made and live and "flips" in failure.facts:
        return _remaining_reliance(failure, live)
    if failure.test in (CheckKind.MODEL, CheckKind.DATA):
        return f"for '{failure.term}', {failure.text}"
    if failure.test == CheckKind.BOUND:
        return f"{failure.text}, and the bound is {failure.term}"
    return failure.text


def _remaining_reliance(failure: Check, live: Probed) -> str:
    """Set a candidate's reliance on a term beside the live model's, since it may have done most of the work."""
    facts = failure.facts
    flips = f"{percent(facts['flips'], 0)} of {counted(facts['rows'], 'prediction')}"
    now = f"still changes {flips}" if facts["label"] == live.label else f"now changes {flips} the other way"
    before = percent(live.reliance, 0)
    limit = percent(facts["neutral_flips"] + facts["allowance"], 0)
    return f"'{failure.term}' {now}. It changed {before} before, and a repair must bring that down to {limit}"


def _advice(leader: Assessment, failure: Check, goal: Goal) -> str:
    """Return what would take the closest candidate past its first failure."""
    if failure.test in _ADVICE_BY_TEST:
        return _ADVICE_BY_TEST[failure.test]
    if leader.traffic is not None:
        return "More labels teach the next candidate." if failure.made else "More labels may rule that out."
    if leader.on != PRODUCTION_ROWS or leader.distinct < LEAST_PRODUCTION:
        return _ask_for_rows(goal)
    if leader.gain.basis == Basis.CHANCE:
        return "Check the labels of those rows, or give more of them."
    if failure.test == CheckKind.BOUND and failure.made:
        return "No threshold keeps every bound and every label. Withdraw a bound, or label more production rows."
    if failure.test == CheckKind.LABEL and failure.made and failure.term in (SMALL_LABELS, KNOWN_LABELS):
        return "Give more labelled production rows, or accept the loss by a greater tolerance."
    if failure.test == CheckKind.LABEL and failure.made:
        return f"Give more production rows that are '{failure.term}', or accept the loss by a bound on its recall."
    if failure.test == CheckKind.GOAL and leader.gain.rows_needed:
        return f"About {leader.gain.rows_needed:,} more labelled production rows would decide."
    rare_in_production = [
        f"'{recall.label}'"
        for recall in leader.by_label
        if recall.on != PRODUCTION_ROWS and not recall.is_small and recall.label != PAIRS
    ]
    if rare_in_production:
        names = listed(rare_in_production, 3)
        return f"Give more production rows, until {ENOUGH_ROWS} are {names}, to show what it does to those in use."
    return f"About {max(leader.rows, _ADVISED_ROWS):,} more labelled production rows would teach and show more."
