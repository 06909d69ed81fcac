"""The thesis's sentence dropout: a row with k occurrences goes with probability 1 − (1 − rate)^k."""

import numpy as np

from despur.core.display import percent

from .repair import RemedyInput, Repair

DEFAULT_RATE = 0.8


def repair(given: RemedyInput) -> Repair:
    matching = np.flatnonzero(given.occurrences)
    # The lowest rate at which each row would go. A share to keep is then met exactly, by a rate that need not be found.
    limits = 1 - np.random.default_rng([given.seed, 4]).random(len(matching)) ** (1 / given.occurrences[matching])
    weights, warnings = given.ones(), []
    if (keep := given.options.get("keep")) is None:
        weights[matching[limits <= given.options.get("rate", DEFAULT_RATE)]] = 0
    else:
        wanted = round((1 - keep) * len(weights))
        weights[matching[np.argsort(limits)[:wanted]]] = 0
        if wanted > len(matching):
            warnings.append(
                f"Dropping every row with a term still keeps {percent(float(weights.mean()))} of the rows, "
                f"more than the {percent(keep)} that was asked for."
            )
    return Repair(weights, warnings=warnings)
