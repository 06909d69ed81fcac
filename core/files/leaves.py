"""The one way of reaching into a record: to the strings at its leaves, and back again with new ones.

Messages, typed parts, tool calls and lists of answers are all read by it, whether the file nests them or holds them as
JSON or Python text in a cell.
"""

import ast
import json
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

import pyarrow as pa

from .chat import ASSISTANT, PART_END, TURN_END, USER
from .original import KeyPath, Leaf, RecordCell, Source, with_cell
from .table import FileTable, cell_text

ROLE_KEYS = ("role", "from", "speaker")
TEXT_KEYS = ("content", "value", "text", "answer", "response", "completion", "output", "parts")
_CALLS = ("tool_calls", "function_call")
_ROLES = {"human": USER, "prompter": USER} | dict.fromkeys(("gpt", "model", "bot", "ai"), ASSISTANT)


class ChatTurn(NamedTuple):
    role: str
    """Empty for a plain text."""
    leaves: list[Leaf]

    @property
    def text(self) -> str:
        return f"{PART_END}\n".join(leaf.text for leaf in self.leaves)


def has_column(table: FileTable, name: str) -> bool:
    """An object stands in the table as one column a key."""
    return bool(table.find(name) or _keys_under(table, name))


def cells_of(table: FileTable, name: str) -> list[RecordCell]:
    """A column, with its nested values as they are in the file."""
    keys, column = _keys_under(table, name), table.find(name)
    plain = _column_cells(table, column) if column else [None] * len(table)
    values = zip(*(table.arrow[full].to_pylist() for full in keys.values()), strict=True) if keys else plain
    return [
        cell
        if cell and (cell.value or not keys)
        else RecordCell(value := dict(zip(keys, found, strict=True)), None, partial(_by_key, table, row, keys, value))  # type: ignore[arg-type]
        for row, (cell, found) in enumerate(zip(plain, values, strict=True))
    ]


def may_nest(table: FileTable, name: str) -> bool:
    """A quick look, so that a column of plain text is never turned into Python objects."""
    return pa.types.is_nested(table.arrow[name].type) or any(map(decoded, table.sample(name, 300)))


