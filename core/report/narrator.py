"""Words a `Round`, whichever command it came from. Counts come before shares, and every rate names its label."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from despur.core.display import counted, listed, percent
from despur.core.proof.bounds import LEAST_ROWS
from despur.core.proof.checks import Check, CheckKind, Probed
from despur.core.proof.evidence import PAIRS, PRODUCTION_ROWS
from despur.core.proof.gain import LEAST_PRODUCTION
from despur.core.proof.goal import TOLERANCE, Goal
from despur.core.proof.metrics.registry import meaning_of
from despur.core.proof.metrics.side_by_side import Transition
from despur.core.proof.recalls import ENOUGH_ROWS, SMALL_LABELS
from despur.core.proof.review import KNOWN_LABELS, REVIEWED_ROWS
from despur.core.proof.round import (
    Assessment,
    Basis,
    BoundResult,
    ComplaintCounts,
    Estimate,
    LabelRecall,
    Reason,
    Round,
    Status,
    Traffic,
)

from .figures import Cell, Sheet

_ADVISED_ROWS = 200
_ASK_FOR_ROWS = f"Give a log of production rows, or about {_ADVISED_ROWS} with labels."
NOTHING_TO_LEARN_FROM = "Without a complaint, a fix must first learn from some labelled rows of the log."
_WAYS_ON = {
    CheckKind.VERDICT: "Try a remedy that acts on one label, such as reweight.",
    CheckKind.ROWS: "Mark fewer or narrower terms, or try a remedy that keeps the rows.",
    CheckKind.COMPLAINTS: "Check that no complaint contradicts another, or withdraw one that no longer matters.",
    CheckKind.MODEL: "Give production rows, to judge it by real errors, or mark what is left of the shortcut.",
    CheckKind.DATA: "Mark what is left of the shortcut, or try another remedy.",
}
_STANDINGS = {
    Status.PASSED: Cell("kept", "good"),
    Status.FAILED: Cell("lost", "bad"),
    Status.UNKNOWN: Cell("unknown", "bad"),
}


def moved(before: float | None, after: float | None) -> str:
    return f"{percent(before, 0)} -> {percent(after, 0)}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def points(share: float) -> str:
    return f"{100 * share:.3g} point{'' if share == 0.01 else 's'}"


def goal_words(goal: Goal) -> str:
    """Return what the goal is, to follow "The goal:"."""
    words = {
        "mended": "to mend more production rows than are broken",
        "reliance": "no reliance on the terms marked spurious",
        "false_alarms": f"fewer false alarms for '{goal.label}'",
        "false_alarms_at_equal_recall": f"fewer false alarms for '{goal.label}', at today's recall",
        "recall_at_equal_false_alarms": f"more recall of '{goal.label}', at today's false alarms",
    }
    aim = words.get(goal.metric) or f"better {meaning_of(goal.metric, goal.label)}"
    if goal.tolerance != TOLERANCE:
        aim += f", at a loss of up to {points(goal.tolerance)}"
    return f"{aim}, keeping {' and '.join(map(str, goal.bounds))}" if goal.bounds else aim


def changes_clause(assessment: Assessment) -> str:
    """Return, as a clause, how many rows a candidate mends and breaks."""
    return f"of {assessment.rows:,} {assessment.on}, it mends {assessment.mended:,} and breaks {assessment.broken:,}"


def traffic_clause(traffic: Traffic) -> str:
    """Return, as a clause, how many rows of a log change, and how many of those are mended and broken."""
    rows = f"{traffic.rows:,} production rows"
    if traffic.rows < traffic.log_rows:
        rows = f"a random {traffic.rows:,} of {traffic.log_rows:,} production rows"
    changes = f"of {rows}, {traffic.changed:,} change{'s' if traffic.changed == 1 else ''}"
    if traffic.mended.estimate is None or not traffic.changed:
        return changes
    if traffic.mended.low == traffic.mended.high and traffic.broken.low == traffic.broken.high:
        return f"{changes}: {traffic.mended.low:,} are mended, and {traffic.broken.low:,} broken"
    mended, broken = traffic.mended, traffic.broken
    return (
        f"{changes}: about {mended.estimate:,} are mended ({_range(mended)}), "
        f"and {broken.estimate:,} broken ({_range(broken)})"
    )


def _range(estimate: Estimate) -> str:
    return f"{estimate.low:,} to {estimate.high:,}"


def directions_clause(directions: Sequence[Transition], most: int = 3) -> str:
    """Return, as a clause, how many rows go from each answer to each other one."""
    clauses = [f"{it.rows:,} from '{it.before}' to '{it.after}'" for it in directions[:most]]
    rest = sum(direction.rows for direction in directions[most:])
    return ", ".join([*clauses, f"and {rest:,} otherwise"] if rest else clauses)


def labelled_clause(traffic: Traffic) -> str:
    """Return, as a clause, what the labels of a review show by themselves."""
    skipped = f" ({traffic.skipped:,} skipped)" if traffic.skipped else ""
    rows = counted(traffic.labelled, "changed row")
    outcome = f"mends {traffic.seen_mended:,} and breaks {traffic.seen_broken:,}"
    kept = f", beside {traffic.kept:,} that keep their label" if traffic.kept else ""
    return f"of {rows} that you labelled{skipped}{kept}, it {outcome}"


def most_broken_sentence(assessment: Assessment, goal: Goal) -> str:
    """Return what a review says of the positive label in use, whose recall may be guarded on the corpus's rows."""
    broken = assessment.traffic and assessment.traffic.broken_by_label.get(goal.label)
    if not (goal.shows_rates and broken and broken.high):
        return ""
    in_use = [it for it in assessment.elsewhere if it.on == REVIEWED_ROWS and it.label == goal.label]
    sentences = [f"In use, {recall_clause(recall)}." for recall in in_use]
    return " ".join([*sentences, f"Up to {broken.high:,} of the broken rows may be '{goal.label}'."])


