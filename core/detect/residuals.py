"""Whether the label follows a term where the rest of its rows would not have told it."""

import numpy as np

from despur.ext import counting, logistic

from ..arrays import Array, best_first, sample
from ..corpus.corpus import Corpus
from ..corpus.layers import Layer
from ..threads import parallel

FOLDS = 5
MOST_FITTED_ROWS = 200_000
_EPOCHS, _RATE = 4, 0.4
_MOST_WEIGHTS = 2_000_000


class BagModel:
    """Out-of-fold logistic models of the words of a row. Near-duplicates share a fold, and count as one row."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus, tokens, train = corpus, corpus.tokens, corpus.train
        row_counts, groups = corpus.word_counts.rows, corpus.groups[train]
        words = best_first(row_counts)[: min(int((row_counts > 1).sum()), _MOST_WEIGHTS // len(corpus.classes))]
        table = np.full(len(row_counts), -1)
        table[words] = np.arange(len(words))
        self._features, self._size = tokens.translated(table), len(words)
        self._shares = (1 / np.bincount(groups)[groups]).astype(np.float32)
        self._folds = np.random.default_rng(0).integers(FOLDS, size=len(corpus), dtype=np.int8)[groups]
        self._fitted = parallel(self._fit, range(FOLDS))

    def residuals(self, layer: Layer, terms: Array, term_labels: Array) -> Array:
        """Terms × 2: Σ(y − q) and Σ q(1 − q) toward each term's label."""
        corpus = self._corpus

        def add(fold: int) -> Array:
            inside = self._folds == fold
            rows, (weights, logits) = corpus.train[inside], self._fitted[fold]
            return logistic.sum_residuals(
                terms, layer.span, term_labels, self._features, corpus.tokens.offsets,
                rows, corpus.labels[rows], self._shares[inside], logits, weights,
            )  # fmt: skip

        return np.sum(parallel(add, range(FOLDS)), axis=0)

    def _fit(self, fold: int) -> tuple[Array, Array]:
        corpus, rng = self._corpus, np.random.default_rng(fold)
        rows = sample(corpus.train[self._folds != fold], MOST_FITTED_ROWS, fold)
        bounds, features = counting.distinct_by_row(self._features, corpus.tokens.offsets, rows, self._size)
        weights = np.zeros((self._size + 1, len(corpus.classes)), np.float32)
        weights[-1] = np.log(corpus.label_sizes / (len(corpus.train) - corpus.label_sizes))
        squares = np.full_like(weights, 0.1)
        # The penalty is scikit-learn's at C = 1, and spares the bias.
        decay = np.append(1 / np.maximum(np.bincount(features, minlength=self._size), 1), 0).astype(np.float32)
        for _ in range(_EPOCHS):
            logistic.logistic_epoch(bounds, features, corpus.labels[rows], rng.permutation(len(rows)), weights, squares, decay, _RATE)
        held_out = corpus.train[self._folds == fold]
        bounds, features = counting.distinct_by_row(self._features, corpus.tokens.offsets, held_out, self._size)
        return weights, logistic.logistic_logits(bounds, features, np.arange(len(held_out)), weights)
