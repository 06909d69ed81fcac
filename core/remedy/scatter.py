"""Deletes each term, then inserts it into as many rows as had it, drawn at random from every label."""

from ..corpus.edits import Edit
from ..corpus.matching import find
from .repair import Case, Repair


def repair(case: Case) -> Repair:
    shares = tuple(len(find(case.rows.tokens, term).rows) / len(case.rows) for term in case.terms)
    return Repair(case.ones(), (Edit("delete", case.terms), Edit("insert", case.terms, shares, case.seed)))
