"""Arrow's parsers, for clean files. They give None for any other, and the strict readers name its fault."""

import codecs
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from despur.core.arrays import Array
from despur.core.threads import parallel

from .input_file import InputFile
from .layout import Layout, Record, filled

_FLAT = (pa.string(), pa.int64(), pa.float64(), pa.bool_())
_BLOCK = 1 << 22
# With more keys, most cells may be empty, which only the strict reader refuses in time.
_MOST_KEYS = 50
_LF, _CR = b"\n\r"


def clean_delimited(
    file: InputFile, delimiter: str, quote: str, layout: Layout, is_suspect: Callable[[Record], object]
) -> Any | None:
    """`is_suspect` says whether a record with a line break in it may really be several."""
    from pyarrow import csv

    if (
        layout.titles
        or layout.under_header
        or layout.width < 2
        or not (delimiter + quote).isascii()
        or (data := _utf8(file)) is None
    ):
        return None
    if quote and not _is_well_quoted(np.frombuffer(data, np.uint8), ord(quote), ord(delimiter)):
        return None
    names = list(map(str, range(layout.width)))
    try:
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=names, block_size=_BLOCK),
            csv.ParseOptions(delimiter=delimiter, quote_char=quote or False, newlines_in_values=True),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    if layout.header and _records(table[:1]) != [layout.header]:
        return None
    table = table[layout.header is not None :]
    is_odd = parallel(lambda part: _has_odd_record(part, delimiter, layout, is_suspect), table.to_batches())
    return None if any(is_odd) else table.rename_columns(layout.names)


def clean_json_lines(file: InputFile, first: Any) -> Any | None:
    """Every line must have only the keys of the `first` ones, and plain values of the same types."""
    from pyarrow import json

    is_flat = first.num_columns <= _MOST_KEYS and all(own in _FLAT for own in first.schema.types)
    if not is_flat or (data := _utf8(file)) is None:
        return None
    try:
        table = json.read_json(
            pa.BufferReader(data),
            json.ReadOptions(block_size=_BLOCK),
            json.ParseOptions(explicit_schema=first.schema, unexpected_field_behavior="error"),
        )
        table.validate(full=True)
    except pa.ArrowInvalid:
        return None
    # Arrow also takes several objects on one line, one over several lines, and null for a row.
    content = np.frombuffer(data, np.uint8)
    ends = _places(content[:-1], _LF)
    return table if len(ends) + 1 == table.num_rows and (content[ends + 1] == ord("{")).all() else None


def _utf8(file: InputFile) -> Any | None:
    if codecs.lookup(file.encoding).name not in ("utf-8", "utf-8-sig"):
        return None
    with file.binary() as stream:
        data = pa.py_buffer(stream.read()) if file.packed else pa.memory_map(str(file.path)).read_buffer()
    return data.slice(len(codecs.BOM_UTF8) * file.head.startswith(codecs.BOM_UTF8))


def _places(content: Array, byte: int) -> Array:
    starts = range(0, len(content) + 1, _BLOCK)
    return np.concatenate(parallel(lambda at: at + np.flatnonzero(content[at : at + _BLOCK] == byte), starts))


def _is_well_quoted(content: Array, quote: int, delimiter: int) -> bool:
    """Each quote opens a cell, closes one, or is doubled. Arrow would read on past any other."""
    quotes = _places(content, quote)
    before, after = quotes[::2] - 1, quotes[1::2] + 1
    beside = content[np.append(before[before >= 0], after[after < len(content)])]
    return len(quotes) % 2 == 0 and bool(np.isin(beside, (quote, delimiter, _LF, _CR)).all())


def _has_odd_record(batch: Any, delimiter: str, layout: Layout, is_suspect: Callable[[Record], object]) -> bool:
    """An empty one, the header again, or one that has swallowed others."""
    first = batch.column(0)
    may_be_odd = pc.or_(pc.utf8_is_space(first), pc.equal(pc.binary_length(first), 0))
    if layout.header:
        may_be_odd = pc.or_(may_be_odd, pc.equal(first, layout.header[0]))
    if any(not filled(record) or record == layout.header for record in _records(batch.filter(may_be_odd))):
        return True
    broken = batch.take(
        np.unique(np.concatenate([_rows_with(column, end) for column in batch.columns for end in b"\n\r"]))
    )
    parted = np.unique(np.concatenate([_rows_with(column, ord(delimiter)) for column in broken.columns]))
    return any(map(is_suspect, _records(broken.take(parted))))


def _rows_with(column: Any, byte: int) -> Array:
    _, offsets, data = column.buffers()
    bounds = np.frombuffer(offsets, np.int64)[column.offset : column.offset + len(column) + 1]
    places = np.flatnonzero(np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]] == byte)
    return np.searchsorted(bounds, places + bounds[0], "right") - 1


def _records(table: Any) -> list[Record]:
    return list(map(list, zip(*(column.to_pylist() for column in table.columns), strict=True)))
