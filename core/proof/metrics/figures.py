"""Metrics from stored probabilities. Nothing here runs a model."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from despur.core.arrays import Array, RowMask, RowNumbers, RowWeights, mean_of
from despur.core.corpus.task import Task
from despur.core.models.heads import head_for

from .bootstrap import Draws, Resampler, ratio

Figures = dict[str, Draws]

_THRESHOLDS = 64


def accuracy(task: Task, predictions: Array) -> float | None:
    return mean_of(task.is_right(predictions))


def is_at_chance(task: Task, predictions: Array) -> bool:
    """Whether the same predictions, dealt to the rows at random, would be right about as often or more."""
    rng = np.random.default_rng(0)
    dealt = [task.is_right(rng.permutation(predictions)).sum() for _ in range(20)]
    return bool(len(task) and task.is_right(predictions).sum() <= np.mean(dealt) + 2 * np.std(dealt))


def macro_f1(task: Task, predictions: Array) -> float | None:
    return macro_f1_draws(Resampler(np.zeros(len(task), int)), np.arange(len(task)), task, predictions).value


def macro_f1_draws(
    resampler: Resampler, rows: RowNumbers, task: Task, predictions: Array, weights: RowWeights | None = None
) -> Draws:
    """Over the labels that are true or predicted of some row. `predictions` and `weights` are aligned with `rows`."""
    cells = (2 * task.has(label, rows) + task.says(predictions, label) for label in range(len(task.names)))
    _, alarms, misses, hits = np.stack([resampler.totals(rows, cell, 4, weights) for cell in cells], axis=1)
    totals = 2 * hits + alarms + misses
    scores = np.nan_to_num(ratio(2 * hits, totals))
    return Draws(ratio(scores.sum(axis=0), (totals > 0).sum(axis=0)), resampler.texts(rows))


def plain_auc(task: Task, chances: Array) -> float:
    """The mean over the labels, without resampling. It is a half where the rows have one label only."""
    sides = ((chances[task.has(at), at], chances[~task.has(at), at]) for at in range(chances.shape[1]))
    return float(np.mean([_share_below(low, high).mean() for high, low in sides if len(high) and len(low)] or 0.5))


@dataclass(frozen=True, eq=False)
class ScoredAnswers:
    """One model's answers on a set of labelled rows. Methods take the rows to count, by their places in the set."""

    task: Task
    chances: Array
    """Rows × labels."""
    positive: int
    resampler: Resampler
    rows: Array
    """Those that are scored."""
    reference: "ScoredAnswers | None" = None
    """The model whose recall is to be equalled."""
    is_mirrored: bool = False
    """Whether the rows without the positive label count as the positive ones."""

    def on(self, rows: Array) -> "ScoredAnswers":
        return replace(self, rows=rows, reference=self.reference and self.reference.on(rows))

    @cached_property
    def predictions(self) -> Array:
        return head_for(self.task).decide_by_probability(self.chances)

    def figures(self) -> Figures:
        rows = self.rows
        return {
            "accuracy": self.accuracy(rows),
            "macro_f1": macro_f1_draws(self.resampler, rows, self.task, self.predictions[rows]),
            "auc": self._macro_auc(),
            **self._for_positive(rows),
            "false_alarms_at_equal_recall": self._alarms_at_equal_recall(),
            "recall_at_equal_false_alarms": Draws.exactly(1) - self._mirrored()._alarms_at_equal_recall(),
        }

    def merit(self) -> Draws:
        """One figure that no threshold decides, where the labels allow that."""
        return auc if (auc := self._macro_auc()).value is not None else self.accuracy(self.rows)

    def slice_figures(self, rows: Array) -> Figures:
        """Equal recall is that of the whole set, since a model is shipped with one threshold."""
        negatives = self._sides(rows)[1]
        alarms = self.resampler.mean(negatives, self._flagged_at_equal_recall[negatives])
        return {"accuracy": self.accuracy(rows), **self._for_positive(rows), "false_alarms_at_equal_recall": alarms}

    def label_figures(self, label: int) -> Figures:
        own, cells = (
            replace(self, positive=label),
            2 * self.task.has(label, self.rows) + self.task.says(self.predictions[self.rows], label),
        )
        _, alarms, misses, hits = self.resampler.totals(self.rows, cells, 4)
        f1 = Draws(ratio(2 * hits, 2 * hits + alarms + misses), self.resampler.texts(self._sides(self.rows, label)[0]))
        return {"f1": f1, "auc": self._auc(*self._sides(self.rows, label), label), **own._for_positive(self.rows)}

    def bias_figures(self, own: Array) -> Figures:
        """How some rows fare against the rest (Borkan et al. 2019)."""
        (own_positives, own_negatives), (positives, negatives) = map(self._sides, (own, np.setdiff1d(self.rows, own)))
        return {
            "false_positive_gap": self._flagged(own_negatives) - self._flagged(negatives),
            "false_negative_gap": self._flagged(positives) - self._flagged(own_positives),
            "subgroup_auc": self._auc(own_positives, own_negatives, self.positive),
            "bpsn_auc": self._auc(positives, own_negatives, self.positive),
            "bnsp_auc": self._auc(own_positives, negatives, self.positive),
        }

    def accuracy(self, rows: Array) -> Draws:
        return self.resampler.mean(rows, self.task.is_right(self.predictions[rows], rows))

    def _mirrored(self) -> "ScoredAnswers":
        return replace(self, is_mirrored=True, reference=self.reference and self.reference._mirrored())

    def _for_positive(self, rows: Array) -> Figures:
        (positives, negatives), flagged = self._sides(rows), rows[self._said[rows]]
        return {
            "recall": self._flagged(positives),
            "precision": self.resampler.mean(flagged, self.task.has(self.positive, flagged)),
            "false_alarms": self._flagged(negatives),
        }

    def _sides(self, rows: Array, label: int | None = None) -> tuple[Array, Array]:
        has_label = self.task.has(self.positive if label is None else label, rows) ^ self.is_mirrored
        return rows[has_label], rows[~has_label]

    def _flagged(self, rows: Array) -> Draws:
        return self.resampler.mean(rows, self._said[rows])

    def _macro_auc(self) -> Draws:
        areas = [self._auc(*self._sides(self.rows, label), label) for label in range(self.chances.shape[1])]
        if not (areas := [area for area in areas if area.value is not None]):
            return Draws.exactly(None)
        # With many labels, every resample lacks one of them.
        values = np.array([area.values for area in areas])
        return Draws(ratio(np.nansum(values, axis=0), (~np.isnan(values)).sum(axis=0)), self.resampler.texts(self.rows))

    def _auc(self, positives: Array, negatives: Array, label: int) -> Draws:
        """The chance that a positive row scores above a negative one. Resampled by DeLong's placement values."""
        if not (len(positives) and len(negatives)):
            return Draws.exactly(None)
        high, low = self.chances[positives, label], self.chances[negatives, label]
        above = self.resampler.mean(positives, _share_below(low, high))
        below = self.resampler.mean(negatives, 1 - _share_below(high, low))
        return Draws(above.values + below.values - above.values[0], min(above.texts, below.texts))

    @cached_property
    def _said(self) -> RowMask:
        return self.task.says(self.predictions, self.positive) ^ self.is_mirrored

    @cached_property
    def _scores(self) -> Array:
        return self.chances[:, self.positive] * (-1 if self.is_mirrored else 1)

    @cached_property
    def _wanted_recall(self) -> Draws:
        return (self.reference or self)._flagged(self._sides(self.rows)[0])

    @cached_property
    def _threshold(self) -> float:
        """The highest score from which the model finds as many positive rows as the reference does."""
        scores = np.sort(self._scores[self._sides(self.rows)[0]])[::-1]
        wanted = round((self._wanted_recall.value or 0) * len(scores))
        return float(scores[wanted - 1]) if wanted else np.inf

    @cached_property
    def _flagged_at_equal_recall(self) -> Array:
        if self._wanted_recall.value is None:
            return np.full(len(self.task), np.nan)
        return self._said if self.reference is None else self._scores >= self._threshold

    def _alarms_at_equal_recall(self) -> Draws:
        positives, negatives = self._sides(self.rows)
        exact = self.resampler.mean(negatives, self._flagged_at_equal_recall[negatives])
        if self.reference is None or exact.value is None:
            return exact
        # Each resample has a threshold of its own, which is read off its ROC curve.
        edges = np.unique(np.quantile(self._scores[positives], np.linspace(0, 1, _THRESHOLDS), method="lower"))
        recalls, alarms = (self._shares_from(rows, edges) for rows in (positives, negatives))
        curves = zip(self._wanted_recall.values, recalls.T, alarms.T, strict=True)
        values = np.array([np.interp(wanted, own_recalls, own) for wanted, own_recalls, own in curves])
        return Draws(values - values[0] + exact.value, exact.texts)

    def _shares_from(self, rows: Array, edges: Array) -> Array:
        """Edges × draws: the share of the rows that score at least each edge, from above the highest down."""
        steps = len(edges) + 1 - np.searchsorted(edges, self._scores[rows], side="right")
        counts = self.resampler.totals(rows, steps, len(edges) + 2).cumsum(axis=0)
        return ratio(counts[:-1], counts[-1])


def _share_below(others: Array, scores: Array) -> Array:
    """Ties count half."""
    ordered = np.sort(others)
    return (np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right")) / (2 * len(ordered))
