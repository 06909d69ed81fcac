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

from .term_statistics import TermOccurrences, TermStatistics

# How many occurrences of a term are measured.
_MAX_OCCURRENCES = 100
# Fewer are measured where the rows of all the terms would hold much more than this many tokens.
_TOKEN_BUDGET = 3_000_000
# That budget never cuts a term's occurrences below this.
_MIN_OCCURRENCES = 20
# In long rows, the words of every term's rows at once would not fit in memory, so they are taken in blocks.
_BLOCK_WORDS = 1_000_000
# So many imaginary pairs of rows, which show nothing, keep a rare term's rows from looking alike by luck.
_PRIOR_PAIRS = 5
# So many imaginary neighbours do the same for the words beside it.
_PRIOR_NEIGHBOURS = 30

SparseMatrix = Any
"""A SciPy sparse array, for which there are no type stubs."""


def context_fit(statistics: TermStatistics, terms: Array) -> Array:
    """Return, for each term, the log of how much its neighbours repeat and its rows are alike, beyond chance.

    It is near 0 for a term that was dropped into its rows at random.
    """
    corpus = statistics.corpus
    occurrences = _subsampled(statistics, statistics.locate(terms))
    labels = statistics.labels[terms]
    word_counts = _word_counts(statistics.sample_tokens)
    counts_by_label = _sums_by_key(word_counts, corpus.task.strata[statistics.sample_rows], len(corpus.classes))
    measures = (
        partial(_row_cohesion, statistics, occurrences, labels, word_counts),
        partial(_neighbour_repetition, statistics.sample_tokens, occurrences, labels, counts_by_label),
    )
    return np.maximum(parallel(call, measures), 0).sum(axis=0)


def _subsampled(statistics: TermStatistics, occurrences: TermOccurrences) -> TermOccurrences:
    """Return a random few of each term's occurrences, no two of them in near-duplicates. They are sorted by term."""
    # Thin out the very common terms first, so that the sorts below are cheap.
    surplus = np.bincount(occurrences.terms)[occurrences.terms] / (10 * _MAX_OCCURRENCES)
    draws = np.random.default_rng(0).random(len(surplus))
    occurrences = occurrences.take(np.flatnonzero(draws * surplus < 1))

    groups = statistics.corpus.groups[statistics.sample_rows[occurrences.rows]]
    _, first_in_group = np.unique(occurrences.terms.astype(np.int64) << 32 | groups, return_index=True)
    occurrences = occurrences.take(first_in_group)

    # Adding a fraction shuffles the occurrences within each term.
    fractions = np.random.default_rng(0).random(len(occurrences.terms))
    occurrences = occurrences.take(np.argsort(occurrences.terms + fractions))

    mean_length = max(statistics.sample_tokens.lengths.mean(), 1)
    term_count = max(len(np.unique(occurrences.terms)), 1)
    rows_per_term = _TOKEN_BUDGET / mean_length / term_count
    limit = np.clip(2 * rows_per_term, _MIN_OCCURRENCES, _MAX_OCCURRENCES)
    return occurrences.take(np.flatnonzero(_rank_in_run(occurrences.terms) < limit))


def _neighbour_repetition(
    tokens: Tokens, occurrences: TermOccurrences, labels: Array, counts_by_label: SparseMatrix
) -> Array:
    """Return each term's mean log likelihood ratio that the words on either side of it repeat.

    A Pólya urn, which starts from the word frequencies of the term's label, is set against those frequencies alone.
    `counts_by_label` is labels × words.
    """
    has_left = occurrences.starts > tokens.offsets[occurrences.rows]
    has_right = occurrences.stops < tokens.offsets[occurrences.rows + 1]
    inner = occurrences.take(np.flatnonzero(has_left & has_right))
    log_ratios = np.zeros(len(labels))
    if not len(inner.terms):
        return log_ratios

    label_totals = counts_by_label.sum(axis=1)
    for neighbour_positions in (inner.starts - 1, inner.stops):
        keys = np.sort(inner.terms.astype(np.int64) << 32 | tokens.ids[neighbour_positions])
        terms = keys >> 32
        words = keys & 0xFFFFFFFF
        frequencies = (counts_by_label[labels[terms], words] + 0.01) / (label_totals[labels[terms]] + 1)
        earlier_repeats = _rank_in_run(keys)
        earlier_neighbours = _rank_in_run(terms)
        ratios = (earlier_repeats / frequencies + _PRIOR_NEIGHBOURS) / (earlier_neighbours + _PRIOR_NEIGHBOURS)
        log_ratios += np.bincount(terms, np.log(ratios), len(labels))
    return log_ratios / (2 * np.bincount(inner.terms, minlength=len(labels)) + 2)


