"""The remedy `mask`: puts one placeholder for every term. That hides which term it was, but not that there was one."""

from despur.core.terms.edits import Edit

from .repair import RemedyInput, Repair


def repair(inputs: RemedyInput) -> Repair:
    """Replace the terms with the placeholder, both in training and before every prediction."""
    return Repair(inputs.unit_weights(), edits=(Edit("mask", inputs.terms),), edits_input=True)
