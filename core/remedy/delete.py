"""Removes the terms from the text, as part of the model's own preprocessing."""

from ..corpus.edits import Edit
from .repair import Case, Repair


def repair(case: Case) -> Repair:
    return Repair(case.ones(), (Edit("delete", case.terms),), edits_input=True)
