"""The most relevant words of each label (Arras et al. 2017)."""

import numpy as np

from despur.core.arrays import best_first, gather, sample
from despur.core.corpus.corpus import Corpus

from .analysis import Analysis

MOST_ROWS = 50_000


def top_words(corpus: Corpus, analysis: Analysis, count: int, by_row: bool) -> dict[str, list[tuple[str, float]]]:
    """Each word's highest relevance in any test row that is given the label.

    With `by_row`, a word's occurrences in a row count as one, as they do for a bag of words.
    """
    tokens, best = corpus.tokens, {}
    rows = corpus.test if analysis.explained[corpus.test].any() else corpus.train
    rows = sample(rows[analysis.explained[rows]], MOST_ROWS)
    for label, name in enumerate(corpus.classes):
        positions, offsets = gather(tokens.offsets, rows[analysis.likeliest[rows] == label])
        ids, values = tokens.ids[positions].astype(np.int64), analysis.relevance[positions]
        if by_row:
            keys, entries = np.unique(
                np.repeat(np.arange(len(offsets) - 1), np.diff(offsets)) << 32 | ids, return_inverse=True
            )
            ids, values = keys & 0xFFFFFFFF, np.bincount(entries, values)
        words, entries = np.unique(ids, return_inverse=True)
        highest = np.zeros(len(words))
        np.maximum.at(highest, entries, values)
        best[name] = [
            (tokens.vocabulary.spellings[words[at]], float(highest[at]))
            for at in best_first(highest)[:count]
            if highest[at] > 0
        ]
    return best
