"""How many standard deviations a term's rows are from the prior of its label."""

from .candidates import Query, Ranking
from .ranking import ranked
from .scene import Scene
from .statistics import z_score


def rank(scene: Scene, query: Query) -> Ranking:
    survey = scene.survey
    return ranked(survey, z_score(survey.hits, survey.rows, survey.priors), query)
