"""How a file would be read, without auditing it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ..corpus.reading import read_corpus
from ..errors import InputError, Wording, in_python, worded
from ..formats.columns import choose_text, column_samples
from ..formats.discovery import expand
from ..formats.forms import read_table
from ..formats.frames import write_frame
from ..formats.options import Input, ReadOptions
from ..formats.table import Table

__all__ = ["peek", "write_frame"]


def peek(inputs: Sequence[Input], options: ReadOptions, rows: int = 5, wording: Wording = in_python) -> dict[str, Any]:
    """A file whose columns cannot be settled is still shown, with the `problem` that an audit would stop at."""
    facts: dict[str, Any]
    try:
        reading = read_corpus(inputs, options)
        table, facts = reading.parts[0].table, {**reading.account(), "rows": len(reading.kept), "problem": None}
        facts["labels"] = reading.label_counts
    except InputError as error:
        table = read_table(expand(inputs)[0].path, options, is_label=lambda cell: False)
        facts = _unsettled(table, options) | {"problem": worded(error.args, wording).splitlines()[0].rstrip(":")}
    first = {name: table.strings(name)[:rows].to_pylist() for name in table.columns}
    records = [dict(zip(first, cells, strict=True)) for cells in zip(*first.values(), strict=True)]
    notes = [worded(note, wording) for note in facts["notes"]]
    return {**facts, "notes": notes, "columns": column_samples(table), "first_rows": records}


def _unsettled(table: Table, options: ReadOptions) -> dict[str, Any]:
    text: list[str] = []
    with suppress(InputError):
        text = list(choose_text(table, options.text))
    files = [{"name": table.name, "form": table.form, "rows": len(table)}]
    return {
        "files": files,
        "text": text,
        "label": None,
        "labels": {},
        "notes": table.notes,
        "rows": len(table),
        "skipped": 0,
        "left_out": 0,
    }
