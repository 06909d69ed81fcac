"""Metrics from stored probabilities, each with its bootstrap resamples. Nothing here runs a model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from despur.core.arrays import Array, RowMask, RowNumbers, RowsByLabels, RowWeights, mean_of
from despur.core.corpus.task import Task
from despur.core.models.heads import head_for

from .bootstrap import Draws, Resampler, ratio

Figures = dict[str, Draws]
"""One model's metrics on one set of rows, by their keys in `registry.METRICS`."""

# The ROC curve of each resample is drawn through so many thresholds.
_ROC_THRESHOLDS = 64
# How many shuffles of the predictions show what chance would score.
_SHUFFLES = 20


def accuracy(task: Task, predictions: Array) -> float | None:
    """Return the share of the predictions that are right, or None if there are no rows."""
    return mean_of(task.is_right(predictions))


def is_at_chance(task: Task, predictions: Array) -> bool:
    """Return whether the same predictions, dealt to the rows at random, would be right about as often or more."""
    rng = np.random.default_rng(0)
    right_if_shuffled = [task.is_right(rng.permutation(predictions)).sum() for _ in range(_SHUFFLES)]
    most_by_chance = np.mean(right_if_shuffled) + 2 * np.std(right_if_shuffled)
    return bool(len(task) and task.is_right(predictions).sum() <= most_by_chance)


def macro_f1(task: Task, predictions: Array) -> float | None:
    """Return the macro-F1 of all the rows, or None if there are none."""
    # With all rows in one group, the resamples that nobody reads cost next to nothing.
    resampler = Resampler(np.zeros(len(task), int))
    return macro_f1_draws(resampler, np.arange(len(task)), task, predictions).value


def macro_f1_draws(
    resampler: Resampler, rows: RowNumbers, task: Task, predictions: Array, weights: RowWeights | None = None
) -> Draws:
    """Return the mean F1 of the labels that are true or predicted of some row.

    `predictions` and `weights` are aligned with `rows`.
    """
    by_label = [_confusion(resampler, rows, task, predictions, label, weights) for label in range(len(task.names))]
    _, false_alarms, misses, hits = np.stack(by_label, axis=1)
    totals = 2 * hits + false_alarms + misses
    f1_by_label = np.nan_to_num(ratio(2 * hits, totals))
    labels_present = (totals > 0).sum(axis=0)
    return Draws(ratio(f1_by_label.sum(axis=0), labels_present), resampler.texts(rows))


class _Sides(NamedTuple):
    """Some rows, split by whether they have a label."""

    positives: RowNumbers
    negatives: RowNumbers


