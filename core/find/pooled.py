"""Relevance for the predicted label, summed by word within cells of the training confusion matrix."""

import numpy as np

from despur.core.arrays import best_first
from despur.core.errors import Option

from .candidates import Query, Ranking
from .detector_input import DetectorInput
from .profile import Profile, model_counts, model_terms

_MOST_SCORES = 20_000_000


def profile(given: DetectorInput, query: Query) -> Profile:
    """Of one cell if the query names it, else of every cell of mistakes."""
    assert given.analysis is not None
    corpus, analysis, words = given.corpus, given.analysis(query.method), len(given.model_words)
    names, sizes = corpus.classes, analysis.confusion(corpus, corpus.train)
    if query.cell is None:
        np.fill_diagonal(sizes, 0)
        cells = np.sort(best_first(sizes.ravel())[: min(np.count_nonzero(sizes), _MOST_SCORES // max(words, 1))])
    else:
        cells = np.array([query.cell[0] * len(names) + query.cell[1]])
    scores = analysis.pooled(corpus, model_terms(given), words, cells)
    series = [f"{names[cell // len(names)]} as {names[cell % len(names)]}" for cell in cells]
    return Profile(query.method, given, model_counts(given), series, cells % len(names), scores, "above")


def rank(given: DetectorInput, query: Query) -> Ranking:
    assert given.analysis is not None
    found, explained = profile(given, query), given.analysis(query.method).explained[given.corpus.train]
    if not found.scores.any():
        return Ranking(
            query.method,
            [],
            "No training row is in that cell."
            if query.cell
            else ("The model gets no training row wrong. Try ", Option("cell"), "."),
        )
    return found.ranking(
        query, None if explained.all() else f"Relevance is from a sample of {explained.sum():,} training rows."
    )
