"""Gathers terms that tell one story into one candidate, under the term that explains the most rows.

Terms are visited from the strongest down. Each either joins an earlier *head* that has most of its rows, or becomes
a head itself.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from despur.core.arrays import Array
from despur.core.corpus.association import g_squared, z_score
from despur.core.threads import parallel, thread_slices

from .term_statistics import TermStatistics

# A phrase stays apart from a word of it that mostly lives elsewhere, if it leans to the label so many deviations more.
MIN_Z_BEYOND_PART = 3
# A term is folded when this share of its rows lie within the head's.
_MIN_SHARE_WITHIN = 0.75
# With less than this share of the head's number of rows it is dwarfed, and is folded only if their words overlap.
_MIN_SIZE_RATIO = 0.2
# A term is an echo if its z-score falls below this once a head's rows are taken out.
_ECHO_Z = 2
# Of two terms that tell nearly as much, the shorter is the better name.
_DISCOUNT_PER_TOKEN = 0.9
# How many terms' overlaps are counted at once.
_BLOCK_TERMS = 256


@dataclass
class FoldedTerms:
    """A head and the terms that were folded into it, all by their numbers in `TermStatistics`."""

    head: int
    members: list[tuple[float, int]] = field(default_factory=list)
    """Each is the Jaccard similarity of a term's rows with the head's, and that term."""
    is_echo: bool = False
    """Whether it is part of a stronger head, or a wider form of it, and leans no more once that one's rows are out."""

    @property
    def also(self) -> list[int]:
        """The folded terms, the most similar to the head first."""
        return [term for _, term in sorted(self.members, key=lambda member: -member[0])]


def fold(statistics: TermStatistics, terms: Array) -> list[FoldedTerms]:
    """Gather some terms into groups, the group with the strongest head first."""
    return _Folder(statistics, terms).groups() if len(terms) else []


