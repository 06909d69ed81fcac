"""Every term of the training rows with its counts: what the statistical detectors score."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from despur.core.arrays import Array, Mask, inverse_index, offsets_of, sample
from despur.core.corpus.association import discovery_threshold, z_score
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.rows import Rows
from despur.core.corpus.tokens import Tokens, translate
from despur.core.display import unbound
from despur.core.progress import Progress
from despur.core.spread import Spread, locally
from despur.core.terms.term import Term
from despur.core.terms.term_index import TermIndex, term_indexes
from despur.core.threads import in_background, parallel

from .bag_model import fit_bag_model
from .discovery import DiscoveredTerm, discover
from .sources import SourcePriors
from .term_counting import IndexedTokens, TermCounter

# Folding and context compare terms row by row, which a sample of this many tokens does well enough.
_MAX_COMPARED_TOKENS = 2_000_000
# Beyond this, memory counts for more than the time that is saved by searching and counting at once.
_MAX_TOKENS_SIDE_BY_SIDE = 50_000_000


@dataclass(frozen=True)
class TermOccurrences:
    """Where some terms stand in the sampled rows. Each array has one entry an occurrence."""

    terms: Array
    """The term's place among those that were asked for."""
    starts: Array
    stops: Array
    """The occurrence's first token in the sample, and the one after its last."""
    rows: Array
    """The row's place in the sample."""

    def take(self, chosen: Array) -> Self:
        """Return some of the occurrences."""
        return type(self)(self.terms[chosen], self.starts[chosen], self.stops[chosen], self.rows[chosen])


@dataclass(frozen=True, eq=False)
class TermStatistics:
    """The figures of every term, for the label that it leans to most. Each array has one entry a term.

    A term is known by its number. The terms of the indexes come first, index after index, and then the discovered.
    """

    corpus: Corpus
    indexes: list[TermIndex]
    discovered: list[DiscoveredTerm]
    threshold: float
    """The largest tail that is significant, at the false discovery rate."""
    labels: Array
    hits: Array
    """The training rows that have both the term and its label."""
    rows: Array
    """The training rows that have the term."""
    group_hits: Array
    groups: Array
    """As `hits` and `rows`, with near-duplicates counted once."""
    tails: Array
    """The probability of so many `group_hits` or more by chance."""
    excess: Array
    variance: Array
    """Σ(y − q) and Σ q(1 − q) over the term's rows, where q is the probability by a model of the rows' words."""
    priors: Array
    """The share of its rows that would have the label by chance. Within sources, that differs from term to term."""
    effective_hits: Array
    """`hits`; or for a template or a set whose filling gives the label away, as many as would tell as much."""

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def _index_starts(self) -> Array:
        """Indexes + 1: the number of each index's first term, and then that of the first discovered term."""
        return offsets_of(np.array([index.size for index in self.indexes]))

    @property
    def indexed_count(self) -> int:
        """How many terms the indexes hold."""
        return int(self._index_starts[-1])

    @property
    def is_discovered(self) -> Mask:
        """Whether each term is a set, a style, a trait, a template or a pair, and so no run of words."""
        return np.arange(len(self)) >= self.indexed_count

    @cached_property
    def is_class(self) -> Mask:
        """Whether each term is a set, a style or a trait, which stands for more than one wording."""
        of_discovered = [discovered.is_class for discovered in self.discovered]
        return np.append(np.zeros(self.indexed_count, bool), of_discovered).astype(bool)

    @property
    def significant(self) -> Mask:
        """Whether each term leans to its label beyond chance, among so many terms."""
        return self.tails <= self.threshold

    @property
    def z(self) -> Array:
        """By how many standard deviations each term's hits are above chance."""
        return z_score(self.effective_hits, self.rows, self.priors)

    @property
    def residual(self) -> Array:
        """A z-score of how much more often each term's rows have its label than the rest of their words predict."""
        return self.excess / np.sqrt(self.variance + 1)

    @property
    def z_beyond_its_words(self) -> Array:
        """How many deviations more a phrase leans to its label than any much commoner word of it. Others have inf."""
        lowest = np.full(len(self), np.inf)
        for index, start in zip(self.indexes, self._index_starts, strict=False):
            if index.words is None:
                continue
            phrases = slice(start, start + index.size)
            for words in index.words.T:
                word_shares = self.hits[words] / np.maximum(self.rows[words], 1)
                z = z_score(self.hits[phrases], self.rows[phrases], word_shares)
                may_explain = (self.labels[words] == self.labels[phrases]) & (self.rows[words] > 2 * self.rows[phrases])
                lowest[phrases] = np.minimum(lowest[phrases], np.where(may_explain, z, np.inf))
        return lowest

    @cached_property
    def sample_rows(self) -> Array:
        """The numbers of the training rows in which terms are compared with one another."""
        mean_length = self.corpus.tokens.lengths[self.corpus.train].mean()
        return sample(self.corpus.train, int(_MAX_COMPARED_TOKENS / max(mean_length, 1)) + 1)

    @cached_property
    def sample(self) -> Rows:
        """The rows of `sample_rows`."""
        return self.corpus.rows.take(self.sample_rows)

    @property
    def sample_tokens(self) -> Tokens:
        """The tokens of `sample_rows`."""
        return self.sample.tokens

    @cached_property
    def _sample_term_ids(self) -> list[Array]:
        """For each index, the term that starts at each token of the sample."""
        return [index.terms(self.sample_tokens) for index in self.indexes]

    def locate(self, terms: Array) -> TermOccurrences:
        """Find some terms in the sample. A discovered term has an empty occurrence at the start of each of its rows."""
        tokens = self.sample_tokens
        asked_places = inverse_index(terms, len(self))
        parts = []
        for index, start, term_ids in zip(self.indexes, self._index_starts, self._sample_term_ids, strict=False):
            place_of_token = translate(term_ids, asked_places[start : start + index.size])
            starts = np.flatnonzero(place_of_token >= 0)
            parts.append((place_of_token[starts], starts, starts + index.span, tokens.rows_of(starts)))
        for place, discovered in zip(asked_places[self.indexed_count :], self.discovered, strict=True):
            rows = np.empty(0, np.int64)
            if place >= 0:
                rows = np.flatnonzero(np.isin(self.sample_rows, discovered.rows, kind="table"))
            parts.append((np.full(len(rows), place), tokens.offsets[rows], tokens.offsets[rows], rows))
        return TermOccurrences(*map(np.concatenate, zip(*parts, strict=True)))

    def term(self, number: int) -> Term:
        """Return the term that has a number."""
        if number >= self.indexed_count:
            return self.discovered[number - self.indexed_count].term
        index = int(np.searchsorted(self._index_starts, number, side="right")) - 1
        return self.indexes[index].describe(number - int(self._index_starts[index]))

    def spelling(self, number: int) -> str:
        """Return a term as the user would write it."""
        return unbound(self.term(number).spelling)


