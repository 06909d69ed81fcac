"""Paths into a record, such as `request.messages.user` or `results.0.best`.

A path is a column and then steps. A step is a key, a position from 0, or the role or name of an item in a list. A key
after a list is taken from every item. JSON or Python text is decoded wherever a step meets it.
"""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa

from .chat import ASSISTANT, SYSTEM, USER
from .leaves import TEXT_KEYS, Decoded, as_list, cells_of, decode_text, has_column, role_of, source_of, turns_of
from .original import RecordCell, Source, with_cell
from .table import FileTable, cell_text

BEST = "best"
"""The step to the name with the highest score."""
ALL = "all"
"""The step to a value as a whole."""
TEXT = "text"
"""The step to a string that stands alone."""

# The keys under which an object has its value, its name and its score. The first that is present counts.
_VALUE_KEYS = ("value", "label", "displayname", "display_name", "name", "class", "tag", "category", "text")
_NAME_KEYS = ("name", "key", "from_name", "label", "displayname", "class", "category", "intent")
_SCORE_KEYS = ("score", "confidence", "probability", "prob", "logit")


def follow(cell: RecordCell, steps: Sequence[str]) -> list[RecordCell]:
    """Return the cells that the steps lead to: none, one, or one for each item of a list."""
    if not steps:
        return [cell]
    if steps[0] != ALL:
        cell = decode_cell(cell)
    # A key or a name may have dots of its own.
    for length in range(1, len(steps) + 1):
        if children := _take_step(cell, ".".join(steps[:length])):
            return [end for child in children for end in follow(child, steps[length:])]
    return []


def split_path(table: FileTable, path: str) -> tuple[str, list[str]] | None:
    """Return the column that a path starts in, and its steps. None if it is a column itself, or starts in none."""
    if table.find(path):
        return None
    pieces = re.sub(r"\[(-?\d+)\]", r".\1", path).split(".")
    for length in range(len(pieces) - 1, 0, -1):
        column = ".".join(pieces[:length])
        if has_column(table, column):
            return table.find(column) or column, pieces[length:]
    return None


def add_path(table: FileTable, path: str, is_text: bool = False) -> None:
    """Add a column of what the path leads to, under the path as its name, unless it leads nowhere."""
    start = split_path(table, path)
    if start is None:
        return
    column, steps = start
    cells = cells_of(table, column)
    targets = [follow(cell, steps) for cell in cells]
    if not any(targets):
        return
    table.path_starts[path] = column
    if is_text:
        put_texts(table, path, cells, targets)
    else:
        put_values(table, path, targets)


def put_texts(
    table: FileTable,
    name: str,
    cells: Sequence[RecordCell],
    targets: Sequence[list[RecordCell]],
    instead_of: Sequence[str] = (),
) -> None:
    """Add a column of text, and keep where each text stands in its record, so that an export can edit it.

    For each row, `cells` has the cell in which a path starts, and `targets` the cells that it leads to.
    """
    table.sources[name] = list(map(_joined_source, cells, targets))
    table.put(name, [source.text for source in table.sources[name]], instead_of)


def put_values(table: FileTable, name: str, targets: Sequence[list[RecordCell]]) -> None:
    """Add a column of the plain values in each row's cells. It holds lists if any row has several."""
    values = [[text for text in _plain_values(cells) if text] for cells in targets]
    has_lists = max(map(len, values)) > 1
    table.put(name, pa.array(values) if has_lists else values)


def decode_cell(cell: RecordCell) -> RecordCell:
    """Return a cell with the value that its JSON or Python text stands for, or else the cell as it is.

    A JSON string is decoded as `{TEXT: string}`, so that a path can lead into it.
    """
    if not isinstance(cell.value, str):
        return cell
    text = cell.value.strip()
    decoded = _decode_string(text) if text.startswith('"') else decode_text(text)
    if decoded is None:
        return cell
    return RecordCell(decoded.value, None, lambda new: cell.write(decoded.encode(new)))


def speaker_of(item: Any) -> str:
    """Return a message's role as `role_of` does, or where LangChain has it: as its type, or first in a pair."""
    if role := role_of(item):
        return role
    if isinstance(item, dict):
        role = role_of({"role": item.get("type")})
    elif isinstance(item, list) and len(item) == 2:
        role = role_of({"role": item[0]})
    return role if role in (USER, ASSISTANT, SYSTEM) else ""


def name_of(item: Any) -> str | None:
    """Return what an item of a list is called, where it has something beside its name."""
    key = _find_key(item, _NAME_KEYS)
    return cell_text(item[key]) if key and len(item) > 1 else None


