"""A fix in plain sentences: the verdict, then what changes, then the cost."""

from dataclasses import asdict
from typing import Any

from despur.core.display import percent, shortened
from despur.core.proof.goal import RELIANCE
from despur.core.proof.round import Assessment, Basis, LabelRecall, Status, Traffic
from despur.core.repair.fix.records import ChangedRow, Fix
from despur.core.repair.fix.remedies import BLENDS
from despur.core.repair.remedies.registry import ADD, PATCH, THRESHOLD

from .cause_summary import cause_sentence
from .gains import gain_clause, labelled_clause
from .label_recalls import (
    by_label_json,
    labels_sentence,
    most_broken_sentence,
    rare_label_sentences,
    rare_recall_sentence,
    recall_clause,
    unmeasured_sentences,
)
from .narrator import (
    bound_clause,
    complaints_sentence,
    first_failure,
    label_checks,
    reason_of,
)
from .wording import as_sentence, before_and_after, capitalised, on_one_line

_TITLES = {"repair": "Fixed.", "leave": "Nothing to fix.", "undecided": "Not fixed."}
_WAITING_TITLE = "Not proven yet."
_REMEDY_WORDS = {
    THRESHOLD: "a new threshold",
    PATCH: "a patch",
    BLENDS[PATCH]: "a milder patch",
    ADD: "appending your rows and training again",
    BLENDS[ADD]: "a blend of that and the live model",
}


def fix_json(fix: Fix) -> dict[str, Any]:
    """Return a fix as `--json` gives it: its record, the leading candidate's figures, and its sentences."""
    leader = fix.leader
    traffic = asdict(leader.traffic) if leader and leader.traffic else None
    return {
        **fix.to_json(),
        "traffic": traffic,
        "by_label": by_label_json(fix.proof),
        "offered_tolerance": fix.offered_tolerance,
        "summary": fix_lines(fix),
    }


def fix_title(fix: Fix) -> str:
    """Return the verdict in a few words, such as "Not fixed", with its full stop."""
    is_waiting_for_labels = fix.asked_rows and fix.outcome == "undecided"
    return _WAITING_TITLE if is_waiting_for_labels else _TITLES[fix.outcome]


def fix_lines(fix: Fix) -> list[str]:
    """Return the fix's sentences. The first line is the verdict."""
    leader = fix.leader
    lines = _proven_lines(fix, leader) if fix.outcome == "repair" and leader else _unproven_lines(fix)
    if fix.live_path:
        lines.append(f"The live model, with which all is compared, is the fix that was saved in {fix.live_path}.")
    if fix.rival_path:
        lines.append(
            f"The fix in {fix.rival_path} was for the same complaints and traffic, so it does not count as live. "
            "This one is another choice, and their losses do not add up."
        )
    return [line for line in lines if line] + fix.notes


def brief_outcome(fix: Fix) -> str:
    """Return the outcome for a screen that has a few lines for it."""
    leader = fix.leader
    if leader is None:
        return fix.reason
    if fix.outcome == "repair":
        # The corpus's rows may show a smaller loss than the one that a rare label has in use.
        cost = rare_recall_sentence(leader) or labels_sentence(leader, fix.goal)
        still_wrong = complaints_sentence(leader.complaints) if leader.complaints.wrong_after else ""
        sentences = [_gain_sentences(fix, leader), cost, still_wrong, _side_effect_sentence(fix), _bolder_sentence(fix)]
        return " ".join(filter(None, sentences))
    if fix.trade:
        return _trade_sentence(fix)
    if fix.proof and leader.rows:
        return reason_of(fix.proof, fix.probes, is_brief=True)
    return fix.reason


def given_up_sentence(fix: Fix) -> str:
    """Return why the candidate of the last review was given up, or nothing if none was."""
    earlier = fix.given_up
    if earlier is None or earlier.traffic is None:
        return ""
    if earlier.passes:
        return "The last candidate is proven, with room to spare. This one is bolder. If it fails, that one is kept."
    why = labelled_clause(earlier.traffic)
    if earlier.gain.status == Status.PASSED:
        why += f", but {first_failure(earlier, fix.goal).text}"
    elif losses := [check for check in label_checks(earlier, fix.goal) if check.made and not check.passed]:
        why += f", and {losses[0].text}"
    return f"This is a new candidate, which has learned from your labels. The last one fell short: {why}."


def offer_clause(fix: Fix) -> str:
    """Return what the tolerance on offer costs and buys, to stand before the way to take it."""
    tolerance = fix.offered_tolerance or 0.0
    cost = f"To allow a loss of up to {100 * tolerance:g} points of recall"
    if fix.trade:
        return f"{cost}, and get that fix"
    return f"{cost}, and review a model with about {percent(fix.bold_share, 0)} fewer flags"