def term_statistics(
    corpus: Corpus, progress: Progress, by_source: bool = False, spread: Spread = locally
) -> TermStatistics:
    """Find, count and test every term of the training rows.

    With `by_source`, a term's rows are compared with other rows of their sources, and not with the whole corpus.
    """
    progress("Finding stems and phrases", None)
    corpus.find_stems()
    with in_background(partial(discover, corpus, spread)) as wait_for_discovery:
        if len(corpus.tokens.ids) > _MAX_TOKENS_SIDE_BY_SIDE:
            wait_for_discovery()
        indexes = term_indexes(corpus)
        progress("Fitting the words of each row", None)
        counter = TermCounter(corpus, fit_bag_model(corpus), SourcePriors.of(corpus) if by_source else None)
        # Each piece is as large as the corpus's tokens, so they are made one at a time.
        pieces = (IndexedTokens(index.terms(corpus.tokens), index.size, index.span) for index in indexes)
        parts = []
        for number, counts in enumerate(spread(TermCounter.count_indexed, counter, pieces)):
            progress("Counting terms", number / len(indexes))
            parts.append(counts)
        progress("Looking for sets, styles and templates", None)
        discovered = wait_for_discovery()
    parts += parallel(counter.count_discovered, discovered)

    term_count = sum(index.size for index in indexes) + len(discovered)
    tails = np.concatenate([part.tails_by_label[part.tails_by_label < 1] for part in parts])
    return TermStatistics(
        corpus,
        indexes,
        discovered,
        threshold=discovery_threshold(tails, term_count * len(corpus.classes)),
        labels=np.concatenate([part.labels for part in parts]),
        hits=np.concatenate([part.hits for part in parts]),
        rows=np.concatenate([part.rows for part in parts]),
        group_hits=np.concatenate([part.group_hits for part in parts]),
        groups=np.concatenate([part.groups for part in parts]),
        tails=np.concatenate([part.tails for part in parts]),
        excess=np.concatenate([part.excess for part in parts]),
        variance=np.concatenate([part.variance for part in parts]),
        priors=np.concatenate([part.priors for part in parts]),
        effective_hits=np.concatenate([part.effective_hits for part in parts]),
    )
