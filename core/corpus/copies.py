"""Finds rows that give another row away: they contain it, or differ from it in a few words.

This is looser than the corpus's groups of near-duplicates. A signature added to a row, one group's name put for
another, or a template filled in with another name and number makes a new text that still teaches the old one's label.
Rows are compared a block at a time, so memory does not grow with the square of their number.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from despur.core.arrays import Array, Mask, RowMask, RowNumbers, TokenMask, offsets_of, row_sums

from .corpus import Corpus
from .tokenizer import Kind
from .tokens import Tokens

# A row is inside another that has this share of its words, with rare words counting for more.
_SHARE = 0.8
# A word that the corpus lacks weighs 1. A row that weighs less than this is inside others by chance.
_LEAST_WEIGHT = 0.8
# Short rows share their words by chance, but seldom their order. A copy keeps this share of the neighbouring pairs.
_IN_ORDER = 0.3
# The slots of a template hold its rarest words, so there every word counts alike. It may have this many slots, or a
# fifth of its words if that is more.
_SLOTS = 2
# Two rows fill in the same template only if they share this many words.
_LEAST_FIXED_WORDS = 6
# They must also share this much of their neighbouring pairs.
_FIXED_IN_ORDER = 0.5
# Parts × wholes in one block, which bounds the memory of a comparison.
_CELLS_AT_ONCE = 1_000_000


class RowWording(NamedTuple):
    """The words of some rows, as sparse matrices."""

    words: Any
    """Rows × words, weighted by their rarity."""
    pairs: Any
    """Rows × pairs of neighbouring words."""


def wordings(corpus: Corpus, sets: Sequence[tuple[Tokens, TokenMask]]) -> list[RowWording]:
    """Return one wording for each set of rows. The mask hides tokens, and the corpus says which words are rare."""
    joined = corpus.tokens.take(corpus.train[:0])
    for tokens, _ in sets:
        joined = joined.followed_by(tokens)
    is_word = np.isin(joined.vocabulary.kinds, (Kind.WORD, Kind.NUMBER, Kind.HASHTAG))[joined.ids]
    is_used = is_word & ~np.concatenate([is_hidden for _, is_hidden in sets])
    # A row that has nothing else is known by its links, symbols and hidden words.
    is_used |= np.repeat(row_sums(is_used, joined.offsets) == 0, joined.lengths)
    token_rows = np.repeat(np.arange(len(joined)), joined.lengths)[is_used]
    ids = joined.ids[is_used]

    shape = (len(joined), len(joined.vocabulary))
    words = _weighted_words(corpus, token_rows, ids, shape)
    pairs = _neighbouring_pairs(token_rows, ids.astype(np.int64), shape)
    bounds = offsets_of(np.array([len(tokens) for tokens, _ in sets]))
    return [RowWording(words[start:stop], pairs[start:stop]) for start, stop in pairwise(bounds)]


def _weighted_words(corpus: Corpus, token_rows: Array, ids: Array, shape: tuple[int, int]) -> Any:
    """Return rows × words of inverse document frequencies, scaled so that a word which the corpus lacks has 1."""
    from scipy import sparse

    row_counts = corpus.word_counts.rows
    row_counts = np.pad(row_counts, (0, shape[1] - len(row_counts)))
    rarity = np.log((len(corpus.train) + 2) / (row_counts + 1))
    words = sparse.csr_array((np.ones(len(token_rows)), (token_rows, ids)), shape)
    words.data = rarity[words.indices] / np.log(len(corpus.train) + 2)
    return words


def _neighbouring_pairs(token_rows: Array, ids: Array, shape: tuple[int, int]) -> Any:
    """Return rows × bigrams, with 1 where the row has the bigram. `shape` is that of rows × words."""
    from scipy import sparse

    row_count, word_count = shape
    firsts = np.flatnonzero(token_rows[1:] == token_rows[:-1])
    pair_numbers = np.unique(ids[firsts] * word_count + ids[firsts + 1], return_inverse=True)[1]
    counts = sparse.csr_array((np.ones(len(firsts)), (token_rows[firsts], pair_numbers)), (row_count, len(firsts) + 1))
    return counts.sign()


class Block(NamedTuple):
    """A comparison of some rows of one set (the parts) with the rows of another that could hold them (the wholes)."""

    parts: RowNumbers
    wholes: RowNumbers
    is_inside: Mask
    """Parts × wholes."""
    is_alike: Mask
    """The same, where the whole is hardly longer than the part."""


def comparisons(parts: RowWording, wholes: RowWording) -> Iterator[Block]:
    """Find which rows are inside which. Both wordings come from one call of `wordings`."""
    present = wholes.words.sign()
    by_word = present.T.tocsr()
    telling = _telling_words(parts.words, np.diff(by_word.indptr))
    size = max(_CELLS_AT_ONCE // max(present.shape[0], 1), 1)
    for start in range(0, telling.shape[0], size):
        rows = np.arange(start, min(start + size, telling.shape[0]))
        possible = np.unique(by_word[np.unique(telling[rows].indices)].indices).astype(np.int64)
        part = RowWording(parts.words[rows], parts.pairs[rows])
        whole = RowWording(present[possible], wholes.pairs[possible])
        yield Block(rows, possible, *_compared(part, whole))


def _compared(parts: RowWording, wholes: RowWording) -> tuple[Mask, Mask]:
    """Return which parts are inside which wholes, and which of those are about as long."""
    lengths = np.diff(parts.words.indptr)[:, None]
    whole_lengths = np.diff(wholes.words.indptr)[None, :]
    weights = parts.words.sum(axis=1)[:, None]
    shared_weight = (parts.words @ wholes.words.T).toarray()
    shared_words = (parts.words.sign() @ wholes.words.T).toarray()
    pair_counts = parts.pairs.sum(axis=1)[:, None]
    shared_pairs = (parts.pairs @ wholes.pairs.T).toarray()

    is_as_long = lengths == whole_lengths
    is_same = is_as_long & (shared_words == lengths) & (lengths > 0)
    is_contained = (shared_weight >= _SHARE * weights) & (shared_pairs >= _IN_ORDER * pair_counts)
    is_contained &= (is_as_long & (lengths > 0)) | (weights >= _LEAST_WEIGHT)
    is_filled_in = (shared_words >= _LEAST_FIXED_WORDS) & (shared_pairs >= _FIXED_IN_ORDER * pair_counts)
    is_filled_in &= lengths - shared_words <= _slots(lengths)
    is_inside = is_same | is_contained | is_filled_in
    return is_inside, is_inside & (whole_lengths - lengths <= np.minimum(_slots(whole_lengths), lengths // 2))


def _slots(lengths: Array) -> Array:
    """Return how many words may differ in rows of these lengths that fill in one template."""
    return np.maximum(_SLOTS, (1 - _SHARE) * lengths + 1e-9)


def _telling_words(words: Any, row_counts: Array) -> Any:
    """Keep of each row the fewest words of which any row that holds it must have one. Only those are looked up.

    `row_counts` has the number of rows that hold each word, and the words with the fewest are kept.
    """
    lengths = np.diff(words.indptr)
    entry_rows = np.repeat(np.arange(words.shape[0]), lengths)
    rarest_first = np.lexsort((row_counts[words.indices], entry_rows))
    running_weight = np.cumsum(words.data[rarest_first]) - words.data[rarest_first]
    weight_before = running_weight - running_weight[words.indptr[entry_rows]]
    words_before = np.arange(len(rarest_first)) - words.indptr[entry_rows]
    needed_for_containment = weight_before <= (1 - _SHARE) * words.sum(axis=1)[entry_rows] + 1e-9
    needed_for_template = words_before <= _slots(lengths)[entry_rows]
    telling = words.copy()
    telling.data[rarest_first] = needed_for_containment | needed_for_template
    telling.eliminate_zeros()
    return telling


def has_copy(rows: RowWording, others: RowWording) -> RowMask:
    """Return whether each of the rows is inside one of the others, or has one inside it."""
    is_copied = np.zeros(rows.words.shape[0], bool)
    for block in comparisons(rows, others):
        is_copied[block.parts] |= block.is_inside.any(axis=1)
    for block in comparisons(others, rows):
        is_copied[block.wholes] |= block.is_inside.any(axis=0)
    return is_copied


def copy_groups(rows: RowWording, units: Array) -> Array:
    """Return a number for each row, which near-copies share, as do rows of one unit."""
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    groups = np.unique(units, return_inverse=True)[1]
    for block in comparisons(rows, rows):
        parts, wholes = np.nonzero(block.is_alike)
        ends = groups[block.parts[parts]], groups[block.wholes[wholes]]
        links = sparse.csr_array((np.ones(len(parts), bool), ends), (len(groups), len(groups)))
        groups = connected_components(links, directed=False)[1][groups]
    return np.unique(groups, return_inverse=True)[1]


def touching(rows: RowWording, sets: Mask) -> Mask:
    """Return, as sets × rows, whether a row is in a set, is inside one of its rows, or has one inside it."""
    touches = sets.copy()
    for block in comparisons(rows, rows):
        is_inside = block.is_inside.astype(np.float32)
        touches[:, block.parts] |= sets[:, block.wholes] @ is_inside.T > 0
        touches[:, block.wholes] |= sets[:, block.parts] @ is_inside > 0
    return touches
