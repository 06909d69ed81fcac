"""Data that is already in memory: lists, pandas, Polars, Arrow and Hugging Face datasets."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from despur.core.errors import InputError

from .table import typed_column


def write_frame(data: Any, labels: Any, path: Path) -> None:
    """Write data and its labels, if any, as Parquet, so that it is read like any file and the workspace can keep it."""
    columns = _columns_of(data)
    if labels is not None:
        columns["label"] = _arrow_column(labels)
    sizes = {name: len(column) for name, column in columns.items()}
    if len(set(sizes.values())) > 1:
        raise InputError(f"The columns differ in length: {sizes}. Give one label for each text.")
    pq.write_table(pa.table(columns), path)


def _columns_of(data: Any) -> dict[str, Any]:
    """Return the Arrow columns of a dataset, a dict of columns, a data frame or a sequence of rows."""
    if hasattr(data, "features") and hasattr(data, "with_format"):
        return _dataset_columns(data)
    if isinstance(data, Mapping):
        if any(hasattr(value, "features") for value in data.values()):
            raise InputError("This holds several splits. Give one, as in audit(data['train'], test=data['test']).")
        return {str(name): _arrow_column(values) for name, values in data.items()}
    if hasattr(data, "columns"):
        names = getattr(data, "column_names", data.columns)
        return {str(name): _arrow_column(data[name]) for name in names}
    try:
        rows = data.to_pylist() if isinstance(data, pa.Array | pa.ChunkedArray) else list(data)
    except TypeError:
        raise InputError(
            f"Cannot read a {type(data).__name__}. Give a path, a list of texts, or a data frame."
        ) from None
    return _columns_of_rows(rows)


def _columns_of_rows(rows: list[Any]) -> dict[str, Any]:
    """Return the Arrow columns of a list of dicts, of tuples or of texts."""
    if rows and isinstance(rows[0], Mapping):
        keys = dict.fromkeys(key for row in rows for key in row)
        return {str(key): typed_column([row.get(key) for row in rows]) for key in keys}
    if rows and isinstance(rows[0], tuple | list):
        width = len(rows[0])
        names = ["sentence1", "sentence2"] if width == 2 else [f"column{index + 1}" for index in range(width)]
        columns = zip(*rows, strict=True)
        return {name: typed_column(list(cells)) for name, cells in zip(names, columns, strict=True)}
    return {"text": typed_column(rows)}


def _dataset_columns(dataset: Any) -> dict[str, Any]:
    """Return the Arrow columns of a Hugging Face dataset. A ClassLabel is given by name, and its -1 is no label."""
    columns = _columns_of(dataset.with_format("arrow")[:])
    for name, feature in dataset.features.items():
        if class_names := getattr(feature, "names", None):
            codes = columns[name].to_pylist()
            columns[name] = pa.array([None if code is None or code < 0 else class_names[code] for code in codes])
    return columns


def _arrow_column(values: Any) -> Any:
    """Return a list, an array or a series as an Arrow column."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    try:
        return values.to_arrow() if hasattr(values, "to_arrow") else pa.array(values, from_pandas=True)
    except (pa.ArrowException, TypeError, UnicodeError):
        return typed_column(list(values))
