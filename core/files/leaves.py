"""Reaches into a record: to the strings at its leaves, and back again with new ones.

Messages, typed parts, tool calls and lists of answers are all read in this one way, whether the file nests them or
holds them as JSON or Python text in a cell. Typed parts are the pieces of one message, such as
`[{"type": "text", "text": "Hello"}, {"type": "image_url", ...}]`.
"""

import ast
import json
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from .chat import ASSISTANT, PART_END, TURN_END, USER
from .original import KeyPath, Leaf, RecordCell, Source, with_cell
from .table import SMALL_SAMPLE, FileFormat, FileTable, cell_text

ROLE_KEYS = ("role", "from", "speaker")
"""The keys under which a message may have its role."""
TEXT_KEYS = ("content", "value", "text", "answer", "response", "completion", "output", "parts")
"""The keys under which a message or an answer may have its text. The first that is present counts."""
_TOOL_CALL_KEYS = ("tool_calls", "function_call")
_ROLE_ALIASES = {"human": USER, "prompter": USER} | dict.fromkeys(("gpt", "model", "bot", "ai"), ASSISTANT)
# The characters that are read of each value in a tool call or a picture, which may be encoded in full.
_LONGEST_CODE_VALUE = 500


class ChatTurn(NamedTuple):
    """One message of a dialogue, or a plain text."""

    role: str
    """Empty for a plain text."""
    leaves: list[Leaf]

    @property
    def text(self) -> str:
        """The texts of the leaves, joined so that they can be split again."""
        return f"{PART_END}\n".join(leaf.text for leaf in self.leaves)


class Decoded(NamedTuple):
    """A list or an object that a cell held as JSON or Python text."""

    value: Any
    encode: Callable[[Any], str]
    """Writes another value in the same notation."""


@dataclass(frozen=True)
class LeafChange:
    """A new value at a path inside a cell."""

    cell: RecordCell
    path: KeyPath
    value: Any


def has_column(table: FileTable, name: str) -> bool:
    """Return whether a table has the column, or has an object of that name flattened into one column a key."""
    return bool(table.find(name) or _flattened_columns(table, name))


def may_nest(table: FileTable, name: str) -> bool:
    """Return whether a column seems to hold lists or objects. It looks at a sample, to spare decoding plain text."""
    return pa.types.is_nested(table.arrow[name].type) or any(map(decode_text, table.sample(name, SMALL_SAMPLE)))


def cells_of(table: FileTable, name: str) -> list[RecordCell]:
    """Return a column's cells with their nested values as the file has them. A flattened object is put together."""
    column = table.find(name)
    cells = _column_cells(table, column) if column else []
    key_columns = _flattened_columns(table, name)
    if not key_columns:
        return cells
    values_by_key = {key: table.arrow[key_column].to_pylist() for key, key_column in key_columns.items()}
    merged = []
    for row in range(len(table)):
        # Some records may have a plain value where others have an object.
        if cells and cells[row].value:
            merged.append(cells[row])
        else:
            value = {key: values[row] for key, values in values_by_key.items()}
            merged.append(RecordCell(value, None, partial(_write_changed_keys, table, row, key_columns, value)))
    return merged


def decode_text(text: str) -> Decoded | None:
    """Return the list or the object that a text spells in JSON or in Python, or None if it is any other text."""
    if not (text.startswith(("[", "{")) and text.endswith(("]", "}"))):
        return None
    with suppress(ValueError, RecursionError):
        escapes_unicode = text.isascii() and "\\u" in text
        return Decoded(json.loads(text), partial(json.dumps, ensure_ascii=escapes_unicode))
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        value = ast.literal_eval(text)
        if isinstance(value, list | dict):
            return Decoded(value, repr)
    return None


def as_list(value: Any) -> list[Any]:
    """Return a list as it is, and any other value as a list of one."""
    return value if isinstance(value, list) else [value]


def value_at(value: Any, path: KeyPath) -> Any:
    """Return what a path leads to inside nested dicts and lists."""
    for key in path:
        value = value[key]
    return value