class _Folder:
    """One pass over some terms. Its methods know a term by its place in the order of strength."""

    def __init__(self, statistics: TermStatistics, terms: Array) -> None:
        vocabulary = statistics.corpus.tokens.vocabulary
        families = [statistics.term(term).families(vocabulary) for term in terms.tolist()]
        strengths = g_squared(statistics.effective_hits[terms], statistics.rows[terms], statistics.priors[terms])
        lengths = np.array([len(family) for family in families])
        order = np.lexsort((terms, -strengths * _DISCOUNT_PER_TOKEN**lengths))
        terms = terms[order]
        self._terms = terms
        # Each term's words as stems, so that two forms of a word compare equal.
        self._families = [families[index] for index in order.tolist()]

        occurrences = statistics.locate(terms)
        entries = (np.ones(len(occurrences.rows), np.int32), (occurrences.terms, occurrences.rows))
        # Terms × sampled rows.
        self._in_row = sparse.csr_array(entries, (len(terms), len(statistics.sample_tokens))).sign()
        self._row_counts = np.maximum(np.diff(self._in_row.indptr), 1)

        hits = statistics.hits[terms]
        self._labels = statistics.labels[terms]
        self._priors = statistics.priors[terms]
        self._is_class = statistics.is_class[terms]
        self._label_shares = hits / np.maximum(statistics.rows[terms], 1)
        # The share of its label's rows that hold each term.
        self._coverage = hits / statistics.corpus.label_sizes[self._labels]
        # Such a term points to different labels, according to what fills its slot.
        self._tells_by_filling = statistics.effective_hits[terms] != hits
        self._is_head = np.zeros(len(terms), bool)

    def groups(self) -> list[FoldedTerms]:
        """Fold each term into its most similar head, or make it a head."""
        groups: dict[int, FoldedTerms] = {}
        for place, others, shared_rows in self._overlaps():
            is_eligible = self._can_head(others, place)
            heads = others[is_eligible]
            shared_rows = shared_rows[is_eligible]
            term = int(self._terms[place])
            if matches := self._matching_heads(place, heads, shared_rows):
                similarity, head = max(matches)
                groups[head].members.append((similarity, term))
            else:
                groups[place] = FoldedTerms(term, is_echo=self._is_echo(place, heads, shared_rows))
                self._is_head[place] = True
        return list(groups.values())

    def _can_head(self, others: Array, place: int) -> Array:
        """Return which of the others are heads for a term's label. Sets, styles and traits always stand alone."""
        if self._is_class[place]:
            return np.zeros(len(others), bool)
        suits_label = (self._labels[others] == self._labels[place]) | self._tells_by_filling[others]
        return self._is_head[others] & suits_label & ~self._is_class[others]

    def _matching_heads(self, place: int, heads: Array, shared_rows: Array) -> list[tuple[float, int]]:
        """Return the heads that a term may be folded into, each after the Jaccard similarity of their rows."""
        size = self._row_counts[place]
        # Any term's rows lie within those of a very common word, so only the overlap beyond chance counts.
        by_chance = size * np.minimum(self._coverage[heads], 0.9)
        is_within = shared_rows - by_chance >= _MIN_SHARE_WITHIN * (size - by_chance)
        matches = []
        for index in np.flatnonzero(is_within).tolist():
            head = int(heads[index])
            if self._tells_same_story(place, head):
                union = self._row_counts[head] + size - shared_rows[index]
                matches.append((shared_rows[index] / union, head))
        return matches

    def _tells_same_story(self, place: int, head: int) -> bool:
        """Return whether a term, whose rows lie within a head's, adds nothing to that head."""
        size = self._row_counts[place]
        if self._tells_by_filling[head]:
            return not set(self._families[place]).isdisjoint(self._families[head])
        if size >= _MIN_SIZE_RATIO * self._row_counts[head]:
            return True
        if not _either_contains(self._families[place], self._families[head]):
            return False
        z_beyond_head = z_score(self._label_shares[place] * size, size, self._label_shares[head])
        return float(z_beyond_head) < MIN_Z_BEYOND_PART

    def _is_echo(self, place: int, heads: Array, shared_rows: Array) -> bool:
        """Return whether a term leans only because its rows include those of a related head."""
        is_included = shared_rows >= _MIN_SHARE_WITHIN * self._row_counts[heads]
        if not is_included.any():
            return False
        size = self._row_counts[place]
        heads = heads[is_included]
        shared_rows = shared_rows[is_included]
        hits_outside = self._label_shares[place] * size - self._label_shares[heads] * shared_rows
        z_outside = z_score(hits_outside, np.maximum(size - shared_rows, 1), self._priors[place])
        return any(
            _either_contains(self._families[place], self._families[head])
            or self._row_counts[head] >= _MIN_SIZE_RATIO * size
            for head in heads[z_outside < _ECHO_Z].tolist()
        )

    def _overlaps(self) -> Iterator[tuple[int, Array, Array]]:
        """Yield each term's place, the earlier heads and its block's terms that share rows with it, and how many.

        In long rows nearly every two terms meet, so a matrix of all pairs would not fit in memory. Each block is
        counted only when it is reached, since it needs the heads that were made until then.
        """
        for start in range(0, len(self._terms), _BLOCK_TERMS):
            block = np.arange(start, min(start + _BLOCK_TERMS, len(self._terms)))
            others = np.append(np.flatnonzero(self._is_head), block)
            count_shared = partial(self._count_shared_rows, self._in_row[block].T.tocsr())
            chunks = (others[chunk] for chunk in thread_slices(len(others), _BLOCK_TERMS))
            # The block's terms × the others.
            shared = sparse.vstack(parallel(count_shared, chunks)).T.tocsr()
            for place, first, last in zip(block.tolist(), shared.indptr, shared.indptr[1:], strict=False):
                yield place, others[shared.indices[first:last]], shared.data[first:last]

    def _count_shared_rows(self, rows_by_block_term: Any, others: Array) -> Any:
        return self._in_row[others] @ rows_by_block_term


def _either_contains(first: tuple[Hashable, ...], second: tuple[Hashable, ...]) -> bool:
    """Return whether the shorter sequence is a run within the longer."""
    short, long = sorted((first, second), key=len)
    return any(long[start : start + len(short)] == short for start in range(len(long)))
