"""The detector that scores words by TF-IDF within each label."""

import numpy as np

from .candidates import Query, Ranking
from .detector_input import DetectorInput
from .profile import OutlierRule, Profile, model_word_counts


def profile(inputs: DetectorInput, query: Query) -> Profile:
    """Score each word of the model's vocabulary for each label, with that label's rows as the documents."""
    counts = model_word_counts(inputs)
    idf = np.log(inputs.corpus.label_sizes / np.maximum(counts.rows, 1))
    scores = (counts.occurrences * idf).T
    return Profile.by_label("tfidf", inputs, counts, scores, OutlierRule.ABOVE_IN_ONE_SERIES)


def rank(inputs: DetectorInput, query: Query) -> Ranking:
    """Rank the words by their score. Those that are outliers for just one label are significant."""
    return profile(inputs, query).ranking(query)
