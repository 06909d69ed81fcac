"""JSON Lines and JSON documents."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO, Any

import pyarrow as pa

from despur.core.display import listed
from despur.core.errors import InputError, Message
from despur.core.files import limits

from .cells import is_missing
from .clean import clean_json_lines
from .input_file import InputFile
from .json_cells import values_of
from .json_documents import Document, document_of
from .json_originals import JsonFile, JsonLines, dumped, flattened, keyed
from .options import ReadOptions
from .table import FileTable, concatenate, typed_column

_OPENING = re.compile(r'\s*(\{\s*("[^"\n]*"\s*:|\})|\[\s*(\{\s*["}]|\[\s*["\d\[]|\]\s*$|"[^\n]*\]\s*(\n|$)|\n))')
_BATCH, _FIRST_LINES, _SMALL = 20_000, 1_000, 1 << 16


def is_json(file: InputFile) -> bool:
    """Also under a comment or a Markdown fence, so that the error is about that line."""
    return bool(_OPENING.match(re.sub(r"\A\s*(```|//|#).*\n", "", file.opening)))


def read_json(file: InputFile, options: ReadOptions) -> FileTable:
    first, _, rest = re.sub(r"\r\n?", "\n", file.opening).strip().partition("\n")
    by_line = bool(rest or len(file.opening) > 100_000) and first.rstrip().endswith(("}", "]")) and rest[:1] != ","
    bad: list[int] | None = [] if options.skip_bad_lines else None
    if by_line:
        if bad is not None or file.size < _SMALL or (arrow := clean_json_lines(file, _first_lines(file))) is None:
            arrow = columns_of((keyed(value) for _, value in _lines(file, bad)), file.name)
        notes: list[Message] = [f"Left out as unreadable: line {listed(bad)}."] if bad else []
        return FileTable(
            file.name,
            f"JSON Lines, {file.encoding}",
            arrow,
            notes,
            original=lambda: JsonLines(file, list(_lines(file, bad))),
        )
    document = _document(file, options)
    arrow = columns_of(map(keyed, document.rows), file.name)
    return FileTable(
        file.name,
        f"JSON{document.remark}, {file.encoding}",
        arrow,
        original=lambda: JsonFile(file, _document(file, options)),
    )


def write_json_lines(table: Any, stream: IO[bytes]) -> None:
    for batch in table.to_batches(_BATCH):
        columns = ([None if is_missing(own) else own for own in values_of(batch, name)] for name in table.column_names)
        records = (dict(zip(table.column_names, cells, strict=True)) for cells in zip(*columns, strict=True))
        stream.write("".join(f"{dumped(record)}\n" for record in records).encode())


def _first_lines(file: InputFile) -> Any:
    return columns_of((keyed(value) for _, value in islice(_lines(file, None), _FIRST_LINES)), file.name)


def _lines(file: InputFile, bad: list[int] | None) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(file.lines(), 1):
        try:
            yield from [(line, _parse(line, file.name, number))] if line.strip() else []
        except InputError:
            if bad is None:
                raise
            bad.append(number)


def _document(file: InputFile, options: ReadOptions) -> Document:
    if file.size > limits.JSON_DOCUMENT_SIZE:
        raise InputError(f"{file.name} is one JSON document of over 1 GB, which is the limit. Save it as JSON Lines.")
    return document_of(_parse(file.read(), file.name, 1), options)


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


def columns_of(records: Iterable[dict[str, Any]], name: str) -> Any:
    """Keys that differ only in case or spacing are one column."""
    batches, spellings, stream = [], dict[str, str](), iter(records)
    rows = filled = 0
    while batch := list(islice(stream, _BATCH)):
        columns: dict[str, list[Any]] = {}
        for row, record in enumerate(batch):
            for key, _, cell in flattened(record):
                column = spellings.setdefault(key.strip().casefold(), key)
                if column not in columns:
                    limits.check_columns(name, len(spellings))
                    columns[column] = [None] * len(batch)
                elif columns[column][row] is not None:
                    column = spellings.setdefault(f"{key} again", f"{key} again")
                    columns.setdefault(column, [None] * len(batch))
                columns[column][row], filled = None if cell == {} else cell, filled + 1
        rows += len(batch)
        limits.check_density(name, rows, len(spellings), filled)
        batches.append(pa.table({column: typed_column(cells) for column, cells in columns.items()}))
    return concatenate(batches)
