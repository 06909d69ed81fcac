"""Normalised comparative occurrence frequency: a word's share of one label's tokens, less its share of the others'."""

import numpy as np

from .candidates import Query, Ranking
from .detector_input import DetectorInput
from .profile import Profile, model_counts


def profile(given: DetectorInput, query: Query) -> Profile:
    counts = model_counts(given)
    own = counts.occurrences.T.astype(np.float64)
    # The others' tokens are pooled. Summing their shares would sink every common word once there are three labels.
    others = own.sum(axis=0) - own
    scores = own / np.maximum(own.sum(axis=1, keepdims=True), 1) - others / np.maximum(
        others.sum(axis=1, keepdims=True), 1
    )
    return Profile("ncof", given, counts, list(given.corpus.classes), np.arange(len(own)), scores, "both sides")


def rank(given: DetectorInput, query: Query) -> Ranking:
    return profile(given, query).ranking(query)
