"""From a score for every term to folded candidates."""

from ..arrays import Array, best_first
from .candidates import Candidate, Query, Ranking
from .folding import fold
from .term_statistics import TermStatistics

MOST_FOLDED = 30
_MOST_A_CANDIDATE = 27


def folded(statistics: TermStatistics, scores: Array, depth: int) -> dict[int, list[int]]:
    """At least `depth` candidates, if there are as many: the list grows until folding leaves enough."""
    order, size = best_first(scores), 3 * depth
    while len(groups := fold(statistics, order[:size])) < depth and size < min(len(order), _MOST_A_CANDIDATE * depth):
        size *= 3
    return dict(list(groups.items())[:depth])


def as_candidate(statistics: TermStatistics, term: int, score: float, also: list[int]) -> Candidate:
    return Candidate(
        term=statistics.spelling(term),
        label=statistics.corpus.classes[statistics.labels[term]],
        score=score,
        rows=int(statistics.rows[term]),
        significant=bool(statistics.tails[term] <= statistics.threshold),
        also=[statistics.spelling(other) for other in also[:MOST_FOLDED]],
        label_share=float(statistics.hits[term] / max(statistics.rows[term], 1)),
        distinct=int(statistics.groups[term]),
    )


def ranked(statistics: TermStatistics, scores: Array, query: Query) -> Ranking:
    groups = folded(statistics, scores, query.depth)
    candidates = [as_candidate(statistics, term, float(scores[term]), also) for term, also in groups.items()]
    return Ranking(query.method, [candidate for candidate in candidates if candidate.rows])
