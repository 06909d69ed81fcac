"""Finds rows that give another row away: they contain it, or differ from it in a few words.

This is looser than the corpus's groups of near-duplicates. A signature added to a row, or one group's name put for
another, makes a new text that still teaches the old one's label.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, RowMask, TokenMask, offsets_of, row_sums
from .corpus import Corpus
from .tokenizer import Kind
from .tokens import Tokens

# A row is inside another that has this share of its words, with rare words counting for more.
_SHARE = 0.8
# A word that the corpus lacks weighs 1. A row that weighs less than this is inside others by chance.
_LEAST_WEIGHT = 0.8
# Short rows share their words by chance, but seldom their order. A copy keeps this share of the neighbouring pairs.
_IN_ORDER = 0.3
_BLOCK = 1_000


class Wording(NamedTuple):
    """Of some rows, as sparse matrices."""

    words: Any
    """Rows × words, weighted by their rarity."""
    pairs: Any
    """Rows × pairs of neighbouring words."""


def wordings(corpus: Corpus, sets: Sequence[tuple[Tokens, TokenMask]]) -> list[Wording]:
    """One for each set of rows. The mask hides tokens."""
    from scipy import sparse

    joined = corpus.tokens.take(corpus.train[:0])
    for tokens, _ in sets:
        joined = joined.followed_by(tokens)
    vocabulary, counts = joined.vocabulary, corpus.word_counts.rows
    rarity = np.log((len(corpus.train) + 2) / (np.pad(counts, (0, len(vocabulary) - len(counts))) + 1))
    is_word = np.isin(vocabulary.kinds, (Kind.WORD, Kind.NUMBER, Kind.HASHTAG))[joined.ids]
    shown = is_word & ~np.concatenate([hidden for _, hidden in sets])
    # A row that has nothing else is known by its links, symbols and hidden words.
    shown |= np.repeat(row_sums(shown, joined.offsets) == 0, joined.lengths)
    rows = np.repeat(np.arange(len(joined)), joined.lengths)[shown]
    matrix = sparse.csr_array((np.ones(len(rows)), (rows, joined.ids[shown])), (len(joined), len(vocabulary)))
    matrix.data = rarity[matrix.indices] / np.log(len(corpus.train) + 2)
    ids, firsts = joined.ids[shown].astype(np.int64), np.flatnonzero(rows[1:] == rows[:-1])
    numbers = np.unique(ids[firsts] * len(vocabulary) + ids[firsts + 1], return_inverse=True)[1]
    pairs = sparse.csr_array((np.ones(len(firsts)), (rows[firsts], numbers)), (len(joined), len(firsts) + 1)).sign()
    bounds = offsets_of(np.array([len(tokens) for tokens, _ in sets]))
    return [Wording(matrix[start:stop], pairs[start:stop]) for start, stop in pairwise(bounds)]


def inside(parts: Wording, wholes: Wording) -> Any:
    """Sparse, parts × wholes: whether the one row is inside the other. Both come from one call of `wordings`."""
    from scipy import sparse

    present, found = wholes.words.sign(), [np.empty((2, 0), np.int64)]
    by_word, totals = present.T.tocsr(), parts.words.sum(axis=1)
    rarest = _rarest_words(parts.words, totals)
    for start in range(0, len(totals), _BLOCK):
        part, whole = (rarest[start : start + _BLOCK] @ by_word).nonzero()
        part = part + start
        is_as_long = np.diff(parts.words.indptr)[part] == np.diff(present.indptr)[whole]
        shared = parts.words[part].multiply(present[whole]).sum(axis=1) / np.maximum(totals[part], 1e-12)
        kept = np.flatnonzero((shared >= _SHARE) & (is_as_long | (totals[part] >= _LEAST_WEIGHT)))
        pairs = parts.pairs[part[kept]]
        is_in_order = pairs.multiply(wholes.pairs[whole[kept]]).sum(axis=1) >= _IN_ORDER * pairs.sum(axis=1)
        found.append(np.stack([part, whole])[:, kept[is_in_order | (is_as_long & (shared > 0.999))[kept]]])
    places = np.concatenate(found, axis=1)
    return sparse.csr_array((np.ones(places.shape[1], bool), tuple(places)), (len(totals), present.shape[0]))


def has_copy(rows: Wording, others: Wording) -> RowMask:
    """Whether each of the rows is inside one of the others, or has one inside it."""
    return np.asarray(inside(rows, others).sum(axis=1) + inside(others, rows).sum(axis=0) > 0)


def _rarest_words(matrix: Any, totals: Array) -> Any:
    """Of each row, the fewest words of which any row that contains it must have one. Only those are looked up."""
    owners: Array = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    order = np.lexsort((-matrix.data, owners))
    before = np.cumsum(matrix.data[order]) - matrix.data[order]
    rarest = matrix.copy()
    rarest.data[order] = before - before[matrix.indptr[owners]] <= (1 - _SHARE) * totals[owners] + 1e-9
    rarest.eliminate_zeros()
    return rarest
