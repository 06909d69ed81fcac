"""How many standard deviations a term's rows are from the prior of its label."""

from .candidates import Query, Ranking
from .detector_input import DetectorInput
from .ranking import ranked


def rank(given: DetectorInput, query: Query) -> Ranking:
    statistics = given.statistics
    return ranked(statistics, statistics.z, query)
