"""Reads an export before it is renamed into place, and holds it to its input."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from despur.core.arrays import RowMask
from despur.core.errors import DespurError, InputError
from despur.core.files.answers import PROMPT
from despur.core.files.forms import read_table
from despur.core.files.options import Input, ReadOptions
from despur.core.files.parts import FilePart, read_parts
from despur.core.files.table import as_strings, take_rows

from .preferences import Preferences
from .reading import Reading
from .writing import Output

_DELIMITERS = {"csv": ",", "tsv": "\t"}


def check_export_against_input(staged: Path, reading: Reading, output: Output, like: ReadOptions) -> None:
    """Raise unless each row, as an audit would read it, has its edited text and all its input row's other values."""
    exported = _read_as_input(staged, reading, like)
    # Rows are written file by file.
    file_of_row = np.searchsorted(np.cumsum(reading.file_rows), output.rows, "right")
    output = output.take(np.argsort(file_of_row, kind="stable"))
    is_old = np.ones(len(output.rows), bool) if output.is_new is None else ~output.is_new

    texts = dict(zip(exported.text, output.after.columns(), strict=False))
    if isinstance(output.task, Preferences):
        texts[PROMPT] = output.task.prompts.take(output.task.prompt_numbers).cells()
    _require_texts(exported.table.arrow, texts, is_old)

    old_rows = np.flatnonzero(is_old)
    text_columns = [*reading.text, PROMPT] if PROMPT in texts else list(reading.text)
    before = take_rows(reading.arrow, output.rows[old_rows]).drop_columns(text_columns)
    _require_same_values(before, take_rows(exported.table.arrow, old_rows))


def _read_as_input(staged: Path, reading: Reading, like: ReadOptions) -> FilePart:
    """Read an export in the dialect of the first input file."""
    table = reading.parts[0].table
    options = replace(reading.options, file_maps=(), **table.dialect)
    # The added columns of numbers would be taken for more labels.
    like = replace(like, label_columns=table.label_columns if len(table.label_columns) > 1 else ())
    try:
        [exported] = read_parts([Input(staged)], options, like)
    except InputError as error:
        raise _mismatch(f"it cannot be read ({error})") from None
    return exported


def check_export_against_table(staged: Path, table: Any, text: list[str], name: str) -> None:
    """Raise unless a flat export has as many rows as the Arrow table, and the same plain `text` columns.

    `name` is the name that the file will get, which says how it is delimited.
    """
    delimiter = next((_DELIMITERS[suffix] for suffix in name.lower().split(".") if suffix in _DELIMITERS), None)
    options = ReadOptions(header=True, delimiter=delimiter, quote='"', encoding="utf-8", keep_empty_rows=True)
    exported = read_table(staged, options)
    texts = {}
    for column in text:
        if column in exported.columns and not (pa.types.is_nested(table[column].type) or table.field(column).metadata):
            texts[column] = as_strings(table[column]).to_pylist()
    _require_texts(exported.arrow, texts, np.ones(table.num_rows, bool))


def _require_texts(exported: Any, texts: dict[str, list[str]], is_old: RowMask) -> None:
    """Raise unless the exported table has these texts, by column.

    Some forms have no place for a line break, so spacing is not compared. An added row's prompt may be respelled.
    """
    if exported.num_rows != len(is_old):
        raise _mismatch(f"it has {exported.num_rows:,} rows in place of {len(is_old):,}")
    for name, expected_cells in texts.items():
        cells = as_strings(exported[name]).to_pylist()
        for row, (cell, expected) in enumerate(zip(cells, expected_cells, strict=True)):
            if cell != expected and cell.split() != expected.split() and (is_old[row] or name != PROMPT):
                raise _mismatch(f"row {row + 1:,} has another {name} than it should")


def _require_same_values(before: Any, after: Any) -> None:
    """Raise if a column that both tables have differs.

    JSON gives a column the type of the rows that it happens to have, so only columns of one type are compared.
    """
    for name in before.column_names:
        if name not in after.column_names or before[name].type != after[name].type:
            continue
        if not before[name].equals(after[name]) and not as_strings(before[name]).equals(as_strings(after[name])):
            raise _mismatch(f"its column '{name}' differs from the input's")


def _mismatch(how: str) -> DespurError:
    return InputError(
        f"The export was read back, and {how}. Nothing was written. Export to another form, such as .jsonl or .parquet."
    )