def role_of(value: Any) -> str:
    """Return a message's role under its usual name, such as `user` for `human`. It is empty for any other value."""
    if not isinstance(value, dict):
        return ""
    role = str(next((value[key] for key in ROLE_KEYS if value.get(key)), "")).lower()
    return _ROLE_ALIASES.get(role, role)


def is_dialogue(value: Any) -> bool:
    """Return whether a value is a list of messages."""
    return isinstance(value, list) and bool(value) and all(map(role_of, value))


def is_typed_parts(items: list[Any]) -> bool:
    """Return whether every item is an object with a `type`, as the parts of one message are."""
    return all(isinstance(item, dict) and item.get("type") for item in items)


def items_of(cell: RecordCell) -> list[KeyPath]:
    """Return the path of each text in a cell. Only a list that is neither a dialogue nor typed parts has several."""
    if not isinstance(cell.value, list) or is_dialogue(cell.value) or is_typed_parts(cell.value):
        return [()]
    return [(index,) for index in range(len(cell.value))]


def turns_of(cell: RecordCell, item: KeyPath = ()) -> list[ChatTurn]:
    """Return the turns of a cell, or of one of its items. Anything but a dialogue is one turn."""
    value = value_at(cell.value, item)
    if not is_dialogue(value):
        return [ChatTurn(role_of(value), list(_leaves(value, item)))]
    return [ChatTurn(role_of(message), list(_leaves(message, (*item, index)))) for index, message in enumerate(value)]


def source_of(cell: RecordCell, turns: Sequence[ChatTurn], item: KeyPath = ()) -> Source:
    """Join some turns of a cell into a row's text."""
    text = f"{TURN_END}\n".join(turn.text for turn in turns if turn.leaves)
    leaves = [leaf for turn in turns for leaf in turn.leaves]
    return Source(text, cell, leaves, item)


def changes_for(source: Source, text: str) -> list[LeafChange] | None:
    """Return the changes to a row's leaves that give it an edited text.

    None if the edit has joined two leaves, or has changed one that cannot be edited.
    """
    new_texts = _split_like(source.leaves, text)
    if new_texts is None:
        return None
    changes = []
    for leaf, new_text in zip(source.leaves, new_texts, strict=True):
        if leaf.path is None:
            if new_text.split() != leaf.text.split():
                return None
        elif new_text != leaf.text:
            changes.append(LeafChange(source.cell, leaf.path, leaf.prefix + new_text))
    return changes


def apply_leaf_changes(
    changes: Sequence[LeafChange], narrowed: dict[RecordCell, Collection[Any]]
) -> dict[KeyPath, Any]:
    """Return changes to leaves as changes to the file's record, for `Rewrite.cells`.

    A cell in `narrowed` is a list, of which only the items with the given indices stay.
    """
    record_changes: dict[KeyPath, Any] = {}
    changed_cells = [change.cell for change in changes]
    for cell in dict.fromkeys([*changed_cells, *narrowed]):
        cell_changes = [change for change in changes if change.cell is cell]
        if cell.path is not None and cell not in narrowed:
            record_changes |= {(*cell.path, *change.path): change.value for change in cell_changes}
            continue
        value = cell.value
        for change in cell_changes:
            value = with_cell(value, change.path, change.value)
        if cell in narrowed:
            value = [value[index] for index in sorted(narrowed[cell])]
        record_changes |= cell.write(value)
    return record_changes


def _split_like(leaves: Sequence[Leaf], text: str) -> list[str] | None:
    """Split an edited text into a piece for each leaf, or return None if its separators no longer match theirs."""
    if len(leaves) < 2:
        return [text] if leaves else []
    separator = f"[{TURN_END}{PART_END}]"
    pieces = re.split(f"(?<={separator})", text)
    # A leaf may have had such separators in it from the start.
    piece_counts = [1 + len(re.findall(separator, leaf.text)) for leaf in leaves]
    if sum(piece_counts) != len(pieces):
        return None
    texts = []
    start = 0
    for index, count in enumerate(piece_counts):
        leaf_text = "".join(pieces[start : start + count])
        start += count
        # Leaves were joined by a separator and a line break.
        if index < len(leaves) - 1:
            leaf_text = leaf_text[:-1]
        if index > 0:
            leaf_text = leaf_text.removeprefix("\n")
        texts.append(leaf_text)
    return texts


