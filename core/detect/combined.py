"""The default ranking: score = (suspicion × (1 + flips / 0.1)) ^ 0.1, where flips is 0 without a model."""

import numpy as np

from ..arrays import best_first
from .candidates import Query, Ranking
from .detector_input import DetectorInput
from .folding import widest_first
from .ranking import as_candidate, folded
from .reliance import measure
from .scores import suspicion

_TRIED_TERMS = 150
# About what an ordinary word flips; a term that flips every row gains a factor of eleven.
_USUAL_FLIPS = 0.1


def rank(given: DetectorInput, query: Query) -> Ranking:
    statistics = given.statistics
    given.progress("Ranking", None)
    scores = suspicion(statistics)
    groups = folded(statistics, scores, query.depth)
    best = [term for term in groups if statistics.rows[term]]
    own, named = scores[best], [widest_first(statistics, [term, *groups[term]]) for term in best]
    if given.model is not None:
        flips = measure(given, [terms[0] for terms in named[:_TRIED_TERMS]], seconds=4)[0]
        own[: len(flips)] += np.log((flips + _USUAL_FLIPS) / _USUAL_FLIPS)
    # The tenth root spreads shares that span many powers of ten over a readable scale.
    candidates = [
        as_candidate(statistics, named[at][0], float(np.exp(own[at] / 10)), named[at][1:]) for at in best_first(own)
    ]
    return Ranking(query.method, candidates)