def gain_clause(assessment: Assessment, probed: Sequence[Probed] = ()) -> str:
    """Return, as a clause, what a candidate gains, or why no gain is shown."""
    gain = assessment.gain
    if assessment.traffic is not None:
        return traffic_clause(assessment.traffic)
    if gain.basis == Basis.RELIANCE:
        if gain.status != Status.PASSED:
            return "the model may still rely on the terms marked spurious"
        before = max((term.reliance or 0.0 for term in probed), default=None)
        share = f"{percent(gain.after, 0)} of predictions" + (f", down from {percent(before, 0)}" if before else "")
        return f"the terms marked spurious change {share}"
    if gain.basis == Basis.COMPLAINTS:
        mended = assessment.complaints.mended
        done = f"mends {counted(mended, 'complaint')}" if mended else "keeps the complaints right"
        return f"it {done}, and {changes_clause(assessment)}"
    if gain.basis == Basis.CHANCE:
        return f"it does no better than chance on the {assessment.on} (AUC {percent(gain.after, 0)})"
    if not assessment.rows:
        return "no labelled production rows show what it does in use"
    if assessment.distinct < LEAST_PRODUCTION:
        return f"{counted(assessment.distinct, 'distinct production row')} cannot show what it does in use"
    clause = changes_clause(assessment)
    if gain.basis == Basis.METRIC:
        meaning = meaning_of(gain.metric, gain.label)
        if gain.after is None:
            return f"{meaning} is undefined on the {assessment.on}"
        clause = f"{meaning} goes {moved(gain.before, gain.after)} on the {assessment.on}"
    if gain.status != Status.UNKNOWN:
        return clause
    copies = f" among {assessment.distinct:,} distinct texts" if 10 * assessment.distinct < 9 * assessment.rows else ""
    return f"{clause}, which could be luck{copies}"


def recall_clause(recall: LabelRecall) -> str:
    """Return, as a clause, what becomes of one label's recall."""
    if not recall.rows:
        return f"no row shows the recall of '{recall.label}'"
    subject = f"recall of '{recall.label}'"
    if recall.label in (SMALL_LABELS, KNOWN_LABELS):
        subject = f"recall of {recall.label}"
    elif recall.label == PAIRS:
        subject = "the share of pairs in the right order"
    rows = f"{recall.rows:,} {recall.on}" if "rows" in recall.on.split() else f"{recall.rows:,} rows of {recall.on}"
    clause = f"{subject} goes {moved(recall.before, recall.after)} on {rows}"
    if recall.on == REVIEWED_ROWS:
        clause = f"{subject} loses about {points(round(max(recall.loss, 0), 2))} by the review's estimate"
        if recall.status == Status.PASSED and (most := round(recall.greatest_loss or 0, 2)) > max(recall.loss, 0):
            clause += f", and likely {100 * most:.0f} at most"
    if recall.expected is not None and abs(recall.expected - (recall.after or 0)) >= 0.01:
        clause += f", or to {percent(recall.expected, 0)} if they move as production rows do"
    if recall.status == Status.UNKNOWN:
        clause += f", which cannot rule out a loss of {100 * min(recall.greatest_loss or 1, 1):.0f} points"
        clause += " in one of them" if recall.label == SMALL_LABELS else ""
    return clause


