"""The words that come with a term and may carry its shortcut when it is gone, such as the rest of a footer."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.association import FALSE_DISCOVERY_RATE, upper_tails, z_score
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.counts import count_terms

_LEAST_GROUPS = 5
_TIED_SHARE = 2 / 3
_OWN_LEAN = 1.5


@dataclass(frozen=True)
class Company:
    """How each word of the vocabulary stands to some training rows. Near-duplicates count once."""

    inside: Array
    """Words × 2: its groups among those rows, without the label and with it."""
    everywhere: Array
    """The same in all training rows."""
    rate: float
    """The largest share that those rows have, of the label's rows or of the others."""
    prior: float

    @cached_property
    def beyond_chance(self) -> Array:
        """Whether the word is in those rows more often than their labels account for, allowing for every word tried."""
        own, total = (counts[:, 0] + counts[:, 1] for counts in (self.inside, self.everywhere))
        tried, found = np.flatnonzero(own >= _LEAST_GROUPS), np.zeros(len(own), bool)
        limit = FALSE_DISCOVERY_RATE / max(int((total >= _LEAST_GROUPS).sum()), 1)
        found[tried] = upper_tails(own[tried], total[tried], np.array(self.rate)) <= limit
        return found

    def is_tied(self, words: Array) -> Array:
        """Whether most of the word's rows are among those rows."""
        return self.inside[words].sum(axis=1) >= _TIED_SHARE * self.everywhere[words].sum(axis=1)

    def leans_elsewhere(self, words: Array) -> Array:
        """Whether it goes with the label in the other rows too, and so is a candidate of its own."""
        outside = np.maximum(self.everywhere[words] - self.inside[words], 0)
        return z_score(outside[:, 1], outside.sum(axis=1), np.array(self.prior)) > _OWN_LEAN


class Companies:
    """Makes the Company of any training rows, and counts the whole corpus only once for each label."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._everywhere = cache(lambda label: self._count(corpus.train_by_group, label))

    def of(self, rows: Array, label: int) -> Company:
        corpus = self._corpus
        hits, size = corpus.task.has(label, rows).sum(), corpus.label_sizes[label]
        rate = max(hits / size, (len(rows) - hits) / (len(corpus.train) - size))
        return Company(self._count(rows, label), self._everywhere(label), rate, corpus.distinct_priors[label])

    def _count(self, rows: Array, label: int) -> Array:
        corpus, tokens = self._corpus, self._corpus.tokens
        sides = corpus.task.has(label, rows).astype(np.int32)
        return count_terms(
            tokens.ids, len(tokens.vocabulary), tokens.offsets, rows, sides, 2, corpus.groups[rows]
        ).groups
