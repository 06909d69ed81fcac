"""A score for each word of the model's vocabulary, and its outliers: the shape of the thesis's three filters."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Self

import numpy as np

from despur.core.arrays import Array, Mask, argsort_descending, inverse_index
from despur.core.corpus.counts import Counts
from despur.core.corpus.stop_words import stop_words_among

from .candidates import Candidate, Query, Ranking
from .detector_input import DetectorInput


class OutlierRule(Enum):
    """Where a word's score must lie for a filter to take the word."""

    BOTH_SIDES = auto()
    """Above or below the band, in any series."""
    ABOVE = auto()
    """Above the band, in any series."""
    ABOVE_IN_ONE_SERIES = auto()
    """Above the band in exactly one series."""


@dataclass(frozen=True, eq=False)
class Profile:
    """One or more series of scores over the model's vocabulary, whose commonest word comes first."""

    method: str
    inputs: DetectorInput
    counts: Counts
    """Words × labels, in the training rows."""
    series: list[str]
    """A name for each line of scores: a label, or a cell of the confusion matrix."""
    labels: Array
    """The label that each series speaks for."""
    scores: Array
    """Series × words."""
    rule: OutlierRule

    @classmethod
    def by_label(cls, method: str, inputs: DetectorInput, counts: Counts, scores: Array, rule: OutlierRule) -> Self:
        """Make a profile that has one series for each label."""
        return cls(method, inputs, counts, list(inputs.corpus.classes), np.arange(len(scores)), scores, rule)

    @cached_property
    def words(self) -> list[str]:
        """The spelling of each word."""
        spellings = self.inputs.corpus.tokens.vocabulary.spellings
        return [spellings[word] for word in self.inputs.model_words.tolist()]

    @cached_property
    def is_stop_word(self) -> Mask:
        """Whether each word is a stop word."""
        return stop_words_among(self.inputs.corpus.tokens.vocabulary, self.inputs.model_words)

    @cached_property
    def _mean_and_deviation(self) -> tuple[Array, Array]:
        """Each series' mean and standard deviation, stop words included."""
        if not self.scores.size:
            return np.zeros(len(self.series)), np.zeros(len(self.series))
        return self.scores.mean(axis=1), self.scores.std(axis=1)

    def band(self, sigma: float) -> tuple[Array, Array]:
        """Return each series' lower and upper limit for an ordinary score. The lower one may be -inf."""
        mean, deviation = self._mean_and_deviation
        low = mean - sigma * deviation if self.rule is OutlierRule.BOTH_SIDES else mean - np.inf
        return low, mean + sigma * deviation

    def is_outlier(self, sigma: float) -> Mask:
        """Return series × words: whether each score is outside its band."""
        low, high = self.band(sigma)
        return (self.scores < low[:, None]) | (self.scores > high[:, None])

    def in_filter(self, sigma: float) -> Mask:
        """Return whether the filter takes each word: it is an outlier by the rule, and no stop word."""
        outlying_series = self.is_outlier(sigma).sum(axis=0)
        meets_rule = outlying_series == 1 if self.rule is OutlierRule.ABOVE_IN_ONE_SERIES else outlying_series > 0
        return meets_rule & ~self.is_stop_word

    def candidates(self, sigma: float, depth: int = 0) -> list[Candidate]:
        """Return the words that the filter takes, and the best `depth` words whether it takes them or not."""
        if not self.scores.size:
            return []
        in_filter = self.in_filter(sigma)
        _, high = self.band(sigma)
        is_above = self.scores > high[:, None]
        # A word is listed for its best series, among those where it is above the band if there are any.
        is_eligible = is_above | ~is_above.any(axis=0)
        best_series = np.where(is_eligible, self.scores, -np.inf).argmax(axis=0)
        scores = self.scores[best_series, np.arange(len(best_series))]
        labels = self.labels[best_series]

        order = argsort_descending(scores)
        order = order[~self.is_stop_word[order]]
        is_listed = in_filter[order] | (np.arange(len(order)) < depth)
        total_rows = self.counts.total_rows
        candidates = []
        for word in order[is_listed].tolist():
            rows = max(int(total_rows[word]), 1)
            candidates.append(
                Candidate(
                    term=self.words[word],
                    label=self.inputs.corpus.classes[labels[word]],
                    score=float(scores[word]),
                    rows=rows,
                    significant=bool(in_filter[word]),
                    label_share=float(self.counts.rows[word, labels[word]] / rows),
                )
            )
        return candidates

    def ranking(self, query: Query, note: str | None = None) -> Ranking:
        """Return the candidates at the query's sigma and depth."""
        return Ranking(self.method, self.candidates(query.sigma, query.depth), note)


def model_word_ids(inputs: DetectorInput) -> Array:
    """Return each token's place in the model's vocabulary, or -1."""
    tokens = inputs.corpus.tokens
    return tokens.translated(inverse_index(inputs.model_words, len(tokens.vocabulary)))


def model_word_counts(inputs: DetectorInput) -> Counts:
    """Count each word of the model's vocabulary in the training rows of each label."""
    return inputs.corpus.count_terms(model_word_ids(inputs), len(inputs.model_words))
