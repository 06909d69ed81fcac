"""From a score for every term to folded candidates."""

from ..arrays import Array, best_first
from .candidates import Candidate, Query, Ranking
from .folding import fold
from .survey import Survey

MOST_FOLDED = 30


def folded(survey: Survey, scores: Array, depth: int) -> dict[int, list[int]]:
    """At least `depth` candidates, if there are as many: the list grows until folding leaves enough."""
    order, size = best_first(scores), 3 * depth
    while len(groups := fold(survey, order[:size])) < depth and size < len(order):
        size *= 3
    return dict(list(groups.items())[:depth])


def as_candidate(survey: Survey, term: int, score: float, also: list[int]) -> Candidate:
    return Candidate(
        term=survey.spelling(term),
        label=survey.corpus.classes[survey.labels[term]],
        score=score,
        rows=int(survey.rows[term]),
        significant=bool(survey.tails[term] <= survey.threshold),
        also=[survey.spelling(other) for other in also[:MOST_FOLDED]],
        label_share=float(survey.hits[term] / max(survey.rows[term], 1)),
        distinct=int(survey.groups[term]),
    )


def ranked(survey: Survey, scores: Array, query: Query) -> Ranking:
    groups = folded(survey, scores, query.depth)
    candidates = [as_candidate(survey, term, float(scores[term]), also) for term, also in groups.items()]
    return Ranking(query.method, [candidate for candidate in candidates if candidate.rows])
