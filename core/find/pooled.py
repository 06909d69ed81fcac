"""Relevance for the predicted label, summed by word within cells of the training confusion matrix."""

import numpy as np

from despur.core.arrays import argsort_descending
from despur.core.errors import Option

from .candidates import Query, Ranking
from .detector_input import DetectorInput
from .profile import OutlierRule, Profile, model_word_counts, model_word_ids

# Cells × words. With many labels only the fullest cells are scored, which bounds the memory.
_MAX_SCORES = 20_000_000


def profile(inputs: DetectorInput, query: Query) -> Profile:
    """Score each word in the cell that the query names, or else in every cell of mistakes."""
    assert inputs.analysis is not None
    corpus = inputs.corpus
    analysis = inputs.analysis(query.method)
    word_count = len(inputs.model_words)
    label_count = len(corpus.classes)

    # A cell is numbered by its place in the flattened matrix of true × predicted labels.
    if query.cell is None:
        mistakes = analysis.confusion(corpus, corpus.train)
        np.fill_diagonal(mistakes, 0)
        cell_count = min(np.count_nonzero(mistakes), _MAX_SCORES // max(word_count, 1))
        cells = np.sort(argsort_descending(mistakes.ravel())[:cell_count])
    else:
        cells = np.array([query.cell[0] * label_count + query.cell[1]])
    true_labels, predicted_labels = np.divmod(cells, label_count)

    scores = analysis.pooled(corpus, model_word_ids(inputs), word_count, cells)
    series = [
        f"{corpus.classes[true]} as {corpus.classes[predicted]}"
        for true, predicted in zip(true_labels, predicted_labels, strict=True)
    ]
    return Profile(query.method, inputs, model_word_counts(inputs), series, predicted_labels, scores, OutlierRule.ABOVE)


def rank(inputs: DetectorInput, query: Query) -> Ranking:
    """Rank the words by their summed relevance. The outliers above the mean are significant."""
    assert inputs.analysis is not None
    relevance = profile(inputs, query)
    if not relevance.scores.any():
        if query.cell:
            return Ranking(query.method, [], "No training row is in that cell.")
        return Ranking(query.method, [], ("The model gets no training row wrong. Try ", Option("cell"), "."))
    is_explained = inputs.analysis(query.method).explained[inputs.corpus.train]
    note = None if is_explained.all() else f"Relevance is from a sample of {is_explained.sum():,} training rows."
    return relevance.ranking(query, note)
