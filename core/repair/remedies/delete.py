"""Removes the terms from the text, as part of the model's own preprocessing."""

from despur.core.terms.edits import Edit

from .repair import RemedyInput, Repair


def repair(given: RemedyInput) -> Repair:
    return Repair(given.ones(), (Edit("delete", given.terms),), edits_input=True)
