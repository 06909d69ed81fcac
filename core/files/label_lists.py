"""A label that is more than one name in one cell: objects, votes, a vector of 0 and 1, or names that are joined."""

import json
import re
from collections.abc import Sequence
from typing import Any

import pyarrow.compute as pc

from despur.core.display import listed
from despur.core.errors import InputError, Option

from .cells import label_key
from .leaves import as_list, cells_of, may_nest
from .paths import value_of
from .table import FileTable
from .votes import majority, note_agreement

# What a list in a label column can be, as the option `label_list` names it.
_VOTES = "votes"
_POSITIONS = "positions"
_NAMES = "names"
_LIST_KINDS = (_VOTES, _POSITIONS, _NAMES)

_USUAL_SEPARATORS = ",;|#"
_SEPARATOR_NAMES = {"newline": "\n", "\\n": "\n", "space": " ", "tab": "\t"}
# A column with more distinct cells is not searched for an unusual separator.
_MOST_DISTINCT_CELLS = 2_000
# Lists are taken for votes if at least one in this many repeats a value.
_ROWS_A_REPEAT = 20


def read_label_list(table: FileTable, column: str, wanted: str | None) -> bool:
    """Rewrite a label column with one name or a plain list of names in each row. Return whether it was rewritten.

    `wanted` is the option `label_list`: a kind of list, a separator, or None to work it out.
    """
    if may_nest(table, column):
        values = [cell.value for cell in cells_of(table, column)]
        if any(isinstance(value, list | dict) for value in values):
            lists = list(map(as_list, values))
            has_objects = any(isinstance(item, dict) for items in lists for item in items)
            rows = [_label_names(items, column) for items in lists]
            return put_label_lists(table, column, rows, wanted, rewrites_names=has_objects)

    kind = _NAMES
    if wanted in _LIST_KINDS:
        kind = wanted
        separator = f"[{_USUAL_SEPARATORS}\\s]"
    elif wanted is not None:
        separator = re.escape(_SEPARATOR_NAMES.get(wanted, wanted))
    elif _check_for_separators(table, column):
        separator = "\n"
    else:
        return False
    rows = [_split_names(cell, separator) for cell in table.strings(column).to_pylist()]
    return put_label_lists(table, column, rows, kind, rewrites_names=True)


def put_label_lists(
    table: FileTable, column: str, rows: Sequence[list[str]], kind: str | None, rewrites_names: bool
) -> bool:
    """Write each row's list into a column as its labels, and return whether the column was rewritten.

    Votes give their majority, and a vector gives the positions of its ones. Lists of names are written only if it
    `rewrites_names`. If `kind` is none of the three, it is worked out.
    """
    if kind not in _LIST_KINDS:
        kind = _guess_kind(table, column, rows)
    if kind == _VOTES:
        _put_majorities(table, column, rows)
    elif kind == _POSITIONS:
        table.put(column, [json.dumps(_positions_of_ones(vector)) if vector else "" for vector in rows])
        table.kind = "lists"
    elif not rewrites_names:
        return False
    elif max(map(len, rows)) < 2:
        table.put(column, [names[0] if names else "" for names in rows])
    else:
        table.put(column, [json.dumps(names) if names else "" for names in rows])
        table.kind = "lists"
    return True


def _put_majorities(table: FileTable, column: str, rows: Sequence[list[str]]) -> None:
    """Write each row's commonest vote, as it was first spelled there, and note how far the raters agree."""
    keys_by_row = [list(map(label_key, votes)) for votes in rows]
    labels = []
    for votes, keys in zip(rows, keys_by_row, strict=True):
        winner = majority(keys)
        labels.append("" if winner is None else votes[keys.index(winner)])
    table.put(column, labels)
    note_agreement(table, keys_by_row, "label")


def _positions_of_ones(vector: list[str]) -> list[str]:
    return [str(index) for index, value in enumerate(vector) if label_key(value) in ("1", "true")]


def _guess_kind(table: FileTable, column: str, rows: Sequence[list[str]]) -> str:
    """Return what the lists are, with a note unless they are names. A row has no label twice, so repeats are votes."""
    if _are_vectors(rows):
        note = (
            f"The lists in '{column}' were read as one 0 or 1 for each label, and the labels are named by their places."
        )
        table.notes.append((f"{note} If they are raters' votes, add ", Option("label_list", _VOTES), "."))
        return _POSITIONS
    rows_with_repeats = sum(len(set(names)) < len(names) for names in rows)
    if not rows_with_repeats or _ROWS_A_REPEAT * rows_with_repeats < len(rows):
        return _NAMES
    note = f"The lists in '{column}' repeat their values, so they were read as votes."
    table.notes.append((f"{note} If a row has all of its labels, add ", Option("label_list", _NAMES), "."))
    return _VOTES


def _are_vectors(rows: Sequence[list[str]]) -> bool:
    """Return whether the lists all have one length, and hold only 0 and 1 or true and false."""
    lengths = {len(values) for values in rows if values}
    if len(lengths) != 1 or min(lengths) < 2:
        return False
    distinct_values = {value for values in rows for value in values}
    return set(map(label_key, distinct_values)) <= {"0", "1", "true", "false"}


def _label_names(items: list[Any], column: str) -> list[str]:
    """Return the name that each item of one cell stands for. Raise for an object without an obvious one."""
    names = []
    for item in items:
        name = value_of(item)
        if name is None:
            raise InputError(
                f"The labels in '{column}' are objects, and none of their keys is plainly the name: "
                f"{listed(item)}. Add ",
                Option("label", f"{column}.KEY"),
                ".",
            )
        if name:
            names.append(name)
    return names


def _split_names(cell: str, separator_pattern: str) -> list[str]:
    return [name.strip() for name in re.split(separator_pattern, cell) if name.strip()]


def _check_for_separators(table: FileTable, column: str) -> bool:
    """Return whether line breaks join labels that also stand alone.

    Any other unusual mark that does so could be a part of a name, and only gets a note.
    """
    distinct = pc.unique(table.strings(column))
    if len(distinct) > _MOST_DISTINCT_CELLS:
        return False
    cells = {cell.strip() for cell in distinct.to_pylist()}
    marks = {mark.strip(" \r") or " " for cell in cells for mark in re.findall(r"\W+", cell)}
    for mark in sorted(marks):
        if mark in _USUAL_SEPARATORS:
            continue
        joined = [[part.strip() for part in cell.split(mark)] for cell in cells if mark in cell]
        parts_stand_alone = all(all(parts) and cells >= set(parts) for parts in joined)
        if not (joined and parts_stand_alone):
            continue
        if mark == "\n":
            return True
        example = joined[0]
        if not any(map(str.isdecimal, example)):
            note = f"'{mark.join(example)}' was read as one label. If it is {len(example)}, add "
            table.notes.append((note, Option("label_list", "space" if mark == " " else mark), "."))
    return False
