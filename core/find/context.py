"""How firmly a term belongs to the text around it.

A word with a meaning has usual neighbours and comes with words of its topic. A marker, a footer or an artefact of
collection does not: its rows are as unlike one another as any rows of its label.
"""

from functools import partial
from operator import call
from typing import Any

import numpy as np
from scipy import sparse

from despur.core.arrays import Array, blocks, offsets_of, ranges
from despur.core.corpus.tokens import Tokens
from despur.core.threads import parallel

from .term_statistics import Places, TermStatistics

_MOST_OCCURRENCES = 100
_MOST_ROW_TOKENS, _BLOCK_WORDS = 3_000_000, 1_000_000
# So many imaginary ones, which show nothing, keep a rare term from belonging by luck.
_PRIOR_PAIRS, _PRIOR_NEIGHBOURS = 5, 30


def belonging(statistics: TermStatistics, terms: Array) -> Array:
    """For each term, the log of how much its neighbours repeat and its rows resemble one another, beyond chance.
    It is near 0 for a term that was dropped into its rows at random.
    """
    places = _one_a_group(statistics, statistics.locate(terms))
    labels, words = statistics.labels[terms], _words_by_row(statistics)
    by_label = _summed(statistics.corpus.task.strata[statistics.sample_rows], len(statistics.corpus.classes), words)
    measures = (
        partial(_cohesion, statistics, places, labels, words),
        partial(_neighbours, statistics, places, labels, by_label),
    )
    return np.maximum(parallel(call, measures), 0).sum(axis=0)


def _one_a_group(statistics: TermStatistics, places: Places) -> Places:
    """A random few of each term's occurrences, no two in near-duplicates."""
    surplus = np.bincount(places.terms)[places.terms] / (10 * _MOST_OCCURRENCES)
    places = places.take(np.flatnonzero(np.random.default_rng(0).random(len(surplus)) * surplus < 1))
    groups = statistics.corpus.groups[statistics.sample_rows[places.rows]]
    places = places.take(np.unique(places.terms.astype(np.int64) << 32 | groups, return_index=True)[1])
    places = places.take(np.argsort(places.terms + np.random.default_rng(0).random(len(places.terms))))
    fitting = _MOST_ROW_TOKENS / max(statistics.sample.lengths.mean(), 1) / max(len(np.unique(places.terms)), 1)
    return places.take(np.flatnonzero(_rank_in_run(places.terms) < np.clip(2 * fitting, 20, _MOST_OCCURRENCES)))


def _neighbours(statistics: TermStatistics, places: Places, labels: Array, by_label: Any) -> Array:
    """A Pólya urn over the words on either side, which starts from the label's own frequencies."""
    tokens = statistics.sample
    inner = places.take(
        np.flatnonzero((places.starts > tokens.offsets[places.rows]) & (places.stops < tokens.offsets[places.rows + 1]))
    )
    evidence, totals = np.zeros(len(labels)), by_label.sum(axis=1)
    for positions in (inner.starts - 1, inner.stops) if len(inner.terms) else ():
        keys = np.sort(inner.terms.astype(np.int64) << 32 | tokens.ids[positions])
        terms, words = keys >> 32, keys & 0xFFFFFFFF
        chance = (by_label[labels[terms], words] + 0.01) / (totals[labels[terms]] + 1)
        odds = (_rank_in_run(keys) / chance + _PRIOR_NEIGHBOURS) / (_rank_in_run(terms) + _PRIOR_NEIGHBOURS)
        evidence += np.bincount(terms, np.log(odds), len(labels))
    return evidence / (2 * np.bincount(inner.terms, minlength=len(labels)) + 2)


def _cohesion(statistics: TermStatistics, places: Places, labels: Array, words: Any) -> Array:
    corpus, row_counts = statistics.corpus, statistics.corpus.word_counts.rows
    weighted = words.sign() @ sparse.diags_array(
        np.log(len(corpus.train) / np.maximum(row_counts, 1)) * (row_counts > 1)
    )
    distinct = np.unique(corpus.groups[statistics.sample_rows], return_index=True)[1]
    usual, usual_pairs = _cosines(
        weighted[distinct], corpus.task.strata[statistics.sample_rows[distinct]], len(corpus.classes)
    )
    # In long rows, the words of every term's rows at once would not fit in memory.
    sizes = np.bincount(places.terms, np.diff(weighted.indptr)[places.rows], len(labels)).astype(np.int64)
    bounds = np.searchsorted(places.terms, np.arange(len(labels) + 1))
    alike, pairs = np.sum(
        [
            _among_other_words(
                statistics.sample, weighted, places.take(np.arange(*bounds[[own.start, own.stop]])), len(labels)
            )
            for own in blocks(offsets_of(sizes), _BLOCK_WORDS)
        ],
        axis=0,
    )
    expected = np.maximum(usual / np.maximum(usual_pairs, 1), 1e-6)[labels]
    return np.log((np.maximum(alike, 0) / expected + _PRIOR_PAIRS) / (pairs + _PRIOR_PAIRS))


def _among_other_words(tokens: Tokens, weighted: Any, places: Places, count: int) -> tuple[Array, Array]:
    rows, spans = weighted[places.rows], places.stops - places.starts
    own = (np.repeat(np.arange(len(spans)), spans), tokens.ids[ranges(places.starts, spans)])
    others = rows - rows * sparse.csr_array((np.ones(spans.sum()), own), rows.shape).sign()
    return _cosines(others, places.terms, count)


def _cosines(rows: Any, owners: Array, count: int) -> tuple[Array, Array]:
    """For each owner, the sum of the cosines between all pairs of its rows, and the number of pairs."""
    norms = np.sqrt((rows * rows).sum(axis=1))
    sums = _summed(owners, count, sparse.diags_array(1 / np.maximum(norms, 1e-9)) @ rows)
    sizes = np.bincount(owners, minlength=count)
    return (sums * sums).sum(axis=1) - np.bincount(owners, norms > 0, count), sizes * (sizes - 1.0)


def _words_by_row(statistics: TermStatistics) -> Any:
    tokens = statistics.sample
    words = sparse.csr_array(
        (np.ones(len(tokens.ids)), tokens.ids, tokens.offsets), (len(tokens), len(tokens.vocabulary)), copy=True
    )
    words.sum_duplicates()
    return words


def _summed(owners: Array, count: int, rows: Any) -> Any:
    sums = sparse.csr_array((np.ones(len(owners)), (owners, np.arange(len(owners)))), (count, len(owners))) @ rows
    sums.sum_duplicates()
    return sums


def _rank_in_run(ordered: Array) -> Array:
    return np.arange(len(ordered)) - np.searchsorted(ordered, ordered)
