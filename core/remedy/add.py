"""Adds the user's own rows."""

from ..corpus.labels import label_number
from ..errors import InputError, Option
from .repair import Added, RemedyInput, Repair


def repair(given: RemedyInput) -> Repair:
    if not given.new_rows:
        raise InputError("There are no rows to add. Give them with ", Option("add"), ".")
    labels = [label_number(given.task.classes, row[-1]) for row in given.new_rows]
    return Repair(
        given.ones(), added=Added([cell for row in given.new_rows for cell in row[:-1]], [-1] * len(labels), labels)
    )
