"""Whether words of like meaning lean to a term's label. A genuine word's neighbours do, and a shortcut's do not."""

import numpy as np

from despur.core.arrays import Array, Labels, Mask, best_first
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.tokenizer import Kind

MOST_WORDS = 2_500
_NEAREST, _PRIOR_ROWS, _LEAST_ROWS = 30, 4, 3


def common_words(corpus: Corpus) -> tuple[list[str], Array]:
    """With how far each leans to each label: its smoothed log odds, less those of the average word."""
    vocabulary, priors = corpus.tokens.vocabulary, corpus.distinct_priors
    counts = corpus.count_terms(corpus.tokens.ids, len(vocabulary), by_group=True)
    sizes = counts.total_groups * np.isin(vocabulary.kinds, (Kind.WORD, Kind.HASHTAG))
    chosen = best_first(sizes)[: min(MOST_WORDS, (sizes >= _LEAST_ROWS).sum())]
    shares = (counts.groups[chosen] + _PRIOR_ROWS * priors) / (sizes[chosen, None] + _PRIOR_ROWS)
    odds = np.log(shares / (1 - shares))
    return [vocabulary.words[word] for word in chosen.tolist()], odds - odds.sum(axis=0) / max(len(odds), 1)


def centred(vectors: Array, among: Array) -> Array:
    """Unit vectors from the centre of the others, since all of an encoder's words point much the same way."""
    own = vectors - among.mean(axis=0)
    return own / np.maximum(np.linalg.norm(own, axis=1, keepdims=True), 1e-9)


def neighbours_lean(words: Array, odds: Array, terms: Array, labels: Labels, is_own: Mask) -> Array:
    """Each term's lean as the other words predict it: the mean of a ridge regression's and the nearest words'.

    `words` and `terms` are centred vectors, and `is_own` is terms × words: the words that a term is made of.
    """
    closeness, inverse = terms @ words.T, np.linalg.inv(words.T @ words + np.eye(words.shape[1]))
    fitted, wanted = words @ (slopes := inverse @ words.T @ odds), odds[:, labels].T
    # Each own word is taken out of the regression again, by the formula for leaving one out.
    leverage, pull = ((words @ inverse) * words).sum(axis=1), terms @ inverse @ words.T
    left_out = (is_own * pull * (wanted - fitted[:, labels].T) / (1 - leverage)).sum(axis=1)
    ridge = (terms @ slopes)[np.arange(len(terms)), labels] - left_out
    nearest = np.argsort(np.where(is_own, np.inf, -closeness), axis=1)[:, : min(_NEAREST, len(words) // 2)]
    return (ridge + np.take_along_axis(wanted, nearest, 1).mean(axis=1)) / 2
