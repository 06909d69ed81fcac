"""Groups of near-duplicate rows."""

from functools import partial

import numpy as np

from despur.core.arrays import Array, offsets_of
from despur.core.threads import parallel, thread_count, thread_slices
from despur.ext import duplicates

from .tokenizer import Kind
from .tokens import Tokens

# Two rows are near-duplicates if their sets of words have at least this Jaccard similarity.
JACCARD = 0.8


def near_duplicate_groups(tokens: Tokens) -> Array:
    """Return, for each row, the first row of its group. Rows are linked when 80% of their words are shared.

    Links, mentions and symbols are left out, since a retweet changes those, unless the row has nothing else.
    """
    bounds, words = _word_sets(tokens)
    keys = np.empty((duplicates.BANDS, len(tokens)), np.uint32)
    parallel(
        lambda part: duplicates.band_keys(bounds[part.start : part.stop + 1], words, keys[:, part]),
        thread_slices(len(tokens), least=5_000),
    )
    groups = np.arange(len(tokens), dtype=np.int32)
    link = partial(_link, bounds, words, groups, len(tokens.vocabulary))
    for first in range(0, len(keys), thread_count()):
        for links in parallel(link, keys[first : first + thread_count()]):
            duplicates.join_groups(groups, links)
    return groups


def _word_sets(tokens: Tokens) -> tuple[Array, Array]:
    """Return the offsets and the flat ids of each row's distinct words."""
    vocabulary = tokens.vocabulary
    is_word = np.isin(vocabulary.kinds, (Kind.WORD, Kind.NUMBER, Kind.HASHTAG))
    bounds, words = tokens.distinct(np.where(is_word, np.arange(len(vocabulary)), -1))
    sizes = np.diff(bounds)
    wordless = np.flatnonzero((sizes == 0) & (tokens.lengths > 0))
    if not len(wordless):
        return bounds, words
    other_bounds, other_tokens = tokens.distinct(np.arange(len(vocabulary)), wordless)
    sizes[wordless] = np.diff(other_bounds)
    return offsets_of(sizes), np.insert(words, np.repeat(bounds[wordless], sizes[wordless]), other_tokens)


def _link(bounds: Array, words: Array, groups: Array, word_count: int, keys: Array) -> Array:
    """Return the links between rows that have the same key in one band, and are similar enough."""
    keyed_rows = keys.astype(np.uint64) << np.uint64(32) | np.arange(len(keys), dtype=np.uint64)
    keyed_rows.sort()
    return duplicates.link_band(bounds, words, keyed_rows, groups, word_count, JACCARD)
