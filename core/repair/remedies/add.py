"""The remedy `add`: appends the user's own labelled rows."""

from despur.core.errors import InputError, Option

from .repair import NO_ORIGIN, Added, RemedyInput, Repair


def repair(inputs: RemedyInput) -> Repair:
    """Append the user's rows, and leave the training rows as they are."""
    if not inputs.new_rows:
        raise InputError("There are no rows to add. Give them with ", Option("add"), ".")
    texts, task = inputs.task.of_records(inputs.new_rows, inputs.rows.texts.fields)
    origins = [NO_ORIGIN] * len(task)
    return Repair(inputs.unit_weights(), added=Added(texts.cells(), origins, task))
