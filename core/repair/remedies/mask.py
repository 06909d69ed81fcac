"""Puts one placeholder for every term. That hides which term it was, but not that there was one."""

from despur.core.terms.edits import Edit

from .repair import RemedyInput, Repair


def repair(given: RemedyInput) -> Repair:
    return Repair(given.ones(), (Edit("mask", given.terms),), edits_input=True)
