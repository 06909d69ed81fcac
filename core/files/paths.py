"""Paths into a record, such as `request.messages.user` or `results.0.best`.

A path is a column and then steps. A step is a key, a position from 0, or the role or name of an item in a list. A key
after a list is taken from every item. JSON or Python text is decoded wherever a step meets it.
"""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa

from .chat import ASSISTANT, USER
from .leaves import TEXT_KEYS, cells_of, decoded, has_column, role_of, source_of, turns_of
from .original import RecordCell, Source, with_cell
from .table import FileTable, cell_text

BEST, ALL, TEXT = "best", "all", "text"
"""The steps to the best-scored name, to a value as a whole, and to a string that stands alone."""
_VALUE_KEYS = ("value", "label", "displayname", "display_name", "name", "class", "tag", "category", "text")
_NAME_KEYS = ("name", "key", "from_name", "label", "displayname", "class", "category", "intent")
_SCORE_KEYS = ("score", "confidence", "probability", "prob", "logit")


def follow(cell: RecordCell, steps: Sequence[str]) -> list[RecordCell]:
    """Return the cells that the steps lead to: none, one, or one for each item of a list."""
    if not steps:
        return [cell]
    outer = cell if steps[0] == ALL else opened(cell)
    # A key or a name may have dots of its own.
    for length in range(1, len(steps) + 1):
        if cells := _step(outer, ".".join(steps[:length])):
            return [end for inner in cells for end in follow(inner, steps[length:])]
    return []


def split_path(table: FileTable, path: str) -> tuple[str, list[str]] | None:
    """Return the column that a path starts in, and its steps. None if it is a column itself, or starts in none."""
    pieces = [] if table.find(path) else re.sub(r"\[(-?\d+)\]", r".\1", path).split(".")
    for length in range(len(pieces) - 1, 0, -1):
        if has_column(table, column := ".".join(pieces[:length])):
            return table.find(column) or column, pieces[length:]
    return None


def add_path(table: FileTable, path: str, is_text: bool = False) -> None:
    """Add a column of what the path leads to, under the path as its name, unless it leads nowhere."""
    if (start := split_path(table, path)) is None:
        return
    column, steps = start
    records = cells_of(table, column)
    rows = [follow(record, steps) for record in records]
    if not any(rows):
        return
    table.path_starts[path] = column
    if is_text:
        put_texts(table, path, records, rows)
    else:
        put_values(table, path, rows)


def put_texts(
    table: FileTable,
    name: str,
    records: Sequence[RecordCell],
    rows: Sequence[list[RecordCell]],
    instead_of: Sequence[str] = (),
) -> None:
    """Add a column of text, and keep where each text stands in its record, so that an export can edit it."""
    table.sources[name] = list(map(_source, records, rows))
    table.put(name, [source.text for source in table.sources[name]], instead_of)


def put_values(table: FileTable, name: str, rows: Sequence[list[RecordCell]]) -> None:
    """Add a column of plain values. It holds lists if any row has several."""
    values = [[text for cell in cells for text in _plain_values(cell) if text] for cells in rows]
    table.put(name, pa.array(values) if max(map(len, values)) > 1 else values)


def opened(cell: RecordCell) -> RecordCell:
    """Return the value that a cell's JSON or Python text stands for, or else the cell as it is."""
    if not isinstance(cell.value, str):
        return cell
    text = cell.value.strip()
    parsed = decoded(text)
    if text.startswith('"'):
        with suppress(ValueError):
            parsed = {TEXT: json.loads(text)}, lambda value: json.dumps(value[TEXT], ensure_ascii=text.isascii())
    if parsed is None:
        return cell
    value, spell = parsed
    return RecordCell(value, None, lambda new: cell.write(spell(new)))


def speaker_of(item: Any) -> str:
    """Return the role of a message, which LangChain has as its type or as the first of a pair. Else it is empty."""
    is_pair = isinstance(item, list) and len(item) == 2
    kind = role_of({"role": item.get("type") if isinstance(item, dict) else item[0] if is_pair else None})
    return role_of(item) or (kind if kind in (USER, ASSISTANT, "system") else "")


def name_of(item: Any) -> str | None:
    """Return what an item of a list is called, where it has something beside its name."""
    key = _key_among(item, _NAME_KEYS)
    return cell_text(item[key]) if key and len(item) > 1 else None


