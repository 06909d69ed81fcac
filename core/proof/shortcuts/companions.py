"""The words that come with a term and may carry its shortcut when it is gone, such as the rest of a footer."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from despur.core.arrays import Array, Mask
from despur.core.corpus.association import FALSE_DISCOVERY_RATE, upper_tails, z_score
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.counts import count_terms

# A word is tested only if it is in so many distinct rows.
_LEAST_GROUPS = 5
# A word is tied to a term if this share of its rows have the term.
_TIED_SHARE = 2 / 3
# A word has a lean of its own if its z-score for the label, in the rows without the term, is over this.
_OWN_LEAN = 1.5


@dataclass(frozen=True)
class Company:
    """How each word of the vocabulary stands to the training rows of one term. Near-duplicates count once."""

    inside: Array
    """Words × 2: how many of the term's rows have the word, without the label and with it."""
    everywhere: Array
    """The same counts in all training rows."""
    rate: float
    """The share of the label's rows that have the term, or that of the other rows if it is larger."""
    prior: float
    """The label's share of all training rows."""

    @cached_property
    def beyond_chance(self) -> Mask:
        """Whether each word comes with the term more often than the labels account for, allowing for all words."""
        with_term = self.inside[:, 0] + self.inside[:, 1]
        in_all = self.everywhere[:, 0] + self.everywhere[:, 1]
        significance = FALSE_DISCOVERY_RATE / max(int((in_all >= _LEAST_GROUPS).sum()), 1)
        tested = np.flatnonzero(with_term >= _LEAST_GROUPS)
        is_significant = np.zeros(len(with_term), bool)
        is_significant[tested] = upper_tails(with_term[tested], in_all[tested], np.array(self.rate)) <= significance
        return is_significant

    def is_tied(self, words: Array) -> Mask:
        """Return whether most of each word's rows have the term."""
        return self.inside[words].sum(axis=1) >= _TIED_SHARE * self.everywhere[words].sum(axis=1)

    def leans_elsewhere(self, words: Array) -> Mask:
        """Return whether each word goes with the label in the other rows too, and so is a candidate of its own."""
        outside = np.maximum(self.everywhere[words] - self.inside[words], 0)
        return z_score(outside[:, 1], outside.sum(axis=1), np.array(self.prior)) > _OWN_LEAN


class Companies:
    """Makes the Company of any training rows, and counts the whole corpus only once for each label."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._corpus_counts: dict[int, Array] = {}

    def of(self, rows: Array, label: int) -> Company:
        """Return the company of the term that has these training rows, and goes with this label."""
        corpus = self._corpus
        if label not in self._corpus_counts:
            self._corpus_counts[label] = self._count(corpus.train_by_group, label)
        with_label = corpus.task.has(label, rows).sum()
        label_size = corpus.label_sizes[label]
        rate_in_label = with_label / label_size
        rate_in_others = (len(rows) - with_label) / (len(corpus.train) - label_size)
        return Company(
            inside=self._count(rows, label),
            everywhere=self._corpus_counts[label],
            rate=max(rate_in_label, rate_in_others),
            prior=corpus.distinct_priors[label],
        )

    def _count(self, rows: Array, label: int) -> Array:
        """Return words × 2: the distinct rows with each word, without the label and with it."""
        corpus = self._corpus
        tokens = corpus.tokens
        sides = corpus.task.has(label, rows).astype(np.int32)
        counts = count_terms(tokens.ids, len(tokens.vocabulary), tokens.offsets, rows, sides, 2, corpus.groups[rows])
        return counts.groups
