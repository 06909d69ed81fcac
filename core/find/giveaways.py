"""How well the label is predicted from something other than the meaning of the text."""

from dataclasses import dataclass

import numpy as np

from despur.core.arrays import Array, argsort_descending, inverse_index, offsets_of, row_sums, sample
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.tokenizer import Kind, Shape
from despur.core.corpus.tokens import Tokens
from despur.core.models.heads import head_for

from .bag_model import Bags, fit_logistic

# The models are fitted on a sample of this many training rows, and tested on half as many test rows.
MAX_ROWS = 40_000
# With fewer test rows, no accuracy on them is given.
_MIN_TEST_ROWS = 50
_FOLDS = 4
_LEARNING_RATE = 0.15
# How many of the commonest signs are each a surface feature.
_MAX_SIGNS = 30
# How many words of a field its model may have.
_MAX_FIELD_WORDS = 100_000


@dataclass(frozen=True)
class PartialInputScore:
    """The accuracy of a model that sees only part of each row, such as its length."""

    accuracy: float
    """Out of fold, on training rows."""
    test_accuracy: float | None
    majority: float
    """The accuracy of always saying the commonest label."""
    rows: int
    """The training rows that it was measured on."""

    @property
    def predicts(self) -> bool:
        """Whether it removes a tenth of the majority label's mistakes, beyond chance."""
        standard_error = (self.majority * (1 - self.majority) / self.rows) ** 0.5
        return self.accuracy - self.majority > max(0.1 * (1 - self.majority), 3 * standard_error)


class PartialInputModels:
    """Fits a small logistic model to each set of features, on a sample of the rows if there are very many.

    `rows` has the sampled training rows, and then the sampled test rows. Where a row can have several labels, the
    commonest one is predicted.
    """

    def __init__(self, corpus: Corpus) -> None:
        corpus = corpus.viewed(int(corpus.label_sizes.argmax()))
        train = sample(corpus.train, MAX_ROWS)
        test = sample(corpus.test, MAX_ROWS // 2)
        if len(test) < _MIN_TEST_ROWS:
            test = test[:0]
        self.rows = np.append(train, test)
        self._corpus = corpus
        self._train_size = len(train)
        self._task = corpus.task.take(self.rows)
        self._tokens = corpus.tokens.take(self.rows)
        # Near-duplicates share a fold.
        _, groups = np.unique(corpus.groups[train], return_inverse=True)
        self._fold_of_row = np.random.default_rng(0).integers(_FOLDS, size=len(train))[groups]

    def score_length(self) -> PartialInputScore:
        """Score a model of the number of tokens."""
        return self.score_columns([_length_bins(self._tokens)])

    def score_surface(self) -> PartialInputScore:
        """Score a model of the length, and of the counts of links, signs, numbers, capitals and the like."""
        return self.score_columns([_length_bins(self._tokens), *_surface_columns(self._tokens)])

    def score_columns(self, columns: list[Array]) -> PartialInputScore:
        """Score a model of some categorical columns. Each holds a small whole number for each of `rows`."""
        first_features = offsets_of(np.array([column.max(initial=0) + 1 for column in columns]))
        features = (np.column_stack(columns) + first_features[:-1]).astype(np.int32).ravel()
        offsets = np.arange(len(self.rows) + 1) * len(columns)
        return self._score(Bags(offsets, features, int(first_features[-1])))

    def score_field(self, field: int) -> PartialInputScore:
        """Score a model of the words of one field, such as the hypothesis without its premise."""
        vocabulary = self._tokens.vocabulary
        is_usable = (vocabulary.fields == field) & (self._corpus.word_counts.rows > 1)
        words = np.flatnonzero(is_usable)[:_MAX_FIELD_WORDS]
        offsets, features = self._tokens.distinct(inverse_index(words, len(vocabulary)))
        return self._score(Bags(offsets, features, len(words)))

    def _score(self, bags: Bags) -> PartialInputScore:
        """Cross-validate on the training rows, and then fit on them all for the test rows."""
        train = np.arange(self._train_size)
        test = np.arange(self._train_size, len(self.rows))
        right = 0
        for fold in range(_FOLDS):
            in_fold = self._fold_of_row == fold
            right += self._count_right(bags, train[~in_fold], train[in_fold])
        return PartialInputScore(
            accuracy=right / len(train),
            test_accuracy=self._count_right(bags, train, test) / len(test) if len(test) else None,
            majority=float(self._task.sizes(train).max() / len(train)),
            rows=len(train),
        )

    def _count_right(self, bags: Bags, fitted_rows: Array, held_out: Array) -> int:
        """Fit on some rows, and count the right predictions for others."""
        weights = fit_logistic(bags, self._task.targets, fitted_rows, self._corpus.label_sizes, _LEARNING_RATE)
        predictions = head_for(self._task).decide(bags.logits(held_out, weights))
        return int(self._task.is_right(predictions, held_out).sum())


def _length_bins(tokens: Tokens) -> Array:
    """Return each row's length on a log scale, with four bins to a doubling."""
    return np.round(4 * np.log2(tokens.lengths + 1)).astype(np.int64)


def _surface_columns(tokens: Tokens) -> list[Array]:
    """Return each row's count, on a log scale, of each kind of token, each use of capitals and each common sign."""
    kinds = tokens.vocabulary.kinds
    sign_counts = np.bincount(tokens.ids, minlength=len(kinds)) * (kinds == Kind.SIGN)
    common_signs = argsort_descending(sign_counts)[: min(_MAX_SIGNS, np.count_nonzero(sign_counts))]
    masks = [kinds[tokens.ids] == kind for kind in Kind if kind != Kind.WORD]
    masks += [tokens.shapes == shape for shape in Shape]
    masks += [tokens.ids == sign for sign in common_signs]
    return [np.ceil(np.log2(row_sums(mask, tokens.offsets) + 1)).astype(np.int64) for mask in masks]
