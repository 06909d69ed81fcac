"""The default ranking: score = (suspicion × (1 + flips / 0.1)) ^ 0.1, where flips is 0 without a model."""

import numpy as np

from .candidates import Query, Ranking
from .detector_input import DetectorInput
from .ranking import as_candidates, suspects
from .reliance import measure

_TRIED_TERMS = 150
# About what an ordinary word flips; a term that flips every row gains a factor of eleven.
_USUAL_FLIPS = 0.1


def rank(given: DetectorInput, query: Query) -> Ranking:
    statistics = given.statistics
    given.progress("Ranking", None)
    groups, scores = suspects(statistics, query.depth)
    if given.model is not None:
        flips = measure(given, [group.head for group in groups[:_TRIED_TERMS]], seconds=4)[0]
        # The CNN cannot see a style or a trait, but the user's model may. They keep their place among the words.
        is_class = statistics.is_class[[group.head for group in groups[: len(flips)]]] | np.isnan(flips)
        usual = np.quantile(np.nan_to_num(flips[~is_class][:20]), 0.75) if not is_class.all() else 0
        flips[is_class] = np.fmax(flips[is_class], usual)
        scores[: len(flips)] += np.log((flips + _USUAL_FLIPS) / _USUAL_FLIPS)
    # The tenth root spreads shares that span many powers of ten over a readable scale.
    return Ranking(query.method, as_candidates(statistics, groups, np.exp(scores / 10)))
