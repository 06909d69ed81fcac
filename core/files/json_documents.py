"""The layouts in which one JSON document holds rows, each with its way back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from .names import is_known
from .options import ReadOptions
from .original import require_no_columns

Kept = Sequence[tuple[int, Any]]
"""Rows, each with the place that it had."""


@dataclass(frozen=True)
class Document:
    rows: list[Any]
    rebuilt: Callable[[Kept], Any]
    remark: str = ""


BY_LABEL = ", keyed by label"


def document_of(value: Any, options: ReadOptions) -> Document:
    if not isinstance(value, dict):
        return Document(list(value), _values)
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        return _with_named_columns(value)
    if options.conventions is not False and not options.text and _is_keyed_by_label(value):
        rows = [{"text": text, "label": label} for label, texts in value.items() for text in texts]
        return Document(rows, partial(_by_label, list(value)), BY_LABEL)
    nested = [key for key, inner in value.items() if isinstance(inner, list) and inner and isinstance(inner[0], dict)]
    if len(nested) == 1:
        return Document(value[nested[0]], lambda kept: value | {nested[0]: _values(kept)})
    if value and all(map(_is_column, value.values())):
        return _by_column(value)
    return Document([value], lambda kept: kept[0][1] if len(kept) == 1 else _values(kept))


def _is_column(cells: Any) -> bool:
    """An object whose named keys hold lists of records is a part of one record, and no column."""
    if not isinstance(cells, dict):
        return isinstance(cells, list)
    lists = [inner for key, inner in cells.items() if isinstance(inner, list) and key.isidentifier()]
    return not any(isinstance(item, dict) for items in lists for item in items[:1])


def _values(kept: Kept) -> list[Any]:
    return [row for _, row in kept]


def _with_named_columns(value: dict[str, Any]) -> Document:
    def rebuilt(kept: Kept) -> Any:
        names = list(dict.fromkeys([*value["columns"], *(name for _, row in kept for name in row)]))
        index = {"index": [value["index"][at] for at, _ in kept]} if isinstance(value.get("index"), list) else {}
        return value | index | {"columns": names, "data": [[row.get(name) for name in names] for _, row in kept]}

    return Document(
        [dict(zip(value["columns"], row, strict=False)) if isinstance(row, list) else row for row in value["data"]],
        rebuilt,
    )


def _by_column(columns: dict[str, Any]) -> Document:
    """pandas writes {column: {row: value}} unless it is told otherwise."""
    rows: dict[object, dict[str, Any]] = {}
    for name, cells in columns.items():
        for key, cell in cells.items() if isinstance(cells, dict) else enumerate(cells):
            rows.setdefault(key, {})[name] = cell
    keys = list(rows)

    def rebuilt(kept: Kept) -> Any:
        names = dict.fromkeys([*columns, *(name for _, row in kept for name in row)])
        if isinstance(next(iter(columns.values())), list):
            return {name: [row.get(name) for _, row in kept] for name in names}
        own = [keys[at] for at, _ in kept] if len({at for at, _ in kept}) == len(kept) else range(len(kept))
        return {
            name: {key: row[name] for key, (_, row) in zip(own, kept, strict=True) if name in row} for name in names
        }

    return Document(list(rows.values()), rebuilt)


def _is_keyed_by_label(value: dict[str, Any]) -> bool:
    """As opposed to columns: each list is of texts that seldom repeat, and no key is a usual name of a column."""
    lists = [own for own in value.values() if isinstance(own, list) and all(isinstance(text, str) for text in own)]
    if len(lists) < max(len(value), 2) or any(map(is_known, value)):
        return False
    return len(set(map(len, lists))) > 1 or all(2 * len(set(own)) > len(own) for own in lists)


def _by_label(labels: list[str], kept: Kept) -> Any:
    require_no_columns({key for _, row in kept for key in row} - {"text", "label"}, "JSON that is keyed by label")
    return {label: [row["text"] for _, row in kept if row["label"] == label] for label in labels}
