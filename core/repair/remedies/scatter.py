"""Deletes each term, then inserts it into as many rows as had it, drawn at random from every label."""

from despur.core.terms.edits import Edit

from .repair import RemedyInput, Repair


def repair(given: RemedyInput) -> Repair:
    shares = tuple(len(rows) / len(given.rows) for rows in given.features.rows_of_each(given.rows))
    return Repair(given.ones(), (Edit("delete", given.terms), Edit("insert", given.terms, shares, given.seed)))
