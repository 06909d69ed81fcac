"""Finds the paths into a table's nested values, so that the obvious one needs no option."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from despur.core.arrays import RowNumbers, sample
from despur.core.display import listed
from despur.core.errors import InputError, Option

from .answer_columns import ANSWER_LISTS
from .chat import ASSISTANT, USER
from .columns import has_text
from .json_originals import keyed
from .json_rows import columns_of
from .leaves import cells_of, is_typed_parts
from .names import LABEL_NAMES, TEXT_NAMES, last_step, mentions
from .original import RecordCell
from .paths import ALL, BEST, follow, name_of, opened, put_values, scores_of, speaker_of, split_path
from .table import FileTable, take_rows

_SAMPLED_CELLS, _SAMPLED_ROWS, _MOST_PATHS = 100, 5_000, 100
Steps = tuple[str, ...]


def with_inner_columns(table: FileTable, speaker: str | None) -> FileTable:
    """Return a sample to choose columns on, with one more for each path into a cell, or the table if it has none.

    `speaker` is the step to the text of a log's dialogues. It is None for a corpus.
    """
    paths = {name: inner for name in table.columns if (inner := _paths_into(table, name, speaker))}
    if not paths:
        return table
    copy = FileTable(table.name, "", take_rows(table.arrow, _sampled_rows(table)), table.notes, table.has_header)
    copy.opened, copy.class_names = set(paths), table.class_names
    for name, inner in paths.items():
        cells = list(map(opened, cells_of(copy, name)))
        for steps in inner:
            put_values(copy, ".".join([name, *steps]), [follow(cell, steps) for cell in cells])
    return copy


def with_inner_rows(table: FileTable, text: Sequence[str], may_guess: bool) -> FileTable:
    """Return the table with one row for each of the records that its cells list, where the text is in those."""
    if not text or not table.find(text[0]):
        column = _list_on_path(table, text[0]) if text else None
        if column := column or (_list_of_texts(table) if may_guess else None):
            return with_inner_rows(_one_row_an_item(table, column), text, may_guess)
    return table


def _sampled_rows(table: FileTable) -> RowNumbers:
    """With some filled cells of every column, since only a few rows of a long log may have a label."""
    rows = sample(np.arange(len(table)), _SAMPLED_ROWS)
    for name in (name for name in table.columns if not pa.types.is_nested(table.arrow[name].type)):
        filled = np.flatnonzero(pc.binary_length(table.strings(name)).to_numpy())
        rows = np.union1d(rows, sample(filled, _SAMPLED_CELLS))
    return rows


def _sampled_values(table: FileTable, name: str) -> list[Any]:
    texts = [text for text in table.sample(name) if text][:_SAMPLED_CELLS]
    values = [opened(RecordCell(text, None, dict)).value for text in texts]
    # As text, a list of one item is that item.
    is_list = pa.types.is_nested(table.arrow[name].type)
    return [[value] if is_list and isinstance(value, dict) else value for value in values]


def _paths_into(table: FileTable, name: str, speaker: str | None) -> list[Steps]:
    values = [] if name in table.sources else _sampled_values(table, name)
    nested = [value for value in values if isinstance(value, list | dict)]
    if 2 * len(nested) <= len(values):
        return []
    if speaker is None:
        # A corpus of conversations is read whole, and its lists of labels or of typed parts have their own readers.
        lists = [value for value in nested if isinstance(value, list)]
        speakers = {speaker_of(item) for value in lists for item in value}
        is_scored = all(len(value) > 1 and 0 < sum(scores_of(value).values()) < 1.02 for value in lists)
        has_turns = USER in speakers and max(map(len, lists)) > 1
        if not (is_scored or has_turns) or all(map(speaker_of, nested)):
            return []
        speaker = ALL if ASSISTANT in speakers else USER
    paths = dict.fromkeys(steps for value in nested for steps in _paths_in(value, speaker))
    return [steps for steps in paths if steps][:_MOST_PATHS]


def _paths_in(value: Any, speaker: str) -> Iterator[Steps]:
    cell = opened(RecordCell(value, None, dict))
    items = cell.value if isinstance(cell.value, list) else [cell.value]
    if scores_of(cell.value) and isinstance(cell.value, list):
        yield (BEST,)
    elif items and all(map(speaker_of, items)):
        for role in [ALL] if speaker == ALL else [USER, ASSISTANT]:
            for message in follow(cell, [role]):
                content = message.value.get("content") if isinstance(message.value, dict) and role != ALL else None
                yield from ((role, *steps) for steps in _paths_in(content, speaker))
    elif isinstance(cell.value, dict):
        for key, inner in cell.value.items():
            yield from ((str(key), *steps) for steps in _paths_in(inner, speaker) if inner is not None)
    elif is_typed_parts(items) or not any(isinstance(item, list | dict) for item in items):
        yield ()
    else:
        for item in items:
            name = name_of(item) if isinstance(item, dict) and "value" in item else None
            yield from ((name, *steps) if name else steps for steps in _paths_in(item, speaker))


def _list_on_path(table: FileTable, path: str) -> str | None:
    """Return the column that the path starts in, if it leads to several texts there that are no dialogue."""
    if (start := split_path(table, path)) is None:
        return None
    column, steps = start
    lists = [cell for cell in map(opened, cells_of(table, column)) if isinstance(cell.value, list)]
    has_several = any(len(follow(cell, steps)) > 1 and not speaker_of(cell.value[0]) for cell in lists)
    return column if has_several else None


def _list_of_texts(table: FileTable) -> str | None:
    """Return the column whose cells list records with a text, where the table's own rows have none."""
    columns = [
        name
        for name in table.columns
        if not (mentions(name, LABEL_NAMES[:1]) or ANSWER_LISTS.fullmatch(name))
        and any(map(_lists_texts, _sampled_values(table, name)))
    ]
    if not columns or has_text(table):
        return None
    if len(columns) > 1:
        raise InputError(
            f"{table.name} has several lists of records ({listed(columns)}). Name the text in one, as in ",
            Option("text", f"{columns[0]}.text"),
            ".",
        )
    return columns[0]


def _lists_texts(value: Any) -> bool:
    if not isinstance(value, list) or is_typed_parts(value) or any(map(speaker_of, value)):
        return False
    keys = {last_step(steps[-1]) for steps in _paths_in(value, USER) if steps}
    return any(keys & names for names in TEXT_NAMES)


def _one_row_an_item(table: FileTable, column: str) -> FileTable:
    """Each item keeps the other values of its record. Such a table cannot be written back in its file's shape."""
    values = [opened(cell).value for cell in cells_of(table, column)]
    lists = [value if isinstance(value, list) else [] for value in values]
    arrow = columns_of(({column: keyed(item)} for items in lists for item in items), table.name)
    outer = take_rows(table.arrow, np.repeat(np.arange(len(table)), list(map(len, lists))))
    for name in outer.drop_columns(column).column_names if len(table) > 1 else ():
        arrow = arrow.append_column(name, outer[name])
    return FileTable(table.name, f"{table.form}, a row for each of {column}", arrow, table.notes)
