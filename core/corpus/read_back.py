"""Reads an export before it is renamed into place, and holds it to its input."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from despur.core.errors import DespurError, InputError
from despur.core.files.answers import PROMPT
from despur.core.files.forms import read_table
from despur.core.files.options import Input, ReadOptions
from despur.core.files.parts import read_parts
from despur.core.files.table import as_strings, take_rows

from .preferences import Preferences
from .reading import Reading
from .writing import Output


def hold_to_input(staged: Path, reading: Reading, output: Output, like: ReadOptions) -> None:
    """As an audit would read it, each row has its edited text, and every other value that its input row had."""
    first = reading.parts[0]
    options = replace(reading.options, file_maps=(), **first.table.dialect)
    # The added columns of numbers would be taken for more labels.
    like = replace(like, label_columns=first.table.label_columns if first.table.label_columns[1:] else ())
    try:
        [found] = read_parts([Input(staged)], options, like)
    except InputError as error:
        raise _mismatch(f"it cannot be read ({error})") from None
    # Rows are written file by file.
    order = np.argsort(np.searchsorted(np.cumsum(reading.file_rows), output.rows, "right"), kind="stable")
    output = output.take(order)
    texts = dict(zip(found.text, output.after.columns(), strict=False))
    if isinstance(output.task, Preferences):
        texts[PROMPT] = output.task.prompts.take(output.task.prompt_numbers).cells()
    _require_texts(found.table.arrow, texts, np.ones(len(order), bool) if output.is_new is None else ~output.is_new)
    old = np.arange(len(order)) if output.is_new is None else np.flatnonzero(~output.is_new)
    before, after = take_rows(reading.arrow, output.rows[old]), take_rows(found.table.arrow, old)
    for name in _differing(before.drop_columns([*reading.text, *[PROMPT] * (PROMPT in texts)]), after):
        raise _mismatch(f"its column '{name}' differs from the input's")


def hold_to_table(staged: Path, table: Any, text: list[str], name: str) -> None:
    delimiter = {"csv": ",", "tsv": "\t"}.get(
        next((part for part in name.lower().split(".") if part in ("csv", "tsv")), "")
    )
    found = read_table(
        staged, ReadOptions(header=True, delimiter=delimiter, quote='"', encoding="utf-8", keep_empty_rows=True)
    )
    plain = [
        it
        for it in text
        if it in found.columns and not (pa.types.is_nested(table[it].type) or table.field(it).metadata)
    ]
    _require_texts(found.arrow, {it: as_strings(table[it]).to_pylist() for it in plain}, np.ones(table.num_rows, bool))


def _require_texts(found: Any, texts: dict[str, list[str]], is_old: Any) -> None:
    """Some forms have no place for a line break, so spacing is not compared. An added row's prompt may be respelled."""
    if found.num_rows != len(is_old):
        raise _mismatch(f"it has {found.num_rows:,} rows in place of {len(is_old):,}")
    for name, wanted in texts.items():
        for at, (one, other) in enumerate(zip(as_strings(found[name]).to_pylist(), wanted, strict=True)):
            if one != other and one.split() != other.split() and (is_old[at] or name != PROMPT):
                raise _mismatch(f"row {at + 1:,} has another {name} than it should")


def _differing(before: Any, after: Any) -> Iterator[str]:
    """JSON gives a column the type of the rows that it happens to have, so only columns of one type are compared."""
    for name in (name for name in before.column_names if name in after.column_names):
        one, other = before[name], after[name]
        if one.type == other.type and not one.equals(other) and not as_strings(one).equals(as_strings(other)):
            yield name


def _mismatch(how: str) -> DespurError:
    return InputError(
        f"The export was read back, and {how}. Nothing was written. Export to another form, such as .jsonl or .parquet."
    )
