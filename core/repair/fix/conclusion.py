"""Turns a decided round into the record of a fix, with the figures and the examples that show it."""

import math
from collections.abc import Sequence

import numpy as np

from despur.core.arrays import RowMask, RowNumbers, argsort_descending
from despur.core.models.heads import Head
from despur.core.proof.evidence import CandidateModel, EvalSet, Kind, of_kind
from despur.core.proof.goal import Goal
from despur.core.proof.keeping import complaint_counts
from despur.core.proof.metrics.bootstrap import Draws, interval_of
from despur.core.proof.metrics.registry import OF_A_LABEL
from despur.core.proof.round import Round
from despur.core.repair.patch.labelled_rows import has_both_sides

from .contest import Contest
from .records import ChangedRow, ChangedRows, Complaints, Figures, Fix

# How many complaints the record shows, and how many mended and broken rows.
_MOST_EXAMPLES = 5
# How many points of each model's curve of recall by false alarms it keeps.
_CURVE_POINTS = 60


def conclude(contest: Contest, proof: Round, live: CandidateModel, leading: CandidateModel) -> Fix:
    """Return the record of a fix, without its wording and its recipes. If nothing was tried, the live model leads."""
    goal, taught = proof.goal, contest.taught
    test_set = None if leading.has_learned_the_corpus else of_kind(contest.sets, Kind.TEST)
    measured_set = of_kind(contest.sets, Kind.PRODUCTION) or test_set
    draws_after = _bootstrapped_figures(goal, measured_set, leading, live)
    complaints = complaint_counts(contest.sets, live.saved, leading.saved)
    thresholds = _thresholds(leading.head, goal)
    return Fix(
        original=live.model,
        model=leading.model,
        outcome=proof.outcome,
        remedy=proof.leading,
        proof=proof,
        goal=goal,
        terms=list(taught.terms),
        complaints=Complaints(complaints.rows, complaints.wrong_before, complaints.wrong_after),
        examples=_shown_complaints(goal, taught.complaint_set, live, leading),
        changes=_changed_rows(goal, taught.production_set, live, leading),
        measured_on=measured_set.name if measured_set else "",
        rows=len(measured_set) if measured_set else 0,
        before=_point_estimates(_bootstrapped_figures(goal, measured_set, live, live)),
        after=_point_estimates(draws_after),
        intervals=_prediction_intervals(draws_after),
        test_rows=len(test_set) if test_set else 0,
        test_before=_point_estimates(_bootstrapped_figures(goal, test_set, live, live)),
        test_after=_point_estimates(_bootstrapped_figures(goal, test_set, leading, live)),
        threshold=thresholds.get(goal.label),
        thresholds=thresholds,
        label_weights=_label_weights(leading.head),
        trade_offs=_roc_curves(goal, taught.production_set, (live, leading)),
        tried=[],
    )


def _bootstrapped_figures(
    goal: Goal, eval_set: EvalSet | None, candidate: CandidateModel, live: CandidateModel
) -> dict[str, Draws]:
    """Return a model's figures on a set, by name. The rates of one label are among them only if the goal shows such."""
    if eval_set is None:
        return {}
    live_answers = None if candidate is live else live.saved[eval_set]
    figures = eval_set.figures(goal.label, candidate.saved[eval_set], live_answers)
    return {name: draws for name, draws in figures.items() if goal.shows_rates or name not in OF_A_LABEL}


def _point_estimates(figures: dict[str, Draws]) -> Figures:
    return {name: draws.value for name, draws in figures.items() if draws.value is not None}


def _prediction_intervals(figures: dict[str, Draws]) -> dict[str, tuple[float, float]]:
    """Return where each figure will fall on another sample of the same size."""
    intervals = {}
    for name, draws in figures.items():
        if draws.value is None:
            continue
        confidence_interval = interval_of(draws)
        if confidence_interval is None:
            continue
        # The other sample varies as much as this one, so the variance doubles.
        deviations = math.sqrt(2) * (np.array(confidence_interval) - draws.value)
        low, high = np.clip(draws.value + deviations, 0, 1).tolist()
        intervals[name] = (low, high)
    return intervals


def _thresholds(head: Head, goal: Goal) -> dict[str, float]:
    """Return the probability that each moved label now needs, against one that was not moved."""
    if not any(head.shifts):
        return {}
    if head.outputs == 1:
        return {goal.label: head.threshold(head.classes.index(goal.label))}
    return {
        label: 1 / (1 + math.exp(shift * head.scale))
        for label, shift in zip(head.classes, head.shifts, strict=True)
        if shift and label not in goal.new_labels
    }


