"""Gathers terms that tell one story into one candidate."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from ..arrays import Array, best_first
from ..corpus.association import g_squared, z_score
from .term_statistics import TermStatistics

# Two terms share nearly all their rows when most of the rarer one's lie within the other's, and it is not dwarfed.
_WITHIN, _LEAST_RATIO = 0.75, 0.2
# A phrase stays apart from a word of it that mostly lives elsewhere, if it leans to the label so many deviations more.
_PART_RATIO, _MORE_THAN_ITS_PART = 0.05, 3
# A term gives way to a wider form of itself, unless it is so many deviations purer.
_PURER = 0.5
_BLOCK = 256


def fold(statistics: TermStatistics, ranked: Array) -> dict[int, list[int]]:
    """From terms best first, the candidates in that order, each with the terms folded into it, closest first."""
    holders = _holders(statistics, ranked)
    sizes, labels = np.maximum(np.diff(holders.indptr), 1), statistics.labels[ranked]
    hits, rows = statistics.hits[ranked], np.maximum(statistics.rows[ranked], 1)
    coverage = hits / statistics.corpus.label_sizes[labels]
    families = _families(statistics, ranked.tolist())
    head_of = np.full(len(ranked), -1)
    by_family: dict[Hashable, int] = {}
    members: dict[int, list[tuple[float, int]]] = {}
    for at, others, overlap in _overlaps(holders, head_of):
        smaller, larger = np.minimum(sizes[others], sizes[at]), np.maximum(sizes[others], sizes[at])
        # Any term's rows lie within those of a very common word, so only the overlap beyond chance counts.
        chance = smaller * np.maximum(coverage[others], coverage[at])
        near = (head_of[others] == others) & (labels[others] == labels[at])
        near &= overlap - chance >= _WITHIN * (smaller - chance)
        adds_nothing = (sizes[others] > sizes[at]) & (
            z_score(hits[at], rows[at], hits[others] / rows[others]) < _MORE_THAN_ITS_PART
        )
        closeness = overlap / (sizes[others] + sizes[at] - overlap)
        choices = [
            (float(closeness[other]), int(others[other]))
            for other in np.flatnonzero(near & ((smaller >= _PART_RATIO * larger) | adds_nothing)).tolist()
            if smaller[other] >= _LEAST_RATIO * larger[other] or _contains(families[at], families[others[other]])
        ]
        kin = (int(labels[at]), families[at])
        if kin in by_family:
            choices = [(1 + float(closeness[others == by_family[kin]].sum()), by_family[kin])]
        score, head = max(choices, key=lambda choice: (choice[0], -choice[1]), default=(0.0, at))
        head_of[at] = head
        by_family.setdefault(kin, head)
        members.setdefault(head, []).append((score, at))
    return {
        int(ranked[head]): [int(ranked[at]) for _, at in sorted(own[1:], key=lambda member: -member[0])]
        for head, own in members.items()
    }


def widest_first(statistics: TermStatistics, terms: list[int]) -> list[int]:
    """Puts first a wider form of the first term, such as its stem, if that tells the label as well in more rows."""
    hits, rows = statistics.hits[terms], np.maximum(statistics.rows[terms], 1)
    families = _families(statistics, terms)
    # Of two that tell nearly as much, the shorter is the better name.
    strengths = g_squared(hits, rows, statistics.priors[terms]) * 0.9 ** np.array([len(own) for own in families])
    as_pure = z_score(hits[0], rows[0], hits / rows) < _PURER
    for at in best_first(strengths)[: (strengths > strengths[0]).sum()].tolist():
        if as_pure[at] and len(families[at]) <= len(families[0]) and _contains(families[at], families[0]):
            return [terms[at], *terms[:at], *terms[at + 1 :]]
    return terms


def _families(statistics: TermStatistics, terms: list[int]) -> list[tuple[Hashable, ...]]:
    return [statistics.feature(term).families(statistics.corpus.tokens.vocabulary) for term in terms]


def _contains(one: tuple[Hashable, ...], other: tuple[Hashable, ...]) -> bool:
    short, long = sorted((one, other), key=len)
    return any(long[start : start + len(short)] == short for start in range(len(long)))


def _holders(statistics: TermStatistics, ranked: Array) -> Any:
    """A sparse matrix of terms × sampled rows."""
    places = statistics.locate(ranked)
    entries = (np.ones(len(places.rows), np.int32), (places.terms, places.rows))
    return sparse.csr_array(entries, (len(ranked), len(statistics.sample))).sign()


def _overlaps(holders: Any, head_of: Array) -> Iterator[tuple[int, Array, Array]]:
    """Each term in turn, with the earlier heads and its block's terms that share rows with it, and how many.

    In long rows nearly every two terms meet, so a matrix of all pairs would not fit in memory.
    """
    for start in range(0, len(head_of), _BLOCK):
        block = np.arange(start, min(start + _BLOCK, len(head_of)))
        others = np.append(np.flatnonzero(head_of[:start] == np.arange(start)), block)
        shared = (holders[block] @ holders[others].T).tocsr()
        for at, first, last in zip(block.tolist(), shared.indptr, shared.indptr[1:], strict=False):
            yield at, others[shared.indices[first:last]], shared.data[first:last]