def labels_sentence(assessment: Assessment, goal: Goal) -> str:
    """Return what becomes of the labels: of each of two, or of the one that loses most."""
    recalls = assessment.by_label
    if any(recall.is_new for recall in recalls):
        return _in_and_out_of_scope(assessment)
    if len(recalls) <= 2:
        ordered = sorted(recalls, key=lambda recall: recall.label != goal.label)
        return " ".join(f"{capitalised(recall_clause(recall))}." for recall in ordered)
    worst = max(recalls, key=lambda recall: recall.loss)
    sentences = [f"No label's recall falls, of {len(recalls):,}."]
    if worst.loss > 0:
        sentences = [f"Of {len(recalls):,} labels, the one that loses most: {recall_clause(worst)}."]
    if together := assessment.small_labels:
        small = sum(recall.is_small for recall in recalls)
        verb = "has" if small == 1 else "have"
        sentences.append(f"{small:,} {verb} too few rows to show a small loss alone, and {recall_clause(together)}.")
    return " ".join(sentences)


def _in_and_out_of_scope(assessment: Assessment) -> str:
    """Return what becomes of the rows whose label the model had, and of those whose label it lacked."""
    sentences = []
    if known := assessment.small_labels:
        sentences.append(f"In scope, {moved(known.before, known.after)} of {known.rows:,} {known.on} are right.")
    for recall in assessment.by_label:
        if recall.is_new and recall.rows:
            rates = moved(recall.before, recall.after)
            sentences.append(f"The new label '{recall.label}' is found in {rates} of its {recall.rows:,} {recall.on}.")
    small = sum(recall.is_small and not recall.is_new for recall in assessment.by_label)
    if small:
        sentences.append(f"{counted(small, 'label')} had too few rows to show a small loss alone.")
    return " ".join(sentences)


def complaints_sentence(counts: ComplaintCounts) -> str:
    """Return how many complaints a candidate gets right, or nothing where there are none."""
    if counts.rows == 1:
        return f"Your complaint is {'still wrong' if counts.wrong_after else 'now right'}."
    if counts.wrong_after:
        right = counts.rows - counts.wrong_after
        return f"Of your {counts.rows:,} complaints, it gets {right:,} right and {counts.wrong_after:,} still wrong."
    return f"All {counts.rows:,} complaints are now right." if counts.rows else ""


def bound_clause(result: BoundResult) -> str:
    """Return, as a clause, how a bound's figure stands, and on how many rows it rests."""
    meaning = meaning_of(result.bound.metric, result.bound.label)
    if result.value is None and "_at_equal_" in result.bound.metric and result.rows >= LEAST_ROWS:
        return f"{meaning} needs the live model's answers to {result.on}"
    if result.status == Status.UNKNOWN:
        return f"{meaning} rests on {counted(result.rows, 'row')} of {_place(result.on)}, and a rate takes {LEAST_ROWS}"
    return f"{meaning} is {percent(result.value)} on {_place(result.on)} ({counted(result.rows, 'row')})"


def _place(name: str) -> str:
    return f"the {name}" if " rows" in name else name


def _check(test: CheckKind, term: str, status: Status, text: str, facts: dict[str, Any] | None = None) -> Check:
    return Check(test, term, status == Status.PASSED, text, facts or {}, made=status != Status.UNKNOWN)


def bound_check(result: BoundResult, goal: Goal) -> Check:
    bound = result.bound
    term = str(bound).replace(f":{goal.label}{bound.sign}", bound.sign)
    facts = {
        "file": result.on,
        "metric": bound.metric,
        "value": result.value,
        "label": bound.label,
        "rows": result.rows,
    }
    return _check(CheckKind.BOUND, term, result.status, bound_clause(result), facts)