def value_of(item: Any) -> str | None:
    """Return the one value that an object stands for. None if no key plainly holds it."""
    if not isinstance(item, dict):
        return cell_text(item)
    if _is_withdrawn(item):
        return ""
    key = next(iter(item)) if len(item) == 1 else _find_key(item, (*_VALUE_KEYS, *_SCORE_KEYS))
    return None if key is None else cell_text(item[key])


def scores_of(value: Any) -> dict[str, float]:
    """Return the score of each name, of {name: score} or of [{label, score}, ...]. Any other value has none."""
    if isinstance(value, list) and len(value) == 1:
        return scores_of(value[0])
    if isinstance(value, dict) and not _find_key(value, _SCORE_KEYS):
        scores = {name: score for name, score in value.items() if score is not None}
    else:
        scores = {name_of(item): _score_of(item) for item in as_list(value)}
    are_scores = all(name and type(score) in (int, float) for name, score in scores.items())
    return scores if are_scores else {}


def _score_of(item: Any) -> Any:
    key = _find_key(item, _SCORE_KEYS)
    return item[key] if key else None


def _decode_string(text: str) -> Decoded | None:
    with suppress(ValueError):
        return Decoded({TEXT: json.loads(text)}, lambda value: json.dumps(value[TEXT], ensure_ascii=text.isascii()))
    return None


def _take_step(cell: RecordCell, step: str) -> list[RecordCell]:
    """Return the cells that one step leads to. A key of that name comes before any other meaning of the step."""
    value = cell.value
    if key := _find_key(value, [step.casefold()]):
        return [_child(cell, key)]
    if step == BEST and (scores := scores_of(value)):
        return [RecordCell(max(scores, key=scores.__getitem__), None, cell.write)]
    speaker = speaker_of(value)
    if step in (ALL, speaker) or (isinstance(value, str) and step in (TEXT, USER)):
        return [cell]
    if speaker and (key := _find_key(value, TEXT_KEYS)):
        # A message's content may itself be JSON, in which the path goes on.
        content = decode_cell(_child(cell, key))
        return [] if isinstance(content.value, str) else _take_step(content, step)
    return _take_step_in_list(cell, step) if isinstance(value, list) else []


def _take_step_in_list(cell: RecordCell, step: str) -> list[RecordCell]:
    """Return the item at a position, a role's last message, the items of a name, or else the step in every item."""
    length = len(cell.value)
    if re.fullmatch(r"-?\d+", step):
        index = int(step)
        return [_child(cell, index % length)] if -length <= index < length else []
    items = [_child(cell, index) for index, item in enumerate(cell.value) if not _is_withdrawn(item)]
    if messages := [item for item in items if speaker_of(item.value) == step]:
        message = messages[-1]
        is_role_and_text = isinstance(message.value, list)
        return [_child(message, 1) if is_role_and_text else message]
    if named := [item for item in items if (name_of(item.value) or "").casefold() == step.casefold()]:
        return list(map(_without_name, named))
    return [target for item in items for target in follow(item, [step])]


def _child(cell: RecordCell, key: str | int) -> RecordCell:
    path = None if cell.path is None else (*cell.path, key)
    return RecordCell(cell.value[key], path, lambda new: cell.write(with_cell(cell.value, (key,), new)))


def _without_name(item: RecordCell) -> RecordCell:
    name_key = _find_key(item.value, _NAME_KEYS)
    rest = {key: value for key, value in item.value.items() if key != name_key}
    return RecordCell(rest, item.path, lambda new: item.write(item.value | new))


def _find_key(value: Any, names: Sequence[str]) -> str | None:
    """Return the first of the names that is a key with a value, in any letter case."""
    if not isinstance(value, dict):
        return None
    keys = {str(key).casefold(): key for key, inner in value.items() if inner is not None}
    return next((keys[name] for name in names if name in keys), None)


def _is_withdrawn(item: Any) -> bool:
    """Return whether an annotation was taken back. Label Studio and Argilla keep those in their exports."""
    return isinstance(item, dict) and (bool(item.get("was_cancelled")) or item.get("status") == "discarded")


def _joined_source(cell: RecordCell, targets: list[RecordCell]) -> Source:
    """Return the text of the cells that a path leads to. If it is joined from several, it cannot be edited."""
    if len(targets) == 1:
        return source_of(targets[0], turns_of(targets[0]))
    joined = source_of(cell, [turn for target in targets for turn in turns_of(target)])
    return joined._replace(leaves=[leaf._replace(path=None) for leaf in joined.leaves])


def _plain_values(cells: Sequence[RecordCell]) -> Iterator[str]:
    """Yield each item of the cells as a string: a message's text, an object's one value, or else its JSON."""
    for cell in cells:
        for item in as_list(cell.value):
            if speaker_of(item):
                yield turns_of(RecordCell(item, None, cell.write))[0].text
            else:
                value = value_of(item)
                yield cell_text(item) if value is None else value
