"""Every term of the training rows with its counts: what the statistical detectors score."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Array, gather, offsets_of, sample
from ..corpus.association import discovery_threshold, z_score
from ..corpus.corpus import Corpus
from ..corpus.rows import Rows
from ..corpus.tokens import Tokens, translate
from ..features.feature import Feature
from ..features.term_index import TermIndex, term_indexes
from ..progress import Progress
from .bag_model import BagModel

# Folding and context compare terms row by row, which a sample of this many tokens does well enough.
MOST_COMPARED_TOKENS = 4_000_000


@dataclass(frozen=True)
class Places:
    """Occurrences in the sample: which of the asked terms, from which token to which, and in which row."""

    terms: Array
    starts: Array
    stops: Array
    rows: Array

    def take(self, chosen: Array) -> "Places":
        return Places(self.terms[chosen], self.starts[chosen], self.stops[chosen], self.rows[chosen])


@dataclass(frozen=True, eq=False)
class TermStatistics:
    """Each array has one entry a term, index after index, and speaks of the label that the term leans to most."""

    corpus: Corpus
    indexes: list[TermIndex]
    threshold: float
    """The largest tail that is a discovery."""
    labels: Array
    hits: Array
    rows: Array
    group_hits: Array
    groups: Array
    """As `hits` and `rows`, with near-duplicates counted once."""
    tails: Array
    excess: Array
    variance: Array
    """The sums behind the residual."""

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def starts(self) -> Array:
        return offsets_of(np.array([index.size for index in self.indexes]))

    @cached_property
    def priors(self) -> Array:
        return self.corpus.priors[self.labels]

    @property
    def significant(self) -> Array:
        return self.tails <= self.threshold

    @property
    def residual(self) -> Array:
        return self.excess / np.sqrt(self.variance + 1)

    @property
    def beyond_its_words(self) -> Array:
        """How many deviations more a phrase leans to its label than any much commoner word of it. Others have inf."""
        found = np.full(len(self), np.inf)
        for index, start in zip(self.indexes, self.starts, strict=False):
            own = slice(start, start + index.size)
            for words in () if index.words is None else index.words.T:
                lean = z_score(self.hits[own], self.rows[own], self.hits[words] / np.maximum(self.rows[words], 1))
                explains = (self.labels[words] == self.labels[own]) & (self.rows[words] > 2 * self.rows[own])
                found[own] = np.minimum(found[own], np.where(explains, lean, np.inf))
        return found

    @cached_property
    def sample_rows(self) -> Array:
        lengths = self.corpus.tokens.lengths[self.corpus.train]
        return sample(self.corpus.train, int(MOST_COMPARED_TOKENS / max(lengths.mean(), 1)) + 1)

    @cached_property
    def sampled(self) -> Rows:
        return self.corpus.rows.take(self.sample_rows)

    @property
    def sample(self) -> Tokens:
        return self.sampled.tokens

    @cached_property
    def _sample_indexes(self) -> list[Array]:
        positions = gather(self.corpus.tokens.offsets, self.sample_rows)[0]
        return [index.terms()[positions] for index in self.indexes]

    def locate(self, terms: Array) -> Places:
        numbers, found = np.full(len(self), -1), []
        numbers[terms] = np.arange(len(terms))
        for index, start, own in zip(self.indexes, self.starts, self._sample_indexes, strict=False):
            asked = translate(own, numbers[start : start + index.size])
            starts = np.flatnonzero(asked >= 0)
            found.append((asked[starts], starts, starts + index.span, self.sample.rows_of(starts)))
        return Places(*map(np.concatenate, zip(*found, strict=True)))

    def feature(self, term: int) -> Feature:
        at = int(np.searchsorted(self.starts, term, side="right")) - 1
        return self.indexes[at].describe(term - int(self.starts[at]))

    def spelling(self, term: int) -> str:
        return self.feature(term).spelling


def term_statistics(corpus: Corpus, progress: Progress) -> TermStatistics:
    progress("Finding stems and phrases", None)
    indexes = term_indexes(corpus)
    progress("Fitting the words of each row", None)
    bag, columns, all_tails = BagModel(corpus), [], []
    for number, index in enumerate(indexes):
        progress("Counting terms", number / len(indexes))
        *own, tails = _measure(corpus, index, bag)
        columns.append(own)
        all_tails.append(tails[tails < 1])
    tests = sum(index.size for index in indexes) * len(corpus.classes)
    threshold = discovery_threshold(np.concatenate(all_tails), tests)
    return TermStatistics(corpus, indexes, threshold, *map(np.concatenate, zip(*columns, strict=True)))


def _measure(corpus: Corpus, index: TermIndex, bag: BagModel) -> list[Array]:
    """An index's columns of the statistics, and then its tails for every label."""
    terms = index.terms()
    counts = corpus.count_terms(terms, index.size, by_group=True)
    # Copies of a row are one observation. Counted apart, a repeated row would make each of its terms significant.
    tails, rows = corpus.task.tails(counts.groups, corpus.distinct_priors), counts.rows.sum(axis=1)
    labels = corpus.task.leans(counts.rows, corpus.priors).argmax(axis=1).astype(np.int32)
    own = np.arange(index.size), labels
    excess, variance = bag.residuals(index, terms, labels).T
    return [
        labels,
        counts.rows[own],
        rows,
        counts.groups[own],
        counts.groups.sum(axis=1),
        tails[own],
        excess,
        variance,
        tails,
    ]
