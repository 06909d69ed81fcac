"""Every term of the training rows with its counts: what the statistical detectors score."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from despur.core.arrays import Array, Labels, Mask, RowNumbers, numbering, offsets_of, sample
from despur.core.corpus.association import discovery_threshold, upper_tails, z_score
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.counts import Counts
from despur.core.corpus.rows import Rows
from despur.core.corpus.tokens import Tokens, translate
from despur.core.display import unbound
from despur.core.progress import Progress
from despur.core.spread import Spread, locally
from despur.core.terms.term import Term
from despur.core.terms.term_index import TermIndex, term_indexes
from despur.core.threads import meanwhile, parallel

from .bag_model import BagModel, BagModels, bag_model
from .discovery import Found, discover
from .sources import SourcePriors

# Folding and context compare terms row by row, which a sample of this many tokens does well enough.
MOST_COMPARED_TOKENS = 2_000_000
# Beyond this, memory counts for more than the time that is saved by searching and counting at once.
_MOST_TOKENS_SIDE_BY_SIDE = 50_000_000


@dataclass(frozen=True)
class Places:
    """Occurrences in the sample: which of the asked terms, from which token to which, and in which row."""

    terms: Array
    starts: Array
    stops: Array
    rows: Array

    def take(self, chosen: Array) -> "Places":
        return Places(self.terms[chosen], self.starts[chosen], self.stops[chosen], self.rows[chosen])


@dataclass(frozen=True, eq=False)
class TermStatistics:
    """Each array has one entry a term, index after index, and speaks of the label that the term leans to most."""

    corpus: Corpus
    indexes: list[TermIndex]
    others: list[Found]
    """The terms after those of the indexes."""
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
    priors: Array
    """The share of its rows that would have the label by chance. Within sources, that differs from term to term."""
    telling: Array
    """`hits`; or for a template whose slot gives the label away, as many as would tell as much."""

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def starts(self) -> Array:
        return offsets_of(np.array([index.size for index in self.indexes]))

    @property
    def z(self) -> Array:
        return z_score(self.telling, self.rows, self.priors)

    @property
    def is_named(self) -> Mask:
        """Whether it is a set, a style, a trait, a template or a pair, and so no run of words."""
        return np.arange(len(self)) >= self.starts[-1]

    @cached_property
    def is_class(self) -> Mask:
        return np.append(np.zeros(self.starts[-1], bool), [own.is_class for own in self.others]).astype(bool)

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
        for index, start in zip(self.indexes, self.starts, strict=False):
            own = slice(start, start + index.size)
            for words in () if index.words is None else index.words.T:
                lean = z_score(self.hits[own], self.rows[own], self.hits[words] / np.maximum(self.rows[words], 1))
                explains = (self.labels[words] == self.labels[own]) & (self.rows[words] > 2 * self.rows[own])
                found[own] = np.minimum(found[own], np.where(explains, lean, np.inf))
        return found

    @cached_property
    def sample_rows(self) -> Array:
        lengths = self.corpus.tokens.lengths[self.corpus.train]
        return sample(self.corpus.train, int(MOST_COMPARED_TOKENS / max(lengths.mean(), 1)) + 1)

    @cached_property
    def sampled(self) -> Rows:
        return self.corpus.rows.take(self.sample_rows)

    @property
    def sample(self) -> Tokens:
        return self.sampled.tokens

    @cached_property
    def _sample_indexes(self) -> list[Array]:
        return [index.terms(self.sample) for index in self.indexes]

    def locate(self, terms: Array) -> Places:
        numbers, found = numbering(terms, len(self)), []
        for index, start, own in zip(self.indexes, self.starts, self._sample_indexes, strict=False):
            asked = translate(own, numbers[start : start + index.size])
            starts = np.flatnonzero(asked >= 0)
            found.append((asked[starts], starts, starts + index.span, self.sample.rows_of(starts)))
        for number, other in zip(numbers[self.starts[-1] :], self.others, strict=True):
            rows = (
                np.flatnonzero(np.isin(self.sample_rows, other.rows, kind="table"))
                if number >= 0
                else np.empty(0, np.int64)
            )
            found.append((np.full(len(rows), number), self.sample.offsets[rows], self.sample.offsets[rows], rows))
        return Places(*map(np.concatenate, zip(*found, strict=True)))

    def feature(self, term: int) -> Term:
        if term >= self.starts[-1]:
            return self.others[term - self.starts[-1]].feature
        at = int(np.searchsorted(self.starts, term, side="right")) - 1
        return self.indexes[at].describe(term - int(self.starts[at]))

    def spelling(self, term: int) -> str:
        return unbound(self.feature(term).spelling)


def term_statistics(
    corpus: Corpus, progress: Progress, by_source: bool = False, spread: Spread = locally
) -> TermStatistics:
    progress("Finding stems and phrases", None)
    corpus.find_stems()
    with meanwhile(partial(discover, corpus, spread)) as discovered:
        if len(corpus.tokens.ids) > _MOST_TOKENS_SIDE_BY_SIDE:
            discovered()
        indexes = term_indexes(corpus)
        progress("Fitting the words of each row", None)
        counter, columns = _Counter(corpus, bag_model(corpus), SourcePriors.of(corpus) if by_source else None), []
        for number, counted in enumerate(
            spread(_count, counter, (_Indexed(it.terms(corpus.tokens), it.size, it.span) for it in indexes))
        ):
            progress("Counting terms", number / len(indexes))
            columns.append(counted)
        progress("Looking for sets, styles and templates", None)
        others = discovered()
    columns += parallel(lambda other: _of_other(other, *counter), others)
    tests = (sum(index.size for index in indexes) + len(others)) * len(corpus.classes)
    threshold = discovery_threshold(np.concatenate([column[-1][column[-1] < 1] for column in columns]), tests)
    return TermStatistics(
        corpus, indexes, others, threshold, *map(np.concatenate, list(zip(*columns, strict=True))[:-1])
    )


class _Counter(NamedTuple):
    corpus: Corpus
    bag: BagModel | BagModels
    sources: SourcePriors | None


class _Indexed(NamedTuple):
    terms: Array
    size: int
    span: int


def _count(counter: _Counter, piece: _Indexed) -> list[Array]:
    (corpus, bag, sources), (terms, size, span) = counter, piece
    counts, priors = corpus.count_terms(terms, size, by_group=True), sources.of_terms(terms, size) if sources else None
    return _columns(corpus, counts, priors, partial(bag.residuals, span, terms))


def _of_other(other: Found, corpus: Corpus, bag: BagModel | BagModels, sources: SourcePriors | None) -> list[Array]:
    is_own = np.zeros(len(corpus), bool)
    is_own[other.rows] = True
    ordered = corpus.train_by_group[is_own[corpus.train_by_group]]
    distinct = ordered[np.diff(corpus.groups[ordered], prepend=-1) != 0]
    rows, groups = corpus.task.sizes(other.rows)[None], corpus.task.sizes(distinct)[None]
    priors = sources.of_rows(other.rows) if sources else None
    found = _columns(
        corpus,
        Counts(rows, rows, groups, (np.array([len(other.rows)]), np.array([len(distinct)]))),
        priors,
        lambda labels: np.array([bag.residual_of(other.rows, labels[0])]),
    )
    if other.fillings is not None:
        tail, z = _by_filling(corpus, distinct, other.fillings[np.searchsorted(other.rows, distinct)])
        size, prior = len(other.rows), found[8]
        if tail < found[5][0]:
            found[5], found[9] = (
                np.array([tail]),
                np.minimum(size * prior + z * np.sqrt(size * prior * (1 - prior)), size),
            )
            found[3] = found[9] / size * len(distinct)
    return found


def _by_filling(corpus: Corpus, rows: RowNumbers, fillings: Array) -> tuple[float, float]:
    """Each half of the rows says which label a filling leans to, and the other half tests that. Gives a tail and z."""
    words, half = np.unique(fillings, return_inverse=True)[1], np.random.default_rng(0).random(len(rows)) < 0.5
    has: Array = np.column_stack([corpus.task.has(label, rows) for label in range(len(corpus.classes))])
    tails, excess, variance = [], 0.0, 1e-9
    for chooses in (half, ~half):
        counts = np.zeros((words.max() + 1, has.shape[1]))
        np.add.at(counts, words[chooses], has[chooses])
        tested = np.flatnonzero(~chooses & (counts.sum(axis=1) > 0)[words])
        said = corpus.task.leans(
            counts, np.bincount(words[chooses], minlength=len(counts)), corpus.distinct_priors
        ).argmax(axis=1)[words[tested]]
        hits, priors = has[tested, said].sum(), corpus.distinct_priors[said]
        tails.append(
            upper_tails(np.array([hits]), np.array([len(tested)]), np.array([priors.mean() if len(tested) else 0.5]))[0]
        )
        excess, variance = excess + hits - priors.sum(), variance + priors @ (1 - priors)
    return 2 * min(tails), excess / variance**0.5


def _columns(corpus: Corpus, counts: Counts, priors: Array | None, residuals: Callable[[Labels], Array]) -> list[Array]:
    """The fields of TermStatistics from `labels` on, and then the tails for every label."""
    # Copies of a row are one observation. Counted apart, a repeated row would make each of its terms significant.
    tails = corpus.task.tails(counts.groups, counts.total_groups, corpus.distinct_priors if priors is None else priors)
    priors = np.broadcast_to(corpus.priors, counts.rows.shape) if priors is None else priors
    labels = corpus.task.leans(counts.rows, counts.total_rows, priors).argmax(axis=1).astype(np.int32)
    own, sizes = (np.arange(len(labels)), labels), (counts.total_rows, counts.total_groups)
    return [
        labels,
        counts.rows[own],
        sizes[0],
        counts.groups[own],
        sizes[1],
        tails[own],
        *residuals(labels).T,
        priors[own],
        counts.rows[own],
        tails,
    ]