def value_of(item: Any) -> str | None:
    """Return the one value that an object stands for. None if no key plainly holds it."""
    if not isinstance(item, dict):
        return cell_text(item)
    if _is_withdrawn(item):
        return ""
    key = next(iter(item)) if len(item) == 1 else _key_among(item, (*_VALUE_KEYS, *_SCORE_KEYS))
    return None if key is None else cell_text(item[key])


def scores_of(value: Any) -> dict[str, float]:
    """Return the score of each name, of {name: score} or of [{label, score}, ...]. Any other value has none."""
    if isinstance(value, list) and len(value) == 1:
        return scores_of(value[0])
    if isinstance(value, dict) and not _key_among(value, _SCORE_KEYS):
        scores = {name: score for name, score in value.items() if score is not None}
    else:
        items = value if isinstance(value, list) else [value]
        scores = {name_of(item): item[key] if (key := _key_among(item, _SCORE_KEYS)) else None for item in items}
    are_scores = all(name and type(score) in (int, float) for name, score in scores.items())
    return scores if are_scores else {}


def _step(cell: RecordCell, step: str) -> list[RecordCell]:
    value = cell.value
    if key := _key_among(value, [step.casefold()]):
        return [_child(cell, key)]
    if step == BEST and (scores := scores_of(value)):
        return [RecordCell(max(scores, key=scores.__getitem__), None, cell.write)]
    if step in (ALL, speaker_of(value)) or (isinstance(value, str) and step in (TEXT, USER)):
        return [cell]
    if speaker_of(value) and (key := _key_among(value, TEXT_KEYS)):
        content = opened(_child(cell, key))
        return [] if isinstance(content.value, str) else _step(content, step)
    if not isinstance(value, list):
        return []
    if re.fullmatch(r"-?\d+", step):
        return [_child(cell, int(step) % len(value))] if -len(value) <= int(step) < len(value) else []
    items = [_child(cell, at) for at, item in enumerate(value) if not _is_withdrawn(item)]
    if messages := [item for item in items if speaker_of(item.value) == step]:
        return [_child(messages[-1], 1) if isinstance(messages[-1].value, list) else messages[-1]]
    if named := [item for item in items if (name_of(item.value) or "").casefold() == step.casefold()]:
        return list(map(_without_name, named))
    return [inner for item in items for inner in follow(item, [step])]


def _child(cell: RecordCell, key: str | int) -> RecordCell:
    path = None if cell.path is None else (*cell.path, key)
    replaced = partial(with_cell, cell.value, (key,))
    return RecordCell(cell.value[key], path, lambda new: cell.write(replaced(new)))


def _without_name(item: RecordCell) -> RecordCell:
    name_key = _key_among(item.value, _NAME_KEYS)
    rest = {key: value for key, value in item.value.items() if key != name_key}
    return RecordCell(rest, item.path, lambda new: item.write(item.value | new))


def _key_among(value: Any, names: Sequence[str]) -> str | None:
    """Return the first of the names that is a key with a value, in any letter case."""
    if not isinstance(value, dict):
        return None
    keys = {str(key).casefold(): key for key, inner in value.items() if inner is not None}
    return next((keys[name] for name in names if name in keys), None)


def _is_withdrawn(item: Any) -> bool:
    """Label Studio and Argilla keep the annotations that were taken back."""
    return isinstance(item, dict) and (bool(item.get("was_cancelled")) or item.get("status") == "discarded")


def _source(record: RecordCell, cells: list[RecordCell]) -> Source:
    if len(cells) == 1:
        return source_of(cells[0], turns_of(cells[0]))
    # Text that is joined from several places can be read, but not edited.
    joined = source_of(record, [turn for cell in cells for turn in turns_of(cell)])
    return joined._replace(leaves=[leaf._replace(path=None) for leaf in joined.leaves])


def _plain_values(cell: RecordCell) -> Iterator[str]:
    for item in cell.value if isinstance(cell.value, list) else [cell.value]:
        if speaker_of(item):
            yield turns_of(RecordCell(item, None, cell.write))[0].text
        else:
            yield cell_text(item) if (value := value_of(item)) is None else value