def complaints_check(counts: ComplaintCounts, most_wrong: int | None = None) -> Check:
    """Test that no complaint is wrong again and, with `most_wrong`, that no more than so many are wrong at all."""
    passed = not counts.broken and (most_wrong is None or counts.wrong_after <= most_wrong)
    number, how = (counts.rows - counts.wrong_after, "right") if passed else (counts.wrong_after, "wrong")
    text = f"it gets {number:,} of {counted(counts.rows, 'complaint')} {how}"
    if counts.broken:
        text += f", and {counts.broken:,} of those {'was' if counts.broken == 1 else 'were'} right before"
    return Check(CheckKind.COMPLAINTS, "complaints", passed, text, {"rows": counts.rows, "wrong": counts.wrong_after})


def label_checks(assessment: Assessment, goal: Goal) -> Iterator[Check]:
    """Give one test for each label that is not kept, or one for them all."""
    failing = [recall for recall in assessment.recalls if recall.status != Status.PASSED]
    for recall in sorted(failing, key=lambda recall: -recall.loss):
        yield _check(CheckKind.LABEL, recall.label, recall.status, recall_clause(recall))
    if not failing:
        text = labels_sentence(assessment, goal).removesuffix(".")
        yield Check(CheckKind.LABEL, "every label", True, text[:1].lower() + text[1:])


def checks_of(assessment: Assessment, goal: Goal) -> list[Check]:
    """Return every claim about a candidate as a test."""
    checks = list(assessment.tests)
    if assessment.gain.basis != Basis.RELIANCE:
        checks.append(_check(CheckKind.GOAL, goal.metric, assessment.gain.status, gain_clause(assessment)))
    elif not any(test.test == CheckKind.MODEL and test.made for test in checks):
        checks.append(Check.unknown(CheckKind.GOAL, goal.metric, "no term could be tested"))
    checks += [bound_check(result, goal) for result in assessment.bounds]
    checks += label_checks(assessment, goal)
    return [*checks, complaints_check(assessment.complaints)] if assessment.complaints.rows else checks


def reason_of(proof: Round, probed: Sequence[Probed] = ()) -> str:
    """Return why a round has its outcome, and what would settle a doubt."""
    leader = proof.leader
    if proof.finding == Reason.PROVEN and leader:
        passing = sum(assessment.passes for assessment in proof.assessments)
        standing = "the only remedy tried that passes" if passing == 1 else f"the best of the {passing} that pass"
        return f"With {leader.name}, {gain_clause(leader, probed)}. It is {standing}."
    if leader and leader.traffic and leader.gain.status != Status.PASSED:
        return _under_review(leader, leader.traffic)
    if proof.finding == Reason.FALLS_SHORT and leader:
        failed = next(check for check in checks_of(leader, proof.goal) if not check.passed)
        return f"The closest is {leader.name}, but {_shortfall(failed, probed)}. {way_on(proof)}"
    if term := proof.doubtful:
        return (
            f"The validation rows cannot tell whether the model relies on {term.term}: it changes "
            f"{percent(term.reliance or 0)} ± {percent(term.margin)} of the predictions. "
            "A larger corpus or labelled production rows would decide."
        )
    return {
        Reason.NO_CANDIDATE: f"Without a sample of traffic, no fix can be shown to be safe. {_ASK_FOR_ROWS}",
        Reason.COMPLAINTS_RIGHT: "The live model already gets every complaint right.",
        Reason.NOTHING_TO_GAIN: "The live model gets nearly every production row right.",
        Reason.NO_RELIANCE: "The terms marked spurious change the model's predictions no more than ordinary words do.",
        Reason.TOO_FEW_FREE_ROWS: f"The spurious terms are in nearly every held-out row. {_ASK_FOR_ROWS}",
        Reason.NO_SKILL: "On held-out rows the original model does no better than chance, so no repair can be shown. "
        "Train a better model, or on more rows.",
    }[proof.finding]


def _under_review(leader: Assessment, traffic: Traffic) -> str:
    opening = f"With the remedy '{leader.name}', {traffic_clause(traffic)}"
    if not traffic.labelled:
        return f"{opening}: {directions_clause(traffic.directions)}." if traffic.changed else f"{opening}."
    if leader.gain.status == Status.FAILED:
        return f"{opening}. {capitalised(labelled_clause(traffic))}, which is no gain."
    needed = leader.gain.rows_needed
    more = f" About {counted(needed, 'more label')} would decide." if needed else ""
    return f"{opening}. {capitalised(labelled_clause(traffic))}, which could be luck.{more}"


