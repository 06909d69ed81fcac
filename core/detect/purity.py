"""How nearly a term settles the label, allowing for how few its rows may be."""

from ..corpus.association import purity
from .candidates import Query, Ranking
from .detector_input import DetectorInput
from .ranking import ranked


def rank(given: DetectorInput, query: Query) -> Ranking:
    statistics = given.statistics
    return ranked(statistics, purity(statistics.hits, statistics.rows, statistics.priors), query)
