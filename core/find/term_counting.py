"""Counts terms by label, and tests how far each leans: the figures that `TermStatistics` is made of."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from despur.core.arrays import Array, Labels, RowNumbers
from despur.core.corpus.association import upper_tails
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.counts import Counts

from .bag_model import BagModel, MultiLabelBagModel
from .discovery import DiscoveredTerm
from .sources import SourcePriors


class IndexedTokens(NamedTuple):
    """The corpus's tokens as the terms of one index."""

    term_ids: Array
    """For each token, the term that starts there, or -1."""
    term_count: int
    span: int
    """How many tokens each of its terms covers."""


class TermCounts(NamedTuple):
    """The figures of some terms. All but the last have one entry a term, and `TermStatistics` describes them."""

    labels: Array
    hits: Array
    rows: Array
    group_hits: Array
    groups: Array
    tails: Array
    excess: Array
    variance: Array
    priors: Array
    effective_hits: Array
    tails_by_label: Array
    """Terms × labels: every test that was made."""


@dataclass(frozen=True)
class TermCounter:
    """All that counting needs beside the terms. It is sent to each worker of a cluster once."""

    corpus: Corpus
    bag_model: BagModel | MultiLabelBagModel
    sources: SourcePriors | None
    """None where terms are compared with the whole corpus."""

    def count_indexed(self, indexed: IndexedTokens) -> TermCounts:
        """Count all the terms of one index."""
        counts = self.corpus.count_terms(indexed.term_ids, indexed.term_count, by_group=True)
        priors = self.sources.of_terms(indexed.term_ids, indexed.term_count) if self.sources else None
        return self._tested(counts, priors, partial(self.bag_model.residuals, indexed.span, indexed.term_ids))

    def count_discovered(self, discovered: DiscoveredTerm) -> TermCounts:
        """Count one discovered term. If what fills it tells more of the label than its presence does, that counts."""
        corpus = self.corpus
        rows = discovered.rows
        distinct_rows = _first_of_each_group(corpus, rows)
        rows_by_label = corpus.task.sizes(rows)[None]
        groups_by_label = corpus.task.sizes(distinct_rows)[None]
        totals = (np.array([len(rows)]), np.array([len(distinct_rows)]))
        counts = self._tested(
            Counts(rows_by_label, rows_by_label, groups_by_label, totals),
            self.sources.of_rows(rows) if self.sources else None,
            lambda labels: np.array([self.bag_model.residual_of(rows, labels[0])]),
        )
        if discovered.fillings is None:
            return counts

        fillings = discovered.fillings[np.searchsorted(rows, distinct_rows)]
        tail, z = _test_fillings(corpus, distinct_rows, fillings)
        if not tail < counts.tails[0]:
            return counts
        # The hits that would give the term's own label the same z.
        expected_hits = len(rows) * counts.priors
        effective_hits = np.minimum(expected_hits + z * np.sqrt(expected_hits * (1 - counts.priors)), len(rows))
        return counts._replace(
            tails=np.array([tail]),
            effective_hits=effective_hits,
            group_hits=effective_hits / len(rows) * len(distinct_rows),
        )

    def _tested(self, counts: Counts, priors: Array | None, residuals: Callable[[Labels], Array]) -> TermCounts:
        """Choose the label that each term leans to most, and return its figures for that label.

        `priors` is terms × labels, or None for the corpus's own. `residuals` gives terms × 2 for the chosen labels.
        """
        corpus = self.corpus
        if priors is None:
            group_priors = corpus.distinct_priors
            priors = np.broadcast_to(corpus.priors, counts.rows.shape)
        else:
            group_priors = priors
        # Copies of a row are one observation. Counted apart, a repeated row would make each of its terms significant.
        tails = corpus.task.tails(counts.groups, counts.total_groups, group_priors)
        labels = corpus.task.leans(counts.rows, counts.total_rows, priors).argmax(axis=1).astype(np.int32)
        chosen = (np.arange(len(labels)), labels)
        excess, variance = residuals(labels).T
        return TermCounts(
            labels=labels,
            hits=counts.rows[chosen],
            rows=counts.total_rows,
            group_hits=counts.groups[chosen],
            groups=counts.total_groups,
            tails=tails[chosen],
            excess=excess,
            variance=variance,
            priors=priors[chosen],
            effective_hits=counts.rows[chosen],
            tails_by_label=tails,
        )


def _first_of_each_group(corpus: Corpus, rows: RowNumbers) -> RowNumbers:
    """Return one of some training rows for each group of near-duplicates, in the order of the groups."""
    is_given = np.zeros(len(corpus), bool)
    is_given[rows] = True
    by_group = corpus.train_by_group[is_given[corpus.train_by_group]]
    return by_group[np.diff(corpus.groups[by_group], prepend=-1) != 0]


def _test_fillings(corpus: Corpus, rows: RowNumbers, fillings: Array) -> tuple[float, float]:
    """Return the tail and the z-score of the claim that a row's filling predicts its label.

    Each half of the rows says which label a filling leans to, and the other half tests that.
    """
    _, filling_ids = np.unique(fillings, return_inverse=True)
    in_first_half = np.random.default_rng(0).random(len(rows)) < 0.5
    has_label: Array = np.column_stack([corpus.task.has(label, rows) for label in range(len(corpus.classes))])
    tails = []
    excess = 0.0
    variance = 1e-9
    for is_fitted in (in_first_half, ~in_first_half):
        counts = np.zeros((filling_ids.max() + 1, has_label.shape[1]))
        np.add.at(counts, filling_ids[is_fitted], has_label[is_fitted])
        totals = np.bincount(filling_ids[is_fitted], minlength=len(counts))
        label_of_filling = corpus.task.leans(counts, totals, corpus.distinct_priors).argmax(axis=1)

        was_seen = counts.sum(axis=1) > 0
        tested = np.flatnonzero(~is_fitted & was_seen[filling_ids])
        predictions = label_of_filling[filling_ids[tested]]
        hits = has_label[tested, predictions].sum()
        priors = corpus.distinct_priors[predictions]
        mean_prior = priors.mean() if len(tested) else 0.5
        tails.append(upper_tails(np.array([hits]), np.array([len(tested)]), np.array([mean_prior]))[0])
        excess = excess + hits - priors.sum()
        variance += priors @ (1 - priors)
    # The better of two tests is taken, so its tail is doubled.
    return 2 * min(tails), excess / variance**0.5
