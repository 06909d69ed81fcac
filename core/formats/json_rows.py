"""JSON Lines and JSON documents."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..display import listed
from ..errors import InputError, Message
from . import limits
from .files import InputFile
from .table import Table, concatenate, typed_column

_OPENING = re.compile(r'\s*(\{\s*("[^"\n]*"\s*:|\})|\[\s*(\{\s*["}]|\[\s*["\d\[]|\]\s*$|"[^\n]*\]\s*(\n|$)|\n))')
_BATCH = 20_000


def is_json(file: InputFile) -> bool:
    """Also under a comment or a Markdown fence, so that the error is about that line."""
    return bool(_OPENING.match(re.sub(r"\A\s*(```|//|#).*\n", "", file.opening)))


def read_json(file: InputFile, skip_bad: bool) -> Table:
    first, _, rest = re.sub(r"\r\n?", "\n", file.opening).strip().partition("\n")
    by_line = bool(rest or len(file.opening) > 100_000) and first.rstrip().endswith(("}", "]")) and rest[:1] != ","
    bad: list[int] = []
    values = _lines(file, bad if skip_bad else None) if by_line else _document(file)
    arrow = _columns(map(_as_record, values), file.name)
    notes: list[Message] = [f"Left out as unreadable: line {listed(bad)}."] if bad else []
    return Table(file.name, f"{'JSON Lines' if by_line else 'JSON'}, {file.encoding}", arrow, notes)


def write_json_lines(table: Any, path: Path) -> None:
    records = (record for batch in table.to_batches(20_000) for record in batch.to_pylist())
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(json.dumps(_without_nan(record), ensure_ascii=False, default=str) + "\n" for record in records)


def _without_nan(record: dict[str, Any]) -> dict[str, Any]:
    return {name: None if value != value else value for name, value in record.items()}


def _lines(file: InputFile, bad: list[int] | None) -> Iterator[Any]:
    for number, line in enumerate(file.lines(), 1):
        try:
            yield from [_parse(line, file.name, number)] if line.strip() else []
        except InputError:
            if bad is None:
                raise
            bad.append(number)


def _document(file: InputFile) -> list[Any]:
    if file.size > limits.JSON_DOCUMENT_SIZE:
        raise InputError(f"{file.name} is one JSON document of over 1 GB, which is the limit. Save it as JSON Lines.")
    value = _parse(file.read(), file.name, 1)
    if not isinstance(value, dict):
        return list(value)
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        return [
            dict(zip(value["columns"], row, strict=False)) if isinstance(row, list) else row for row in value["data"]
        ]
    nested = [inner for inner in value.values() if isinstance(inner, list) and inner and isinstance(inner[0], dict)]
    if len(nested) == 1:
        return nested[0]
    if value and all(isinstance(inner, list | dict) for inner in value.values()):
        return _rows_of_columns(value)
    return [value]


def _rows_of_columns(columns: dict[str, Any]) -> list[dict[str, Any]]:
    """pandas writes {column: {row: value}} unless it is told otherwise."""
    rows: dict[object, dict[str, Any]] = {}
    for name, cells in columns.items():
        for key, cell in cells.items() if isinstance(cells, dict) else enumerate(cells):
            rows.setdefault(key, {})[name] = cell
    return list(rows.values())


def _parse(text: str, name: str, line: int) -> Any:
    too_deep = InputError(f"Line {line:,} of {name} nests deeper than {limits.JSON_DEPTH} levels, which is the limit.")
    try:
        value = json.loads(text, strict=False)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        number = line + text.rstrip().count("\n", 0, getattr(error, "pos", 0))
        reason = getattr(error, "msg", error)
        raise InputError(f"Line {number:,} of {name} is not valid JSON ({reason}). Mend or remove it.") from None
    if text.count("[") + text.count("{") > limits.JSON_DEPTH and _is_too_deep(value):
        raise too_deep
    return value


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(limits.JSON_DEPTH):
        inner = (outer.values() if isinstance(outer, dict) else outer for outer in level)
        level = [item for items in inner for item in items if isinstance(item, list | dict)]
    return bool(level)


def _as_record(value: Any) -> dict[str, Any]:
    if isinstance(value, list):
        return {f"column{number}": cell for number, cell in enumerate(value, 1)}
    return value if isinstance(value, dict) else {"text": value}


def _columns(records: Iterable[dict[str, Any]], name: str) -> Any:
    """Keys that differ only in case or spacing are one column."""
    batches, spellings, stream = [], dict[str, str](), iter(records)
    while batch := list(islice(stream, _BATCH)):
        columns: dict[str, list[Any]] = {}
        for row, record in enumerate(batch):
            for key, cell in _flattened(record):
                column = spellings.setdefault(key.strip().casefold(), key)
                if column not in columns:
                    limits.check_columns(name, len(spellings))
                    columns[column] = [None] * len(batch)
                elif columns[column][row] is not None:
                    column = spellings.setdefault(f"{key} again", f"{key} again")
                    columns.setdefault(column, [None] * len(batch))
                columns[column][row] = cell
        batches.append(pa.table({column: typed_column(cells) for column, cells in columns.items()}))
    return concatenate(batches)


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict) and value:
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}".encode(errors="replace").decode(), None if value == {} else value
