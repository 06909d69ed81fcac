"""Bag-of-words logistic regression, and the residuals that it leaves in the rows of a term."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from despur.core.arrays import Array, RowNumbers, RowsByLabels, argsort_descending, gather, inverse_index, sample
from despur.core.corpus.corpus import Corpus
from despur.core.threads import parallel
from despur.ext import logistic

_FOLDS = 5
_EPOCHS = 4
# A fold is fitted on a sample of its rows, which bounds the time on a large corpus.
_MAX_FITTED_ROWS = 100_000
# Words × labels. The commonest words are kept, which bounds the memory where there are many labels.
_MAX_WEIGHTS = 2_000_000
# Two accuracies are compared only if each is measured on this many rows.
_MIN_ROWS_TO_COMPARE = 200


@dataclass(frozen=True)
class Bags:
    """Rows as sets of binary features, in compressed sparse row form."""

    offsets: Array
    """Rows + 1: where each row starts in `features`."""
    features: Array
    feature_count: int

    def logits(self, rows: Array, weights: Array) -> Array:
        """Return rows × labels of logits, under weights from `fit_logistic`."""
        return logistic.logistic_logits(self.offsets, self.features, rows, weights)


def fit_logistic(bags: Bags, labels: Array, rows: Array, label_sizes: Array, learning_rate: float = 0.4) -> Array:
    """Fit each label against the rest, with the penalty that scikit-learn has at C = 1.

    Return (features + 1) × labels of weights. The last line is the bias.
    """
    weights = np.zeros((bags.feature_count + 1, len(label_sizes)), np.float32)
    weights[-1] = np.log(label_sizes / (label_sizes.sum() - label_sizes))
    squared_gradients = np.full_like(weights, 0.1)

    uses_all_rows = len(rows) == len(bags.offsets) - 1
    seen_features = bags.features if uses_all_rows else bags.features[gather(bags.offsets, rows)[0]]
    feature_counts = np.maximum(np.bincount(seen_features, minlength=bags.feature_count), 1)
    # A feature's penalty is spread over the rows that have it. The bias has none.
    decay = np.append(1 / feature_counts, 0).astype(np.float32)

    rng = np.random.default_rng(0)
    for _ in range(_EPOCHS):
        order = rng.permutation(rows)
        logistic.logistic_epoch(
            bags.offsets, bags.features, labels, order, weights, squared_gradients, decay, learning_rate
        )
    return weights


class BagModel:
    """A model of words that predicts each training row out of fold.

    Near-duplicates share a fold, and count as one row. In the residuals, y is 1 where a row has the label, and q is
    the label's predicted probability.
    """

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        row_counts = corpus.word_counts.rows
        self._feature_count = min(int((row_counts > 1).sum()), _MAX_WEIGHTS // len(corpus.classes))
        self._feature_of_word = inverse_index(argsort_descending(row_counts)[: self._feature_count], len(row_counts))

        groups = corpus.groups[corpus.train]
        self._row_weights = (1 / np.bincount(groups)[groups]).astype(np.float32)
        self._fold_of_row = np.random.default_rng(0).integers(_FOLDS, size=len(corpus), dtype=np.int8)[groups]
        self._fitted_folds = parallel(self._fit_fold, range(_FOLDS))

    def predictions(self) -> Array:
        """Return the out-of-fold prediction of each training row."""
        return self._logits.argmax(axis=1)

    def residuals(self, span: int, term_ids: Array, term_labels: Array) -> Array:
        """Return terms × 2: Σ(y − q) and Σ q(1 − q) over each term's rows, toward that term's label.

        `term_ids` has the term of `span` tokens that starts at each token. The weights of a term's own words are
        left out of q.
        """
        corpus = self._corpus

        def sums_of_fold(fold: int) -> Array:
            """Return the sums over the rows that one fold held out."""
            in_fold = self._fold_of_row == fold
            rows = corpus.train[in_fold]
            weights, logits = self._fitted_folds[fold]
            return logistic.sum_residuals(
                term_ids,
                span,
                term_labels,
                corpus.tokens.ids,
                self._feature_of_word,
                corpus.tokens.offsets,
                rows,
                corpus.task.targets[rows],
                self._row_weights[in_fold],
                logits,
                weights,
            )

        return np.sum(parallel(sums_of_fold, range(_FOLDS)), axis=0)

    def residual_of(self, rows: RowNumbers, label: int) -> tuple[float, float]:
        """Return Σ(y − q) and Σ q(1 − q) over any training rows. No word is left out of q."""
        indices = np.searchsorted(self._corpus.train, rows)
        probabilities = 1 / (1 + np.exp(-self._logits[indices, label].astype(np.float64)))
        row_weights = self._row_weights[indices]
        excess = row_weights @ (self._corpus.task.has(label, rows) - probabilities)
        variance = row_weights @ (probabilities * (1 - probabilities))
        return float(excess), float(variance)

    @cached_property
    def _logits(self) -> RowsByLabels:
        """The out-of-fold logits of the training rows."""
        logits = np.empty((len(self._fold_of_row), len(self._corpus.classes)), np.float32)
        for fold, (_, fold_logits) in enumerate(self._fitted_folds):
            logits[self._fold_of_row == fold] = fold_logits
        return logits

    def _fit_fold(self, fold: int) -> tuple[Array, Array]:
        """Return the weights that are fitted without a fold, and their logits for that fold's rows."""
        corpus = self._corpus
        rows = sample(corpus.train[self._fold_of_row != fold], _MAX_FITTED_ROWS, fold)
        held_out = corpus.train[self._fold_of_row == fold]
        weights = fit_logistic(self._bags(rows), corpus.task.targets[rows], np.arange(len(rows)), corpus.label_sizes)
        return weights, self._bags(held_out).logits(np.arange(len(held_out)), weights)

    def _bags(self, rows: Array) -> Bags:
        offsets, features = self._corpus.tokens.distinct(self._feature_of_word, rows)
        return Bags(offsets, features, self._feature_count)


