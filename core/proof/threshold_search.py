"""Searches for the thresholds under which the claims hold, and of those the ones that gain most."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from despur.core.arrays import Array, Mask, RowMask, RowsByLabels
from despur.core.models.heads import Head

from .bounds import Requirement
from .evidence import EvalSet, Kind, Run, View, of_kind
from .goal import RELIANCE, Goal
from .keeping import evidence_for
from .metrics.registry import METRICS
from .recalls import (
    are_guarded,
    are_judged_on_production,
    are_new,
    are_small,
    pooled_on_production,
    small_labels_that_lose,
)
from .sweeps import SWEPT_METRICS, Sweep, ViewedRows, cuts_among
from .tallies import MARGIN, Tally
from .transfer import LogitPair, moved_as_traffic

# The usual threshold stays unless another gains this much. Less is mostly the luck of the sample.
_LEAST_GAIN = 0.005
# Rows near a cut count partly on both sides, within this share of the margins' spread. That steadies the best cut.
_BLUR = 0.1
# Of many labels, the thresholds of so many may move.
_MOST_MOVED = 20
# A label is given far too often or too seldom if its false alarms and misses differ by so many standard deviations.
_IMBALANCE = 2

AT_EQUAL = {"false_alarms_at_equal_recall": "false_alarms", "recall_at_equal_false_alarms": "recall"}
"""A goal that holds one rate equal is served by the best of the other rate, with no loss allowed."""
RawLogits = Mapping[EvalSet, RowsByLabels]
"""A candidate's logits before any threshold. Those of production rows that taught it are cross-fitted."""
_Sweeps = Mapping[EvalSet, Sweep]
_Parts = Mapping[EvalSet, ViewedRows]


