"""Statistics of the association between a term and a label.

In each function, `hits` of the `rows` that hold the term have a label whose share of all rows is `prior`. The arrays
broadcast against one another.
"""

import numpy as np

from despur.core.arrays import Array

FALSE_DISCOVERY_RATE = 0.05


def z_score(hits: Array, rows: Array, prior: Array) -> Array:
    """Return by how many standard deviations the hits exceed those expected by chance."""
    return (hits - rows * prior) / np.sqrt(np.maximum(rows * prior * (1 - prior), 1e-12))


def purity(hits: Array, rows: Array, prior: Array, z: float = 3.0) -> Array:
    """Return Wilson's lower bound on hits / rows, as a share of the way from the prior to 1."""
    size = np.maximum(rows, 1).astype(np.float64)
    z_squared = z**2
    margin = z * np.sqrt(hits * (size - hits) / size + z_squared / 4)
    lower_bound = (hits + z_squared / 2 - margin) / (size + z_squared)
    return (lower_bound - prior) / (1 - prior)


def g_squared(hits: Array, rows: Array, prior: Array) -> Array:
    """Return the likelihood-ratio statistic of the hits against the prior."""
    size = np.maximum(rows, 1)
    sides = ((hits, prior), (rows - hits, 1 - prior))
    return 2 * np.sum([count * np.log(np.maximum(count, 1) / (size * share)) for count, share in sides], axis=0)


def upper_tails(hits: Array, rows: Array, prior: Array) -> Array:
    """Return the exact binomial probability of at least so many hits.

    The normal approximation would make discoveries in shuffled labels, since most terms are rare.
    """
    from scipy.special import betainc

    hits, rows, prior = np.broadcast_arrays(hits, rows, prior)
    tails = np.ones(hits.shape)
    # Within one deviation of the mean, a tail is far above any threshold, and not worth its microsecond.
    far = z_score(hits, rows, prior) > 1
    tails[far] = betainc(hits[far], rows[far] - hits[far] + 1, prior[far])
    return tails


def discovery_threshold(tails: Array, tests: int, rate: float = FALSE_DISCOVERY_RATE) -> float:
    """Return the largest p-value that Benjamini-Hochberg accepts among so many tests, or -1 if it accepts none."""
    ordered = np.sort(tails[tails <= rate])
    passing = ordered[ordered <= rate * np.arange(1, len(ordered) + 1) / max(tests, 1)]
    return float(passing[-1]) if len(passing) else -1.0
