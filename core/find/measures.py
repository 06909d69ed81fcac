"""The rankings by one measure of the counts."""

from collections.abc import Callable

from despur.core.arrays import Array
from despur.core.corpus.association import purity

from .candidates import Query, Ranking
from .detector_input import DetectorInput
from .ranking import ranked
from .term_statistics import TermStatistics

_MEASURES: dict[str, Callable[[TermStatistics], Array]] = {
    "z": lambda statistics: statistics.z,
    "purity": lambda statistics: purity(statistics.hits, statistics.rows, statistics.priors),
    "residual": lambda statistics: statistics.residual,
}


def rank(given: DetectorInput, query: Query) -> Ranking:
    return ranked(given.statistics, _MEASURES[query.method](given.statistics), query)
