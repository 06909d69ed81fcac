"""Rows of a corpus written out again, as a flat table or a table of pairs."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pyarrow as pa

from despur.core.arrays import RowMask, RowNumbers
from despur.core.files.answers import ANSWER, PROMPT, SIDE
from despur.core.files.chat import answer_messages, is_chat, prompt_messages
from despur.core.files.json_cells import values_of, with_json_column
from despur.core.files.json_rows import SECOND_SPELLING
from despur.core.files.parts import FilePart
from despur.core.files.table import FileFormat, as_strings, distinct_names, take_rows, with_cells, with_columns

from .preferences import Preferences
from .reading import Reading, column_names
from .task import Task
from .texts import Texts


@dataclass(frozen=True)
class Output:
    """The rows to write, each aligned with `rows`."""

    rows: RowNumbers
    """Their numbers in the corpus."""
    before: Texts
    """Their texts as they were read."""
    after: Texts
    """Their texts as they are to be written."""
    task: Task
    added: Mapping[str, Sequence[object]] = field(default_factory=dict)
    """Further columns to write, by name."""
    is_new: RowMask | None = None
    """Marks those that have only the shape and the label of their row, and none of its other values."""

    def take(self, kept: RowNumbers) -> Self:
        """Return some of the rows, by their places here."""
        return type(self)(
            self.rows[kept],
            self.before.take(kept),
            self.after.take(kept),
            self.task.take(kept),
            {name: [cells[row] for row in kept.tolist()] for name, cells in self.added.items()},
            None if self.is_new is None else self.is_new[kept],
        )

    def edits(self) -> list[dict[int, str]]:
        """Return, for each row, the texts that have changed, by the number of their field."""
        edits: list[dict[int, str]] = [{} for _ in range(len(self.after))]
        for cell, (old, new) in enumerate(zip(self.before.cells(), self.after.cells(), strict=True)):
            if new != old:
                row, field_number = divmod(cell, len(self.after.fields))
                edits[row][field_number] = new
        return edits


def bare_table(output: Output, label: str) -> Any:
    """Return an Arrow table of just the text, the label and the added columns, for where the input is gone."""
    columns = dict(zip(output.after.fields, output.after.columns(), strict=True))
    columns[label] = output.task.spelled()
    table = pa.table({name: pa.array(cells, pa.large_string()) for name, cells in columns.items()})
    return with_columns(table, dict(output.added))


def flat_table(reading: Reading, output: Output, own_labels: bool = False) -> Any:
    """Return the rows as an Arrow table in which nested keys are columns.

    The labels are as audited, or with `own_labels` as the file had them. Every other value is as it was.
    """
    table = take_rows(reading.arrow, output.rows)
    read_rows = reading.kept[output.rows].tolist()
    json_values = _json_values(reading)

    def with_values(table: Any, name: str, cells: list[Any]) -> Any:
        return with_json_column(table, name, cells) if name in json_values else with_cells(table, name, cells)

    for name in json_values.keys() & set(table.column_names):
        table = with_json_column(table, name, (json_values[name][row] for row in read_rows))
    if output.is_new is not None and output.is_new.any():
        for name in set(table.column_names) - {*reading.text, reading.label, reading.parts[0].split_column}:
            cells = zip(output.is_new, values_of(table, name), strict=True)
            table = with_values(table, name, [None if is_new else cell for is_new, cell in cells])
    edits = output.edits()
    for field_number, name in enumerate(reading.text):
        old_texts = values_of(table, name)
        texts = [row_edits.get(field_number, text) for row_edits, text in zip(edits, old_texts, strict=True)]
        table = with_values(table, name, texts)
    if not own_labels:
        labels = _as_audited(output.task.spelled(), reading)
        table = table.set_column(table.column_names.index(reading.label), reading.label, labels)
    return with_columns(table, dict(output.added)).replace_schema_metadata(reading.parts[0].table.metadata)


def pairs_table(reading: Reading, output: Output) -> Any:
    """Return one row a pair, as TRL reads it: prompt, chosen and rejected, each a string or a list of messages."""
    assert isinstance(output.task, Preferences)
    prompts, chosen, rejected, _ = map(list, zip(*output.task.records(output.after), strict=True))
    columns: dict[str, list[Any]] = {PROMPT: prompts, "chosen": chosen, "rejected": rejected}
    if any(map(is_chat, prompts)):
        for name, cells in columns.items():
            messages_of = prompt_messages if name == PROMPT else answer_messages
            columns[name] = [[{"role": role, "content": text} for role, text in messages_of(cell)] for cell in cells]

    chosen_rows = output.take(np.arange(0, len(output.rows), 2))
    table = flat_table(reading, chosen_rows, own_labels=True).drop_columns([ANSWER, PROMPT, SIDE])
    names = distinct_names([*table.column_names, *columns])[table.num_columns :]
    for place, (name, cells) in enumerate(zip(names, columns.values(), strict=True)):
        table = table.add_column(place, name, pa.array(cells))
    return table


def _json_values(reading: Reading) -> dict[str, list[Any]]:
    """Return each column for every row that was read, with values exactly as JSON had them. Empty without JSON."""
    records_by_part = [
        part.table.original().records() if part.table.format is FileFormat.JSON and part.table.original else None
        for part in reading.parts
    ]
    if not any(records_by_part):
        return {}
    columns: dict[str, list[Any]] = {name: [] for name in reading.arrow.column_names}
    for part, records in zip(reading.parts, records_by_part, strict=True):
        part_columns = {new: old for old, new in column_names(part, reading.parts[0]).items()}
        folded_records = [_with_folded_keys(record) for record in records or ()]
        for name, values in columns.items():
            if name in part_columns:
                values += _column_values(part, part_columns[name], folded_records)
            else:
                values += [None] * len(part.table)
    return columns


def _with_folded_keys(record: dict[str, Any]) -> dict[str, Any]:
    """Return a record that also has each value under its key without case or outer spaces."""
    return {key.strip().casefold(): value for key, value in record.items()} | record


def _column_values(part: FilePart, column: str, records: list[dict[str, Any]]) -> list[Any]:
    """Return a column from the file's JSON records if it is simply one of their keys, and else from its table."""
    key = part.table.file_names.get(column)
    is_derived = part.places is not None or column in (*part.table.paths, part.table.label)
    if not records or key is None or is_derived or key.endswith(SECOND_SPELLING):
        return part.table.arrow[column].to_pylist()
    return [record.get(key, record.get(key.strip().casefold())) for record in records]


def _as_audited(labels: list[str], reading: Reading) -> Any:
    """Return the labels as an Arrow column. Those that were numbers or booleans stay so, where that loses nothing."""
    numbers = {name: str(number) for number, name in enumerate(reading.parts[0].class_names)}
    if numbers.keys() >= set(labels):
        labels = [numbers[label] for label in labels]
    strings = pa.chunked_array([pa.array(labels, pa.large_string())])
    with suppress(pa.ArrowException):
        typed = strings.cast(reading.arrow[reading.label].type)
        if as_strings(typed).equals(strings):
            return typed
    return strings
