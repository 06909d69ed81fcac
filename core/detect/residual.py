"""How far the label follows a term beyond what the other words of its rows predict."""

from .candidates import Query, Ranking
from .detector_input import DetectorInput
from .ranking import ranked


def rank(given: DetectorInput, query: Query) -> Ranking:
    return ranked(given.statistics, given.statistics.residual, query)
