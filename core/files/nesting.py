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
from .json_originals import as_record
from .json_rows import columns_of
from .leaves import as_list, cells_of, is_typed_parts
from .names import ALL_TEXT_NAMES, LABEL_NAMES, last_step, mentions
from .original import RecordCell
from .paths import ALL, BEST, decode_cell, follow, name_of, put_values, scores_of, speaker_of, split_path
from .table import FileTable, take_rows

# The filled cells of a column in which paths are looked for.
_SAMPLED_CELLS = 100
# The rows on which the text and the label are chosen among those paths.
_SAMPLED_ROWS = 5_000
# The most paths into one column that are offered.
_MOST_PATHS = 100
# Scores are the probabilities of classes if they add up to less than this: 1, with room for rounding.
_MOST_TOTAL_PROBABILITY = 1.02

Steps = tuple[str, ...]
"""A path without the column that it starts in."""


def with_inner_columns(table: FileTable, speaker: str | None) -> FileTable:
    """Return a sample to choose columns on, with one more for each path into a cell, or the table if it has none.

    `speaker` is the step to the text of a log's dialogues. It is None for a corpus.
    """
    paths = {name: inner_paths for name in table.columns if (inner_paths := _paths_into(table, name, speaker))}
    if not paths:
        return table
    sampled = FileTable(
        table.name,
        table.form,
        take_rows(table.arrow, _sampled_rows(table)),
        table.format,
        table.notes,
        has_header=table.has_header,
        class_names=table.class_names,
        opened=set(paths),
    )
    for name, inner_paths in paths.items():
        cells = list(map(decode_cell, cells_of(sampled, name)))
        for steps in inner_paths:
            put_values(sampled, ".".join([name, *steps]), [follow(cell, steps) for cell in cells])
    return sampled


def with_inner_rows(table: FileTable, text: Sequence[str], may_guess: bool) -> FileTable:
    """Return the table with one row for each of the records that its cells list, where the text is in those.

    The list is the one that the first path in `text` leads through. If it `may_guess`, any list of texts will do.
    """
    if text and table.find(text[0]):
        return table
    column = _list_on_path(table, text[0]) if text else None
    if column is None and may_guess:
        column = _list_of_texts(table)
    if column is None:
        return table
    return with_inner_rows(_one_row_an_item(table, column), text, may_guess)


def _sampled_rows(table: FileTable) -> RowNumbers:
    """Return random rows, with some filled cells of every flat column, since few rows of a log may have a label."""
    rows = sample(np.arange(len(table)), _SAMPLED_ROWS)
    for name in table.columns:
        if not pa.types.is_nested(table.arrow[name].type):
            filled_rows = np.flatnonzero(pc.binary_length(table.strings(name)).to_numpy())
            rows = np.union1d(rows, sample(filled_rows, _SAMPLED_CELLS))
    return rows


def _sampled_values(table: FileTable, name: str) -> list[Any]:
    """Return some of a column's filled cells, decoded."""
    texts = [text for text in table.sample(name) if text][:_SAMPLED_CELLS]
    values = [_read_only_cell(text).value for text in texts]
    # As text, a list of one item is that item.
    is_list_column = pa.types.is_nested(table.arrow[name].type)
    return [[value] if is_list_column and isinstance(value, dict) else value for value in values]


def _read_only_cell(value: Any) -> RecordCell:
    """Return a value as a decoded cell that belongs to no record."""
    return decode_cell(RecordCell(value, None, lambda new: {}))


def _paths_into(table: FileTable, name: str, speaker: str | None) -> list[Steps]:
    """Return the paths to the plain values inside a column, if most of its cells are nested."""
    if name in table.sources:
        return []
    values = _sampled_values(table, name)
    nested = [value for value in values if isinstance(value, list | dict)]
    if len(nested) <= len(values) / 2:
        return []
    speaker = speaker or _corpus_speaker(nested)
    if speaker is None:
        return []
    paths = dict.fromkeys(steps for value in nested for steps in _paths_in(value, speaker))
    return [steps for steps in paths if steps][:_MOST_PATHS]