class ThresholdSearch:
    """Finds the thresholds that some of the production rows lead to, beside the corpus's rows and the complaints."""

    def __init__(
        self, goal: Goal, head: Head, live: Run, logits: RawLogits, is_seen: RowMask, seeks_gain: bool
    ) -> None:
        """Prepare a search that sees only the production rows of `is_seen`."""
        self._goal = goal
        self._head = head
        self._live = live
        self._is_seen = is_seen
        self._seeks_gain = seeks_gain
        self._logits = {rows: head.shifted(raw_logits) for rows, raw_logits in logits.items()}

        sets = list(logits)
        self._production = of_kind(sets, Kind.PRODUCTION) if is_seen.any() else None
        self._held_out = of_kind(sets, Kind.HELD_OUT)
        self._complaints = of_kind(sets, Kind.COMPLAINTS)
        self._judging_sets = [rows for rows in (self._production, self._held_out) if rows]

        self._bounds: list[tuple[Requirement, EvalSet]] = []
        for bound in goal.bounds:
            if bound.metric in SWEPT_METRICS and (rows := evidence_for(bound, bound.label or goal.label, sets)):
                self._bounds.append((bound.about(goal.label), rows))

        if self._production and self._held_out:
            self._logits[self._held_out] = self._moved_as_seen_traffic(self._held_out, self._production)

    def best_head(self) -> Head:
        """Move one label's threshold after another, each to its best place."""
        shifts = np.array(self._head.shifts or np.zeros(len(self._head.classes)))
        views = self._judging_sets[0].views if self._judging_sets else []
        for view_number, view in enumerate(views):
            view_shifts = self._best_shifts(view, view_number)
            for label in np.flatnonzero(view_shifts).tolist():
                column = label if view.column is None else view.column
                shifts += self._head.with_threshold(column, -view_shifts[label]).shifts
        return replace(self._head, shifts=tuple(shifts.tolist()) if shifts.any() else ())

    def _moved_as_seen_traffic(self, held_out: EvalSet, production: EvalSet) -> RowsByLabels:
        """Return the logits of the held-out rows, moved as the production rows that are seen say they would be."""
        is_seen = self._is_seen
        seen_rows = replace(production, texts=None, tokens=None).take(np.flatnonzero(is_seen))
        on_production = LogitPair(self._live[production].logits[is_seen], self._logits[production][is_seen])
        on_held_out = LogitPair(self._live[held_out].logits, self._logits[held_out])
        return moved_as_traffic(held_out, on_held_out, seen_rows, on_production)

    def _best_shifts(self, view: View, view_number: int) -> Array:
        """Return what to add to each logit of one view."""
        parts = {rows: self._viewed(rows, view_number) for rows in self._logits if len(rows)}
        class_count = len(self._head.classes) if view.column is None else 2
        shifts = np.zeros(class_count)

        def shifted_parts() -> _Parts:
            return {rows: part.shifted(shifts) for rows, part in parts.items()}

        unmoved = {rows: part.swept(label=0, cuts=np.zeros(1)) for rows, part in shifted_parts().items()}
        tally = self._tally(unmoved, view_number)
        for label in self._labels_to_move(view, class_count, unmoved, tally):
            shifts[label] -= self._best_cut(shifted_parts(), view_number, label)

        # A few rows that all stay right say little of how near the cut has come, so a small label never gives way.
        if self._goal.tolerance < 1:
            is_known = ~are_new(self._goal, view)[:class_count]
            is_protected = (are_small(tally.rows) & are_guarded(self._goal, view))[:class_count] & is_known
            greatest_shift = shifts[~is_protected & is_known].max(initial=0)
            shifts[is_protected] = np.maximum(shifts[is_protected], greatest_shift)
        return shifts

    def _viewed(self, rows: EvalSet, view_number: int) -> ViewedRows:
        view = rows.views[view_number]
        weights = rows.weights * self._is_seen if rows.kind == Kind.PRODUCTION else rows.weights
        return ViewedRows(view, view.logits(self._logits[rows]), rows.is_right(self._live[rows], view), weights)

    def _labels_to_move(self, view: View, class_count: int, unmoved: _Sweeps, tally: Tally) -> list[int]:
        """Return the labels whose thresholds are searched, in order. Two labels have only one between them.

        Of more, they are those that the user named, those given far too often or too seldom, and those that lose.
        """
        if class_count == 2:
            return [1]
        goal = self._goal
        names = [name for name in goal.new_labels if name in view.names]
        names += [bound.label for bound, _ in self._bounds if bound.label]
        if goal.shows_rates:
            names.append(goal.label)
        labels = [view.names.index(name) for name in names]

        if self._production and not goal.new_labels:
            sweep = unmoved[self._production]
            imbalance = np.abs(sweep.false_alarms - sweep.misses) / np.sqrt(sweep.false_alarms + sweep.misses + 1)
            labels += _labels_over(imbalance[0, :class_count], _IMBALANCE)

        excess_loss = (tally.loss + self._safety_room(tally) - goal.tolerance) * self._loss_counts(tally)
        labels += _labels_over(excess_loss[0, :class_count], 0)
        return list(dict.fromkeys(labels))[:_MOST_MOVED]

    def _best_cut(self, parts: _Parts, view_number: int, label: int) -> float:
        """Return the best cut for one label. Each criterion decides only among cuts that the earlier leave equal."""
        cuts = cuts_among([parts[rows].seen() for rows in self._judging_sets], label)
        sweeps = {rows: part.swept(label, cuts) for rows, part in parts.items()}
        # A bound is on the rate over all rows, where near-copies do not count as one. A label must be kept both ways.
        plain_sweeps = {
            rows: part.unweighted().swept(label, cuts) if part.has_near_copies else sweeps[rows]
            for rows, part in parts.items()
        }
        view = self._judging_sets[0].views[view_number]
        tally = self._tally(sweeps, view_number)
        pools = list(self._pools(sweeps, view_number, are_small(tally.rows)))

        criteria = [
            self._claims_missed(view, view_number, tally, pools, sweeps, plain_sweeps).round(6),
            self._claims_at_risk(view, tally, pools, plain_sweeps, label, cuts).round(6),
            self._loss_on_other_rows(view, view_number, tally, sweeps, cuts).round(6),
            self._complaints_lost(sweeps, cuts).round(6),
            -(self._gains(parts, view, label, cuts) + _LEAST_GAIN * (cuts == 0)),
            np.abs(cuts),
        ]
        # NumPy sorts by the last key first.
        return float(cuts[np.lexsort(criteria[::-1])[0]])

    def _claims_missed(
        self, view: View, view_number: int, tally: Tally, pools: list[Tally], sweeps: _Sweeps, plain_sweeps: _Sweeps
    ) -> Array:
        """Return by how much each cut misses the second claim: for the labels, the bounds and the complaints."""
        tolerance = self._goal.tolerance
        loss = np.maximum(tally.loss, self._tally(plain_sweeps, view_number).loss * ~are_small(tally.rows))
        shortfall = (loss - tolerance).clip(0) * self._loss_counts(tally)
        shortfall += (tally.greatest_loss - tolerance - MARGIN).clip(0) * ~are_small(tally.rows)
        missed = shortfall @ are_guarded(self._goal, view) + self._bounds_missed(plain_sweeps, view, standard_errors=0)
        for pool, plain_pool in zip(pools, self._pools(plain_sweeps, view_number, are_small(tally.rows)), strict=True):
            missed += (np.maximum(pool.loss, plain_pool.loss) - tolerance).clip(0)
            missed += (pool.greatest_loss - tolerance - MARGIN).clip(0)
        if self._complaints:
            missed += sweeps[self._complaints].tally.broken.sum(axis=1)
        return missed

    def _claims_at_risk(
        self, view: View, tally: Tally, pools: list[Tally], plain_sweeps: _Sweeps, label: int, cuts: Array
    ) -> Array:
        """Return by how much each cut would miss the second claim on new rows that fall a little worse."""
        tolerance = self._goal.tolerance
        is_guarded = are_guarded(self._goal, view)
        is_small = are_small(tally.rows)
        allows_no_loss = self._goal.metric in AT_EQUAL
        excess_loss = tally.loss if allows_no_loss else tally.loss + self._safety_room(tally) - tolerance
        at_risk = excess_loss.clip(0) @ (is_guarded & ~is_small)
        at_risk += self._bounds_missed(plain_sweeps, view, standard_errors=1)

        # A small label could not show a loss, which is no licence to move the threshold at its expense.
        if not are_new(self._goal, view)[label]:
            loss_if_unmoved = np.maximum(tally.loss[cuts == 0], 0)
            at_risk += (tally.loss - loss_if_unmoved).clip(0) @ (is_guarded & is_small)
        for pool in pools:
            at_risk += (pool.loss + pool.standard_error - tolerance).clip(0)
        return at_risk

    def _loss_on_other_rows(self, view: View, view_number: int, tally: Tally, sweeps: _Sweeps, cuts: Array) -> Array:
        """Return how much too much recall each cut loses on the rows that are not a label's evidence.

        A few dozen production rows can hide a loss, by luck or by wrong labels, that the corpus's rows show. And the
        corpus's rows can lie far from a threshold that the label's few production rows lie close to.
        """
        if not (self._production and self._held_out):
            return np.zeros(len(cuts))
        goal = self._goal
        is_on_production = are_judged_on_production(goal, self._production, self._production.views[view_number])
        on_corpus = sweeps[self._held_out].tally.loss - MARGIN / 2
        loss = np.where(is_on_production, on_corpus, sweeps[self._production].tally.loss)
        return (loss - goal.tolerance).clip(0) @ (are_guarded(goal, view) & ~are_small(tally.rows))

    def _complaints_lost(self, sweeps: _Sweeps, cuts: Array) -> Array:
        """Return how many fewer complaints are right at each cut than with the threshold unmoved."""
        if not self._complaints:
            return np.zeros(len(cuts))
        right = sweeps[self._complaints].right.sum(axis=1)
        return (right[cuts == 0] - right).clip(0)

    def _gains(self, parts: _Parts, view: View, label: int, cuts: Array) -> Array:
        """Return the goal's figure on the production rows at each cut. Without any, the complaints stand in."""
        goal = self._goal
        rows = self._production or self._complaints
        if rows is None or goal.metric == RELIANCE or not self._seeks_gain:
            return np.zeros(len(cuts))
        if rows.kind == Kind.COMPLAINTS:
            accuracies, _ = parts[rows].swept(label, cuts).metric("accuracy", label)
            return accuracies.round(6)

        metric = AT_EQUAL.get(goal.metric, goal.metric)
        if metric not in SWEPT_METRICS or goal.label not in view.names:
            metric = "accuracy"
        positive = view.names.index(goal.label) if goal.label in view.names else 0
        values, _ = parts[rows].swept(label, cuts, _BLUR).metric(metric, positive)
        return METRICS[metric].better * values

    def _tally(self, sweeps: _Sweeps, view_number: int) -> Tally:
        """Count each label on its evidence. That is settled by all production rows, so every fold has the same."""
        if self._production and self._held_out:
            view = self._production.views[view_number]
            is_on_production = are_judged_on_production(self._goal, self._production, view)
            return sweeps[self._production].tally.where(is_on_production, sweeps[self._held_out].tally)
        return sweeps[self._judging_sets[0]].tally

    def _pools(self, sweeps: _Sweeps, view_number: int, is_small: Mask) -> Iterator[Tally]:
        """Count together the labels that the proof tests together, on each set of rows that it tests them on."""
        goal = self._goal
        if self._production:
            labels = pooled_on_production(goal, self._production, self._production.views[view_number], is_small)
            if len(labels):
                yield sweeps[self._production].tally.pooled(labels)
        if self._held_out and goal.new_labels:
            view = self._held_out.views[view_number]
            yield sweeps[self._held_out].tally.pooled(are_guarded(goal, view) & ~are_new(goal, view))

    def _loss_counts(self, tally: Tally) -> Mask:
        """Return where a loss counts. A threshold that was moved for one row of a small label would only hide it."""
        return ~are_small(tally.rows) | small_labels_that_lose(self._goal, tally)

    def _safety_room(self, tally: Tally) -> Array:
        """Return the room that a label needs. A cut that is chosen for its gain stands where luck favours it."""
        if not self._production:
            return np.zeros_like(tally.loss)
        return tally.standard_error * ~are_small(tally.rows)

    def _bounds_missed(self, sweeps: _Sweeps, view: View, standard_errors: int) -> Array | float:
        """Return by how much the bounds are missed, if new rows fall so many standard errors on the wrong side."""
        total: Array | float = 0.0
        for bound, rows in self._bounds:
            if not _is_about(bound, view):
                continue
            label = view.names.index(bound.label) if bound.label else 0
            values, row_count = sweeps[rows].metric(bound.metric, label)
            room = values - bound.bound if bound.is_floor else bound.bound - values
            distinct_rows = np.maximum(row_count * rows.distinct / len(rows.task), 1)
            room_needed = standard_errors * np.sqrt((values * (1 - values)).clip(0) / distinct_rows)
            total = total + (room_needed - room).clip(0)
        return total


def _labels_over(values: Array, limit: float) -> list[int]:
    """Return the labels whose value is over a limit, the largest first."""
    return [label for label in np.argsort(-values).tolist() if values[label] > limit]


def _is_about(bound: Requirement, view: View) -> bool:
    """Return whether a view has all that a bound's metric needs."""
    return bound.label in view.names if bound.label else view.column is None
