"""Data that is already in memory: lists, pandas, Polars, Arrow and Hugging Face datasets."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from despur.core.errors import InputError

from .table import typed_column


def write_frame(data: Any, labels: Any, path: Path) -> None:
    """As Parquet, so that it is read like any file and the workspace can keep it."""
    columns = _columns(data)
    if labels is not None:
        columns["label"] = _column(labels)
    if len(sizes := {name: len(column) for name, column in columns.items()}) and len(set(sizes.values())) > 1:
        raise InputError(f"The columns differ in length: {sizes}. Give one label for each text.")
    pq.write_table(pa.table(columns), path)


def _columns(data: Any) -> dict[str, Any]:
    if hasattr(data, "features") and hasattr(data, "with_format"):
        return _dataset_columns(data)
    if isinstance(data, Mapping):
        if any(hasattr(value, "features") for value in data.values()):
            raise InputError("This holds several splits. Give one, as in audit(data['train'], test=data['test']).")
        return {str(name): _column(values) for name, values in data.items()}
    if hasattr(data, "columns"):
        return {str(name): _column(data[name]) for name in getattr(data, "column_names", data.columns)}
    try:
        items = _column(data).to_pylist() if isinstance(data, pa.Array | pa.ChunkedArray) else list(data)
    except TypeError:
        raise InputError(
            f"Cannot read a {type(data).__name__}. Give a path, a list of texts, or a data frame."
        ) from None
    if items and isinstance(items[0], Mapping):
        return {
            str(name): typed_column([item.get(name) for item in items])
            for name in dict.fromkeys(key for item in items for key in item)
        }
    if items and isinstance(items[0], tuple | list):
        names = ("sentence1", "sentence2") if len(items[0]) == 2 else [f"column{at + 1}" for at in range(len(items[0]))]
        return {name: typed_column(list(cells)) for name, cells in zip(names, zip(*items, strict=True), strict=True)}
    return {"text": typed_column(items)}


def _dataset_columns(dataset: Any) -> dict[str, Any]:
    """A ClassLabel is given by its names, and its -1 is no label."""
    columns = _columns(dataset.with_format("arrow")[:])
    for name, feature in dataset.features.items():
        if names := getattr(feature, "names", None):
            columns[name] = pa.array(
                [None if code is None or code < 0 else names[code] for code in columns[name].to_pylist()]
            )
    return columns


def _column(values: Any) -> Any:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    try:
        return values.to_arrow() if hasattr(values, "to_arrow") else pa.array(values, from_pandas=True)
    except (pa.ArrowException, TypeError, UnicodeError):
        return typed_column(list(values))
