"""The default score. A shortcut shows in one of three ways, and each gives every term a share of its suspicion:

    suspicion(t) = Σ over ways of exp(offset + w · signals(t)) / Σ over terms u of exp(w · signals(u))

The weights are from a search like that of `benchmarks.fitting`, on documented and on planted shortcuts.
"""

from collections.abc import Mapping

import numpy as np

from ..arrays import Array, best_first
from ..corpus.association import purity, z_score
from .context import measure_context
from .term_statistics import TermStatistics

_SHORTLIST = 800
_FLOOR = 0.02

Weights = Mapping[str, Mapping[str, float]]
WEIGHTS: Weights = {
    "broad": {
        "offset": 0,
        "z": 3,
        "purity": 3,
        "significant": 2,
        "no more than its words": -2,
        "class": 2.5,
    },
    "overriding": {
        "offset": -1,
        "purity": 6,
        "residual": 5,
        "common": -12,
        "significant": 2,
        "no more than its words": -5,
    },
    "unanchored": {
        "offset": -1,
        "purity": 3,
        "loose neighbours": -2,
        "fixed neighbours": -14,
        "cohesion": -8,
        "significant": 2,
        "no more than its words": -5,
        "unmeasured": -50,
        "looked for": 2,
    },
}
ECHO = -3.0
"""For a candidate whose lean is that of a stronger one."""
# The score of one more, imaginary term in a sum. Where no real one comes near it, the luckiest gets next to nothing.
_NOTHING = {"unanchored": -1.0}


def signals(statistics: TermStatistics) -> dict[str, Array]:
    """Each has one value a term."""
    counts = statistics.group_hits, statistics.groups, statistics.priors
    return {
        # How many rows are at stake, and how surely: near-duplicates count once.
        "z": _log(z_score(*counts)),
        "purity": _log(purity(*counts, z=1)),
        "residual": _log(statistics.residual),
        "common": np.log1p(statistics.rows / len(statistics.corpus.train) / 0.03),
        "significant": statistics.significant,
        # A telling word has many phrases around it, and some of those look purer than it by luck.
        "no more than its words": statistics.beyond_its_words < 3,
        "class": statistics.is_class | (statistics.telling != statistics.hits),
        # One of a few hundred that were looked for, and not the luckiest of all the words and phrases.
        "looked for": np.arange(len(statistics)) >= statistics.starts[-1],
        **_context(statistics),
    }


def suspicion(found: Mapping[str, Array], weights: Weights = WEIGHTS) -> Array:
    """Its log."""
    shares = []
    for way, own in weights.items():
        scores = np.sum([weight * found[name] for name, weight in own.items() if name != "offset"], axis=0)
        shares.append(own["offset"] + scores - np.logaddexp.reduce(scores, initial=_NOTHING.get(way, -np.inf)))
    return np.logaddexp.reduce(shares)


def _context(statistics: TermStatistics) -> dict[str, Array]:
    """Whether it goes with the words around it. That is measured only for words and phrases that stand a chance."""
    counts, size = (statistics.group_hits, statistics.groups, statistics.priors), len(statistics)
    terms = np.unique(
        [best_first(scores)[:_SHORTLIST] for scores in (z_score(*counts), purity(*counts), statistics.residual)]
    )
    found, terms = np.zeros((4, size)), terms[terms < statistics.starts[-1]]
    found[0] = 1
    if len(terms):
        context = measure_context(statistics, terms)
        found[:, terms] = np.zeros(len(terms)), context.loose_neighbours, context.fixed_neighbours, context.cohesion
    # What was looked for by name is not lucky among thousands, and has no neighbours to speak for it.
    found[0, statistics.starts[-1] :] = ~statistics.significant[statistics.starts[-1] :]
    return dict(zip(("unmeasured", "loose neighbours", "fixed neighbours", "cohesion"), found, strict=True))


def _log(values: Array) -> Array:
    return np.log(np.maximum(values, _FLOOR))
