"""Rows of a corpus written out again: as a flat table, or in the shape of their input."""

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
from despur.core.files.table import as_strings, distinct_names, take_rows, with_cells, with_columns

from .preferences import Preferences
from .reading import Reading, column_names
from .task import Task
from .texts import Texts


@dataclass(frozen=True)
class Output:
    """The rows to write, each aligned with `rows`."""

    rows: RowNumbers
    """Of the corpus."""
    before: Texts
    after: Texts
    task: Task
    added: Mapping[str, Sequence[object]] = field(default_factory=dict)
    is_new: RowMask | None = None
    """Marks those that have only the shape and the label of their row, and none of its other values."""

    def take(self, kept: RowNumbers) -> Self:
        return type(self)(
            self.rows[kept],
            self.before.take(kept),
            self.after.take(kept),
            self.task.take(kept),
            {name: [cells[at] for at in kept.tolist()] for name, cells in self.added.items()},
            None if self.is_new is None else self.is_new[kept],
        )

    def edits(self) -> list[dict[int, str]]:
        """For each row, by the number of its field, the texts that differ."""
        rows = zip(zip(*self.before.columns(), strict=True), zip(*self.after.columns(), strict=True), strict=True)
        return [{at: new for at, (old, new) in enumerate(zip(*row, strict=True)) if new != old} for row in rows]


def bare_table(output: Output, label: str) -> Any:
    """Just the text and the label, for where the input is gone."""
    texts = {
        name: pa.array(cells, pa.large_string())
        for name, cells in zip(output.after.fields, output.after.columns(), strict=True)
    }
    return with_columns(
        pa.table(texts | {label: pa.array(output.task.spelled(), pa.large_string())}), dict(output.added)
    )


def flat_table(reading: Reading, output: Output, own_labels: bool = False) -> Any:
    """Nested keys are columns, and the labels are as audited unless `own_labels`. Every other value is as it was."""
    table, places = take_rows(reading.arrow, output.rows), reading.kept[output.rows].tolist()
    exact, edits = _exact_values(reading), output.edits()
    for name in exact.keys() & set(table.column_names):
        table = with_json_column(table, name, (exact[name][row] for row in places))
    if output.is_new is not None and output.is_new.any():
        for name in set(table.column_names) - {*reading.text, reading.label, reading.parts[0].split_column}:
            cells = [
                None if is_new else cell for is_new, cell in zip(output.is_new, values_of(table, name), strict=True)
            ]
            table = with_json_column(table, name, cells) if name in exact else with_cells(table, name, cells)
    for at, name in enumerate(reading.text):
        cells = [own.get(at, cell) for own, cell in zip(edits, values_of(table, name), strict=True)]
        table = with_json_column(table, name, cells) if name in exact else with_cells(table, name, cells)
    if not own_labels:
        labels = _as_audited(output.task.spelled(), reading)
        table = table.set_column(table.column_names.index(reading.label), reading.label, labels)
    return with_columns(table, dict(output.added)).replace_schema_metadata(reading.parts[0].table.metadata)


def pairs_table(reading: Reading, output: Output) -> Any:
    """One row a pair, as TRL reads it: prompt, chosen and rejected, each a string or else a list of messages."""
    assert isinstance(output.task, Preferences)
    prompts, first, second, _ = map(list, zip(*output.task.records(output.after), strict=True))
    columns: dict[str, list[Any]] = {PROMPT: prompts, "chosen": first, "rejected": second}
    if any(map(is_chat, prompts)):
        for name, cells in columns.items():
            turns = map(prompt_messages if name == PROMPT else answer_messages, cells)
            columns[name] = [[{"role": role, "content": text} for role, text in messages] for messages in turns]
    others = flat_table(reading, output.take(np.arange(0, len(output.rows), 2)), True).drop_columns(
        [ANSWER, PROMPT, SIDE]
    )
    for at, name in enumerate(distinct_names([*others.column_names, *columns])[others.num_columns :]):
        others = others.add_column(at, name, pa.array(list(columns.values())[at]))
    return others


def _exact_values(reading: Reading) -> dict[str, list[Any]]:
    """For every row that was read, the columns that come from JSON and are not made by a convention."""
    records = [
        part.table.original().records() if "JSON" in part.table.form and part.table.original else None
        for part in reading.parts
    ]
    if not any(records):
        return {}
    columns: dict[str, list[Any]] = {name: [] for name in reading.arrow.column_names}
    for part, own in zip(reading.parts, records, strict=True):
        names = {new: old for old, new in column_names(part, reading.parts[0]).items()}
        folded = [{key.strip().casefold(): value for key, value in record.items()} | record for record in own or ()]
        for name, values in columns.items():
            key = part.table.file_names.get(names.get(name, ""))
            is_raw = (
                own
                and key is not None
                and part.places is None
                and names[name] not in (*part.table.paths, part.table.label)
            )
            if is_raw and key is not None and not key.endswith(" again"):
                values += [record.get(key, record.get(key.strip().casefold())) for record in folded]
            else:
                values += part.table.arrow[names[name]].to_pylist() if name in names else [None] * len(part.table)
    return columns


def _as_audited(labels: list[str], reading: Reading) -> Any:
    """Labels that were numbers or booleans stay so, where that loses nothing."""
    numbers = {name: str(at) for at, name in enumerate(reading.parts[0].class_names)}
    spelled = pa.chunked_array(
        [pa.array([numbers[own] for own in labels] if numbers.keys() >= set(labels) else labels, pa.large_string())]
    )
    with suppress(pa.ArrowException):
        if as_strings(typed := spelled.cast(reading.arrow[reading.label].type)).equals(spelled):
            return typed
    return spelled
