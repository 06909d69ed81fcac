"""A score for each word of the model's vocabulary, and its outliers: the shape of the thesis's three filters."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from despur.core.arrays import Array, best_first, numbering
from despur.core.corpus.counts import Counts
from despur.core.corpus.stop_words import stop_words_among

from .candidates import Candidate, Query, Ranking
from .detector_input import DetectorInput


@dataclass(frozen=True, eq=False)
class Profile:
    method: str
    given: DetectorInput
    counts: Counts
    series: list[str]
    """A name for each line of scores: a label, or a cell of the confusion matrix."""
    labels: Array
    """The label that each series speaks for."""
    scores: Array
    """Series × words."""
    outliers: Literal["both sides", "above", "above in one series"]

    @cached_property
    def words(self) -> list[str]:
        spellings = self.given.corpus.tokens.vocabulary.spellings
        return [spellings[word] for word in self.given.model_words.tolist()]

    @cached_property
    def is_stop_word(self) -> Array:
        return stop_words_among(self.given.corpus.tokens.vocabulary, self.given.model_words)

    @cached_property
    def spread(self) -> tuple[Array, Array]:
        """Each series' mean and standard deviation, stop words included."""
        if not self.scores.size:
            return np.zeros(len(self.series)), np.zeros(len(self.series))
        return self.scores.mean(axis=1), self.scores.std(axis=1)

    def band(self, sigma: float) -> tuple[Array, Array]:
        mean, deviation = self.spread
        return mean - sigma * deviation if self.outliers == "both sides" else mean - np.inf, mean + sigma * deviation

    def beyond(self, sigma: float) -> Array:
        low, high = self.band(sigma)
        return (self.scores < low[:, None]) | (self.scores > high[:, None])

    def in_filter(self, sigma: float) -> Array:
        series = self.beyond(sigma).sum(axis=0)
        return (series == 1 if self.outliers == "above in one series" else series > 0) & ~self.is_stop_word

    def candidates(self, sigma: float, depth: int = 0) -> list[Candidate]:
        """All outliers, and the best `depth` words whether outliers or not."""
        if not self.scores.size:
            return []
        chosen, above = self.in_filter(sigma), self.scores > self.band(sigma)[1][:, None]
        series = np.where(above | ~above.any(axis=0), self.scores, -np.inf).argmax(axis=0)
        scores = self.scores[series, np.arange(len(series))]
        order = best_first(scores)
        order = order[~self.is_stop_word[order]]
        names, labels, rows = self.given.corpus.classes, self.labels[series], self.counts.rows
        totals = self.counts.total_rows
        return [
            Candidate(
                self.words[word],
                names[labels[word]],
                float(scores[word]),
                total,
                bool(chosen[word]),
                [],
                float(rows[word, labels[word]] / total),
            )
            for word in order[chosen[order] | (np.arange(len(order)) < depth)].tolist()
            for total in [max(int(totals[word]), 1)]
        ]

    def ranking(self, query: Query, note: str | None = None) -> Ranking:
        return Ranking(self.method, self.candidates(query.sigma, query.depth), note)


def model_terms(given: DetectorInput) -> Array:
    """Each token's place in the model's vocabulary, or -1."""
    tokens = given.corpus.tokens
    return tokens.translated(numbering(given.model_words, len(tokens.vocabulary)))


def model_counts(given: DetectorInput) -> Counts:
    return given.corpus.count_terms(model_terms(given), len(given.model_words))
