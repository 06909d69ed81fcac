"""Reads JSON Lines and JSON documents, and writes JSON Lines."""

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
from .json_originals import JsonDocumentOriginal, JsonLinesOriginal, as_record, flattened, json_text
from .options import ReadOptions
from .table import BATCH_ROWS, FileFormat, FileTable, concatenate, typed_column

SECOND_SPELLING = " again"
"""Ends the name of a column for a key that its record also has in another case or spacing."""
# The start of an object, or of a list of objects, lists or strings. A text such as "[deleted] ..." does not match.
_JSON_START = re.compile(r'\s*(\{\s*("[^"\n]*"\s*:|\})|\[\s*(\{\s*["}]|\[\s*["\d\[]|\]\s*$|"[^\n]*\]\s*(\n|$)|\n))')
_COMMENT_OR_FENCE = re.compile(r"\A\s*(```|//|#).*\n")
# Arrow's parser is tried on files from this many bytes, with the types that this many first lines have.
_LEAST_SIZE_FOR_ARROW = 1 << 16
_SCHEMA_LINES = 1_000
# An opening of more characters than this may have been cut off before its second line.
_LONG_OPENING = 100_000


def is_json(file: InputFile) -> bool:
    """Return whether a file starts as JSON. A comment or a fence may come first, so that the error names it."""
    return bool(_JSON_START.match(_COMMENT_OR_FENCE.sub("", file.opening)))


def read_json(file: InputFile, options: ReadOptions) -> FileTable:
    """Read JSON Lines or one JSON document, whichever the file is."""
    if _is_json_lines(file):
        return _read_json_lines(file, options)
    document = _read_document(file, options)
    layout = ", keyed by label" if document.is_keyed_by_label else ""
    return FileTable(
        file.name,
        f"JSON{layout}, {file.encoding}",
        columns_of(map(as_record, document.rows), file.name),
        FileFormat.JSON,
        original=lambda: JsonDocumentOriginal(file, _read_document(file, options)),
        is_keyed_by_label=document.is_keyed_by_label,
    )


def write_json_lines(table: Any, stream: IO[bytes]) -> None:
    """Write an Arrow table with one object a line. NaN is written as null."""
    names = table.column_names
    for batch in table.to_batches(BATCH_ROWS):
        columns = [[None if is_missing(value) else value for value in values_of(batch, name)] for name in names]
        records = (dict(zip(names, cells, strict=True)) for cells in zip(*columns, strict=True))
        stream.write("".join(f"{json_text(record)}\n" for record in records).encode())


def columns_of(records: Iterable[dict[str, Any]], file_name: str) -> Any:
    """Return records as an Arrow table, with a column for each nested key.

    Keys that differ only in case or spacing are one column, unless one record has both.
    """
    tables = []
    spellings: dict[str, str] = {}
    row_count = 0
    cell_count = 0
    stream = iter(records)
    while batch := list(islice(stream, BATCH_ROWS)):
        columns: dict[str, list[Any]] = {}
        for row, record in enumerate(batch):
            for key, _, cell in flattened(record):
                name = spellings.setdefault(key.strip().casefold(), key)
                if name not in columns:
                    limits.check_columns(file_name, len(spellings))
                    columns[name] = [None] * len(batch)
                elif columns[name][row] is not None:
                    name = spellings.setdefault(key + SECOND_SPELLING, key + SECOND_SPELLING)
                    columns.setdefault(name, [None] * len(batch))
                columns[name][row] = None if cell == {} else cell
                cell_count += 1
        row_count += len(batch)
        limits.check_density(file_name, row_count, len(spellings), cell_count)
        tables.append(pa.table({name: typed_column(cells) for name, cells in columns.items()}))
    return concatenate(tables)


def _is_json_lines(file: InputFile) -> bool:
    """Return whether the first line closes a value, and more values follow."""
    first_line, _, rest = re.sub(r"\r\n?", "\n", file.opening).strip().partition("\n")
    may_have_more_lines = bool(rest) or len(file.opening) > _LONG_OPENING
    return may_have_more_lines and first_line.rstrip().endswith(("}", "]")) and not rest.startswith(",")


def _read_json_lines(file: InputFile, options: ReadOptions) -> FileTable:
    """Read JSON Lines with Arrow if the file is large and clean, and otherwise line by line."""
    bad_lines: list[int] | None = [] if options.skip_bad_lines else None
    arrow = None
    if not options.skip_bad_lines and file.size >= _LEAST_SIZE_FOR_ARROW:
        first_records = (as_record(row) for _, row in islice(_parsed_lines(file, None), _SCHEMA_LINES))
        arrow = clean_json_lines(file, columns_of(first_records, file.name).schema)
    if arrow is None:
        arrow = columns_of((as_record(row) for _, row in _parsed_lines(file, bad_lines)), file.name)
    notes: list[Message] = [f"Left out as unreadable: line {listed(bad_lines)}."] if bad_lines else []
    return FileTable(
        file.name,
        f"JSON Lines, {file.encoding}",
        arrow,
        FileFormat.JSON,
        notes,
        original=lambda: JsonLinesOriginal(file, list(_parsed_lines(file, bad_lines))),
    )


def _parsed_lines(file: InputFile, bad_lines: list[int] | None) -> Iterator[tuple[str, Any]]:
    """Yield each line with its value. A bad line's number is added to `bad_lines`, or it raises if that is None."""
    for number, line in enumerate(file.lines(), 1):
        if not line.strip():
            continue
        try:
            value = _parse(line, file.name, number)
        except InputError:
            if bad_lines is None:
                raise
            bad_lines.append(number)
        else:
            yield line, value


def _read_document(file: InputFile, options: ReadOptions) -> Document:
    if file.size > limits.JSON_DOCUMENT_SIZE:
        raise InputError(f"{file.name} is one JSON document of over 1 GB, which is the limit. Save it as JSON Lines.")
    return document_of(_parse(file.read(), file.name, 1), options)


def _parse(text: str, file_name: str, first_line: int) -> Any:
    """Parse JSON text that starts on this line of a file, or raise an error that names the line at fault."""
    try:
        value = json.loads(text, strict=False)
    except RecursionError:
        raise _too_deep(file_name, first_line) from None
    except ValueError as error:
        number = first_line + text.rstrip().count("\n", 0, getattr(error, "pos", 0))
        reason = getattr(error, "msg", error)
        raise InputError(f"Line {number:,} of {file_name} is not valid JSON ({reason}). Mend or remove it.") from None
    if text.count("[") + text.count("{") > limits.JSON_DEPTH and _is_too_deep(value):
        raise _too_deep(file_name, first_line)
    return value


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(limits.JSON_DEPTH):
        children = (parent.values() if isinstance(parent, dict) else parent for parent in level)
        level = [child for siblings in children for child in siblings if isinstance(child, list | dict)]
    return bool(level)


def _too_deep(file_name: str, line: int) -> InputError:
    return InputError(f"Line {line:,} of {file_name} nests deeper than {limits.JSON_DEPTH} levels, which is the limit.")
