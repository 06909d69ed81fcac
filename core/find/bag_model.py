"""Logistic models of the words of a row, and what they leave unexplained."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from despur.core.arrays import Array, RowNumbers, RowsByLabels, best_first, gather, numbering, sample
from despur.core.corpus.corpus import Corpus
from despur.core.threads import parallel
from despur.ext import logistic

FOLDS = 5
MOST_FITTED_ROWS = 100_000
_EPOCHS, _ROWS_TO_COMPARE = 4, 200
_MOST_WEIGHTS = 2_000_000


@dataclass(frozen=True)
class Bags:
    """Rows as sets of features."""

    bounds: Array
    features: Array
    size: int

    def logits(self, rows: Array, weights: Array) -> Array:
        return logistic.logistic_logits(self.bounds, self.features, rows, weights)


def fit_logistic(bags: Bags, labels: Array, rows: Array, label_sizes: Array, rate: float = 0.4) -> Array:
    """One label against the rest, with the penalty that scikit-learn has at C = 1. The last line is the bias."""
    weights = np.zeros((bags.size + 1, len(label_sizes)), np.float32)
    weights[-1] = np.log(label_sizes / (label_sizes.sum() - label_sizes))
    squares, rng = np.full_like(weights, 0.1), np.random.default_rng(0)
    used = bags.features if len(rows) == len(bags.bounds) - 1 else bags.features[gather(bags.bounds, rows)[0]]
    decay = np.append(1 / np.maximum(np.bincount(used, minlength=bags.size), 1), 0).astype(np.float32)
    for _ in range(_EPOCHS):
        logistic.logistic_epoch(
            bags.bounds, bags.features, labels, rng.permutation(rows), weights, squares, decay, rate
        )
    return weights


class BagModel:
    """Predicts each training row out of fold. Near-duplicates share a fold, and count as one row."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus, row_counts, groups = corpus, corpus.word_counts.rows, corpus.groups[corpus.train]
        words = best_first(row_counts)[: min(int((row_counts > 1).sum()), _MOST_WEIGHTS // len(corpus.classes))]
        self._features, self._size = numbering(words, len(row_counts)), len(words)
        self._shares = (1 / np.bincount(groups)[groups]).astype(np.float32)
        self._folds = np.random.default_rng(0).integers(FOLDS, size=len(corpus), dtype=np.int8)[groups]
        self._fitted = parallel(self._fit, range(FOLDS))

    def predictions(self) -> Array:
        return self._logits.argmax(axis=1)

    def residual_of(self, rows: RowNumbers, label: int) -> tuple[float, float]:
        """The same two sums for any training rows. The model keeps its weights for their words."""
        places = np.searchsorted(self._corpus.train, rows)
        chances, shares = 1 / (1 + np.exp(-self._logits[places, label].astype(np.float64))), self._shares[places]
        return float(shares @ (self._corpus.task.has(label, rows) - chances)), float(shares @ (chances * (1 - chances)))

    @cached_property
    def _logits(self) -> RowsByLabels:
        found = np.empty((len(self._folds), len(self._corpus.classes)), np.float32)
        for fold, (_, logits) in enumerate(self._fitted):
            found[self._folds == fold] = logits
        return found

    def residuals(self, span: int, terms: Array, term_labels: Array) -> Array:
        """Terms × 2: Σ(y − q) and Σ q(1 − q) toward each term's label."""
        corpus = self._corpus

        def add(fold: int) -> Array:
            inside = self._folds == fold
            rows, (weights, logits) = corpus.train[inside], self._fitted[fold]
            tokens = terms, span, term_labels, corpus.tokens.ids, self._features, corpus.tokens.offsets
            return logistic.sum_residuals(
                *tokens, rows, corpus.task.targets[rows], self._shares[inside], logits, weights
            )

        return np.sum(parallel(add, range(FOLDS)), axis=0)

    def _fit(self, fold: int) -> tuple[Array, Array]:
        corpus = self._corpus
        rows, held_out = (
            sample(corpus.train[self._folds != fold], MOST_FITTED_ROWS, fold),
            corpus.train[self._folds == fold],
        )
        weights = fit_logistic(self._bags(rows), corpus.task.targets[rows], np.arange(len(rows)), corpus.label_sizes)
        return weights, self._bags(held_out).logits(np.arange(len(held_out)), weights)

    def _bags(self, rows: Array) -> Bags:
        return Bags(*self._corpus.tokens.distinct(self._features, rows), self._size)


class BagModels:
    """One for each view of a task that has several."""

    def __init__(self, corpus: Corpus) -> None:
        self._models = [BagModel(corpus.viewed(label)) for label in range(len(corpus.classes))]

    def residual_of(self, rows: RowNumbers, label: int) -> tuple[float, float]:
        return self._models[label].residual_of(rows, 1)

    def residuals(self, span: int, terms: Array, term_labels: Array) -> Array:
        found = np.zeros((len(term_labels), 2))
        for label in np.unique(term_labels).tolist():
            own = term_labels == label
            found[own] = self._models[label].residuals(span, terms, np.ones_like(term_labels))[own]
        return found


def bag_model(corpus: Corpus) -> BagModel | BagModels:
    return BagModels(corpus) if len(corpus.task.views()) > 1 else BagModel(corpus)


def usual_accuracy_if_learned(corpus: Corpus, predictions: Array, rows: RowNumbers) -> float | None:
    """What a model of words gets on unseen rows, where another model's accuracy on `rows` is too good beside that.

    A better model halves the errors, or a little more. Only one that has seen the labels ends three in four.
    """
    wrong = ~corpus.task.is_right(predictions[rows], rows)
    if corpus.task.loss != "one" or min(len(rows), len(corpus.train)) < _ROWS_TO_COMPARE or wrong.mean() > 0.1:
        return None
    usual = float(corpus.task.is_right(BagModel(corpus).predictions(), corpus.train).mean())
    return usual if wrong.mean() < (1 - usual) / 4 and usual < 0.95 else None
