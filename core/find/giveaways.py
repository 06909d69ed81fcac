"""How well the label is predicted from something other than the meaning of the text."""

from dataclasses import dataclass

import numpy as np

from despur.core.arrays import Array, best_first, numbering, offsets_of, row_sums, sample
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.tokenizer import Kind, Shape
from despur.core.corpus.tokens import Tokens
from despur.core.models.heads import head_for

from .bag_model import Bags, fit_logistic

MOST_ROWS = 40_000
_FOLDS, _LEAST_TEST_ROWS, _SYMBOLS = 4, 50, 30


@dataclass(frozen=True)
class Predictor:
    accuracy: float
    """Out of fold, on training rows."""
    test_accuracy: float | None
    majority: float
    rows: int

    @property
    def predicts(self) -> bool:
        """Whether it removes a tenth of the majority label's mistakes, beyond chance."""
        gain = self.accuracy - self.majority
        return gain > max(0.1 * (1 - self.majority), 3 * (self.majority * (1 - self.majority) / self.rows) ** 0.5)


class Giveaways:
    """Fits a small logistic model to each set of features, on a sample of the rows if there are very many."""

    def __init__(self, corpus: Corpus) -> None:
        corpus = corpus.viewed(int(corpus.label_sizes.argmax()))
        train, test = sample(corpus.train, MOST_ROWS), sample(corpus.test, MOST_ROWS // 2)
        self.rows = np.append(train, test if len(test) >= _LEAST_TEST_ROWS else test[:0])
        self._corpus, self._train = corpus, len(train)
        self._task, self._tokens = corpus.task.take(self.rows), corpus.tokens.take(self.rows)
        groups = np.unique(corpus.groups[train], return_inverse=True)[1]
        self._folds = np.random.default_rng(0).integers(_FOLDS, size=len(train))[groups]

    def of_length(self) -> Predictor:
        return self.of_columns([_binned(self._tokens.lengths)])

    def of_surface(self) -> Predictor:
        return self.of_columns([_binned(self._tokens.lengths), *_surface_columns(self._tokens)])

    def of_columns(self, columns: list[Array]) -> Predictor:
        """Each column holds a small whole number for each of `rows`."""
        starts = offsets_of(np.array([column.max(initial=0) + 1 for column in columns]))
        features = (np.column_stack(columns) + starts[:-1]).astype(np.int32).ravel()
        return self._score(Bags(np.arange(len(self.rows) + 1) * len(columns), features, int(starts[-1])))

    def of_field(self, field: int) -> Predictor:
        vocabulary = self._tokens.vocabulary
        words = np.flatnonzero((vocabulary.fields == field) & (self._corpus.word_counts.rows > 1))[:100_000]
        return self._score(Bags(*self._tokens.distinct(numbering(words, len(vocabulary))), len(words)))

    def _score(self, bags: Bags) -> Predictor:
        train, test = np.arange(self._train), np.arange(self._train, len(self.rows))

        def correct(fitted: Array, tried: Array) -> int:
            weights = fit_logistic(bags, self._task.targets, fitted, self._corpus.label_sizes, rate=0.15)
            return int(self._task.is_right(head_for(self._task).decide(bags.logits(tried, weights)), tried).sum())

        hits = sum(correct(train[self._folds != fold], train[self._folds == fold]) for fold in range(_FOLDS))
        majority = self._task.sizes(train).max() / len(train)
        return Predictor(
            hits / len(train), correct(train, test) / len(test) if len(test) else None, float(majority), len(train)
        )


def _binned(counts: Array) -> Array:
    return np.round(4 * np.log2(counts + 1)).astype(np.int64)


def _surface_columns(tokens: Tokens) -> list[Array]:
    kinds = tokens.vocabulary.kinds
    signs = np.bincount(tokens.ids, minlength=len(kinds)) * (kinds == Kind.SIGN)
    marks = [
        *(kinds[tokens.ids] == kind for kind in Kind if kind != Kind.WORD),
        *(tokens.shapes == shape for shape in Shape),
        *(tokens.ids == sign for sign in best_first(signs)[: min(_SYMBOLS, np.count_nonzero(signs))]),
    ]
    return [np.ceil(np.log2(row_sums(mark, tokens.offsets) + 1)).astype(np.int64) for mark in marks]
