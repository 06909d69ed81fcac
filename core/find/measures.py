"""The detectors that rank terms by one statistic of their counts: z, purity and residual."""

from collections.abc import Callable

from despur.core.arrays import Array
from despur.core.corpus.association import purity

from .candidates import Query, Ranking
from .detector_input import DetectorInput
from .ranking import rank_by_scores
from .term_statistics import TermStatistics

_MEASURES: dict[str, Callable[[TermStatistics], Array]] = {
    "z": lambda statistics: statistics.z,
    "purity": lambda statistics: purity(statistics.hits, statistics.rows, statistics.priors),
    "residual": lambda statistics: statistics.residual,
}


def rank(inputs: DetectorInput, query: Query) -> Ranking:
    """Rank the terms by the statistic that the query's method names."""
    scores = _MEASURES[query.method](inputs.statistics)
    return rank_by_scores(inputs.statistics, scores, query)
