"""What took the filter's place: the words whose relevance rose, in the rows that had a filter term."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..arrays import Array
from ..corpus.corpus import Corpus
from ..corpus.counts import count_terms, count_words
from .arms import Measures, mean_by_word

_MOST_RISERS = 10
_LEAST_RISE = 0.002
_LEAST_TIE = 0.1

Ties = Callable[[str], float]


def ties_to_filter(corpus: Corpus, has_term: Array) -> Ties:
    """For a word, the share of its rows with a filter term that their labels alone do not account for."""
    tokens, words, classes = corpus.tokens, len(corpus.tokens.vocabulary), len(corpus.classes)
    inside, outside = corpus.train[has_term[corpus.train]], corpus.train[~has_term[corpus.train]]
    sizes = [np.bincount(corpus.labels[rows], minlength=classes) for rows in (inside, outside)]
    found = count_words(tokens.ids, words, tokens.offsets, inside).rows
    seen = np.flatnonzero(found)
    numbers = np.full(words, -1)
    numbers[seen] = np.arange(len(seen))
    elsewhere = count_terms(
        tokens.translated(numbers), len(seen), tokens.offsets, outside, corpus.labels[outside], classes
    ).rows
    ties = np.ones(words)
    ties[seen] = 1 - elsewhere @ (sizes[0] / np.maximum(sizes[1], 1)) / found[seen]
    return lambda word: max(float(ties[tokens.vocabulary.index[word]]), _LEAST_TIE)


def risers(runs: Sequence[Measures], baseline: Sequence[Measures], ties: Ties) -> list[dict[str, Any]]:
    """Those that rose with most seeds. Honest words gain too when a shortcut goes, so a rise is weighed by its tie."""
    after, before = (mean_by_word([run["pooled"] for run in arm]) for arm in (runs, baseline))
    pairs = [(run["pooled"], base["pooled"]) for run, base in zip(runs, baseline, strict=True)]
    steady = [word for word in after if np.mean([own.get(word, 0) > base.get(word, 0) for own, base in pairs]) > 0.5]
    rises = {word: after[word] - before.get(word, 0.0) for word in steady}
    best = sorted((word for word in rises if rises[word] >= _LEAST_RISE), key=lambda word: -rises[word] * ties(word))
    return [{"term": word, "before": before.get(word, 0.0), "after": after[word]} for word in best[:_MOST_RISERS]]
