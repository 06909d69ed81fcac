"""The default ranking, in which a few criteria take turns at naming their best term that is not yet listed.

Broad shortcuts are the furthest beyond chance, and narrow ones nearly settle the label, either against the rest of
their rows or in rows that have nothing else in common. A strong set, style, trait or template goes before them all,
and a model adds the terms that change its predictions.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from despur.core.arrays import Array, argsort_descending
from despur.core.corpus.association import purity
from despur.core.terms.term import SpanTerm

from .candidates import Candidate, Query, Ranking
from .context import context_fit
from .detector_input import DetectorInput
from .errors_by_term import error_candidates
from .folding import MIN_Z_BEYOND_PART, FoldedTerms
from .ranking import as_candidates, fold_best
from .reliance import flipping_candidates
from .term_statistics import TermStatistics

# The context of so many terms is measured: the purest, and as many of the strongest.
_SHORTLIST = 600
# The strongest word is usually genuine. A kind of text that comes this near to its z seldom is.
_NEARLY_AS_STRONG = 2 / 3
_KIND_OF_TEXT_REASON = "a kind of text, mostly one label"

Item = TypeVar("Item")


class _Criteria(NamedTuple):
    """The three scores by which the training labels rank terms. Each has one entry a term."""

    beyond_chance: Array
    despite_other_words: Array
    in_unrelated_rows: Array


# What a candidate says of the criterion that named it, in the order of `_Criteria`.
_REASONS = ("many rows, mostly one label", "one label, despite other words", "one label, in unrelated rows")


def rank(inputs: DetectorInput, query: Query) -> Ranking:
    """Rank by the labels and, where there is one, by the model. A candidate's score is 1 / its place."""
    by_labels = _rank_by_labels(inputs, query.depth)
    lists = [by_labels]
    if inputs.model is not None:
        by_errors = error_candidates(inputs)
        by_flips = flipping_candidates(inputs, [*by_errors, *by_labels])
        # The list by labels merges several criteria, and gets a turn for each of them.
        lists = [by_flips, by_errors, *[by_labels] * len(_REASONS)]
    merged = [candidate for _, candidate in _round_robin(lists, key=lambda candidate: candidate.term)]
    merged.sort(key=lambda candidate: not candidate.significant)
    return Ranking(query.method, [replace(candidate, score=1 / place) for place, candidate in enumerate(merged, 1)])


def _rank_by_labels(inputs: DetectorInput, depth: int) -> list[Candidate]:
    """Return the best `depth` candidates by the training labels alone, each with the reason that it is listed."""
    statistics = inputs.statistics
    inputs.progress("Ranking", None)
    if not len(statistics):
        return []
    purities = _purities(statistics)
    criteria = _criteria(statistics, purities)
    best_places = np.min([np.argsort(argsort_descending(scores)) for scores in criteria], axis=0)
    groups = fold_best(statistics, -best_places, depth)

    is_strong = criteria.beyond_chance >= _NEARLY_AS_STRONG * criteria.beyond_chance.max()
    is_kind_of_text = statistics.is_discovered & statistics.significant & is_strong
    kinds_of_text = [group for group in groups if is_kind_of_text[group.head]]
    lists = [_sorted_groups(statistics, kinds_of_text, purities)]
    lists += [_sorted_groups(statistics, groups, scores) for scores in criteria]
    reason_of_list = (_KIND_OF_TEXT_REASON, *_REASONS)

    chosen = list(_round_robin(lists, key=id))[:depth]
    chosen_groups = [group for _, group in chosen]
    reasons = [reason_of_list[list_number] for list_number, _ in chosen]
    return as_candidates(statistics, chosen_groups, -np.arange(len(chosen)), reasons)


def _purities(statistics: TermStatistics) -> Array:
    """Return a lower bound on each term's purity.

    It counts near-duplicates once, so that few rows cannot look pure by luck.
    """
    purities = np.maximum(purity(statistics.group_hits, statistics.groups, statistics.priors, z=1), 0)
    # A telling word has many phrases around it, and some of those look purer than it by luck.
    return purities * (statistics.z_beyond_its_words >= MIN_Z_BEYOND_PART)


def _criteria(statistics: TermStatistics, purities: Array) -> _Criteria:
    """Score every term by each criterion."""
    # A discovered term has no neighbouring words to measure, so its purity stands as it is.
    in_unrelated_rows = purities * statistics.is_discovered * statistics.significant
    indexed = np.flatnonzero(purities * ~statistics.is_discovered)
    purest = argsort_descending(purities[indexed])[:_SHORTLIST]
    strongest = argsort_descending(statistics.z[indexed])[:_SHORTLIST]
    shortlist = indexed[np.union1d(purest, strongest)]
    if len(shortlist):
        in_unrelated_rows[shortlist] = purities[shortlist] * np.exp(-context_fit(statistics, shortlist))
    return _Criteria(
        beyond_chance=statistics.z,
        despite_other_words=purities * np.maximum(statistics.residual, 0),
        in_unrelated_rows=in_unrelated_rows,
    )


def _sorted_groups(statistics: TermStatistics, groups: Sequence[FoldedTerms], scores: Array) -> list[FoldedTerms]:
    """Sort groups by the score of their best term. Echoes come after the rest, and last what is not significant."""
    significant = statistics.significant

    def key(group: FoldedTerms) -> tuple[bool, bool, float, bool]:
        """Return what a group is sorted by, the lowest first."""
        best_score = scores[[group.head, *group.also]].max()
        # In a tie, a style or a set says more than one of its words, and a word more than the length that it adds.
        is_set_or_style = statistics.is_class[group.head] and isinstance(statistics.term(group.head), SpanTerm)
        return not significant[group.head], group.is_echo, -best_score, not is_set_or_style

    return sorted(groups, key=key)


def _round_robin(lists: Sequence[Sequence[Item]], key: Callable[[Item], Hashable]) -> Iterator[tuple[int, Item]]:
    """Let each list in turn give its first item that none has given yet. Yield the list's number and the item."""
    seen = set[Hashable]()
    remaining = {number: iter(items) for number, items in enumerate(lists)}
    while remaining:
        for number, items in list(remaining.items()):
            item = next((item for item in items if key(item) not in seen), None)
            if item is None:
                del remaining[number]
            else:
                seen.add(key(item))
                yield number, item