def _leaves(value: Any, path: KeyPath) -> Iterator[Leaf]:
    """Yield the texts inside a value that stands at this path of its cell."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _leaves(item, (*path, index))
    elif isinstance(value, dict):
        text_key = next((key for key in TEXT_KEYS if value.get(key) is not None), None)
        if text_key:
            yield from _leaves(value[text_key], (*path, text_key))
        tool_calls = [call for key, call in value.items() if key.startswith(_TOOL_CALL_KEYS) and call]
        if tool_calls:
            yield from _as_code(tool_calls)
        elif not (text_key or role_of(value)):
            yield from _as_code(value)
    elif text := cell_text(value):
        yield Leaf(text, path)


def _as_code(value: Any) -> Iterator[Leaf]:
    """Yield a tool call or a picture as one leaf in backticks, which no edit enters. An empty one gives none."""
    if words := " ".join(_words(value)):
        yield Leaf(f"`{words.replace('`', ' ')}`", None)


def _words(value: Any) -> Iterator[str]:
    """Yield the words in the values of a tool call or a picture, without the ids that differ each time."""
    if isinstance(value, dict):
        value = [item for key, item in sorted(value.items()) if key != "id" and item != "function"]
    if isinstance(value, list):
        for item in value:
            yield from _words(item)
    else:
        yield from cell_text(value)[:_LONGEST_CODE_VALUE].split()


def _flattened_columns(table: FileTable, name: str) -> dict[str, str]:
    """Return the column of each key of an object that was flattened, such as `meta.source` for `source`."""
    prefix = f"{name.casefold()}."
    return {column[len(name) + 1 :]: column for column in table.columns if column.casefold().startswith(prefix)}


def _write_changed_keys(
    table: FileTable, row: int, key_columns: dict[str, str], old: dict[str, Any], new: dict[str, Any]
) -> dict[KeyPath, Any]:
    return {table.path_of(key_columns[key], row): value for key, value in new.items() if value != old[key]}


def _column_cells(table: FileTable, name: str) -> list[RecordCell]:
    """Return the cells of one of the table's own columns, with dialogues and lists decoded from their text."""

    def plain_cell(row: int, value: Any) -> RecordCell:
        path = table.path_of(name, row)
        return RecordCell(value, path, lambda new: {path: new})

    def decoded_cell(row: int, decoded: Decoded) -> RecordCell:
        path = table.path_of(name, row)
        return RecordCell(decoded.value, None, lambda new: {path: decoded.encode(new)})

    if pa.types.is_nested(table.arrow[name].type):
        return [plain_cell(row, value) for row, value in enumerate(table.arrow[name].to_pylist())]
    texts = table.strings(name).to_pylist()
    decoded_texts = list(map(decode_text, texts))
    if not any(decoded_texts):
        return [plain_cell(row, text) for row, text in enumerate(texts)]

    # A column of JSON whose values differ in type was kept as text, so the file itself is asked.
    records = table.original().records() if table.original and table.format is FileFormat.JSON else None
    if records:
        key = table.file_names.get(name, name)
        values = [record.get(key, text) for record, text in zip(records, texts, strict=False)]
        is_list_column = False
    else:
        values = texts
        filled = (decoded for decoded, text in zip(decoded_texts, texts, strict=True) if text)
        is_list_column = all(decoded and isinstance(decoded.value, list) for decoded in filled)

    # An answer may itself be JSON. It is taken apart only if it holds messages, or if a whole column of CSV is lists.
    cells = []
    for row, (value, decoded) in enumerate(zip(values, decoded_texts, strict=True)):
        if decoded and isinstance(value, str) and (is_list_column or _holds_messages(decoded.value)):
            cells.append(decoded_cell(row, decoded))
        else:
            cells.append(plain_cell(row, value))
    return cells


def _holds_messages(value: Any) -> bool:
    return is_dialogue(value) or bool(role_of(value))