def _label_weights(head: Head) -> dict[str, float]:
    """Return the thresholds of a choice among many labels, as factors on their probabilities."""
    if head.loss != "one" or head.outputs == 1:
        return {}
    return {label: math.exp(shift) for label, shift in zip(head.classes, head.shifts, strict=False) if shift}


def _shown_complaints(
    goal: Goal, complaints: EvalSet, live: CandidateModel, leading: CandidateModel
) -> list[ChangedRow]:
    """Return the first complaints that were wrong. The first that still is wrong comes second, so that it is shown."""
    wrong_before = _first_rows(complaints, ~complaints.is_right(live.saved[complaints])).tolist()
    wrong_after = _first_rows(complaints, ~complaints.is_right(leading.saved[complaints])).tolist()
    shown_rows = list(dict.fromkeys([*wrong_before[:1], *wrong_after[:1], *wrong_before]))
    return _examples(goal, complaints, np.array(shown_rows, np.int64), live, leading)


def _changed_rows(goal: Goal, eval_set: EvalSet, live: CandidateModel, leading: CandidateModel) -> ChangedRows:
    """Count the mended and the broken rows, and pick those of each whose probabilities move most."""
    before, after = live.saved[eval_set], leading.saved[eval_set]
    was_right = eval_set.is_right(before)
    is_right = eval_set.is_right(after)
    mended_rows = _first_rows(eval_set, is_right & ~was_right)
    broken_rows = _first_rows(eval_set, was_right & ~is_right)
    moves = np.abs(after.probabilities - before.probabilities).max(axis=1, initial=0)
    return ChangedRows(
        mended=len(mended_rows),
        broken=len(broken_rows),
        worst=_examples(goal, eval_set, broken_rows[argsort_descending(moves[broken_rows])], live, leading),
        best=_examples(goal, eval_set, mended_rows[argsort_descending(moves[mended_rows])], live, leading),
    )


def _first_rows(eval_set: EvalSet, is_chosen: RowMask) -> RowNumbers:
    """Return the first row of each chosen record, so that a pair counts once."""
    width = eval_set.task.width
    return np.flatnonzero(is_chosen[::width]) * width


def _examples(
    goal: Goal, eval_set: EvalSet, rows: RowNumbers, live: CandidateModel, leading: CandidateModel
) -> list[ChangedRow]:
    """Return the first few of the rows, each with what the two models say of it."""
    rows = rows[:_MOST_EXAMPLES]
    task = eval_set.task
    texts = [" ".join(fields) for fields in zip(*eval_set.rows.texts.take(rows).columns(), strict=True)]
    # The probability that is shown is that of the goal's label, or else that of the row's own.
    if goal.shows_rates:
        shown_labels = np.full(len(rows), task.names.index(goal.label))
    else:
        shown_labels = np.minimum(task.strata[rows], len(task.classes) - 1)

    before, after = live.saved[eval_set], leading.saved[eval_set]
    return [
        ChangedRow(
            text=text,
            label=label,
            before=leading.head.named(int(before.decisions[row])),
            after=leading.head.named(int(after.decisions[row])),
            chance_before=float(before.probabilities[row, shown_label]),
            chance_after=float(after.probabilities[row, shown_label]),
        )
        for row, text, label, shown_label in zip(rows, texts, task.spelled(rows), shown_labels, strict=True)
    ]


def _roc_curves(goal: Goal, eval_set: EvalSet, models: Sequence[CandidateModel]) -> list[list[tuple[float, float]]]:
    """Return, for each model, points of (false alarms, recall) as the threshold of the goal's label falls."""
    if not (goal.shows_rates and has_both_sides(eval_set.task, goal.label)):
        return []
    label = eval_set.task.names.index(goal.label)
    flagged_counts = np.unique(np.linspace(0, len(eval_set), _CURVE_POINTS).astype(int))
    curves = []
    for model in models:
        margins = model.head.margins(model.saved[eval_set].logits, label)
        is_positive = eval_set.task.has(label)[argsort_descending(margins)]
        false_alarms = _shares_reached(~is_positive, flagged_counts)
        recalls = _shares_reached(is_positive, flagged_counts)
        curves.append(list(zip(false_alarms, recalls, strict=True)))
    return curves


def _shares_reached(is_marked: RowMask, counts: RowNumbers) -> list[float]:
    """Return, for each count, the share of the marked rows that lie among that many first rows."""
    shares = np.append(0, np.cumsum(is_marked)) / is_marked.sum()
    return shares[counts].round(4).tolist()