def _shortfall(failed: Check, probed: Sequence[Probed]) -> str:
    """A remedy that falls short may still have done most of the work, so a reliance is set beside the live model's."""
    facts = failed.facts
    before = next((term for term in probed if term.term == failed.term), None)
    if failed.test == CheckKind.MODEL and failed.made and before and "flips" in facts:
        share = f"{percent(facts['flips'], 0)} of {counted(facts['rows'], 'prediction')}"
        now = f"still changes {share}" if facts["label"] == before.label else f"now changes {share} the other way"
        limit = percent(facts["neutral_flips"] + facts["allowance"], 0)
        was = percent(before.reliance, 0)
        return f"'{failed.term}' {now}. It changed {was} before, and a repair must bring that down to {limit}"
    if failed.test in (CheckKind.MODEL, CheckKind.DATA):
        return f"for '{failed.term}', {failed.text}"
    return f"{failed.text}, and the bound is {failed.term}" if failed.test == CheckKind.BOUND else failed.text


def way_on(proof: Round) -> str:
    """Return what would take the closest candidate further."""
    leader = proof.leader
    if leader is None or leader.passes:
        return ""
    failed = next(check for check in checks_of(leader, proof.goal) if not check.passed)
    if failed.test in _WAYS_ON:
        return _WAYS_ON[failed.test]
    if leader.traffic is not None:
        return "More labels teach the next candidate." if failed.made else "More labels may rule that out."
    if leader.on != PRODUCTION_ROWS or leader.distinct < LEAST_PRODUCTION:
        return _ASK_FOR_ROWS
    if leader.gain.basis == Basis.CHANCE:
        return "Check the labels of those rows, or give more of them."
    if failed.test == CheckKind.BOUND and failed.made:
        return "No threshold keeps every bound and every label. Withdraw a bound, or label more production rows."
    rare = [it.label for it in leader.by_label if it.on != PRODUCTION_ROWS and not it.is_small and it.label != PAIRS]
    if failed.test == CheckKind.LABEL and failed.made:
        return f"Give more production rows that are '{failed.term}', or accept the loss by a bound on its recall."
    if failed.test == CheckKind.GOAL and leader.gain.rows_needed:
        return f"About {leader.gain.rows_needed:,} more labelled production rows would decide."
    if rare:
        names = listed((f"'{label}'" for label in rare), 3)
        return f"Give more production rows, until {ENOUGH_ROWS} are {names}, to show what it does to those in use."
    return f"About {max(leader.rows, _ADVISED_ROWS):,} more labelled production rows would teach and show more."


def trade_sentence(trade: Round) -> str:
    """Return what a greater tolerance would buy, and at what loss."""
    leader = trade.leader
    assert leader is not None
    recalls = [recall for recall in leader.recalls if not recall.is_small] or leader.by_label
    worst = max(recalls, key=lambda it: (it.before or 0) - min(it.after or 0, it.expected or 1))
    return f"A greater loss would buy a fix: with {leader.name}, {gain_clause(leader)}, while {recall_clause(worst)}."


def by_label_json(proof: Round | None) -> list[dict[str, Any]]:
    """Return each label's recall under the leading candidate."""
    return [asdict(recall) for recall in proof.leader.by_label] if proof and proof.leader else []


def by_label_sheet(assessment: Assessment, goal: Goal, most: int = 30) -> Sheet:
    """Return each label's recall as a table. Of many labels, it has those that lose most."""
    recalls = assessment.by_label
    if len(recalls) > most:
        recalls = sorted(recalls, key=lambda recall: -recall.loss)[:most]
    rows = [
        [
            recall.label,
            f"{recall.rows:,}",
            percent(recall.before, 0),
            percent(recall.after, 0),
            "the log, as the review estimates it" if recall.on == REVIEWED_ROWS else recall.on,
            _standing(recall),
        ]
        for recall in [*recalls, *filter(None, [assessment.small_labels]), *assessment.elsewhere]
    ]
    caption = f"No label may lose over {points(goal.tolerance)}."
    if len(recalls) < len(assessment.by_label):
        caption += f" These are the {most} of {len(assessment.by_label):,} that lose most."
    return Sheet("Recall by label", ["Label", ">Rows", ">Before", ">After", "Measured on", ""], rows, caption)


def _standing(recall: LabelRecall) -> Cell:
    if recall.is_bounded:
        return Cell("your bound holds instead", "faint")
    return (
        Cell("no sure loss", "faint")
        if recall.is_small and recall.status == Status.PASSED
        else _STANDINGS[recall.status]
    )
