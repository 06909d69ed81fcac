"""Finds rows that give another row away: they contain it, or differ from it in a few words.

This is looser than the corpus's groups of near-duplicates. A signature added to a row, or one group's name put for
another, makes a new text that still teaches the old one's label.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import Array, RowMask, TokenMask, row_sums
from .corpus import Corpus
from .tokenizer import Kind
from .tokens import Tokens

# A row is inside another that has this share of its words, with rare words counting for more.
_SHARE = 0.8
# A word that the corpus lacks weighs 1. A row that weighs less than this is inside others by chance.
_LEAST_WEIGHT = 0.8
_BLOCK = 1_000


def word_weights(corpus: Corpus, sets: Sequence[tuple[Tokens, TokenMask]]) -> list[Any]:
    """For each set of rows, a sparse matrix of rows × words, weighted by their rarity. The mask hides tokens."""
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
    ends = np.cumsum([len(tokens) for tokens, _ in sets])
    return [matrix[end - len(tokens) : end] for end, (tokens, _) in zip(ends, sets, strict=True)]


def inside(parts: Any, wholes: Any) -> Any:
    """Sparse, parts × wholes: whether the one row is inside the other. Both come from one call of `word_weights`."""
    from scipy import sparse

    present, found = wholes.sign(), [np.empty((2, 0), np.int64)]
    by_word, totals = present.T.tocsr(), parts.sum(axis=1)
    rarest = _rarest_words(parts, totals)
    for start in range(0, parts.shape[0], _BLOCK):
        part, whole = (rarest[start : start + _BLOCK] @ by_word).nonzero()
        part = part + start
        sizes = np.diff(parts.indptr)[part]
        is_telling = (totals[part] >= _LEAST_WEIGHT) | (sizes == np.diff(wholes.indptr)[whole])
        part, whole = part[is_telling], whole[is_telling]
        found.append(
            np.stack([part, whole])[:, parts[part].multiply(present[whole]).sum(axis=1) >= _SHARE * totals[part]]
        )
    pairs = np.concatenate(found, axis=1)
    return sparse.csr_array((np.ones(pairs.shape[1], bool), tuple(pairs)), (parts.shape[0], wholes.shape[0]))


def has_copy(rows: Any, others: Any) -> RowMask:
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