def _row_cohesion(
    statistics: TermStatistics, occurrences: TermOccurrences, labels: Array, word_counts: SparseMatrix
) -> Array:
    """Return, for each term, the log of its rows' mean cosine over the mean cosine of all rows of its label."""
    corpus = statistics.corpus
    term_count = len(labels)
    row_counts = corpus.word_counts.rows
    idf = np.log(len(corpus.train) / np.maximum(row_counts, 1)) * (row_counts > 1)
    vectors = word_counts.sign() @ sparse.diags_array(idf)

    _, distinct = np.unique(corpus.groups[statistics.sample_rows], return_index=True)
    strata = corpus.task.strata[statistics.sample_rows[distinct]]
    label_cosines, label_pairs = _pairwise_cosines(vectors[distinct], strata, len(corpus.classes))
    expected = np.maximum(label_cosines / np.maximum(label_pairs, 1), 1e-6)[labels]

    words_per_row = np.diff(vectors.indptr)
    words_per_term = np.bincount(occurrences.terms, words_per_row[occurrences.rows], term_count).astype(np.int64)
    term_offsets = np.searchsorted(occurrences.terms, np.arange(term_count + 1))
    block_sums = []
    for block in blocks(offsets_of(words_per_term), _BLOCK_WORDS):
        in_block = occurrences.take(np.arange(term_offsets[block.start], term_offsets[block.stop]))
        block_sums.append(_cosines_without_the_term(statistics.sample_tokens, vectors, in_block, term_count))
    cosines, pairs = np.sum(block_sums, axis=0)
    return np.log((np.maximum(cosines, 0) / expected + _PRIOR_PAIRS) / (pairs + _PRIOR_PAIRS))


def _cosines_without_the_term(
    tokens: Tokens, vectors: SparseMatrix, occurrences: TermOccurrences, term_count: int
) -> tuple[Array, Array]:
    """Return `_pairwise_cosines` of each term's rows, once the term's own words are taken out of them."""
    rows = vectors[occurrences.rows]
    lengths = occurrences.stops - occurrences.starts
    row_of_word = np.repeat(np.arange(len(lengths)), lengths)
    term_words = tokens.ids[ranges(occurrences.starts, lengths)]
    is_term_word = sparse.csr_array((np.ones(lengths.sum()), (row_of_word, term_words)), rows.shape).sign()
    return _pairwise_cosines(rows - rows * is_term_word, occurrences.terms, term_count)


def _pairwise_cosines(rows: SparseMatrix, keys: Array, key_count: int) -> tuple[Array, Array]:
    """Return, for each key, the sum of the cosines between all ordered pairs of its rows, and the number of pairs."""
    norms = np.sqrt((rows * rows).sum(axis=1))
    unit_rows = sparse.diags_array(1 / np.maximum(norms, 1e-9)) @ rows
    sums = _sums_by_key(unit_rows, keys, key_count)
    # The squared norm of a sum of unit vectors is the sum of all their cosines, each one's with itself included.
    cosines = (sums * sums).sum(axis=1) - np.bincount(keys, norms > 0, key_count)
    sizes = np.bincount(keys, minlength=key_count)
    return cosines, sizes * (sizes - 1.0)


def _word_counts(tokens: Tokens) -> SparseMatrix:
    """Return rows × words of counts."""
    shape = (len(tokens), len(tokens.vocabulary))
    counts = sparse.csr_array((np.ones(len(tokens.ids)), tokens.ids, tokens.offsets), shape, copy=True)
    counts.sum_duplicates()
    return counts


def _sums_by_key(rows: SparseMatrix, keys: Array, key_count: int) -> SparseMatrix:
    """Return keys × columns: the sum of the rows that have each key."""
    one_hot = sparse.csr_array((np.ones(len(keys)), (keys, np.arange(len(keys)))), (key_count, len(keys)))
    sums = one_hot @ rows
    sums.sum_duplicates()
    return sums


def _rank_in_run(ordered: Array) -> Array:
    """Return, for each value of a sorted array, how many equal values stand before it."""
    return np.arange(len(ordered)) - np.searchsorted(ordered, ordered)
