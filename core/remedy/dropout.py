"""The thesis's sentence dropout: a row with k occurrences goes with probability 1 − (1 − rate)^k."""

import numpy as np

from ..display import percent
from .repair import DEFAULT_RATE, Case, Repair


def repair(case: Case) -> Repair:
    matching = np.flatnonzero(case.occurrences)
    # The lowest rate at which each row would go. A share to keep is then met exactly, by a rate that need not be found.
    limits = 1 - np.random.default_rng([case.seed, 4]).random(len(matching)) ** (1 / case.occurrences[matching])
    weights, warnings = case.ones(), []
    if case.keep is None:
        weights[matching[limits <= (DEFAULT_RATE if case.rate is None else case.rate)]] = 0
    else:
        wanted = round((1 - case.keep) * len(weights))
        weights[matching[np.argsort(limits)[:wanted]]] = 0
        if wanted > len(matching):
            warnings.append(
                f"Dropping every row with a term still keeps {percent(float(weights.mean()))} of the rows, "
                f"more than the {percent(case.keep)} that was asked for."
            )
    return Repair(weights, warnings=warnings)