@dataclass(frozen=True, eq=False)
class ScoredAnswers:
    """One model's answers on a set of labelled rows. Methods take the rows to count, by their places in the set."""

    task: Task
    probabilities: RowsByLabels
    positive: int
    """The label that recall and false alarms are of. A row that is given it is flagged."""
    resampler: Resampler
    rows: RowNumbers
    """The rows that are scored, where a method takes none."""
    reference: "ScoredAnswers | None" = None
    """The model whose recall is to be equalled."""
    is_mirrored: bool = False
    """Whether the rows without the positive label count as the positive ones."""

    def on(self, rows: RowNumbers) -> Self:
        """Return the same answers with only these rows scored, for the reference too."""
        return replace(self, rows=rows, reference=self.reference and self.reference.on(rows))

    @cached_property
    def predictions(self) -> Array:
        """The prediction for every row of the set."""
        return head_for(self.task).decide_by_probability(self.probabilities)

    def figures(self) -> Figures:
        """Return the metrics of all the scored rows."""
        rows = self.rows
        return {
            "accuracy": self.accuracy(rows),
            "macro_f1": macro_f1_draws(self.resampler, rows, self.task, self.predictions[rows]),
            "auc": self._macro_auc(),
            **self._rates(rows),
            "false_alarms_at_equal_recall": self._false_alarms_at_equal_recall(),
            # With the two sides swapped, a false alarm is a miss.
            "recall_at_equal_false_alarms": Draws.exactly(1) - self._mirrored()._false_alarms_at_equal_recall(),
        }

    def slice_figures(self, rows: RowNumbers) -> Figures:
        """Return the metrics of a slice. Equal recall is that of the whole set, since a model has one threshold."""
        negatives = self._sides(rows).negatives
        false_alarms = self.resampler.mean(negatives, self._is_flagged_at_equal_recall[negatives])
        return {"accuracy": self.accuracy(rows), **self._rates(rows), "false_alarms_at_equal_recall": false_alarms}

    def label_figures(self, label: int) -> Figures:
        """Return the metrics of one label against all the others."""
        positives, negatives = self._sides(self.rows, label)
        _, false_alarms, misses, hits = _confusion(
            self.resampler, self.rows, self.task, self.predictions[self.rows], label
        )
        f1 = Draws(ratio(2 * hits, 2 * hits + false_alarms + misses), self.resampler.texts(positives))
        rates = replace(self, positive=label)._rates(self.rows)
        return {"f1": f1, "auc": self._auc(positives, negatives, label), **rates}

    def bias_figures(self, subgroup_rows: RowNumbers) -> Figures:
        """Return how a subgroup of the rows fares against the rest (Borkan et al. 2019)."""
        subgroup = self._sides(subgroup_rows)
        background = self._sides(np.setdiff1d(self.rows, subgroup_rows))
        return {
            "false_positive_gap": self._share_flagged(subgroup.negatives) - self._share_flagged(background.negatives),
            "false_negative_gap": self._share_flagged(background.positives) - self._share_flagged(subgroup.positives),
            "subgroup_auc": self._auc(subgroup.positives, subgroup.negatives, self.positive),
            "bpsn_auc": self._auc(background.positives, subgroup.negatives, self.positive),
            "bnsp_auc": self._auc(subgroup.positives, background.negatives, self.positive),
        }

    def accuracy(self, rows: RowNumbers) -> Draws:
        """Return the share of these rows that are predicted rightly."""
        return self.resampler.mean(rows, self.task.is_right(self.predictions[rows], rows))

    def _mirrored(self) -> Self:
        return replace(self, is_mirrored=True, reference=self.reference and self.reference._mirrored())

    def _rates(self, rows: RowNumbers) -> Figures:
        """Return the recall, the precision and the rate of false alarms for the positive label."""
        positives, negatives = self._sides(rows)
        flagged = rows[self._is_flagged[rows]]
        return {
            "recall": self._share_flagged(positives),
            "precision": self.resampler.mean(flagged, self.task.has(self.positive, flagged)),
            "false_alarms": self._share_flagged(negatives),
        }

    def _sides(self, rows: RowNumbers, label: int | None = None) -> _Sides:
        """Split rows by whether they have a label, which by default is the positive one."""
        is_positive = self.task.has(self.positive if label is None else label, rows)
        if self.is_mirrored:
            is_positive = ~is_positive
        return _Sides(rows[is_positive], rows[~is_positive])

    def _share_flagged(self, rows: RowNumbers) -> Draws:
        return self.resampler.mean(rows, self._is_flagged[rows])

    def _macro_auc(self) -> Draws:
        """Return the mean AUC of each label against the rest, over the labels that have one."""
        aucs = [self._auc(*self._sides(self.rows, label), label) for label in range(self.probabilities.shape[1])]
        defined = [auc.values for auc in aucs if auc.value is not None]
        if not defined:
            return Draws.exactly(None)
        # With many labels, every resample lacks one of them.
        values = np.array(defined)
        labels_present = (~np.isnan(values)).sum(axis=0)
        return Draws(ratio(np.nansum(values, axis=0), labels_present), self.resampler.texts(self.rows))

    def _auc(self, positives: RowNumbers, negatives: RowNumbers, label: int) -> Draws:
        """Return the chance that a positive row scores above a negative one, resampled by DeLong's placement values."""
        if not (len(positives) and len(negatives)):
            return Draws.exactly(None)
        positive_scores = self.probabilities[positives, label]
        negative_scores = self.probabilities[negatives, label]
        by_positives = self.resampler.mean(positives, _share_below(negative_scores, positive_scores))
        by_negatives = self.resampler.mean(negatives, 1 - _share_below(positive_scores, negative_scores))
        values = by_positives.values + by_negatives.values - by_positives.values[0]
        return Draws(values, min(by_positives.texts, by_negatives.texts))

    @cached_property
    def _is_flagged(self) -> RowMask:
        is_flagged = self.task.says(self.predictions, self.positive)
        return ~is_flagged if self.is_mirrored else is_flagged

    @cached_property
    def _scores(self) -> Array:
        """A score for every row, which is higher where the row is nearer to being flagged."""
        scores = self.probabilities[:, self.positive]
        return -scores if self.is_mirrored else scores

    @cached_property
    def _reference_recall(self) -> Draws:
        """The recall that is to be equalled. Without a reference, it is the model's own."""
        return (self.reference or self)._share_flagged(self._sides(self.rows).positives)

    @cached_property
    def _threshold_at_equal_recall(self) -> float:
        """The highest score from which the model finds as many positive rows as the reference does."""
        positives = self._sides(self.rows).positives
        descending = np.sort(self._scores[positives])[::-1]
        rows_to_find = round((self._reference_recall.value or 0) * len(descending))
        return float(descending[rows_to_find - 1]) if rows_to_find else np.inf

    @cached_property
    def _is_flagged_at_equal_recall(self) -> Array:
        """Whether each row is flagged under that threshold. It is NaN where there is no recall to equal."""
        if self._reference_recall.value is None:
            return np.full(len(self.task), np.nan)
        if self.reference is None:
            return self._is_flagged
        return self._scores >= self._threshold_at_equal_recall

    def _false_alarms_at_equal_recall(self) -> Draws:
        """Return the rate of false alarms under the threshold that gives the reference's recall."""
        positives, negatives = self._sides(self.rows)
        exact = self.resampler.mean(negatives, self._is_flagged_at_equal_recall[negatives])
        if self.reference is None or exact.value is None:
            return exact

        # Each resample has a threshold of its own, which is read off its ROC curve.
        shares = np.linspace(0, 1, _ROC_THRESHOLDS)
        thresholds = np.unique(np.quantile(self._scores[positives], shares, method="lower"))
        recall_curves = self._shares_flagged_from(positives, thresholds).T
        alarm_curves = self._shares_flagged_from(negatives, thresholds).T
        resamples = zip(self._reference_recall.values, recall_curves, alarm_curves, strict=True)
        values = np.array([np.interp(wanted, recalls, alarms) for wanted, recalls, alarms in resamples])
        return Draws(values - values[0] + exact.value, exact.texts)

    def _shares_flagged_from(self, rows: RowNumbers, thresholds: Array) -> Array:
        """Return (1 + thresholds) × draws: 0, then the share of rows that reach each threshold, the highest first."""
        steps = len(thresholds) + 1 - np.searchsorted(thresholds, self._scores[rows], side="right")
        counts = self.resampler.totals(rows, steps, len(thresholds) + 2).cumsum(axis=0)
        return ratio(counts[:-1], counts[-1])


def _confusion(
    resampler: Resampler,
    rows: RowNumbers,
    task: Task,
    predictions: Array,
    label: int,
    weights: RowWeights | None = None,
) -> Array:
    """Return 4 × draws for one label: its true negatives, false alarms, misses and hits."""
    cells = 2 * task.has(label, rows) + task.says(predictions, label)
    return resampler.totals(rows, cells, 4, weights)


def _share_below(others: Array, scores: Array) -> Array:
    """Return, for each score, the share of the other scores that are lower. Ties count half."""
    ordered = np.sort(others)
    return (np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right")) / (2 * len(ordered))
