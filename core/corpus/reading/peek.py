"""How a file would be read, without auditing it."""

from collections.abc import Sequence
from typing import Any

from ...errors import InputError
from .columns import choose_text, column_samples
from .forms import read_table
from .options import Input, ReadOptions
from .parts import expand
from .reading import read_corpus


def peek(inputs: Sequence[Input], options: ReadOptions, rows: int = 5) -> dict[str, Any]:
    """A file whose columns cannot be settled is still shown, with the `problem` that an audit would stop at."""
    try:
        reading = read_corpus(inputs, options)
        table, account = reading.parts[0].table, reading.account()
        facts = {**account, "rows": len(reading.kept), "problem": None}
        facts["labels"] = dict(zip(reading.labels.names, reading.labels.counts.tolist(), strict=True))
    except InputError as error:
        table = read_table(expand(inputs)[0].path, options)
        files = [{"name": table.name, "form": table.form, "rows": len(table)}]
        facts = {
            "files": files,
            "text": _text_if_clear(table, options),
            "label": None,
            "labels": {},
            "notes": table.notes,
        }
        facts |= {"rows": len(table), "skipped": 0, "left_out": 0, "problem": str(error).splitlines()[0].rstrip(":")}
    first = {name: table.strings(name)[:rows].to_pylist() for name in table.columns}
    records = [dict(zip(first, cells, strict=True)) for cells in zip(*first.values(), strict=True)]
    return {**facts, "columns": column_samples(table), "first_rows": records}


def _text_if_clear(table: Any, options: ReadOptions) -> list[str]:
    try:
        return list(choose_text(table, options.text))
    except InputError:
        return []
