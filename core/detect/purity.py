"""How nearly a term settles the label, allowing for how few its rows may be."""

from .candidates import Query, Ranking
from .ranking import ranked
from .scene import Scene
from .statistics import purity


def rank(scene: Scene, query: Query) -> Ranking:
    survey = scene.survey
    return ranked(survey, purity(survey.hits, survey.rows, survey.priors), query)