class MultiLabelBagModel:
    """One binary `BagModel` for each label, where a row can have several."""

    def __init__(self, corpus: Corpus) -> None:
        self._models = [BagModel(corpus.viewed(label)) for label in range(len(corpus.classes))]

    def residuals(self, span: int, term_ids: Array, term_labels: Array) -> Array:
        """Return what `BagModel.residuals` does, with each term under the model of its label."""
        sums = np.zeros((len(term_labels), 2))
        for label in np.unique(term_labels).tolist():
            of_label = term_labels == label
            sums[of_label] = self._models[label].residuals(span, term_ids, np.ones_like(term_labels))[of_label]
        return sums

    def residual_of(self, rows: RowNumbers, label: int) -> tuple[float, float]:
        """Return what `BagModel.residual_of` does, under the model of that label."""
        return self._models[label].residual_of(rows, 1)


def fit_bag_model(corpus: Corpus) -> BagModel | MultiLabelBagModel:
    """Fit the kind of bag-of-words model that suits the corpus's task."""
    return MultiLabelBagModel(corpus) if len(corpus.task.views()) > 1 else BagModel(corpus)


def accuracy_if_memorised(corpus: Corpus, predictions: Array, rows: RowNumbers) -> float | None:
    """Return a bag-of-words model's out-of-fold accuracy, if `predictions` are too good on `rows` beside it.

    A better model halves the errors, or a little more. Only one that was trained on the rows ends three in four.
    Return None where there is no such sign.
    """
    is_wrong = ~corpus.task.is_right(predictions[rows], rows)
    if corpus.task.loss != "one" or min(len(rows), len(corpus.train)) < _MIN_ROWS_TO_COMPARE:
        return None
    error_rate = is_wrong.mean()
    if error_rate > 0.1:
        return None
    usual_accuracy = float(corpus.task.is_right(BagModel(corpus).predictions(), corpus.train).mean())
    is_too_good = error_rate < (1 - usual_accuracy) / 4 and usual_accuracy < 0.95
    return usual_accuracy if is_too_good else None
