"""Whether words of like meaning lean to a term's label. A genuine word's neighbours do, and a shortcut's do not."""

import numpy as np

from despur.core.arrays import Array, Labels, Mask, argsort_descending
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.tokenizer import Kind

# How many of the commonest words are embedded, to serve as neighbours.
_MAX_WORDS = 2_500
# Such a word must be in this many distinct rows.
_MIN_ROWS = 3
# So many imaginary rows with the corpus's priors smooth a word's log odds.
_PRIOR_ROWS = 4
# How many of the nearest words are averaged.
_NEAREST_WORDS = 30


def common_words(corpus: Corpus) -> tuple[list[str], Array]:
    """Return the commonest words, and words × labels of their smoothed log odds, less those of the average word."""
    vocabulary = corpus.tokens.vocabulary
    counts = corpus.count_terms(corpus.tokens.ids, len(vocabulary), by_group=True)
    row_counts = counts.total_groups * np.isin(vocabulary.kinds, (Kind.WORD, Kind.HASHTAG))
    ids = argsort_descending(row_counts)[: min(_MAX_WORDS, (row_counts >= _MIN_ROWS).sum())]
    label_shares = (counts.groups[ids] + _PRIOR_ROWS * corpus.distinct_priors) / (row_counts[ids, None] + _PRIOR_ROWS)
    log_odds = np.log(label_shares / (1 - label_shares))
    mean_log_odds = log_odds.sum(axis=0) / max(len(log_odds), 1)
    return [vocabulary.words[word] for word in ids.tolist()], log_odds - mean_log_odds


def centred(vectors: Array, reference: Array) -> Array:
    """Return unit vectors from the centre of `reference`, since all of an encoder's words point much the same way."""
    differences = vectors - reference.mean(axis=0)
    return differences / np.maximum(np.linalg.norm(differences, axis=1, keepdims=True), 1e-9)


def neighbours_lean(
    word_vectors: Array, log_odds: Array, term_vectors: Array, labels: Labels, is_own_word: Mask
) -> Array:
    """Predict each term's log odds for its label from other words: the mean of a ridge regression and the nearest.

    The vectors are centred, and `log_odds` is words × labels. `is_own_word` is terms × words: the words that a term
    is made of, which are left out of both predictions.
    """
    # Terms × words: each word's log odds for each term's label.
    targets = log_odds[:, labels].T

    inverse = np.linalg.inv(word_vectors.T @ word_vectors + np.eye(word_vectors.shape[1]))
    coefficients = inverse @ word_vectors.T @ log_odds
    residuals = targets - (word_vectors @ coefficients)[:, labels].T
    # Each own word is taken out of the regression again, by the formula for leaving one out.
    leverage = ((word_vectors @ inverse) * word_vectors).sum(axis=1)
    influence = term_vectors @ inverse @ word_vectors.T
    of_own_words = (is_own_word * influence * residuals / (1 - leverage)).sum(axis=1)
    by_ridge = (term_vectors @ coefficients)[np.arange(len(term_vectors)), labels] - of_own_words

    distances = np.where(is_own_word, np.inf, -(term_vectors @ word_vectors.T))
    nearest = np.argsort(distances, axis=1)[:, : min(_NEAREST_WORDS, len(word_vectors) // 2)]
    by_nearest = np.take_along_axis(targets, nearest, 1).mean(axis=1)
    return (by_ridge + by_nearest) / 2
