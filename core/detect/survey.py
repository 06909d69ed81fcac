"""Every term of the training rows with its counts: what the statistical detectors score."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Array, gather, offsets_of, sample
from ..corpus.corpus import Corpus
from ..corpus.counts import count_terms
from ..corpus.layers import Layer, term_layers
from ..corpus.matching import speller_of
from ..corpus.terms import Term
from ..corpus.tokens import Tokens, translate
from ..progress import Progress
from .bag_model import BagModel
from .statistics import discovery_threshold, upper_tails, z_score

# Folding and context compare terms row by row, which a sample of this many tokens does well enough.
MOST_COMPARED_TOKENS = 4_000_000


@dataclass(frozen=True)
class Places:
    """Occurrences in the survey's sample: which of the asked terms, from which token to which, and in which row."""

    terms: Array
    starts: Array
    stops: Array
    rows: Array

    def take(self, chosen: Array) -> "Places":
        return Places(self.terms[chosen], self.starts[chosen], self.stops[chosen], self.rows[chosen])


@dataclass(frozen=True, eq=False)
class Survey:
    """Each array has one entry a term, layer after layer, and speaks of the label that the term leans to most."""

    corpus: Corpus
    layers: list[Layer]
    threshold: float
    """The largest tail that is a discovery."""
    labels: Array
    hits: Array
    rows: Array
    group_hits: Array
    groups: Array
    """As `hits` and `rows`, with near-duplicates counted once."""
    tails: Array
    excess: Array
    variance: Array
    """The sums behind the residual."""

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def starts(self) -> Array:
        return offsets_of(np.array([layer.size for layer in self.layers]))

    @cached_property
    def priors(self) -> Array:
        return (self.corpus.label_sizes / len(self.corpus.train))[self.labels]

    @property
    def significant(self) -> Array:
        return self.tails <= self.threshold

    @property
    def residual(self) -> Array:
        return self.excess / np.sqrt(self.variance + 1)

    @property
    def beyond_its_words(self) -> Array:
        """How many deviations more a phrase leans to its label than any much commoner word of it. Others have inf."""
        found = np.full(len(self), np.inf)
        for layer, start in zip(self.layers, self.starts, strict=False):
            own = slice(start, start + layer.size)
            for words in () if layer.words is None else layer.words.T:
                lean = z_score(self.hits[own], self.rows[own], self.hits[words] / np.maximum(self.rows[words], 1))
                explains = (self.labels[words] == self.labels[own]) & (self.rows[words] > 2 * self.rows[own])
                found[own] = np.minimum(found[own], np.where(explains, lean, np.inf))
        return found

    @cached_property
    def sample_rows(self) -> Array:
        lengths = self.corpus.tokens.lengths[self.corpus.train]
        return sample(self.corpus.train, int(MOST_COMPARED_TOKENS / max(lengths.mean(), 1)) + 1)

    @cached_property
    def sample(self) -> Tokens:
        return self.corpus.tokens.take(self.sample_rows)

    @cached_property
    def _sample_layers(self) -> list[Array]:
        positions = gather(self.corpus.tokens.offsets, self.sample_rows)[0]
        return [layer.terms()[positions] for layer in self.layers]

    def locate(self, terms: Array) -> Places:
        numbers, found = np.full(len(self), -1), []
        numbers[terms] = np.arange(len(terms))
        for layer, start, own in zip(self.layers, self.starts, self._sample_layers, strict=False):
            asked = translate(own, numbers[start : start + layer.size])
            starts = np.flatnonzero(asked >= 0)
            found.append((asked[starts], starts, starts + layer.span, self.sample.rows_of(starts)))
        return Places(*map(np.concatenate, zip(*found, strict=True)))

    def term(self, index: int) -> Term:
        layer = int(np.searchsorted(self.starts, index, side="right")) - 1
        return self.layers[layer].describe(index - int(self.starts[layer]))

    def spelling(self, index: int) -> str:
        return speller_of(self.corpus.tokens.vocabulary).spell(self.term(index))


def survey(corpus: Corpus, progress: Progress) -> Survey:
    progress("Finding stems and phrases", None)
    layers = term_layers(corpus)
    progress("Fitting the words of each row", None)
    bag, columns, all_tails = BagModel(corpus), [], []
    for number, layer in enumerate(layers):
        progress("Counting terms", number / len(layers))
        *own, tails = _measure(corpus, layer, bag)
        columns.append(own)
        all_tails.append(tails[tails < 1])
    tests = sum(layer.size for layer in layers) * len(corpus.classes)
    threshold = discovery_threshold(np.concatenate(all_tails), tests)
    return Survey(corpus, layers, threshold, *map(np.concatenate, zip(*columns, strict=True)))


def _measure(corpus: Corpus, layer: Layer, bag: BagModel) -> list[Array]:
    """A layer's columns of the survey, and then its tails for every label."""
    train, terms = corpus.train_by_group, layer.terms()
    counts = count_terms(
        terms, layer.size, corpus.tokens.offsets, train, corpus.labels[train], len(corpus.classes), corpus.groups[train]
    )
    priors, rows = corpus.label_sizes / len(train), counts.rows.sum(axis=1)
    # Copies of a row are one observation. Counted apart, a repeated row would make each of its terms significant.
    tails = upper_tails(counts.groups, counts.groups.sum(axis=1, keepdims=True), corpus.distinct_priors)
    labels = z_score(counts.rows, rows[:, None], priors).argmax(axis=1).astype(np.int32)
    own = np.arange(layer.size), labels
    excess, variance = bag.residuals(layer, terms, labels).T
    return [
        labels,
        counts.rows[own],
        rows,
        counts.groups[own],
        counts.groups.sum(axis=1),
        tails[own],
        excess,
        variance,
        tails,
    ]
