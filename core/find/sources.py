"""Each term's labels by chance, given the sources of its rows. A term that only marks a source then leans to none."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from despur.core.arrays import Array, RowNumbers, TokenIds, best_first
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.counts import count_terms

_MOST_SOURCES, _SMOOTHING, _SETTLES = 30, 2, 0.95


@dataclass(frozen=True)
class SourcePriors:
    corpus: Corpus
    sources: Array
    """For each row. The smaller sources count as one."""
    priors: Array
    """Sources × labels."""

    @classmethod
    def of(cls, corpus: Corpus) -> Self | None:
        """None where the source all but settles the label, and so leaves nothing to compare within it."""
        if corpus.sources is None:
            return None
        ranks = np.argsort(
            best_first(np.bincount(corpus.sources.codes[corpus.train], minlength=len(corpus.sources.names)))
        )
        sources = np.minimum(ranks, _MOST_SOURCES)[corpus.sources.codes].astype(np.int32)
        sizes = np.array(
            [corpus.task.sizes(corpus.train[sources[corpus.train] == own]) for own in range(sources.max() + 1)]
        )
        if sizes.max(axis=1).sum() > _SETTLES * len(corpus.train) > corpus.label_sizes.max():
            return None
        smoothed = sizes + _SMOOTHING * corpus.priors
        return cls(
            corpus, sources, smoothed / (np.bincount(sources[corpus.train], minlength=len(sizes)) + _SMOOTHING)[:, None]
        )

    def of_terms(self, terms: TokenIds, size: int) -> Array:
        train = self.corpus.train
        counts = (
            count_terms(terms, size, self.corpus.tokens.offsets, train, self.sources[train], len(self.priors)).rows
            + 1e-9
        )
        return counts @ self.priors / counts.sum(axis=1, keepdims=True)

    def of_rows(self, rows: RowNumbers) -> Array:
        return self.priors[self.sources[rows]].mean(axis=0, keepdims=True)
