"""A label that is more than one name in one cell: objects, votes, a vector of 0 and 1, or names that are joined."""

import json
import re
from collections.abc import Sequence
from typing import Any

import pyarrow.compute as pc

from despur.core.display import listed
from despur.core.errors import InputError, Option

from .cells import label_key
from .leaves import cells_of, may_nest
from .paths import value_of
from .table import FileTable
from .votes import majority, note_agreement

VOTES, POSITIONS, NAMES = "votes", "positions", "names"
USUAL_SEPARATORS = ",;|#"
_SPOKEN = {"newline": "\n", "\\n": "\n", "space": " ", "tab": "\t"}
_MOST_CELLS = 2_000


def read_label_list(table: FileTable, column: str, wanted: str | None) -> bool:
    """Rewrites such a column as one name, or a plain list of names, a row. `wanted` is a kind or a separator."""
    if may_nest(table, column):
        values = [cell.value for cell in cells_of(table, column)]
        if any(isinstance(value, list | dict) for value in values):
            lists = [value if isinstance(value, list) else [value] for value in values]
            has_objects = any(isinstance(item, dict) for items in lists for item in items)
            names = [[name for item in items if (name := _name_of(item, column))] for items in lists]
            return put_label_lists(table, column, names, wanted, must=has_objects)
    is_kind = wanted in (VOTES, POSITIONS, NAMES)
    separator = (
        _separator(table, column)
        if wanted is None
        else f"[{USUAL_SEPARATORS}\\s]"
        if is_kind
        else re.escape(_SPOKEN.get(wanted, wanted))
    )
    if separator is None:
        return False
    names = [
        [name.strip() for name in re.split(separator, cell) if name.strip()]
        for cell in table.strings(column).to_pylist()
    ]
    return put_label_lists(table, column, names, wanted if is_kind else NAMES, must=True)


def put_label_lists(table: FileTable, column: str, rows: Sequence[list[str]], kind: str | None, must: bool) -> bool:
    """Unless it `must`, it leaves plain lists of names as they are."""
    kind = kind if kind in (VOTES, POSITIONS, NAMES) else _kind(table, column, rows)
    if kind == VOTES:
        keys = [list(map(label_key, votes)) for votes in rows]
        won = zip(rows, keys, map(majority, keys), strict=True)
        table.put(column, ["" if key is None else votes[given.index(key)] for votes, given, key in won])
        note_agreement(table, keys, "label")
        return True
    cells = [json.dumps(names) if names else "" for names in rows]
    if kind == POSITIONS:
        marked = ([str(at) for at, mark in enumerate(marks) if label_key(mark) in ("1", "true")] for marks in rows)
        cells = [json.dumps(places) if marks else "" for places, marks in zip(marked, rows, strict=True)]
    elif not must:
        return False
    elif max(map(len, rows)) < 2:
        table.put(column, ["".join(names) for names in rows])
        return True
    table.put(column, cells)
    table.kind = "lists"
    return True


def _kind(table: FileTable, column: str, rows: Sequence[list[str]]) -> str:
    """A row has no label twice, so a list that repeats a value is something else."""
    if not any(len(set(names)) < len(names) for names in rows) and not _is_vector(rows):
        return NAMES
    if _is_vector(rows):
        said = (
            f"The lists in '{column}' were read as one 0 or 1 for each label, and the labels are named by their places."
        )
        table.notes.append((f"{said} If they are raters' votes, add ", Option("label_list", VOTES), "."))
        return POSITIONS
    if 20 * sum(len(set(names)) < len(names) for names in rows) < len(rows):
        return NAMES
    said = f"The lists in '{column}' repeat their values, so they were read as votes."
    table.notes.append((f"{said} If a row has all of its labels, add ", Option("label_list", NAMES), "."))
    return VOTES


def _is_vector(rows: Sequence[list[str]]) -> bool:
    sizes, marks = {len(names) for names in rows if names}, {mark for names in rows for mark in names}
    return len(sizes) == 1 and min(sizes) > 1 and set(map(label_key, marks)) <= {"0", "1", "true", "false"}


def _name_of(item: Any, column: str) -> str:
    if (name := value_of(item)) is None:
        raise InputError(
            f"The labels in '{column}' are objects, and none of their keys is plainly the name: {listed(item)}. Add ",
            Option("label", f"{column}.KEY"),
            ".",
        )
    return name


def _separator(table: FileTable, column: str) -> str | None:
    """A line break, where the lines are labels that also stand alone. Any other mark could be part of a name."""
    cells = pc.unique(table.strings(column))
    cells = {cell.strip() for cell in cells.to_pylist()} if len(cells) <= _MOST_CELLS else set()
    for mark in sorted({mark.strip(" \r") or " " for cell in cells for mark in re.findall(r"\W+", cell)}):
        joined = [parts for cell in cells if len(parts := [part.strip() for part in cell.split(mark)]) > 1]
        if mark in USUAL_SEPARATORS or not joined or not all(all(parts) and cells >= set(parts) for parts in joined):
            continue
        if mark == "\n":
            return mark
        if not any(map(str.isdecimal, joined[0])):
            said = f"'{mark.join(joined[0])}' was read as one label. If it is {len(joined[0])}, add "
            table.notes.append((said, Option("label_list", "space" if mark == " " else mark), "."))
    return None
