"""Removes every row that holds a term."""

from .repair import Case, Repair


def repair(case: Case) -> Repair:
    return Repair(case.ones() * (case.occurrences == 0))
