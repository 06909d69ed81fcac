"""Words the second claim of a proof: what becomes of each label's recall."""

from dataclasses import asdict
from typing import Any

from despur.core.display import counted, percent
from despur.core.proof.evidence import PAIRS, PRODUCTION_ROWS
from despur.core.proof.goal import Goal
from despur.core.proof.recalls import ENOUGH_ROWS, SMALL_LABELS
from despur.core.proof.review.label_losses import KNOWN_LABELS, REVIEWED_ROWS
from despur.core.proof.round import Assessment, LabelRecall, Round, Status
from despur.core.proof.tallies import MARGIN

from .figures import Cell, Sheet
from .wording import as_sentence, before_and_after, points

_FROM_THE_REVIEW = "the log, as the review estimates it"
_STATUS_CELLS = {
    Status.PASSED: Cell("kept", "good"),
    Status.FAILED: Cell("lost", "bad"),
    Status.UNKNOWN: Cell("unknown", "bad"),
}


def recall_clause(recall: LabelRecall) -> str:
    """Return, as a clause, what becomes of one label's recall."""
    if not recall.rows:
        return f"no row shows the recall of '{recall.label}'"
    change = _estimated_change(recall) if recall.on == REVIEWED_ROWS else _measured_change(recall)
    clause = f"{_subject(recall)} {change}"
    if recall.expected is not None and abs(recall.expected - (recall.after or 0)) >= 0.01:
        clause += f", though it may be only {percent(recall.expected, 0)} in use"
    if recall.status == Status.UNKNOWN:
        greatest_loss = min(recall.greatest_loss or 1, 1)
        clause += f", which cannot rule out a loss of {100 * greatest_loss:.0f} points"
        if recall.label == SMALL_LABELS:
            clause += " in one of them"
    return clause


def labels_sentence(assessment: Assessment, goal: Goal) -> str:
    """Return what becomes of the labels: of each of two, or of the one that loses most."""
    recalls = assessment.by_label
    if any(recall.is_new for recall in recalls):
        return _in_and_out_of_scope(assessment)
    if len(recalls) <= 2:
        goal_label_first = sorted(recalls, key=lambda recall: recall.label != goal.label)
        return " ".join(as_sentence(recall_clause(recall)) for recall in goal_label_first)

    worst = max(recalls, key=lambda recall: recall.loss)
    if worst.loss > 0:
        text = f"Of {len(recalls):,} labels, the one that loses most: {recall_clause(worst)}."
    else:
        text = f"No label's recall falls, of {len(recalls):,}."
    if together := assessment.small_labels:
        small_count = sum(recall.is_small for recall in recalls)
        verb = "has" if small_count == 1 else "have"
        text += f" {small_count:,} {verb} too few rows to show a small loss alone, and {recall_clause(together)}."
    return text


def most_broken_sentence(assessment: Assessment, goal: Goal) -> str:
    """Return what a review says of the positive label in use, whose recall may be guarded on the corpus's rows."""
    if assessment.traffic is None or not goal.shows_rates:
        return ""
    broken = assessment.traffic.broken_by_label.get(goal.label)
    if broken is None or not broken.high:
        return ""
    sentences = [
        f"In use, {recall_clause(recall)}."
        for recall in assessment.elsewhere
        if recall.on == REVIEWED_ROWS and recall.label == goal.label
    ]
    sentences.append(f"Up to {broken.high:,} of the rows that leave '{goal.label}' may truly have it.")
    return " ".join(sentences)


def rare_label_sentences(assessment: Assessment | None) -> str:
    """Return what a candidate does to the flags of a label that a review has found to be rare, or else nothing."""
    traffic = assessment.traffic if assessment else None
    if traffic is None or traffic.rare_label is None:
        return ""
    label = traffic.rare_label
    cleared = sum(move.rows for move in traffic.directions if move.before == label)
    flagged = sum(move.rows for move in traffic.directions if move.after == label)
    counted_as = ", which count as broken since few of them can be true" if traffic.presumed_broken else ""
    sentences = [
        f"Most of the live model's '{label}' flags are false alarms.",
        f"This model drops {cleared:,} flags and adds {flagged:,}{counted_as}.",
    ]
    if traffic.false_alarms:
        sentences.append(f"In use, false alarms go about {before_and_after(*traffic.false_alarms)}.")
    return " ".join(sentences)


def rare_recall_sentence(assessment: Assessment) -> str:
    """Return what a rare label's recall is estimated to do in use, or nothing if no label is rare."""
    label = assessment.traffic.rare_label if assessment.traffic else None
    recalls = (recall for recall in assessment.recalls if recall.on == REVIEWED_ROWS and recall.label == label)
    return next((f"In use, {recall_clause(recall)}." for recall in recalls), "")


def unmeasured_sentences(assessment: Assessment) -> str:
    """Return what the estimate of a rare label's recall rests on, or nothing if no label is rare."""
    traffic = assessment.traffic
    if traffic is None:
        return _too_few_production_rows(assessment)
    if traffic.rare_label is None:
        return ""
    return (
        f"Its recall of '{traffic.rare_label}' in use is a cautious estimate from how the two models rank your "
        f"labelled rows, which hold {counted(traffic.rare_rows, 'true one')}. To measure it, score the model on "
        f"rows that have {ENOUGH_ROWS} or more."
    )


