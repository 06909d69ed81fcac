"""How far the label follows a term beyond what the other words of its rows predict."""

from .candidates import Query, Ranking
from .ranking import ranked
from .scene import Scene


def rank(scene: Scene, query: Query) -> Ranking:
    return ranked(scene.survey, scene.survey.residual, query)
