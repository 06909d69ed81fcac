"""The layouts in which one JSON document holds rows, each with its way back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from .names import is_usual_name
from .options import ReadOptions
from .original import require_no_columns

KeptRows = Sequence[tuple[int, Any]]
"""The rows to write, each with the index that it had in the document."""


@dataclass(frozen=True)
class Document:
    """The rows of a JSON document."""

    rows: list[Any]
    rebuild: Callable[[KeptRows], Any]
    """Returns a document of the same layout that holds other rows."""
    is_keyed_by_label: bool = False


def document_of(value: Any, options: ReadOptions) -> Document:
    """Find the rows in a parsed document. An object in none of the known layouts is one row."""
    if not isinstance(value, dict):
        return Document(list(value), _as_list)
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        return _columns_and_data(value)
    if options.conventions is not False and not options.text and _is_keyed_by_label(value):
        rows = [{"text": text, "label": label} for label, texts in value.items() for text in texts]
        return Document(rows, partial(_as_texts_by_label, list(value)), is_keyed_by_label=True)
    record_keys = [key for key, inner in value.items() if _is_record_list(inner)]
    if len(record_keys) == 1:
        [key] = record_keys
        return Document(value[key], lambda kept: value | {key: _as_list(kept)})
    if value and all(map(_is_column, value.values())):
        return _cells_by_column(value)
    return Document([value], _as_object_or_list)


def _is_record_list(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _is_column(value: Any) -> bool:
    """Return whether a value can be a column. An object with named lists of records is a part of one record."""
    if isinstance(value, dict):
        return not any(_is_record_list(inner) and key.isidentifier() for key, inner in value.items())
    return isinstance(value, list)


def _is_keyed_by_label(value: dict[str, Any]) -> bool:
    """Return whether an object lists the texts under each label, and not the cells of each column.

    No key may be a usual name of a column. The lists must differ in length, or hold texts that seldom repeat.
    """
    lists = list(value.values())
    if len(lists) < 2 or not all(map(_is_text_list, lists)) or any(map(is_usual_name, value)):
        return False
    return len(set(map(len, lists))) > 1 or all(len(set(texts)) > len(texts) / 2 for texts in lists)


def _is_text_list(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _columns_and_data(value: dict[str, Any]) -> Document:
    """Read `{"columns": [name, ...], "data": [[cell, ...], ...]}`, which is pandas's `split` layout."""

    def rebuild(kept: KeptRows) -> Any:
        """Return the document with these rows, and with their part of its index."""
        names = _column_names(value["columns"], kept)
        rebuilt = value | {"columns": names, "data": [[row.get(name) for name in names] for _, row in kept]}
        if isinstance(value.get("index"), list):
            rebuilt["index"] = [value["index"][index] for index, _ in kept]
        return rebuilt

    rows = [dict(zip(value["columns"], row, strict=False)) if isinstance(row, list) else row for row in value["data"]]
    return Document(rows, rebuild)


def _cells_by_column(columns: dict[str, Any]) -> Document:
    """Read `{column: [cell, ...]}`, or `{column: {row: cell}}`, which pandas writes unless it is told otherwise."""
    rows: dict[object, dict[str, Any]] = {}
    for name, cells in columns.items():
        keyed_cells = cells.items() if isinstance(cells, dict) else enumerate(cells)
        for row_key, cell in keyed_cells:
            rows.setdefault(row_key, {})[name] = cell
    row_keys = list(rows)

    def rebuild(kept: KeptRows) -> Any:
        """Return the document with these rows. They keep their keys, unless one of them is written twice."""
        names = _column_names(list(columns), kept)
        if isinstance(next(iter(columns.values())), list):
            return {name: [row.get(name) for _, row in kept] for name in names}
        has_repeats = len({index for index, _ in kept}) < len(kept)
        keys = range(len(kept)) if has_repeats else [row_keys[index] for index, _ in kept]
        keyed_rows = list(zip(keys, _as_list(kept), strict=True))
        return {name: {key: row[name] for key, row in keyed_rows if name in row} for name in names}

    return Document(list(rows.values()), rebuild)


def _column_names(old_names: list[str], kept: KeptRows) -> list[str]:
    """Return a document's columns, and then those that the rows add."""
    row_names = [name for _, row in kept for name in row]
    return list(dict.fromkeys(old_names + row_names))


def _as_list(kept: KeptRows) -> list[Any]:
    return [row for _, row in kept]


def _as_object_or_list(kept: KeptRows) -> Any:
    rows = _as_list(kept)
    return rows[0] if len(rows) == 1 else rows


def _as_texts_by_label(labels: list[str], kept: KeptRows) -> Any:
    added = {key for _, row in kept for key in row} - {"text", "label"}
    require_no_columns(added, "JSON that is keyed by label")
    return {label: [row["text"] for _, row in kept if row["label"] == label] for label in labels}
