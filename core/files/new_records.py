"""Writes a row that the user adds in the way of a file's own records. One of those records serves as its template."""

import json
import re
from collections.abc import Sequence
from typing import Any

from despur.core.errors import InputError

from .answers import ANSWER, PROMPT
from .chat import ASSISTANT, USER, ChatMessage, answer_messages, plain_prompt, prompt_messages
from .leaves import ROLE_KEYS, TEXT_KEYS, LeafChange, cells_of, is_dialogue, value_at
from .original import KeyPath, RecordCell
from .table import FileTable

_SHARE_GPT_ROLES = {USER: "human", ASSISTANT: "gpt"}
_LABEL_SEPARATOR = re.compile(r"\s*[,;|\n]\s*")


def pair_changes(table: FileTable, rows: Sequence[int], record: Sequence[str]) -> list[LeafChange]:
    """Return the changes that turn a template into a new pair.

    `rows` are the two rows of the template's pair. `record` starts with the new prompt and its two answers.
    """
    prompt, answers = record[0], record[1:3]
    changes = []
    for row, answer in zip(rows, answers, strict=True):
        source = table.sources[ANSWER][row]
        included_prompt = prompt if source.holds_prompt else ""
        text = plain_prompt(included_prompt) + answer
        messages = prompt_messages(included_prompt) + answer_messages(answer)
        template = value_at(source.cell.value, source.item)
        changes.append(LeafChange(source.cell, source.item, _shaped_like(template, text, messages)))
    if PROMPT in table.sources:
        # The whole prompt goes into the last of its columns, and the others are emptied.
        source = table.sources[PROMPT][rows[0]]
        for cell in source.beside:
            empty_value = type(cell.value)() if cell.value else ""
            changes.append(LeafChange(cell, (), empty_value))
        new_prompt = _shaped_like(source.cell.value, plain_prompt(prompt), prompt_messages(prompt))
        changes.append(LeafChange(source.cell, (), new_prompt))
    return changes


def label_cells(table: FileTable, label: str, row: int, spelled: str) -> dict[KeyPath, Any]:
    """Return the changes that give a template's row a new set of labels, which are `spelled` as `a, b`.

    They are written as the file's other rows have theirs: one column each, as a list, or joined in one string.
    """
    names = [name for name in spelled.split(", ") if name != "(none)"]
    if table.label_columns and set(names) <= set(table.label_columns):
        return {table.path_of(name, row): _indicator(table, name, name in names) for name in table.label_columns}

    cells = _cells_as_read(table, label)
    items = {str(item): item for cell in cells if isinstance(cell.value, list) for item in cell.value}
    # Lists with only two distinct items may be vectors of 0 and 1.
    if len(items) > 2 and items.keys() >= set(names):
        return cells[row].write([items[name] for name in names])
    if cells and all(isinstance(cell.value, str) for cell in cells):
        matches = (_LABEL_SEPARATOR.search(cell.value) for cell in cells)
        separator = next((match[0] for match in matches if match), None)
        return cells[row].write(separator.join(names) if separator else json.dumps(names))
    raise InputError(
        f"No row of {table.name} has just the labels {spelled}, and despur cannot spell them in that file's way. "
        "Export without the added rows, and append those yourself."
    )


def _shaped_like(template: Any, text: str, messages: Sequence[ChatMessage]) -> Any:
    """Return a value with the template's structure. A dialogue gets the messages, and anything else the text."""
    if is_dialogue(template):
        return _dialogue_like(template[-1], messages)
    if isinstance(template, dict):
        key = next((key for key in TEXT_KEYS if key in template), "content")
        return template | {key: _shaped_like(template.get(key), text, messages)}
    if isinstance(template, list) and template:
        return [_shaped_like(template[0], text, messages)]
    return text


def _dialogue_like(template: dict[str, Any], messages: Sequence[ChatMessage]) -> list[dict[str, Any]]:
    """Return messages with the keys and the names of roles that one template message has."""
    role_key = next(key for key in ROLE_KEYS if template.get(key))
    role_names = _SHARE_GPT_ROLES if role_key == "from" else {}
    body = {key: template[key] for key in TEXT_KEYS if key in template} or {"content": ""}
    return [{role_key: role_names.get(role, role)} | _shaped_like(body, text, ()) for role, text in messages]


def _indicator(table: FileTable, column: str, has_label: bool) -> Any:
    """Return how one label's column says yes or no: by its highest value, or by its lowest."""
    values = [value for value in table.as_read[column].unique().to_pylist() if value not in (None, "")]
    values.sort(key=str)
    return values[-1] if has_label else values[0]


def _cells_as_read(table: FileTable, column: str) -> list[RecordCell]:
    """Return a column's cells as they were before any convention rewrote them, or none if the file lacks it."""
    as_read = FileTable(table.name, table.form, table.as_read, table.format, original=table.original, paths=table.paths)
    as_read.file_names = table.file_names
    return cells_of(as_read, column) if column in as_read.columns else []
