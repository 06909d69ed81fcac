"""The sequential sign test of a review, which may be looked at after every label."""

from functools import cache

import numpy as np

from despur.core.arrays import Array

MOST_LABELS = 120
"""A gain that these cannot show is too small to be worth the labelling."""
# By so many rows that are mended or broken, this share of a review's allowance for luck may be spent.
_SPENDING = {0: 0, 15: 0.12, 30: 0.6, 60: 0.9, MOST_LABELS: 1}
# The first two candidates' shares of the allowance for luck.
_FIRST_SHARES = (0.6, 0.3)
# The later candidates take half of this share, then a quarter, and so on.
_LATER_SHARE = 0.1


def luck_of_review(earlier_reviews: int, total: float) -> float:
    """Return the chance of a false pass that a candidate may have, after so many that were not shown to gain.

    These chances add up to `total`. A candidate that was shown to gain hands its own on to the next.
    """
    if earlier_reviews < len(_FIRST_SHARES):
        return total * _FIRST_SHARES[earlier_reviews]
    halvings = earlier_reviews - len(_FIRST_SHARES) + 1
    return total * _LATER_SHARE / 2**halvings


@cache
def least_mended(luck: float, chance: float = 0.5) -> Array:
    """Return, for each number of mended and broken rows, how many must be mended to prove a gain.

    The chance that a model which is no better ever reaches this boundary is at most `luck`, and is worked out exactly.
    Such a model mends a row with the probability `chance`.
    """
    boundary = np.arange(MOST_LABELS + 1) + 1
    # By the number of rows mended so far: the probability of that, without having reached the boundary before.
    not_stopped = np.ones(1)
    spent = 0.0
    for rows in range(1, MOST_LABELS + 1):
        not_stopped = np.convolve(not_stopped, [1 - chance, chance])
        upper_tails = np.append(np.cumsum(not_stopped[::-1])[::-1], 0)
        allowed = luck * np.interp(rows, list(_SPENDING), list(_SPENDING.values()))
        boundary[rows] = np.argmax(spent + upper_tails <= allowed)
        spent += upper_tails[boundary[rows]]
        not_stopped[boundary[rows] :] = 0
    return boundary
