"""A row of the user's own, spelled as the records of a file are. One of those records serves as its pattern."""

import json
import re
from collections.abc import Sequence
from typing import Any

from despur.core.errors import InputError

from .answers import ANSWER, PROMPT
from .chat import ASSISTANT, USER, ChatMessage, answer_messages, plain_prompt, prompt_messages
from .leaves import ROLE_KEYS, TEXT_KEYS, LeafChange, cells_of, is_dialogue, value_at
from .original import KeyPath
from .table import FileTable

_SHARE_GPT = {USER: "human", ASSISTANT: "gpt"}


def pair_changes(table: FileTable, rows: Sequence[int], record: Sequence[str]) -> list[LeafChange]:
    """`record` is a prompt and its two answers."""
    prompt, sources, changes = record[0], [table.sources[ANSWER][row] for row in rows], []
    for source, answer in zip(sources, record[1:3], strict=True):
        lead, pattern = prompt * source.holds_prompt, value_at(source.cell.value, source.item)
        messages = prompt_messages(lead) + answer_messages(answer)
        changes.append(LeafChange(source.cell, source.item, _like(pattern, plain_prompt(lead) + answer, messages)))
    for source in [table.sources[PROMPT][rows[0]]] if PROMPT in table.sources else []:
        changes += [LeafChange(cell, (), type(cell.value or "")()) for cell in source.beside]
        changes.append(
            LeafChange(source.cell, (), _like(source.cell.value, plain_prompt(prompt), prompt_messages(prompt)))
        )
    return changes


def _like(pattern: Any, text: str, messages: Sequence[ChatMessage]) -> Any:
    if is_dialogue(pattern):
        role_key = next(key for key in ROLE_KEYS if pattern[-1].get(key))
        names, blank = (
            _SHARE_GPT if role_key == "from" else {},
            {key: pattern[-1][key] for key in TEXT_KEYS if key in pattern[-1]},
        )
        return [
            {role_key: names.get(role, role)} | _like(blank or {"content": ""}, said, ()) for role, said in messages
        ]
    if isinstance(pattern, dict):
        key = next((key for key in TEXT_KEYS if key in pattern), "content")
        return pattern | {key: _like(pattern.get(key), text, messages)}
    return [_like(pattern[0], text, messages)] if isinstance(pattern, list) and pattern else text


def label_cells(table: FileTable, label: str, row: int, spelled: str) -> dict[KeyPath, Any]:
    """Several labels, as one column each, as a list, or joined as the file's other rows join them."""
    as_read = FileTable(table.name, table.form, table.as_read, original=table.original, paths=table.paths)
    as_read.file_names, names = table.file_names, [name for name in spelled.split(", ") if name != "(none)"]
    if table.label_columns and set(names) <= set(table.label_columns):
        ends = {
            name: sorted(filter(lambda cell: cell not in (None, ""), table.as_read[name].unique().to_pylist()), key=str)
            for name in table.label_columns
        }
        return {table.path_of(name, row): values[-(name in names)] for name, values in ends.items()}
    cells = cells_of(as_read, label) if label in as_read.columns else []
    items = [item for cell in cells if isinstance(cell.value, list) for item in cell.value]
    if items and (known := {str(item): item for item in items}).keys() >= set(names) and len(known) > 2:
        return cells[row].write([known[name] for name in names])
    if cells and all(isinstance(cell.value, str) for cell in cells):
        marks = [found[0] for cell in cells if (found := re.search(r"\s*[,;|\n]\s*", cell.value))]
        return cells[row].write(marks[0].join(names) if marks else json.dumps(names))
    raise InputError(
        f"No row of {table.name} has just the labels {spelled}, and despur cannot spell them in that file's way. "
        "Export without the added rows, and append those yourself."
    )
