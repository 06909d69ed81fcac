"""The default score. A shortcut shows in one of three ways, and each shares out an equal amount of suspicion.

The weights are round numbers from a fit to planted shortcuts; halving or doubling any one barely moves the result.
"""

import numpy as np

from ..arrays import Array, best_first
from .context import measure_context
from .statistics import purity, z_score
from .survey import Survey

_SHORTLIST = 800
_FLOOR = 0.02
# Where no term scores this much, that share is withheld rather than handed to the luckiest of the rare terms.
_NOTHING_UNANCHORED = -1.0


def suspicion(survey: Survey) -> Array:
    """The log of each term's share."""
    if not len(survey):
        return np.empty(0)
    priors = survey.priors
    pure = _log(purity(survey.group_hits, survey.groups, priors, z=1))
    # A telling word has many phrases around it, and some of those look purer than it by luck.
    base = 2.0 * survey.significant - 5.0 * (survey.beyond_its_words < 3)
    strong = 4 * pure + 4 * _log(z_score(survey.hits, survey.rows, priors)) + base
    common = np.log1p(survey.rows / len(survey.corpus.train) / 0.03)
    overriding = 6 * pure + 5 * _log(survey.residual) - 8 * common + base
    unanchored = _shares(_unanchored(survey, 10 * pure + base), withheld=_NOTHING_UNANCHORED)
    return np.logaddexp.reduce([_shares(strong), _shares(overriding), unanchored])


def _unanchored(survey: Survey, base: Array) -> Array:
    """Goes with the label, but not with the words around it. Context is measured only for terms that stand a chance."""
    counts = survey.group_hits, survey.groups, survey.priors
    terms = np.unique(
        [best_first(scores)[:_SHORTLIST] for scores in (z_score(*counts), purity(*counts), survey.residual)]
    )
    context, scores = measure_context(survey, terms), np.full(len(survey), -np.inf)
    scores[terms] = base[terms] - 5 * context.loose_neighbours - 14 * context.fixed_neighbours - 7 * context.cohesion
    return scores


def _log(values: Array) -> Array:
    return np.log(np.maximum(values, _FLOOR))


def _shares(scores: Array, withheld: float = -np.inf) -> Array:
    return scores - np.logaddexp.reduce(scores, initial=withheld) - np.log(3)