def is_dialogue(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(map(role_of, value))


def role_of(value: Any) -> str:
    role = next((value[key] for key in ROLE_KEYS if value.get(key)), "") if isinstance(value, dict) else ""
    return _ROLES.get(name := str(role).lower(), name)


def is_typed_parts(items: list[Any]) -> bool:
    return all(isinstance(item, dict) and item.get("type") for item in items)


def items_of(cell: RecordCell) -> list[KeyPath]:
    """A list that is no dialogue, and no message's typed parts, holds several texts."""
    if not isinstance(cell.value, list) or is_dialogue(cell.value) or is_typed_parts(cell.value):
        return [()]
    return [(at,) for at in range(len(cell.value))]


def turns_of(cell: RecordCell, item: KeyPath = ()) -> list[ChatTurn]:
    value = value_at(cell.value, item)
    if not is_dialogue(value):
        return [ChatTurn(role_of(value), list(_leaves(value, item)))]
    return [ChatTurn(role_of(message), list(_leaves(message, (*item, at)))) for at, message in enumerate(value)]


def source_of(cell: RecordCell, turns: Sequence[ChatTurn], item: KeyPath = ()) -> Source:
    text = f"{TURN_END}\n".join(turn.text for turn in turns if turn.leaves)
    return Source(text, cell, [leaf for turn in turns for leaf in turn.leaves], item)


def value_at(value: Any, path: KeyPath) -> Any:
    return reduce(lambda inner, key: inner[key], path, value)


@dataclass(frozen=True)
class LeafChange:
    cell: RecordCell
    path: KeyPath
    value: Any


def changes_for(source: Source, text: str) -> list[LeafChange] | None:
    """What gives a row that text. None if an edit has joined two leaves, or changed one that is no string."""
    pieces = re.split(f"(?<=[{TURN_END}{PART_END}])", text) if len(source.leaves) > 1 else [text]
    sizes = [1 + len(re.findall(f"[{TURN_END}{PART_END}]", leaf.text)) for leaf in source.leaves]
    if len(source.leaves) > 1 and sum(sizes) != len(pieces):
        return None
    changes = []
    for at, (leaf, size) in enumerate(zip(source.leaves, sizes, strict=True)):
        new, pieces = "".join(pieces[:size]), pieces[size:]
        new = (new[:-1] if at < len(sizes) - 1 else new).removeprefix("\n" * bool(at))
        if new.split() != leaf.text.split() and leaf.path is None:
            return None
        if new != leaf.text and leaf.path is not None:
            changes.append(LeafChange(source.cell, leaf.path, leaf.opening + new))
    return changes


def written(changes: Sequence[LeafChange], narrowed: dict[RecordCell, Collection[Any]]) -> dict[KeyPath, Any]:
    """As cells of the file. Of the lists that are `narrowed`, only the items at those places stay."""
    cells: dict[KeyPath, Any] = {}
    for cell in dict.fromkeys([*(change.cell for change in changes), *narrowed]):
        its = [change for change in changes if change.cell is cell]
        if cell.path is not None and cell not in narrowed:
            cells |= {(*cell.path, *change.path): change.value for change in its}
            continue
        value = reduce(lambda old, change: with_cell(old, change.path, change.value), its, cell.value)
        cells |= cell.write([value[at] for at in sorted(narrowed[cell])] if cell in narrowed else value)
    return cells


def _leaves(value: Any, path: KeyPath) -> Iterator[Leaf]:
    if isinstance(value, list):
        for at, item in enumerate(value):
            yield from _leaves(item, (*path, at))
    elif isinstance(value, dict):
        key = next((key for key in TEXT_KEYS if value.get(key) is not None), None)
        yield from _leaves(value[key], (*path, key)) if key else ()
        calls = [call for name, call in value.items() if name.startswith(_CALLS) and call]
        if calls or not (key or role_of(value)):
            # As code, which no edit enters.
            yield from (
                [Leaf(f"`{words.replace('`', ' ')}`", None)] if (words := " ".join(_words(calls or value))) else []
            )
    elif text := cell_text(value):
        yield Leaf(text, path)


def _words(value: Any) -> Iterator[str]:
    """Of a tool call or a picture: its values, without the ids that differ each time."""
    if isinstance(value, dict):
        value = [item for key, item in sorted(value.items()) if key != "id" and item != "function"]
    if isinstance(value, list):
        yield from (word for item in value for word in _words(item))
    else:
        yield from cell_text(value)[:500].split()


def _keys_under(table: FileTable, name: str) -> dict[str, str]:
    return {full[len(name) + 1 :]: full for full in table.columns if full.casefold().startswith(f"{name.casefold()}.")}


def _by_key(table: FileTable, row: int, keys: dict[str, str], old: Any, new: Any) -> dict[KeyPath, Any]:
    return {table.path_of(keys[key], row): value for key, value in new.items() if value != old[key]}


def _column_cells(table: FileTable, name: str) -> list[RecordCell]:
    def cell(row: int, value: Any, spell: Callable[[Any], str] | None = None) -> RecordCell:
        path = table.path_of(name, row)
        return RecordCell(value, None if spell else path, lambda new: {path: spell(new) if spell else new})

    if pa.types.is_nested(table.arrow[name].type):
        return [cell(*entry) for entry in enumerate(table.arrow[name].to_pylist())]
    texts = table.strings(name).to_pylist()
    parsed = list(map(decoded, texts))
    if not any(parsed):
        return [cell(*entry) for entry in enumerate(texts)]
    # A column of JSON whose values differ in type was kept as text, so the file itself is asked.
    records = table.original().records() if table.original and "JSON" in table.form else None
    values = (
        [record.get(table.file_names.get(name, name), text) for record, text in zip(records, texts, strict=False)]
        if records
        else texts
    )
    # An answer may itself be JSON. It is taken apart only if it is a dialogue, or if a whole column of CSV is lists.
    are_lists = not records and all(
        found and isinstance(found[0], list) for found, text in zip(parsed, texts, strict=True) if text
    )
    return [
        cell(row, *found)
        if found and isinstance(value, str) and (are_lists or is_dialogue(found[0]) or role_of(found[0]))
        else cell(row, value)
        for row, (value, found) in enumerate(zip(values, parsed, strict=True))
    ]


def decoded(text: str) -> tuple[Any, Callable[[Any], str]] | None:
    """With what writes such a value again."""
    if text[:1] in ("[", "{") and text[-1] in "]}":
        with suppress(ValueError, RecursionError):
            return json.loads(text), partial(json.dumps, ensure_ascii=text.isascii() and "\\u" in text)
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return (value, repr) if isinstance(value := ast.literal_eval(text), list | dict) else None
    return None
