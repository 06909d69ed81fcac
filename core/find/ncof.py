"""Normalised comparative occurrence frequency: a word's share of one label's tokens, less its share of the others'."""

import numpy as np

from despur.core.arrays import Array

from .candidates import Query, Ranking
from .detector_input import DetectorInput
from .profile import OutlierRule, Profile, model_word_counts


def profile(inputs: DetectorInput, query: Query) -> Profile:
    """Score each word of the model's vocabulary for each label."""
    counts = model_word_counts(inputs)
    in_label = counts.occurrences.T.astype(np.float64)
    # The others' tokens are pooled. Summing their shares would sink every common word once there are three labels.
    in_other_labels = in_label.sum(axis=0) - in_label
    scores = _frequencies(in_label) - _frequencies(in_other_labels)
    return Profile.by_label("ncof", inputs, counts, scores, OutlierRule.BOTH_SIDES)


def rank(inputs: DetectorInput, query: Query) -> Ranking:
    """Rank the words by their score. The outliers on either side are significant."""
    return profile(inputs, query).ranking(query)


def _frequencies(counts: Array) -> Array:
    """Return labels × words of counts as shares of each label's tokens."""
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
