"""The remedy `dropout`, from the thesis: a row with k occurrences goes with probability 1 − (1 − rate)^k."""

import numpy as np

from despur.core.display import percent

from .repair import RemedyInput, Repair

# The probability that one occurrence of a term drops its row, unless the user gives `rate` or `keep`.
DEFAULT_RATE = 0.8


def repair(inputs: RemedyInput) -> Repair:
    """Drop random rows with a term: at the option `rate`, or until the share `keep` of all rows is left."""
    rows_with_terms = np.flatnonzero(inputs.occurrences)
    draws = np.random.default_rng([inputs.seed, 4]).random(len(rows_with_terms))
    # The lowest rate at which each row would go. Sorting by it meets a share to keep exactly, without a search.
    critical_rates = 1 - draws ** (1 / inputs.occurrences[rows_with_terms])
    weights = inputs.unit_weights()

    share_to_keep = inputs.options.get("keep")
    if share_to_keep is None:
        rate = inputs.options.get("rate", DEFAULT_RATE)
        weights[rows_with_terms[critical_rates <= rate]] = 0
        return Repair(weights)

    drop_count = round((1 - share_to_keep) * len(weights))
    weights[rows_with_terms[np.argsort(critical_rates)[:drop_count]]] = 0
    warnings = []
    if drop_count > len(rows_with_terms):
        warnings.append(
            f"Dropping every row with a term still keeps {percent(float(weights.mean()))} of the rows, "
            f"more than the {percent(share_to_keep)} that was asked for."
        )
    return Repair(weights, warnings=warnings)
