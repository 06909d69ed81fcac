"""Chooses the threshold that serves a goal. Nothing here runs a model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Array, RowMask, RowsByLabels
from ..corpus.task import Task
from ..metrics.bootstrap import ratio
from ..metrics.registry import METRICS
from ..models.heads import Head
from .goals import LEAST_OF_A_LABEL, RELIANCE, Goal

_MOST_CUTS = 400
# The usual threshold stays unless another gains this much. Less is mostly the luck of the sample.
_LEAST_GAIN = 0.01
# Rows near a cut count partly on both sides, within this share of the margins' spread. That steadies the best cut.
_BLUR = 0.1


@dataclass(frozen=True)
class Ranked:
    """Rows by how far each is from being given the goal's label."""

    margins: Array
    is_positive: RowMask
    was_flagged: RowMask
    """By the original model."""

    @classmethod
    def of(cls, head: Head, label: str, task: Task, logits: RowsByLabels, original: RowsByLabels) -> Self:
        at = task.names.index(label)
        return cls(head.margins(logits, at), task.has(at), head.margins(original, at) > 0)

    def take(self, rows: Array) -> Self:
        return type(self)(self.margins[rows], self.is_positive[rows], self.was_flagged[rows])

    def side(self, is_positive: bool) -> Self:
        return self.take(self.is_positive == is_positive)

    def flagged(self, cuts: Array, blur: float = 0.0) -> Array:
        """For each cut, how many rows are over it."""
        if blur:
            return np.asarray((0.5 + 0.5 * np.tanh((self.margins - cuts[:, None]) / blur)).sum(axis=1))
        return len(self.margins) - np.searchsorted(np.sort(self.margins), cuts, "right")


def cuts_among(margins: Array) -> Array:
    """Halfway between neighbours, beyond both ends, and the usual one."""
    values = np.unique(np.append(margins, 0))
    values = np.concatenate([values[:1] - 1, values, values[-1:] + 1])
    between = (values[1:] + values[:-1]) / 2
    return np.unique(np.append(between[np.linspace(0, len(between) - 1, _MOST_CUTS).astype(int)], 0))


def best_cut(goal: Goal, production: Ranked, corpus: Ranked, is_binary: bool = True) -> float:
    """First the user's bounds, then the rate that is held, then the goal. Each rate is taken from the production
    rows where they give one, and else from held-out rows of the corpus.
    """
    sources = {
        name: production if len(production.side(side).margins) >= LEAST_OF_A_LABEL else corpus
        for name, side in (("recall", True), ("false_alarms", False))
    }
    sides = {name: rows.side(name == "recall") for name, rows in sources.items()}
    both = production if all(rows is production for rows in sources.values()) else corpus
    cuts = cuts_among(np.concatenate([side.margins for side in sides.values()]))
    figures = _overall(both, cuts, is_binary) | {
        name: (side.flagged(cuts) / max(len(side.margins), 1), len(side.margins)) for name, side in sides.items()
    }
    broken = np.zeros(len(cuts))
    if goal.holds and len(sides[goal.holds].margins):
        sign = METRICS[goal.holds].better
        broken = np.maximum(sign * (sides[goal.holds].was_flagged.mean() - figures[goal.holds][0]) - 1e-9, 0)
        # The corpus's rows are easier than production's, so they may call for a bolder threshold but never a meeker.
        broken += (sources[goal.holds] is corpus) * (sign * cuts > 0)
    gains = _gains(goal, figures, both if both is production or goal.is_stated else None, cuts, is_binary)
    keys = abs(cuts), -gains, broken, _shortfall(goal, figures, 1), _shortfall(goal, figures, 0)
    return float(cuts[np.lexsort(keys)[0]])


def _overall(rows: Ranked, cuts: Array, is_binary: bool, blur: float = 0.0) -> dict[str, tuple[Array, int]]:
    """Each figure by cut, with the rows that it rests on."""
    hits, alarms = (rows.side(side).flagged(cuts, blur) for side in (True, False))
    size, positives = len(rows.margins), int(rows.is_positive.sum())
    errors, passed = positives - hits + alarms, size - positives - alarms
    scores = [np.nan_to_num(ratio(2 * right, 2 * right + errors)) for right in (hits, passed)]
    overall = {"accuracy": (1 - errors / max(size, 1), size), "macro_f1": (np.mean(scores, axis=0), size)}
    return {"precision": (np.nan_to_num(ratio(hits, hits + alarms)), positives), **(overall if is_binary else {})}


def _shortfall(goal: Goal, figures: dict[str, tuple[Array, int]], errors: float) -> Array:
    """By how much the bounds are missed, if new rows fall so many standard errors on the wrong side."""
    total = np.zeros_like(figures["recall"][0])
    for bound in (bound for bound in goal.bounds if bound.metric in figures):
        values, size = figures[bound.metric]
        spare = (values - bound.bound) * (1 if bound.is_floor else -1)
        total += np.maximum(errors * np.sqrt(values * (1 - values) / max(size, 1)) - spare - 1e-9, 0)
    return total


def _gains(
    goal: Goal, figures: dict[str, tuple[Array, int]], rows: Ranked | None, cuts: Array, is_binary: bool
) -> Array:
    metric = {"recall": "false_alarms", "false_alarms": "recall"}.get(goal.holds or "", goal.metric)
    if metric in ("recall", "false_alarms", "precision"):
        return METRICS[metric].better * figures[metric][0]
    if rows is None or not is_binary or metric == RELIANCE or not len(rows.margins):
        return np.zeros(len(cuts))
    blurred = _overall(rows, cuts, is_binary, _BLUR * rows.margins.std() + 1e-9)
    return blurred["accuracy" if metric == "accuracy" else "macro_f1"][0] + _LEAST_GAIN * (cuts == 0)


def cross_fitted_cuts(
    goal: Goal, head: Head, rows: Ranked, folds: Array, gives_rates: RowMask, corpus: Ranked
) -> tuple[float, Array]:
    """The cut for the model that is saved, and for each row the cut that the other folds choose."""
    by_row = np.zeros(len(folds))
    if not head.has_threshold:
        return 0.0, by_row
    if goal.cut is not None:
        return goal.cut, by_row + goal.cut
    is_binary = head.outputs == 1 or head.loss == "each"
    for fold in np.unique(folds).tolist():
        by_row[folds == fold] = best_cut(goal, rows.take(gives_rates & (folds != fold)), corpus, is_binary)
    return best_cut(goal, rows.take(gives_rates), corpus, is_binary), by_row


def at_cuts(head: Head, label: int, logits: RowsByLabels, cuts: Array) -> RowsByLabels:
    """Each row's probabilities under its own threshold."""
    chances = head.probabilities(logits)
    for cut in np.unique(cuts[cuts != 0]).tolist():
        chances[cuts == cut] = head.probabilities(head.with_threshold(label, cut).shifted(logits[cuts == cut]))
    return chances
