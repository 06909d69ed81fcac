"""The remedy `delete`: removes the terms from the text, as part of the model's own preprocessing."""

from despur.core.terms.edits import Edit

from .repair import RemedyInput, Repair


def repair(inputs: RemedyInput) -> Repair:
    """Delete the terms, both in training and before every prediction."""
    return Repair(inputs.unit_weights(), edits=(Edit("delete", inputs.terms),), edits_input=True)
