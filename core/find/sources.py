"""Each term's labels by chance, given the sources of its rows. A term that only marks a source then leans to none."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from despur.core.arrays import Array, RowNumbers, TokenIds, argsort_descending
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.counts import count_terms

# This many of the largest sources keep their own priors, and the rest count as one.
_MAX_SOURCES = 30
# So many imaginary rows with the corpus's priors are added to each source.
_PRIOR_ROWS = 2
# The source settles the label if each source's commonest label gives over this accuracy.
_SETTLING_ACCURACY = 0.95


@dataclass(frozen=True)
class SourcePriors:
    """The share of each label in the training rows of each source."""

    corpus: Corpus
    sources: Array
    """The source of each row, numbered from the largest. The smaller sources count as one."""
    priors: Array
    """Sources × labels."""

    @classmethod
    def of(cls, corpus: Corpus) -> Self | None:
        """Count the labels of each source.

        Return None without sources, or where the source all but settles the label and so leaves nothing to compare
        within it.
        """
        if corpus.sources is None:
            return None
        train = corpus.train
        source_sizes = np.bincount(corpus.sources.codes[train], minlength=len(corpus.sources.names))
        size_ranks = np.argsort(argsort_descending(source_sizes))
        sources = np.minimum(size_ranks, _MAX_SOURCES)[corpus.sources.codes].astype(np.int32)
        counts = np.array([corpus.task.sizes(train[sources[train] == source]) for source in range(sources.max() + 1)])

        right_by_source = counts.max(axis=1).sum()
        right_by_majority = corpus.label_sizes.max()
        if right_by_source > _SETTLING_ACCURACY * len(train) > right_by_majority:
            return None
        smoothed_counts = counts + _PRIOR_ROWS * corpus.priors
        smoothed_sizes = np.bincount(sources[train], minlength=len(counts)) + _PRIOR_ROWS
        return cls(corpus, sources, smoothed_counts / smoothed_sizes[:, None])

    def of_terms(self, term_ids: TokenIds, term_count: int) -> Array:
        """Return terms × labels: the mean of the sources' priors over each term's training rows."""
        train = self.corpus.train
        offsets = self.corpus.tokens.offsets
        counts = count_terms(term_ids, term_count, offsets, train, self.sources[train], len(self.priors))
        rows_by_source = counts.rows + 1e-9
        return rows_by_source @ self.priors / rows_by_source.sum(axis=1, keepdims=True)

    def of_rows(self, rows: RowNumbers) -> Array:
        """Return 1 × labels: the mean of the sources' priors over some rows."""
        return self.priors[self.sources[rows]].mean(axis=0, keepdims=True)
