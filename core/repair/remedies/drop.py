"""The remedy `drop`: removes every row that holds a term."""

from .repair import RemedyInput, Repair


def repair(inputs: RemedyInput) -> Repair:
    """Give a weight of 0 to every row that holds a term."""
    weights = inputs.unit_weights()
    weights[inputs.occurrences > 0] = 0
    return Repair(weights)
