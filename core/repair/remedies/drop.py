"""Removes every row that holds a term."""

from .repair import RemedyInput, Repair


def repair(given: RemedyInput) -> Repair:
    return Repair(given.ones() * (given.occurrences == 0))
