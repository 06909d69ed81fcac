"""The default score: suspicion(t) = Σ over three signals s of exp(s(t)) / Σ over terms u of exp(s(u)) / 3.

With base = 2·significant − 5·(a phrase that leans no more than a word of it), and each log floored at log 0.02:

    strong     = base + 4·log purity + 4·log z
    overriding = base + 6·log purity + 5·log residual − 8·log(1 + share of rows / 0.03)
    unanchored = base + 10·log purity − 5·loose neighbours − 14·fixed neighbours − 7·cohesion

The weights are round numbers from a fit to planted shortcuts; halving or doubling any one barely moves the result.
"""

import numpy as np

from ..arrays import Array, best_first
from ..corpus.association import purity, z_score
from .context import measure_context
from .term_statistics import TermStatistics

_SHORTLIST = 800
_FLOOR = 0.02
# The score of one more, imaginary term in the sum. Where no real one comes near it, the luckiest gets next to nothing.
_NOTHING_UNANCHORED = -1.0


def suspicion(statistics: TermStatistics) -> Array:
    """The log of each term's suspicion."""
    if not len(statistics):
        return np.empty(0)
    priors = statistics.priors
    pure = _log(purity(statistics.group_hits, statistics.groups, priors, z=1))
    # A telling word has many phrases around it, and some of those look purer than it by luck.
    base = 2.0 * statistics.significant - 5.0 * (statistics.beyond_its_words < 3)
    strong = 4 * pure + 4 * _log(z_score(statistics.hits, statistics.rows, priors)) + base
    common = np.log1p(statistics.rows / len(statistics.corpus.train) / 0.03)
    overriding = 6 * pure + 5 * _log(statistics.residual) - 8 * common + base
    unanchored = _shares(_unanchored(statistics, 10 * pure + base), withheld=_NOTHING_UNANCHORED)
    return np.logaddexp.reduce([_shares(strong), _shares(overriding), unanchored])


def _unanchored(statistics: TermStatistics, base: Array) -> Array:
    """Goes with the label, but not with the words around it. Context is measured only for terms that stand a chance."""
    counts = statistics.group_hits, statistics.groups, statistics.priors
    terms = np.unique(
        [best_first(scores)[:_SHORTLIST] for scores in (z_score(*counts), purity(*counts), statistics.residual)]
    )
    context, scores = measure_context(statistics, terms), np.full(len(statistics), -np.inf)
    scores[terms] = base[terms] - 5 * context.loose_neighbours - 14 * context.fixed_neighbours - 7 * context.cohesion
    return scores


def _log(values: Array) -> Array:
    return np.log(np.maximum(values, _FLOOR))


def _shares(scores: Array, withheld: float = -np.inf) -> Array:
    return scores - np.logaddexp.reduce(scores, initial=withheld) - np.log(3)
