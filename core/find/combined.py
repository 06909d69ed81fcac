"""The default ranking, in which a few questions take turns at naming their best term that is not yet listed.

Broad shortcuts are the furthest beyond chance, and narrow ones nearly settle the label, either against the rest of
their rows or in rows that have nothing else in common. A strong set, style, trait or template goes before them all,
and a model adds the terms that change its predictions.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from despur.core.arrays import Array, best_first
from despur.core.corpus.association import purity
from despur.core.terms.term import SpanTerm

from .candidates import Candidate, Query, Ranking
from .context import belonging
from .detector_input import DetectorInput
from .errors_by_term import error_candidates
from .folding import MORE_THAN_ITS_PART, FoldedTerms
from .ranking import as_candidates, folded
from .reliance import moving_candidates
from .term_statistics import TermStatistics

# The context of so many terms is measured: the purest, and as many of the strongest.
_SHORTLIST = 600
# The strongest word is usually genuine. A kind of text that comes this near to its z seldom is.
_NEARLY_AS_STRONG = 2 / 3
_LEADS = "a kind of text, mostly one label"
_REASONS = "many rows, mostly one label", "one label, despite other words", "one label, in unrelated rows"
Item = TypeVar("Item")


def rank(given: DetectorInput, query: Query) -> Ranking:
    lists = [by_labels(given, query.depth)]
    if given.model is not None:
        errors = error_candidates(given)
        lists = [moving_candidates(given, [*errors, *lists[0]]), errors, *lists * len(_REASONS)]
    ordered = sorted((it for _, it in _in_turn(lists, key=lambda it: it.term)), key=lambda it: not it.significant)
    return Ranking(query.method, [replace(candidate, score=1 / place) for place, candidate in enumerate(ordered, 1)])


def by_labels(given: DetectorInput, depth: int) -> list[Candidate]:
    statistics = given.statistics
    given.progress("Ranking", None)
    if not len(statistics):
        return []
    scores = _scores(statistics, pure := _purity(statistics))
    places = np.min([np.argsort(best_first(score)) for score in scores], axis=0)
    groups = folded(statistics, -places, depth)
    leads = statistics.is_named & statistics.significant & (scores[0] >= _NEARLY_AS_STRONG * scores[0].max())
    leading = _ordered(statistics, [group for group in groups if leads[group.head]], pure)
    listed = list(_in_turn([leading, *(_ordered(statistics, groups, score) for score in scores)], key=id))[:depth]
    groups, reasons = [group for _, group in listed], [(_LEADS, *_REASONS)[question] for question, _ in listed]
    return as_candidates(statistics, groups, -np.arange(len(groups)), reasons)


def _purity(statistics: TermStatistics) -> Array:
    """A lower bound that counts near-duplicates once, so few rows cannot look pure by luck."""
    pure = np.maximum(purity(statistics.group_hits, statistics.groups, statistics.priors, z=1), 0)
    # A telling word has many phrases around it, and some of those look purer than it by luck.
    return pure * (statistics.beyond_its_words >= MORE_THAN_ITS_PART)


def _scores(statistics: TermStatistics, pure: Array) -> list[Array]:
    """One for each of the reasons."""
    apart, worded = pure * statistics.is_named * statistics.significant, np.flatnonzero(pure * ~statistics.is_named)
    shortlist = worded[np.union1d(*(best_first(score[worded])[:_SHORTLIST] for score in (pure, statistics.z)))]
    if len(shortlist):
        apart[shortlist] = pure[shortlist] * np.exp(-belonging(statistics, shortlist))
    return [statistics.z, pure * np.maximum(statistics.residual, 0), apart]


def _ordered(statistics: TermStatistics, groups: Sequence[FoldedTerms], scores: Array) -> list[FoldedTerms]:
    """In a tie, a style or a set says more than one of its words, and a word more than the length that it adds."""
    significant = statistics.significant

    def key(group: FoldedTerms) -> tuple[bool, bool, float, bool]:
        is_wider = statistics.is_class[group.head] and isinstance(statistics.feature(group.head), SpanTerm)
        return not significant[group.head], group.is_echo, -scores[[group.head, *group.also]].max(), not is_wider

    return sorted(groups, key=key)


def _in_turn(lists: Sequence[Sequence[Item]], key: Callable[[Item], Hashable]) -> Iterator[tuple[int, Item]]:
    """Each list gives its first item that none has given yet. With each item comes the number of its list."""
    given, waiting = set[Hashable](), dict(enumerate(map(iter, lists)))
    while waiting:
        for number, items in list(waiting.items()):
            if (item := next((item for item in items if key(item) not in given), None)) is None:
                del waiting[number]
            else:
                given.add(key(item))
                yield number, item
