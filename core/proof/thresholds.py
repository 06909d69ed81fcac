"""Chooses a candidate's thresholds so that the claims hold, and then so that it gains most. No model is run here."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from despur.core.arrays import Array, RowMask, RowsByLabels
from despur.core.models.heads import Head

from .bounds import Requirement
from .evidence import Answers, EvalSet, Kind, Run, View, of_kind, without_the_corpus
from .goal import MENDED, RELIANCE, Goal
from .keeping import evidence_for
from .metrics.registry import METRICS
from .recalls import are_guarded, are_judged_in_use, are_new, are_small, pooled_in_use, small_labels_that_lose
from .sweeps import Sweep, cuts_among
from .tallies import MARGIN, Tally
from .transfer import moved_as_traffic

# The usual threshold stays unless another gains this much. Less is mostly the luck of the sample.
_LEAST_GAIN = 0.005
# Rows near a cut count partly on both sides, within this share of the margins' spread. That steadies the best cut.
_BLUR = 0.1
# Of many labels, the thresholds of so many may move.
_MOST_MOVED = 20
# A goal that holds one rate equal is served by the best of the other rate, with no loss allowed.
_AT_EQUAL = {"false_alarms_at_equal_recall": "false_alarms", "recall_at_equal_false_alarms": "recall"}
_SWEPT = ("accuracy", "macro_f1", "recall", "precision", "false_alarms")

RawLogits = Mapping[EvalSet, RowsByLabels]
"""A candidate's logits before any threshold. Those of production rows that taught it are cross-fitted."""


def with_thresholds(
    goal: Goal,
    head: Head,
    live: Run,
    logits: RawLogits,
    folds: Array,
    has_learned_the_corpus: bool = False,
    seeks_gain: bool = True,
) -> tuple[Head, Run]:
    """Return the head of the model that would be saved, and the candidate's answers.

    Each production row is decided under thresholds that the same procedure chose without its fold. The search starts
    from those that the head has.
    """
    sets = list(logits)
    production = of_kind(sets, Kind.PRODUCTION)

    evidence = {rows: logits[rows] for rows in (without_the_corpus(sets) if has_learned_the_corpus else sets)}

    def chosen(is_seen: RowMask) -> Head:
        if not head.has_threshold:
            return head
        if goal.cut is not None:
            return head.with_threshold(head.classes.index(goal.label), goal.cut)
        return _Choice(goal, head, live, evidence, is_seen, seeks_gain).best_head()

    saved = chosen(np.ones(len(folds), bool))
    run = {rows: Answers.of(head, saved.shifted(logits[rows])) for rows in sets}
    if production is not None:
        cross_fitted = logits[production].copy()
        for fold in np.unique(folds).tolist():
            cross_fitted[folds == fold] = chosen(folds != fold).shifted(logits[production][folds == fold])
        by_folds = replace(Answers.of(head, cross_fitted), logits=run[production].logits)
        before, as_saved, in_folds = (
            production.is_right(answers) @ production.weights
            for answers in (live[production], run[production], by_folds)
        )
        # A gain that the saved thresholds lack even on the rows that chose them belongs to the folds alone.
        if not as_saved <= before < in_folds:
            run[production] = by_folds
    return saved, run


@dataclass(frozen=True)
class _Rows:
    """One view of one set of rows, ready to be swept."""

    view: View
    logits: RowsByLabels
    was_right: RowMask
    weights: Array

    def unweighted(self) -> "_Rows":
        return replace(self, weights=1.0 * (self.weights > 0))

    def swept(self, shifts: Array, label: int, cuts: Array, blur: float = 0.0) -> Sweep:
        return Sweep.of(self.view, self.logits + shifts, self.was_right, self.weights, label, cuts, blur)


