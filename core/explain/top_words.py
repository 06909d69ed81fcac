"""The most relevant words of each label (Arras et al. 2017)."""

import numpy as np

from despur.core.arrays import Array, argsort_descending, gather, sample
from despur.core.corpus.corpus import Corpus

from .analysis import Analysis

# The most rows whose tokens are searched.
_MAX_ROWS = 50_000


def top_words(corpus: Corpus, analysis: Analysis, count: int, by_row: bool) -> dict[str, list[tuple[str, float]]]:
    """Return each label's top words, by their highest relevance in any test row that is given the label.

    The training rows stand in if no test row has relevance. With `by_row`, a word's occurrences in a row count as
    one, as they do for a bag of words.
    """
    tokens = corpus.tokens
    rows = corpus.test if analysis.explained[corpus.test].any() else corpus.train
    rows = sample(rows[analysis.explained[rows]], _MAX_ROWS)
    words_by_label = {}
    for label, name in enumerate(corpus.classes):
        positions, offsets = gather(tokens.offsets, rows[analysis.likeliest[rows] == label])
        word_ids = tokens.ids[positions].astype(np.int64)
        relevance = analysis.relevance[positions]
        if by_row:
            word_ids, relevance = _summed_within_rows(word_ids, relevance, offsets)

        words, word_indices = np.unique(word_ids, return_inverse=True)
        highest = np.zeros(len(words))
        np.maximum.at(highest, word_indices, relevance)
        top = [index for index in argsort_descending(highest)[:count] if highest[index] > 0]
        words_by_label[name] = [(tokens.vocabulary.spellings[words[index]], float(highest[index])) for index in top]
    return words_by_label


def _summed_within_rows(word_ids: Array, relevance: Array, offsets: Array) -> tuple[Array, Array]:
    """Return the word id and the total relevance of each distinct word of each row."""
    token_rows = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    # A key has the row in its upper 32 bits, and the word in its lower.
    keys, key_of_token = np.unique(token_rows << 32 | word_ids, return_inverse=True)
    return keys & 0xFFFFFFFF, np.bincount(key_of_token, relevance)
