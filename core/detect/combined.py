"""The default ranking: suspicion from the data, raised where a model is seen to lean on the term."""

import numpy as np

from ..arrays import best_first
from .candidates import Query, Ranking
from .folding import widest_first
from .ranking import as_candidate, folded
from .reliance import measure
from .scene import Scene
from .scores import suspicion

_TRIED_TERMS = 150
# About what an ordinary word flips; a term that flips every row gains a factor of eleven.
_USUAL_FLIPS = 0.1


def rank(scene: Scene, query: Query) -> Ranking:
    survey = scene.survey
    scene.progress("Ranking", None)
    scores = suspicion(survey)
    groups = folded(survey, scores, query.depth)
    best = [term for term in groups if survey.rows[term]]
    own, named = scores[best], [widest_first(survey, [term, *groups[term]]) for term in best]
    if scene.model is not None:
        flips = measure(scene, [terms[0] for terms in named[:_TRIED_TERMS]], seconds=4)[0]
        own[: len(flips)] += np.log((flips + _USUAL_FLIPS) / _USUAL_FLIPS)
    # The tenth root spreads shares that span many powers of ten over a readable scale.
    candidates = [
        as_candidate(survey, named[at][0], float(np.exp(own[at] / 10)), named[at][1:]) for at in best_first(own)
    ]
    return Ranking(query.method, candidates)
