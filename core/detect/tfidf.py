"""TF-IDF within each label."""

import numpy as np

from .candidates import Query, Ranking
from .profile import Profile, model_counts
from .scene import Scene


def profile(scene: Scene, query: Query) -> Profile:
    counts, corpus = model_counts(scene), scene.corpus
    scores = (counts.occurrences * np.log(corpus.label_sizes / np.maximum(counts.rows, 1))).T
    return Profile("tfidf", scene, counts, list(corpus.classes), np.arange(len(scores)), scores, "above in one series")


def rank(scene: Scene, query: Query) -> Ranking:
    return profile(scene, query).ranking(query)
