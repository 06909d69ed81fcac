"""The fast path: Arrow's parsers, for clean CSV and JSON Lines.

Arrow accepts some faults silently. So each function here checks that the file has none, and otherwise returns None.
The strict Python readers then read it, and name the fault.
"""

import codecs
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from despur.core.arrays import Array
from despur.core.threads import parallel

from .input_file import InputFile
from .layout import Cells, Layout, count_filled

_FLAT_TYPES = (pa.string(), pa.int64(), pa.float64(), pa.bool_())
# The bytes that one thread parses or scans at a time.
_BLOCK_SIZE = 1 << 22
# With more keys, most cells may be empty, which only the strict reader refuses in time.
_MOST_KEYS = 50
_LF = ord("\n")
_CR = ord("\r")


def clean_delimited(
    file: InputFile, delimiter: str, quote: str, layout: Layout, is_suspect: Callable[[Cells], object]
) -> Any | None:
    """Return delimited text as an Arrow table of strings, or None if the strict reader must read it.

    `is_suspect` says whether a record with a line break in it may really be several.
    """
    from pyarrow import csv

    if layout.titles or layout.under_header or layout.width < 2 or not (delimiter + quote).isascii():
        return None
    data = _utf8_content(file)
    if data is None:
        return None
    if quote and not _is_well_quoted(np.frombuffer(data, np.uint8), ord(quote), ord(delimiter)):
        return None
    names = list(map(str, range(layout.width)))
    try:
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=names, block_size=_BLOCK_SIZE),
            csv.ParseOptions(delimiter=delimiter, quote_char=quote or False, newlines_in_values=True),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    if layout.header:
        if _records(table[:1]) != [layout.header]:
            return None
        table = table[1:]
    odd_batches = parallel(lambda batch: _has_odd_record(batch, delimiter, layout, is_suspect), table.to_batches())
    return None if any(odd_batches) else table.rename_columns(layout.names)


def clean_json_lines(file: InputFile, schema: Any) -> Any | None:
    """Return JSON Lines as an Arrow table, or None if the strict reader must read it.

    `schema` is that of the first lines. Every line must have only its keys, and flat values of its types.
    """
    from pyarrow import json

    if len(schema) > _MOST_KEYS or not all(column_type in _FLAT_TYPES for column_type in schema.types):
        return None
    data = _utf8_content(file)
    if data is None:
        return None
    try:
        table = json.read_json(
            pa.BufferReader(data),
            json.ReadOptions(block_size=_BLOCK_SIZE),
            json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
        table.validate(full=True)
    except pa.ArrowInvalid:
        return None
    # Arrow also takes several objects on one line, one over several lines, and null for a row.
    content = np.frombuffer(data, np.uint8)
    line_ends = _positions(content[:-1], _LF)
    has_one_object_a_line = len(line_ends) + 1 == table.num_rows and (content[line_ends + 1] == ord("{")).all()
    return table if has_one_object_a_line else None


def _utf8_content(file: InputFile) -> Any | None:
    """Return a file's bytes as an Arrow buffer without the byte-order mark, or None if it is not UTF-8."""
    if codecs.lookup(file.encoding).name not in ("utf-8", "utf-8-sig"):
        return None
    with file.binary() as stream:
        data = pa.py_buffer(stream.read()) if file.is_packed else pa.memory_map(str(file.path)).read_buffer()
    return data.slice(len(codecs.BOM_UTF8)) if file.head.startswith(codecs.BOM_UTF8) else data


def _positions(content: Array, byte: int) -> Array:
    """Return every position at which the byte stands."""

    def in_block(start: int) -> Array:
        return start + np.flatnonzero(content[start : start + _BLOCK_SIZE] == byte)

    return np.concatenate(parallel(in_block, range(0, len(content) + 1, _BLOCK_SIZE)))


def _is_well_quoted(content: Array, quote: int, delimiter: int) -> bool:
    """Return whether each quote opens a cell, closes one, or is doubled. Arrow would read on past any other."""
    quotes = _positions(content, quote)
    before_opening = quotes[::2] - 1
    after_closing = quotes[1::2] + 1
    neighbours = np.append(before_opening[before_opening >= 0], after_closing[after_closing < len(content)])
    return len(quotes) % 2 == 0 and bool(np.isin(content[neighbours], (quote, delimiter, _LF, _CR)).all())


def _has_odd_record(batch: Any, delimiter: str, layout: Layout, is_suspect: Callable[[Cells], object]) -> bool:
    """Return whether a batch has an empty record, the header again, or a record that has swallowed others."""
    first_cells = batch.column(0)
    may_be_odd = pc.or_(pc.utf8_is_space(first_cells), pc.equal(pc.binary_length(first_cells), 0))
    if layout.header:
        may_be_odd = pc.or_(may_be_odd, pc.equal(first_cells, layout.header[0]))
    if any(not count_filled(record) or record == layout.header for record in _records(batch.filter(may_be_odd))):
        return True
    # A record that has swallowed others has both a line break and the delimiter inside its cells.
    multiline = _rows_containing(batch, b"\n\r")
    return any(map(is_suspect, _records(_rows_containing(multiline, delimiter.encode()))))


def _rows_containing(batch: Any, wanted_bytes: bytes) -> Any:
    """Return the rows of a batch in which some cell has one of the bytes."""
    rows = [_cells_containing(column, byte) for column in batch.columns for byte in wanted_bytes]
    return batch.take(np.unique(np.concatenate(rows)))


def _cells_containing(column: Any, byte: int) -> Array:
    """Return the row of each occurrence of a byte in an array of large strings."""
    _, offset_buffer, data = column.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64)[column.offset : column.offset + len(column) + 1]
    content = np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]
    positions = np.flatnonzero(content == byte) + offsets[0]
    return np.searchsorted(offsets, positions, "right") - 1


def _records(table: Any) -> list[Cells]:
    columns = [column.to_pylist() for column in table.columns]
    return [list(cells) for cells in zip(*columns, strict=True)]