def example_lines(fix: Fix) -> list[str]:
    """Return a complaint that was mended, one that was not, and the worst of the new errors."""
    complaints = fix.examples[: 2 if fix.complaints.wrong_after else 1]
    lines = [_example_line(fix, complaint) for complaint in complaints]
    if fix.changes.worst:
        lines.append(f"Worst new error: {_example_line(fix, fix.changes.worst[0])}")
    return lines


def threshold_rule(fix: Fix) -> str:
    """Return how to apply a fix's thresholds to the model's own probabilities. Every digit may matter."""
    if fix.fallback:
        rules = [f"'{label}' where no label's probability reaches {level!r}" for label, level in fix.fallback.items()]
        return f"give {', and '.join(rules)}"
    if fix.label_weights:
        factors = " and ".join(f"of '{label}' by {weight!r}" for label, weight in fix.label_weights.items())
        return f"multiply the probability {factors}, and then give the likeliest label"
    rules = [f"'{label}' only if its probability is over {threshold!r}" for label, threshold in fix.thresholds.items()]
    return f"give {', and '.join(rules)}"


def unjudged_causes(fix: Fix) -> list[str]:
    """Return the blamed terms that have no verdict yet, among those with the label of the main cause."""
    return [cause.term for cause in fix.cause if cause.verdict is None and cause.label == fix.cause[0].label]


def _proven_lines(fix: Fix, leader: Assessment) -> list[str]:
    """Return the lines of a fix that was proven. Some may be empty."""
    return [
        f"{fix_title(fix)} {_gain_sentences(fix, leader)}",
        f"{most_broken_sentence(leader, fix.goal)} {labels_sentence(leader, fix.goal)}".strip(),
        rare_label_sentences(leader),
        unmeasured_sentences(leader),
        *(f"{capitalised(bound_clause(result))}, which keeps {result.bound}." for result in leader.bounds),
        f"{complaints_sentence(leader.complaints)} {_on_test_rows(fix)}".strip(),
        cause_sentence(fix.cause, fix.diagnosis),
        _side_effect_sentence(fix),
        _method_sentences(fix, leader),
        _bolder_sentence(fix),
        _trade_sentence(fix),
    ]


def _unproven_lines(fix: Fix) -> list[str]:
    """Return the lines of a fix that has no proven model. Some may be empty."""
    leader = fix.leader
    flags = _share_of_the_log(fix, leader.traffic, "the rows") if leader and leader.traffic else ""
    lines = [f"{fix_title(fix)} {fix.reason} {flags}".strip(), given_up_sentence(fix), rare_label_sentences(leader)]
    lines += [_trade_sentence(fix), _complaints_so_far(fix)]
    # The run that began the review has given the cause, and the one that ends it gives it again.
    if not fix.is_under_review:
        lines += [cause_sentence(fix.cause, fix.diagnosis), _side_effect_sentence(fix)]
    # A fix of an earlier release has no claims, and one that fell short may be saved all the same.
    if fix.proof is None or (fix.has_unproven_model and fix.goal.metric == RELIANCE):
        lines.append(_on_test_rows(fix))
    lines.append(_other_remedies(fix))
    return lines


def _gain_sentences(fix: Fix, leader: Assessment) -> str:
    """Return what a proven fix gains, with the counts or the false alarms where the gain does not give them."""
    gain = as_sentence(gain_clause(leader, fix.probes))
    if leader.traffic:
        return f"{gain} {_share_of_the_log(fix, leader.traffic)}".strip()
    if leader.gain.basis == Basis.METRIC:
        return f"{gain} It mends {leader.mended:,} and breaks {leader.broken:,}."
    if fix.goal.shows_rates and leader.rows and fix.trade_offs:
        false_alarms = before_and_after(fix.before.get("false_alarms"), fix.after.get("false_alarms"))
        return f"{gain} False alarms for '{fix.goal.label}' go {false_alarms}."
    return gain


def _side_effect_sentence(fix: Fix) -> str:
    """Return what the rows with the terms of the cause lose, or nothing if that is within the tolerance."""
    if fix.loss_with_cause is None:
        return ""
    return f"Among rows with such words, {recall_clause(fix.loss_with_cause)}."


def _bolder_sentence(fix: Fix) -> str:
    """Return why a later and bolder candidate was not saved, or nothing if there was none."""
    return f"A bolder candidate fell short: {fix.bolder_failure}." if fix.bolder_failure else ""


def _share_of_the_log(fix: Fix, traffic: Traffic, rows: str = "them") -> str:
    """Return how much of the log is given the positive label before and after, or nothing if no label is positive."""
    label = fix.goal.label
    agreed = traffic.agreed.get(label, 0)
    before = agreed + sum(move.rows for move in traffic.directions if move.before == label)
    after = agreed + sum(move.rows for move in traffic.directions if move.after == label)
    if not fix.goal.shows_rates or before == after:
        return ""
    return f"'{label}' is given to {before:,} -> {after:,} of {rows}."