def _corpus_speaker(values: list[Any]) -> str | None:
    """Return the step to the text of dialogues in a corpus's column, or None if no paths are wanted in that column.

    A corpus of conversations is read whole. Its lists of labels or of typed parts have readers of their own.
    """
    lists = [value for value in values if isinstance(value, list)]
    speakers = {speaker_of(item) for items in lists for item in items}
    are_objects_or_scores = all(map(_lists_probabilities, lists))
    has_turns = USER in speakers and max(map(len, lists)) > 1
    are_single_messages = all(map(speaker_of, values))
    if are_single_messages or not (are_objects_or_scores or has_turns):
        return None
    return ALL if ASSISTANT in speakers else USER


def _lists_probabilities(items: list[Any]) -> bool:
    return len(items) > 1 and 0 < sum(scores_of(items).values()) < _MOST_TOTAL_PROBABILITY


def _paths_in(value: Any, speaker: str) -> Iterator[Steps]:
    """Yield the steps to each plain value inside one value. A path may be yielded more than once."""
    cell = _read_only_cell(value)
    items = as_list(cell.value)
    if isinstance(cell.value, list) and scores_of(cell.value):
        yield (BEST,)
    elif items and all(map(speaker_of, items)):
        yield from _paths_in_dialogue(cell, speaker)
    elif isinstance(cell.value, dict):
        for key, inner in cell.value.items():
            if inner is not None:
                yield from ((str(key), *steps) for steps in _paths_in(inner, speaker))
    elif is_typed_parts(items) or not any(isinstance(item, list | dict) for item in items):
        yield ()
    else:
        for item in items:
            name = name_of(item) if isinstance(item, dict) and "value" in item else None
            yield from ((name, *steps) if name else steps for steps in _paths_in(item, speaker))


def _paths_in_dialogue(cell: RecordCell, speaker: str) -> Iterator[Steps]:
    """Yield the step to the whole dialogue, or else those to each side's last message and into its content."""
    if speaker == ALL:
        yield (ALL,)
        return
    for role in (USER, ASSISTANT):
        for message in follow(cell, [role]):
            content = message.value.get("content") if isinstance(message.value, dict) else None
            yield from ((role, *steps) for steps in _paths_in(content, speaker))


def _list_on_path(table: FileTable, path: str) -> str | None:
    """Return the column that the path starts in, if it leads to several texts there that are no dialogue."""
    start = split_path(table, path)
    if start is None:
        return None
    column, steps = start
    lists = [cell for cell in map(decode_cell, cells_of(table, column)) if isinstance(cell.value, list)]
    has_several = any(len(follow(cell, steps)) > 1 and not speaker_of(cell.value[0]) for cell in lists)
    return column if has_several else None


def _list_of_texts(table: FileTable) -> str | None:
    """Return the column whose cells list records with a text, where the table's own rows have none."""
    candidates = [
        name for name in table.columns if not (mentions(name, LABEL_NAMES[0]) or ANSWER_LISTS.fullmatch(name))
    ]
    columns = [name for name in candidates if any(map(_lists_texts, _sampled_values(table, name)))]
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
    """Return whether a value is a list of records that have a key which is named as a text."""
    if not isinstance(value, list) or is_typed_parts(value) or any(map(speaker_of, value)):
        return False
    keys = {last_step(steps[-1]) for steps in _paths_in(value, USER) if steps}
    return bool(keys & ALL_TEXT_NAMES)


def _one_row_an_item(table: FileTable, column: str) -> FileTable:
    """Return a table with a row for each item of a column's lists. It cannot be written back in its file's shape.

    If the table has several records, each item keeps the other values of its own.
    """
    values = [decode_cell(cell).value for cell in cells_of(table, column)]
    lists = [value if isinstance(value, list) else [] for value in values]
    arrow = columns_of(({column: as_record(item)} for items in lists for item in items), table.name)
    if len(table) > 1:
        record_of_item = np.repeat(np.arange(len(table)), list(map(len, lists)))
        outer = take_rows(table.arrow, record_of_item).drop_columns(column)
        for name in outer.column_names:
            arrow = arrow.append_column(name, outer[name])
    form = f"{table.form}, a row for each of {column}"
    return FileTable(table.name, form, arrow, table.format, table.notes, is_keyed_by_label=table.is_keyed_by_label)
