"""Columns of JSON values. Arrow gives a column one type, and so makes 1 into 1.0; as JSON text each keeps its own."""

import json
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from typing import Any

import pyarrow as pa

from .cells import is_missing

# The metadata of a column whose cells are JSON text.
_JSON_COLUMN = {b"despur": b"json"}


def with_json_column(table: Any, name: str, values: Iterable[object]) -> Any:
    """Return an Arrow table in which a column holds the values as JSON text, and is marked as doing so."""
    cells = pa.array([json.dumps(value, default=str) for value in values], pa.large_string())
    field = pa.field(name, pa.large_string(), metadata=_JSON_COLUMN)
    return table.set_column(table.column_names.index(name), field, cells)


def values_of(table: Any, name: str) -> list[Any]:
    """Return the Python values of an Arrow table's column, decoded if it is a JSON column."""
    cells = table[name].to_pylist()
    return list(map(json.loads, cells)) if table.schema.field(name).metadata == _JSON_COLUMN else cells


def csv_text(value: object) -> str:
    """Return a value as it is written in a cell of delimited text."""
    if isinstance(value, list | dict | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if is_missing(value) else str(value)


def with_arrow_types(table: Any) -> Any:
    """Return an Arrow table in which each JSON column has an ordinary type, so that Parquet can hold it."""
    for index, name in enumerate(table.column_names):
        if table.field(index).metadata == _JSON_COLUMN:
            table = table.set_column(index, name, _parquet_column(values_of(table, name)))
    return table


def _parquet_column(values: list[Any]) -> Any:
    """Return values as an Arrow array. If they have no one type that Parquet can hold, they become text."""
    types = set(map(type, values)) - {type(None)}
    with suppress(pa.ArrowException, OverflowError, UnicodeError):
        if types == {int} and max(abs(value or 0) for value in values) >= 2**63:
            return pa.array([None if value is None else Decimal(value) for value in values], pa.decimal256(76))
        if len(types) < 2 or types == {int, float}:
            column = pa.array(values)
            # Parquet cannot hold an object without keys.
            if "struct<>" not in str(column.type):
                return column
    texts = [None if value is None else csv_text(value).encode(errors="replace").decode() for value in values]
    return pa.array(texts, pa.large_string())
