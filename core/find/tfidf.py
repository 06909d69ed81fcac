"""TF-IDF within each label."""

import numpy as np

from .candidates import Query, Ranking
from .detector_input import DetectorInput
from .profile import Profile, model_counts


def profile(given: DetectorInput, query: Query) -> Profile:
    counts, corpus = model_counts(given), given.corpus
    scores = (counts.occurrences * np.log(corpus.label_sizes / np.maximum(counts.rows, 1))).T
    return Profile("tfidf", given, counts, list(corpus.classes), np.arange(len(scores)), scores, "above in one series")


def rank(given: DetectorInput, query: Query) -> Ranking:
    return profile(given, query).ranking(query)
