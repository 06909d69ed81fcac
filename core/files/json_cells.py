"""Columns of JSON values. Arrow gives a column one type, and so makes 1 into 1.0; as JSON text each keeps its own."""

import json
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from typing import Any

import pyarrow as pa

from .cells import is_missing

_MARK = {b"despur": b"json"}


def with_json_column(table: Any, name: str, values: Iterable[object]) -> Any:
    cells = pa.array([json.dumps(value, default=str) for value in values], pa.large_string())
    return table.set_column(table.column_names.index(name), pa.field(name, pa.large_string(), metadata=_MARK), cells)


def values_of(table: Any, name: str) -> list[Any]:
    cells = table[name].to_pylist()
    return list(map(json.loads, cells)) if table.schema.field(name).metadata == _MARK else cells


def written(value: object) -> str:
    """In a cell of delimited text."""
    if isinstance(value, list | dict | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if is_missing(value) else str(value)


def with_arrow_types(table: Any) -> Any:
    for at, name in enumerate(table.column_names):
        if table.field(at).metadata == _MARK:
            table = table.set_column(at, name, _typed(values_of(table, name)))
    return table


def _typed(values: list[Any]) -> Any:
    """What has no one type that Parquet can hold stays JSON text."""
    kinds = set(map(type, values)) - {type(None)}
    with suppress(pa.ArrowException, OverflowError, UnicodeError):
        if kinds == {int} and max(abs(value or 0) for value in values) >= 2**63:
            return pa.array([value if value is None else Decimal(value) for value in values], pa.decimal256(76))
        if (len(kinds) < 2 or kinds == {int, float}) and "struct<>" not in str((column := pa.array(values)).type):
            return column
    return pa.array(
        [value if value is None else written(value).encode(errors="replace").decode() for value in values],
        pa.large_string(),
    )
