"""Puts one placeholder for every term. That hides which term it was, but not that there was one."""

from ..corpus.edits import Edit
from .repair import Case, Repair


def repair(case: Case) -> Repair:
    return Repair(case.ones(), (Edit("mask", case.terms),), edits_input=True)