def _trade_sentence(fix: Fix) -> str:
    """Return what a greater tolerance would buy and at what loss, or nothing if it would buy nothing."""
    leader = fix.trade.leader if fix.trade else None
    if leader is None:
        return ""
    recalls = [recall for recall in leader.recalls if not recall.is_small] or leader.by_label
    worst = max(recalls, key=_worse_loss)
    prize = "a better fix" if fix.outcome == "repair" else "a fix"
    remedy = _remedy_words(fix, leader.name)
    offer = f"A greater loss would buy {prize}, by {remedy}"
    if fix.given_up is not None and fix.given_up.model == leader.model:
        offer = "A greater loss would let the last candidate pass"
    return f"{offer}: {gain_clause(leader)}, while {recall_clause(worst)}."


def _worse_loss(recall: LabelRecall) -> float:
    """Return a label's loss as it was measured, or as it is expected in use if that is greater."""
    expected = 1 if recall.expected is None else recall.expected
    return (recall.before or 0) - min(recall.after or 0, expected)


def _example_line(fix: Fix, row: ChangedRow) -> str:
    """Return a row's text, with its prediction and a label's probability before and after."""
    label = fix.goal.label if fix.goal.shows_rates else row.label
    return (
        f'"{shortened(on_one_line(row.text), 44)}"    {row.before} -> {row.after}  '
        f"(chance of '{label}': {row.chance_before:.2f} -> {row.chance_after:.2f})"
    )


def _complaints_so_far(fix: Fix) -> str:
    """Return how many complaints the live model gets wrong, and how many a candidate under review does."""
    complaints = fix.complaints
    if not complaints.wrong_before:
        return ""
    which = f"{complaints.wrong_before:,} of your {complaints.rows:,} complaints"
    if complaints.rows == 1:
        which = "your complaint"
    sentence = f"The live model gets {which} wrong"
    if fix.asked_rows and fix.remedy:
        sentence += f", and the candidate gets {complaints.wrong_after or 'none'} wrong"
    return f"{sentence}."


def _on_test_rows(fix: Fix) -> str:
    """Return what becomes of the accuracy on the corpus's test rows, or nothing if there are none."""
    if "accuracy" not in fix.test_before:
        return ""
    aside = ", which share the shortcut," if fix.goal.metric == RELIANCE else ""
    accuracy = before_and_after(fix.test_before["accuracy"], fix.test_after.get("accuracy"))
    return f"Accuracy on the corpus's {fix.test_rows:,} test rows{aside} goes {accuracy}."


def _method_sentences(fix: Fix, leader: Assessment) -> str:
    """Return what the remedy is, and how it was measured."""
    opening = f"The remedy is {_remedy_words(fix, leader.name)}"
    if fix.goal.metric == RELIANCE:
        return f"{opening}. No production rows were given, so what it does in use is unknown."
    if leader.traffic:
        return f"{opening}. {capitalised(labelled_clause(leader.traffic))}; none of them taught it."
    return f"{opening}, and each row was judged by one that had not seen it. {_other_remedies(fix)}".strip()


def _remedy_words(fix: Fix, remedy: str) -> str:
    """Return a remedy in plain words. The one that was chosen is described more fully."""
    if remedy == THRESHOLD and fix.goal.new_labels:
        return "a fallback below some confidence"
    is_chosen = remedy == fix.remedy
    if is_chosen and remedy == BLENDS[ADD]:
        return "a blend of the live model and one trained again with your rows"
    if is_chosen and remedy in (PATCH, BLENDS[PATCH]) and fix.extent:
        return f"{_REMEDY_WORDS[remedy]} to {fix.extent}"
    return _REMEDY_WORDS[remedy]


def _other_remedies(fix: Fix) -> str:
    """Return, in one line, how the other remedies did on the production rows."""
    assessments = fix.proof.assessments if fix.proof else []
    clauses = [_other_remedy_clause(fix, other) for other in assessments if other.name != fix.remedy and other.rows]
    if not clauses:
        return ""
    if fix.no_refit:
        clauses.append(f"it was not trained again, since {fix.no_refit}")
    return f"Beside it: {'; '.join(clauses)}."


def _other_remedy_clause(fix: Fix, other: Assessment) -> str:
    """Return what a remedy that was passed over mends and breaks. If that is more than the winner, say why it lost."""
    clause = f"{_remedy_words(fix, other.name)} mends {other.mended:,} and breaks {other.broken:,}"
    if fix.trade and fix.trade.leading == other.name and other.keeps_labels:
        return f"{clause}, if no label may lose more"
    leader = fix.leader
    seems_better = leader is not None and other.mended - other.broken > leader.mended - leader.broken
    if fix.outcome == "repair" and seems_better and not other.passes:
        return f"{clause}, but {first_failure(other, fix.goal).text}"
    return clause
