"""Scores of predictions. Where a score is undefined it is None, never NaN."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array, mean_of

LEAST_GROUP = 20
"""A smaller group is shown, but never counts as the worst."""


def accuracy(labels: Array, predictions: Array) -> float | None:
    return mean_of(labels == predictions)


def macro_f1(labels: Array, predictions: Array, weights: Array | None = None) -> float | None:
    """Over the labels that are true or predicted of some row."""
    size = int(max(labels.max(initial=0), predictions.max(initial=0))) + 1
    hits = np.bincount(labels, (labels == predictions) * (1 if weights is None else weights), size)
    totals = np.bincount(labels, weights, size) + np.bincount(predictions, weights, size)
    return mean_of(2 * hits[totals > 0] / totals[totals > 0])


def auc(positives: Array, negatives: Array) -> float | None:
    """The chance that a positive row scores above a negative one, ties counting half."""
    if not (len(positives) and len(negatives)):
        return None
    ordered = np.sort(negatives)
    below = np.searchsorted(ordered, positives, side="left") + np.searchsorted(ordered, positives, side="right")
    return float(below.mean() / (2 * len(ordered)))


def macro_auc(labels: Array, chances: Array) -> float | None:
    areas = (auc(chances[labels == label, label], chances[labels != label, label]) for label in range(chances.shape[1]))
    return mean_of(np.array([area for area in areas if area is not None]))


@dataclass(frozen=True)
class Scored:
    """Rows with their labels, a model's probabilities, and whether each holds a filter term."""

    labels: Array
    chances: Array
    has_term: Array

    @property
    def predictions(self) -> Array:
        return self.chances.argmax(axis=1)

    def metrics(self) -> dict[str, float | None]:
        labels, predictions, has_term = self.labels, self.predictions, self.has_term
        counted = [score for rows, score in self.groups().values() if rows >= LEAST_GROUP]
        return {
            "accuracy": accuracy(labels, predictions),
            "macro_f1": macro_f1(labels, predictions),
            "auc": macro_auc(labels, self.chances),
            "accuracy_with_terms": accuracy(labels[has_term], predictions[has_term]),
            "accuracy_without_terms": accuracy(labels[~has_term], predictions[~has_term]),
            "worst_group": min(counted, default=None),
        }

    def groups(self) -> dict[tuple[int, bool], tuple[int, float]]:
        """The rows and the accuracy of each group of label × has-term that has any rows."""
        keys = 2 * self.labels + self.has_term
        sizes, hits = np.bincount(keys), np.bincount(keys, self.labels == self.predictions)
        return {
            (key // 2, bool(key % 2)): (int(sizes[key]), float(hits[key] / sizes[key]))
            for key in np.flatnonzero(sizes).tolist()
        }

    def bias(self) -> dict[str, float | None]:
        """For two labels, the second being positive: how rows with the term fare against the rest (Borkan et al.
        2019).
        """
        scores, said_positive = self.chances[:, 1], self.predictions == 1
        (own_negative, own_positive), (negative, positive) = (
            [side & (self.labels == label) for label in (0, 1)] for side in (self.has_term, ~self.has_term)
        )
        return {
            "false_positive_gap": _gap(said_positive[own_negative], said_positive[negative]),
            "false_negative_gap": _gap(~said_positive[own_positive], ~said_positive[positive]),
            "subgroup_auc": auc(scores[own_positive], scores[own_negative]),
            "bpsn_auc": auc(scores[positive], scores[own_negative]),
            "bnsp_auc": auc(scores[own_positive], scores[negative]),
        }


def _gap(own: Array, rest: Array) -> float | None:
    return float(own.mean() - rest.mean()) if len(own) and len(rest) else None
