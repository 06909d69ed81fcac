"""Adds the user's own rows."""

from despur.core.errors import InputError, Option

from .repair import Added, RemedyInput, Repair


def repair(given: RemedyInput) -> Repair:
    if not given.new_rows:
        raise InputError("There are no rows to add. Give them with ", Option("add"), ".")
    texts, task = given.task.of_records(given.new_rows, given.rows.texts.fields)
    return Repair(given.ones(), added=Added(texts.cells(), [-1] * len(task), task))