class _Choice:
    """The thresholds that some of the production rows lead to, beside the corpus's rows and the complaints."""

    def __init__(
        self, goal: Goal, head: Head, live: Run, logits: RawLogits, is_seen: RowMask, seeks_gain: bool
    ) -> None:
        logits = {rows: head.shifted(of_rows) for rows, of_rows in logits.items()}
        self._goal, self._head, self._live, self._logits = goal, head, live, logits
        sets = list(logits)
        self._production = of_kind(sets, Kind.PRODUCTION) if is_seen.any() else None
        self._held_out, self._complaints = of_kind(sets, Kind.HELD_OUT), of_kind(sets, Kind.COMPLAINTS)
        self._is_seen, self._seeks_gain = is_seen, seeks_gain
        swept = [bound.about(goal.label) for bound in goal.bounds if bound.metric in _SWEPT]
        self._bounds = [
            (bound, rows) for bound in swept if (rows := evidence_for(bound, bound.label or goal.label, sets))
        ]
        if self._production and self._held_out:
            seen = replace(self._production, texts=None, tokens=None).take(np.flatnonzero(is_seen))
            on_production = live[self._production].logits[is_seen], logits[self._production][is_seen]
            on_held_out = live[self._held_out].logits, logits[self._held_out]
            self._logits[self._held_out] = moved_as_traffic(self._held_out, on_held_out, seen, on_production)

    def best_head(self) -> Head:
        """Move one label's threshold after another, each to its best place."""
        shifts = np.array(self._head.shifts or np.zeros(len(self._head.classes)))
        first = self._production or self._held_out
        for number, view in enumerate(first.views if first else ()):
            parts = {rows: self._part(rows, number) for rows in self._logits if len(rows)}
            moved = np.zeros(len(self._head.classes) if view.column is None else 2)
            as_it_is = {rows: part.swept(moved, 0, np.zeros(1)) for rows, part in parts.items()}
            tally = self._tally(as_it_is, number)
            for label in self._labels_to_move(view, len(moved), as_it_is, tally):
                moved[label] -= self._best_cut(parts, number, moved, label)
            # A few rows that all stay right say little of how near the cut has come, so a small label never gives way.
            is_kept = are_guarded(self._goal, view) & (self._goal.tolerance < 1)
            is_known = ~are_new(self._goal, view)[: len(moved)]
            is_small = (are_small(tally.rows) & is_kept)[: len(moved)] & is_known
            moved[is_small] = np.maximum(moved[is_small], moved[~is_small & is_known].max(initial=0))
            for label in np.flatnonzero(moved).tolist():
                column = label if view.column is None else view.column
                shifts += self._head.with_threshold(column, -moved[label]).shifts
        return replace(self._head, shifts=tuple(shifts.tolist()) if shifts.any() else ())

    def _part(self, rows: EvalSet, number: int) -> _Rows:
        view = rows.views[number]
        weights = rows.weights * self._is_seen if rows.kind == Kind.PRODUCTION else rows.weights
        return _Rows(view, view.logits(self._logits[rows]), rows.is_right(self._live[rows], view), weights)

    def _labels_to_move(self, view: View, classes: int, as_it_is: Mapping[EvalSet, Sweep], tally: Tally) -> list[int]:
        """Of more than two labels: those of the bounds, those that lose, and those given far too often or seldom."""
        if classes == 2:
            return [1]
        excess = ((tally.loss + self._safety(tally) - self._goal.tolerance) * self._is_telling(tally))[0, :classes]
        labels = [label for label in np.argsort(-excess).tolist() if excess[label] > 0]
        if self._production and not self._goal.new_labels:
            alarms, misses = as_it_is[self._production].errors()
            imbalance = (np.abs(alarms - misses) / np.sqrt(alarms + misses + 1))[0, :classes]
            labels = [*(label for label in np.argsort(-imbalance).tolist() if imbalance[label] > 2), *labels]
        named = [label for label in self._goal.new_labels if label in view.names]
        named += [bound.label for bound, _ in self._bounds if bound.label]
        named += [self._goal.label] if self._goal.shows_rates else []
        return list(dict.fromkeys([*map(view.names.index, named), *labels]))[:_MOST_MOVED]

    def _best_cut(self, parts: Mapping[EvalSet, _Rows], number: int, shifts: Array, label: int) -> float:
        """Keep the claims, then keep them with room to spare, then the corpus's rows, the complaints, and gain most."""
        judged = [parts[rows] for rows in (self._production, self._held_out) if rows]
        cuts = cuts_among(
            [(part.logits[part.weights > 0] + shifts, part.view.codes[part.weights > 0]) for part in judged], label
        )
        sweeps = {rows: part.swept(shifts, label, cuts) for rows, part in parts.items()}
        view, tally = judged[0].view, self._tally(sweeps, number)
        is_guarded = are_guarded(self._goal, view)
        is_alone = ~are_small(tally.rows)

        # A bound is on the rate over all rows, where near-copies do not count as one.
        of_bounds = {rows: parts[rows].unweighted().swept(shifts, label, cuts) for _, rows in self._bounds}

        tolerance = self._goal.tolerance
        shortfall = (tally.loss - tolerance).clip(0) * self._is_telling(tally)
        shortfall += (tally.greatest_loss - tolerance - MARGIN).clip(0) * is_alone
        missed = shortfall @ is_guarded + self._bounds_missed(of_bounds, view, errors=0)
        is_at_equal = self._goal.metric in _AT_EQUAL
        near_misses = (tally.loss if is_at_equal else tally.loss + self._safety(tally) - tolerance).clip(0)
        at_risk = near_misses @ (is_guarded & is_alone) + self._bounds_missed(of_bounds, view, errors=1)
        # A small label could not show a loss, which is no licence to move the threshold at its expense.
        if not are_new(self._goal, view)[label]:
            at_risk += (tally.loss - np.maximum(tally.loss[cuts == 0], 0)).clip(0) @ (is_guarded & ~is_alone)
        for pool in self._pools(sweeps, number, ~is_alone):
            missed += (pool.loss - tolerance).clip(0) + (pool.greatest_loss - tolerance - MARGIN).clip(0)
            at_risk += (pool.loss + pool.standard_error - tolerance).clip(0)
        on_corpus, wrong_again = np.zeros(len(cuts)), np.zeros(len(cuts))
        if self._production and self._held_out:
            # A few dozen production rows can hide a loss, by luck or by wrong labels, that the corpus's rows show.
            losses = sweeps[self._held_out].tally.loss
            on_corpus = (losses - tolerance - MARGIN / 2).clip(0) @ (is_guarded & is_alone)
        if self._complaints:
            complaints = sweeps[self._complaints]
            missed += complaints.tally.broken.sum(axis=1)
            right = complaints.right.sum(axis=1)
            wrong_again = (right[cuts == 0] - right).clip(0)
        gains = self._gains(parts, view, shifts, label, cuts) + _LEAST_GAIN * (cuts == 0)
        order = np.lexsort((np.abs(cuts), -gains, *(key.round(6) for key in (wrong_again, on_corpus, at_risk, missed))))
        return float(cuts[order[0]])

    def _tally(self, sweeps: Mapping[EvalSet, Sweep], number: int) -> Tally:
        """Count each label on its evidence. That is settled by all production rows, so every fold has the same."""
        if self._production and self._held_out:
            is_enough = are_judged_in_use(self._goal, self._production, self._production.views[number])
            return sweeps[self._production].tally.where(is_enough, sweeps[self._held_out].tally)
        first = self._production or self._held_out
        assert first is not None
        return sweeps[first].tally

    def _pools(self, sweeps: Mapping[EvalSet, Sweep], number: int, is_small: Array) -> Iterator[Tally]:
        """Count together the labels that the proof tests together, on each set of rows that it tests them on."""
        if self._production:
            labels = pooled_in_use(self._goal, self._production, self._production.views[number], is_small)
            if len(labels):
                yield sweeps[self._production].tally.pooled(labels)
        if self._held_out and self._goal.new_labels:
            view = self._held_out.views[number]
            yield sweeps[self._held_out].tally.pooled(are_guarded(self._goal, view) & ~are_new(self._goal, view))

    def _is_telling(self, tally: Tally) -> Array:
        """Return where a loss counts. A threshold that was moved for one row of a small label would only hide it."""
        return ~are_small(tally.rows) | small_labels_that_lose(self._goal, tally)

    def _safety(self, tally: Tally) -> Array:
        """Return the room that a label needs. A cut that is chosen for its gain stands where luck favours it."""
        return tally.standard_error * ~are_small(tally.rows) if self._production else np.zeros_like(tally.loss)

    def _bounds_missed(self, sweeps: Mapping[EvalSet, Sweep], view: View, errors: int) -> Array | float:
        """Return by how much the bounds are missed, if new rows fall so many standard errors on the wrong side."""
        total: Array | float = 0.0
        for bound, rows in self._bounds:
            if _is_about(bound, view):
                label = view.names.index(bound.label) if bound.label else 0
                values, size = sweeps[rows].metric(bound.metric, label)
                spare = values - bound.bound if bound.is_floor else bound.bound - values
                distinct = np.maximum(size * rows.distinct / len(rows.task), 1)
                room = errors * np.sqrt((values * (1 - values)).clip(0) / distinct)
                total = total + (room - spare).clip(0)
        return total

    def _gains(self, parts: Mapping[EvalSet, _Rows], view: View, shifts: Array, label: int, cuts: Array) -> Array:
        """Return the goal's figure on the production rows at each cut. Without any, the complaints stand in."""
        rows = self._production or self._complaints
        if rows is None or self._goal.metric == RELIANCE or not self._seeks_gain:
            return np.zeros(len(cuts))
        if rows.kind == Kind.COMPLAINTS:
            return parts[rows].swept(shifts, label, cuts).metric("accuracy", label)[0].round(6)
        metric = _AT_EQUAL.get(self._goal.metric, self._goal.metric)
        if metric in (MENDED, "auc") or self._goal.label not in view.names:
            metric = "accuracy"
        positive = view.names.index(self._goal.label) if self._goal.label in view.names else 0
        values, _ = parts[rows].swept(shifts, label, cuts, _BLUR).metric(metric, positive)
        return METRICS[metric].better * values


def _is_about(bound: Requirement, view: View) -> bool:
    """Return whether a view has all that a bound's metric needs."""
    return bound.label in view.names if bound.label else view.column is None
