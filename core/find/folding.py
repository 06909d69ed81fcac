"""Gathers terms that tell one story into one candidate, under the term that explains the most rows."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from despur.core.arrays import Array
from despur.core.corpus.association import g_squared, z_score
from despur.core.threads import parallel, shares

from .term_statistics import TermStatistics

# A term is folded when most of its rows lie within the head's, and it is not dwarfed.
_WITHIN, _LEAST_RATIO = 0.75, 0.2
# A phrase stays apart from a word of it that mostly lives elsewhere, if it leans to the label so many deviations more.
MORE_THAN_ITS_PART = 3
# Of two terms that tell nearly as much, the shorter is the better name.
_FOR_EACH_TOKEN = 0.9
_BLOCK = 256


@dataclass
class FoldedTerms:
    head: int
    members: list[tuple[float, int]] = field(default_factory=list)
    """Each with how close its rows are to the head's."""
    is_echo: bool = False
    """Whether it is part of a stronger head, or a wider form of it, and leans no more once that one's rows are out."""

    @property
    def also(self) -> list[int]:
        return [term for _, term in sorted(self.members, key=lambda member: -member[0])]


class _Folder:
    def __init__(self, statistics: TermStatistics, terms: Array) -> None:
        families = [statistics.feature(term).families(statistics.corpus.tokens.vocabulary) for term in terms.tolist()]
        strengths = g_squared(statistics.telling[terms], statistics.rows[terms], statistics.priors[terms])
        order = np.lexsort((terms, -strengths * _FOR_EACH_TOKEN ** np.array([len(family) for family in families])))
        self.terms, self._families = terms[order], [families[at] for at in order.tolist()]
        places = statistics.locate(self.terms)
        entries = (np.ones(len(places.rows), np.int32), (places.terms, places.rows))
        self._holders = sparse.csr_array(entries, (len(terms), len(statistics.sample))).sign()
        self._sizes = np.maximum(np.diff(self._holders.indptr), 1)
        self._labels, self._priors, self._is_class = (
            own[self.terms] for own in (statistics.labels, statistics.priors, statistics.is_class)
        )
        self._shares = statistics.hits[self.terms] / np.maximum(statistics.rows[self.terms], 1)
        self._coverage = statistics.hits[self.terms] / statistics.corpus.label_sizes[self._labels]
        self._any_label = statistics.telling[self.terms] != statistics.hits[self.terms]
        self._is_head = np.zeros(len(terms), bool)

    def groups(self) -> list[FoldedTerms]:
        groups: dict[int, FoldedTerms] = {}
        for at, others, overlap in self._overlaps():
            near = (
                self._is_head[others]
                & ((self._labels[others] == self._labels[at]) | self._any_label[others])
                & ~self._is_class[others]
            )
            others, overlap = (others[near], overlap[near]) if not self._is_class[at] else (others[:0], overlap[:0])
            if heads := self._heads_for(at, others, overlap):
                closeness, head = max(heads)
                groups[head].members.append((closeness, int(self.terms[at])))
            else:
                self._is_head[at], groups[at] = (
                    True,
                    FoldedTerms(int(self.terms[at]), is_echo=self._echoes(at, others, overlap)),
                )
        return list(groups.values())

    def _heads_for(self, at: int, others: Array, overlap: Array) -> list[tuple[float, int]]:
        # Any term's rows lie within those of a very common word, so only the overlap beyond chance counts.
        size, chance = self._sizes[at], self._sizes[at] * np.minimum(self._coverage[others], 0.9)
        inside = np.flatnonzero(overlap - chance >= _WITHIN * (size - chance)).tolist()
        return [
            (overlap[own] / (self._sizes[others[own]] + size - overlap[own]), int(others[own]))
            for own in inside
            if self._belongs(at, others[own])
        ]

    def _belongs(self, at: int, head: int) -> bool:
        size, own, its = self._sizes[at], self._families[at], self._families[head]
        if self._any_label[head]:
            return not set(own).isdisjoint(its)
        if size >= _LEAST_RATIO * self._sizes[head]:
            return True
        return (
            _contains(own, its)
            and float(z_score(self._shares[at] * size, size, self._shares[head])) < MORE_THAN_ITS_PART
        )

    def _echoes(self, at: int, others: Array, overlap: Array) -> bool:
        if not (is_within := overlap >= _WITHIN * self._sizes[others]).any():
            return False
        size, others, overlap = self._sizes[at], others[is_within], overlap[is_within]
        outside = z_score(
            self._shares[at] * size - self._shares[others] * overlap, np.maximum(size - overlap, 1), self._priors[at]
        )
        explained = others[outside < 2].tolist()
        return any(
            _contains(self._families[at], self._families[head]) or self._sizes[head] >= _LEAST_RATIO * size
            for head in explained
        )

    def _overlaps(self) -> Iterator[tuple[int, Array, Array]]:
        """Each term in turn, with the earlier heads and its block's terms that share rows with it, and how many.

        In long rows nearly every two terms meet, so a matrix of all pairs would not fit in memory.
        """
        for start in range(0, len(self.terms), _BLOCK):
            block = np.arange(start, min(start + _BLOCK, len(self.terms)))
            others = np.append(np.flatnonzero(self._is_head), block)
            product = partial(self._shared_rows, self._holders[block].T.tocsr())
            shared = sparse.vstack(parallel(product, (others[own] for own in shares(len(others), _BLOCK)))).T.tocsr()
            for at, first, last in zip(block.tolist(), shared.indptr, shared.indptr[1:], strict=False):
                yield at, others[shared.indices[first:last]], shared.data[first:last]

    def _shared_rows(self, block: Any, others: Array) -> Any:
        return self._holders[others] @ block


def fold(statistics: TermStatistics, terms: Array) -> list[FoldedTerms]:
    return _Folder(statistics, terms).groups() if len(terms) else []


def _contains(one: tuple[Hashable, ...], other: tuple[Hashable, ...]) -> bool:
    short, long = sorted((one, other), key=len)
    return any(long[start : start + len(short)] == short for start in range(len(long)))
