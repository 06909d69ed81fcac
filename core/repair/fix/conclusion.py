"""From a decided round to the record of a fix, with the figures and the examples that show it."""

import math
from collections.abc import Sequence

import numpy as np

from despur.core.arrays import Array, best_first
from despur.core.models.heads import Head
from despur.core.proof.bounds import OF_A_LABEL
from despur.core.proof.evidence import CandidateModel, EvalSet, Kind, of_kind
from despur.core.proof.goal import Goal
from despur.core.proof.keeping import complaint_counts
from despur.core.proof.metrics.bootstrap import Draws, interval_of
from despur.core.proof.round import Round
from despur.core.repair.patch.labelled_rows import sides_of

from .contest import Contest
from .records import ChangedRow, ChangedRows, Complaints, Figures, Fix

_EXAMPLES, _POINTS = 5, 60


def conclude(contest: Contest, proof: Round, live: CandidateModel, leading: CandidateModel) -> Fix:
    """Return the record, without its words and its recipes. Where no candidate was tried, the live model leads."""
    goal, taught = proof.goal, contest.taught
    test = None if leading.has_learned_the_corpus else of_kind(contest.sets, Kind.TEST)
    measured = of_kind(contest.sets, Kind.PRODUCTION) or test
    after = _draws(goal, measured, leading, live)
    thresholds = _thresholds(leading.head, goal)
    return Fix(
        original=live.model,
        model=leading.model,
        outcome=proof.outcome,
        remedy=proof.leading,
        proof=proof,
        goal=goal,
        terms=list(taught.terms),
        complaints=_complaints(contest, live, leading),
        examples=_shown_complaints(goal, taught.complaint_set, live, leading),
        changes=changes_on(goal, taught.production_set, live, leading),
        measured_on=measured.name if measured else "",
        rows=len(measured) if measured else 0,
        before=_values(_draws(goal, measured, live, live)),
        after=_values(after),
        intervals={name: interval for name, draws in after.items() if (interval := _on_new_rows(draws))},
        test_rows=len(test) if test else 0,
        test_before=_values(_draws(goal, test, live, live)),
        test_after=_values(_draws(goal, test, leading, live)),
        threshold=thresholds.get(goal.label),
        thresholds=thresholds,
        label_weights=_label_weights(leading.head),
        trade_offs=_trade_offs(goal, taught.production_set, (live, leading)),
        tried=[],
    )


def _draws(goal: Goal, rows: EvalSet | None, candidate: CandidateModel, live: CandidateModel) -> dict[str, Draws]:
    if rows is None:
        return {}
    figures = rows.figures(goal.label, candidate.saved[rows], None if candidate is live else live.saved[rows])
    return {name: draws for name, draws in figures.items() if goal.shows_rates or name not in OF_A_LABEL}


def _values(figures: dict[str, Draws]) -> Figures:
    return {name: draws.value for name, draws in figures.items() if draws.value is not None}


def _on_new_rows(draws: Draws) -> tuple[float, float] | None:
    """Return where a figure will fall on another sample. That varies as much as this one, so the variance doubles."""
    if draws.value is None or (interval := interval_of(draws)) is None:
        return None
    low, high = np.clip(draws.value + math.sqrt(2) * (np.array(interval) - draws.value), 0, 1).tolist()
    return low, high


def _thresholds(head: Head, goal: Goal) -> dict[str, float]:
    """Return the probability that each moved label now needs, against one that was not moved."""
    if not any(head.shifts):
        return {}
    if head.outputs == 1:
        return {goal.label: head.threshold(head.classes.index(goal.label))}
    shifts = {label: shift for label, shift in zip(head.classes, head.shifts, strict=True) if shift}
    known = [label for label in shifts if label not in goal.new_labels]
    return {label: 1 / (1 + math.exp(shifts[label] * head.scale)) for label in known}


def _label_weights(head: Head) -> dict[str, float]:
    """Return the thresholds of a choice among many labels, as factors on their probabilities."""
    if head.loss != "one" or head.outputs == 1:
        return {}
    return {label: math.exp(shift) for label, shift in zip(head.classes, head.shifts, strict=False) if shift}


def _complaints(contest: Contest, live: CandidateModel, leading: CandidateModel) -> Complaints:
    counts = complaint_counts(contest.sets, live.saved, leading.saved)
    return Complaints(counts.rows, counts.wrong_before, counts.wrong_after)


def _shown_complaints(goal: Goal, rows: EvalSet, live: CandidateModel, leading: CandidateModel) -> list[ChangedRow]:
    """Return the first complaints that were wrong, and the first that still is."""
    was_wrong, is_wrong = (_first_rows(rows, ~rows.is_right(side.saved[rows])).tolist() for side in (live, leading))
    chosen = list(dict.fromkeys([*was_wrong[:1], *is_wrong[:1], *was_wrong]))
    return _examples(goal, rows, np.array(chosen, np.int64), live, leading)


def changes_on(goal: Goal, rows: EvalSet, live: CandidateModel, leading: CandidateModel) -> ChangedRows:
    """Count the mended and the broken rows, and pick those of each whose probabilities move most."""
    before, after = live.saved[rows], leading.saved[rows]
    was_right, is_right = rows.is_right(before), rows.is_right(after)
    moves = np.abs(after.probabilities - before.probabilities).max(axis=1, initial=0)
    mended, broken = _first_rows(rows, is_right & ~was_right), _first_rows(rows, was_right & ~is_right)
    best, worst = (_examples(goal, rows, side[best_first(moves[side])], live, leading) for side in (mended, broken))
    return ChangedRows(len(mended), len(broken), worst, best)


def _first_rows(rows: EvalSet, is_chosen: Array) -> Array:
    """Return the first row of each chosen record."""
    return np.flatnonzero(is_chosen[:: rows.task.width]) * rows.task.width


def _examples(
    goal: Goal, rows: EvalSet, places: Array, live: CandidateModel, leading: CandidateModel
) -> list[ChangedRow]:
    places = places[:_EXAMPLES]
    texts = map(" ".join, zip(*rows.rows.texts.take(places).columns(), strict=True))
    labels = np.full(len(places), rows.task.names.index(goal.label))
    if not goal.shows_rates:
        labels = np.minimum(rows.task.strata[places], len(rows.task.classes) - 1)
    sides = [side.saved[rows] for side in (live, leading)]
    said = [map(leading.head.named, answers.decisions[places].tolist()) for answers in sides]
    probabilities = [answers.probabilities[places, labels].tolist() for answers in sides]
    return list(map(ChangedRow, texts, rows.task.spelled(places), *said, *probabilities))


def _trade_offs(goal: Goal, rows: EvalSet, sides: Sequence[CandidateModel]) -> list[list[tuple[float, float]]]:
    """Return recall by false alarms as the threshold moves, for each model."""
    if not (goal.shows_rates and all(sides_of(rows.task, goal.label))):
        return []
    label, curves = rows.task.names.index(goal.label), []
    points = np.unique(np.linspace(0, len(rows), _POINTS).astype(int))
    for side in sides:
        has_label = rows.task.has(label)[best_first(side.head.margins(side.saved[rows].logits, label))]
        alarms, hits = (np.append(0, np.cumsum(marks)) / marks.sum() for marks in (~has_label, has_label))
        curves.append(list(zip(alarms[points].round(4).tolist(), hits[points].round(4).tolist(), strict=True)))
    return curves