def by_label_json(proof: Round | None) -> list[dict[str, Any]]:
    """Return each label's recall under the leading candidate, as plain data."""
    if proof is None or proof.leader is None:
        return []
    return [asdict(recall) for recall in proof.leader.by_label]


def by_label_sheet(assessment: Assessment, goal: Goal, most: int = 30) -> Sheet:
    """Return each label's recall as a table. Of many labels, it has those that lose most."""
    recalls = list(assessment.by_label)
    caption = f"No label may lose over {points(goal.tolerance)}, and a loss of {points(MARGIN)} more must be unlikely."
    if len(recalls) > most:
        caption += f" These are the {most} of {len(recalls):,} that lose most."
        recalls = sorted(recalls, key=lambda recall: -recall.loss)[:most]
    if assessment.small_labels:
        recalls.append(assessment.small_labels)
    recalls += assessment.elsewhere
    rows = [[recall.label, *_figure_cells(recall), _status_cell(recall)] for recall in recalls]
    return Sheet("Recall by label", ["Label", ">Rows", ">Before", ">After", "Measured on", ""], rows, caption)


def _too_few_production_rows(assessment: Assessment) -> str:
    """Return which of two labels was judged on the corpus's rows in place of production rows, or else nothing."""
    if assessment.on != PRODUCTION_ROWS or len(assessment.by_label) > 2:
        return ""
    labels = [f"'{recall.label}'" for recall in assessment.by_label if recall.on != PRODUCTION_ROWS]
    if not labels:
        return ""
    return (
        f"Under {ENOUGH_ROWS} distinct production rows are {' or '.join(labels)}, so recall in use is estimated from "
        "the corpus. To measure it, give that many."
    )


def _figure_cells(recall: LabelRecall) -> list[str]:
    """Return a label's rows, its recall before and after, and what those were measured on.

    A review does not see the rows that both models get wrong, so it knows the change and not the recall itself.
    """
    if recall.on == REVIEWED_ROWS:
        change = f"{-round(100 * recall.loss):+} points"
        if limit := _likely_limit(recall):
            change += f", and likely -{limit} at worst"
        return ["–", "–", change, _FROM_THE_REVIEW]
    return [f"{recall.rows:,}", percent(recall.before, 0), percent(recall.after, 0), recall.on]


def _subject(recall: LabelRecall) -> str:
    """Return what a recall is of: one label, several together, or pairs of answers."""
    if recall.label == KNOWN_LABELS:
        return "recall of the known labels"
    if recall.label == SMALL_LABELS:
        return f"recall of {recall.label}"
    if recall.label == PAIRS:
        return "the share of pairs in the right order"
    return f"recall of '{recall.label}'"


def _measured_change(recall: LabelRecall) -> str:
    return f"goes {before_and_after(recall.before, recall.after)} on {recall.rows:,} {recall.on}"


def _estimated_change(recall: LabelRecall) -> str:
    """Return the change that a review estimates, with the likely limit of a loss if the label is kept."""
    loss = round(recall.loss, 2)
    # A loss that is rounded down to the tolerance would seem to keep it.
    nearly = "just over" if recall.status == Status.FAILED and loss < recall.loss else "about"
    change = f"{'gains' if loss < 0 else 'loses'} {nearly} {points(abs(loss))} by the review's estimate"
    if limit := _likely_limit(recall):
        change += f", and likely loses {limit} at most"
    return change


def _likely_limit(recall: LabelRecall) -> int:
    """Return the most points that a kept label is likely to lose, or 0 if that is no more than its estimated loss."""
    greatest_loss = round(100 * (recall.greatest_loss or 0))
    says_more = recall.status == Status.PASSED and greatest_loss > max(round(100 * recall.loss), 0)
    return greatest_loss if says_more else 0


def _in_and_out_of_scope(assessment: Assessment) -> str:
    """Return what becomes of the rows whose label the model had, and of those whose label it lacked."""
    sentences = []
    if known := assessment.small_labels:
        rates = before_and_after(known.before, known.after)
        sentences.append(f"In scope, {rates} of {known.rows:,} {known.on} are right.")
    for recall in assessment.by_label:
        if recall.is_new and recall.rows:
            rates = before_and_after(recall.before, recall.after)
            sentences.append(f"The new label '{recall.label}' is found in {rates} of its {recall.rows:,} {recall.on}.")
    small_count = sum(recall.is_small and not recall.is_new for recall in assessment.by_label)
    if small_count:
        sentences.append(f"{counted(small_count, 'label')} had too few rows to show a small loss alone.")
    return " ".join(sentences)


def _status_cell(recall: LabelRecall) -> Cell:
    if recall.is_bounded:
        return Cell("your bound holds instead", "faint")
    if recall.is_small and recall.status == Status.PASSED:
        return Cell("no sure loss", "faint")
    return _STATUS_CELLS[recall.status]
