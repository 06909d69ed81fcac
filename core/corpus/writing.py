"""Rows of a corpus written out again: as a flat table, or in the shape of their input."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyarrow as pa

from ..arrays import RowMask, RowNumbers, offsets_of
from ..errors import InputError, Option
from ..formats.forms import form_named_by
from ..formats.json_cells import values_of, with_json_column
from ..formats.original import KeyPath, Rewrite
from ..formats.packing import bare_name
from ..formats.parts import Part
from ..formats.table import as_strings, take_rows, with_cells, with_columns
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

    def edits(self) -> list[dict[int, str]]:
        """For each row, by the number of its field, the texts that differ."""
        rows = zip(zip(*self.before.columns(), strict=True), zip(*self.after.columns(), strict=True), strict=True)
        return [{at: new for at, (old, new) in enumerate(zip(*own, strict=True)) if new != old} for own in rows]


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


def input_shaped(reading: Reading, output: Output, name: str) -> dict[str, bytes] | None:
    """The files to write, by their paths from the output's own folder. None if its name asks for another form."""
    places, edits, starts = (
        reading.kept[output.rows],
        output.edits(),
        offsets_of(np.array([len(own.table) for own in reading.parts])),
    )
    pieces = []
    for part, start, stop in zip(reading.parts, starts, starts[1:], strict=False):
        if len(chosen := np.flatnonzero((start <= places) & (places < stop))):
            if part.table.original is None:
                return None
            rewrites = [
                _rewrite(
                    part,
                    int(places[at] - start),
                    edits[at],
                    {key: own[at] for key, own in output.added.items()},
                    output.is_new is not None and output.is_new[at],
                )
                for at in chosen.tolist()
            ]
            pieces.append((part, part.table.original(), _by_record(rewrites, output.task.width)))
    first, suffix = pieces[0][1], form_named_by(Path(name))
    if suffix and suffix not in (*first.suffixes, Path(bare_name(pieces[0][0].table.name)).suffix.lower()):
        return None
    if "labelled by its name" in pieces[0][0].table.form:
        return {
            f"{name}/{bare_name(part.table.name)}": cast(
                bytes, own.content(own.rewritten(rewrites), list(output.added))
            )
            for part, own, rewrites in pieces
        }
    if odd := [part.table.name for part, own, _ in pieces if own.shape != first.shape]:
        raise InputError(
            f"{odd[0]} has another shape than {pieces[0][0].table.name}, and one file cannot have both. Leave out ",
            Option("as_input"),
            ".",
        )
    content = first.content(
        [row for _, own, rewrites in pieces for row in own.rewritten(rewrites)], list(pieces[0][2][0].added)
    )
    files = (
        {name: content} if isinstance(content, bytes) else {f"{name}/{inner}": own for inner, own in content.items()}
    )
    if pieces[0][0].input.labels:
        labels = [
            cells[own.row]
            for part, _, rewrites in pieces
            for cells in [part.table.strings(str(part.label)).to_pylist()]
            for own in rewrites
        ]
        files[labels_name(name)] = "".join(f"{label}\n" for label in labels).encode()
    return files


def labels_name(name: str) -> str:
    """out_text.txt has its labels in out_labels.txt, and so has out.txt."""
    stem, dot, rest = name.partition(".")
    return (re.sub(r"texts?(?!.*text)", "labels", stem) if "text" in stem else f"{stem}_labels") + dot + rest


def _rewrite(part: Part, row: int, edits: dict[int, str], added: dict[str, object], is_new: bool) -> Rewrite:
    opening = part.table.openings[row] if part.table.openings else ""
    cells: dict[KeyPath, Any] = {part.table.path_of(part.text[at], row): opening + text for at, text in edits.items()}
    if is_new:
        others = set(part.table.columns) & set(part.table.file_names) - {
            *part.text,
            part.label,
            part.split_column,
            *dict(part.input.partition),
        }
        cells |= {part.table.path_of(name, row): None for name in others}
    return Rewrite(row if part.places is None else int(part.places[row]), cells, dict(part.input.partition) | added)


def _by_record(rewrites: list[Rewrite], width: int) -> list[Rewrite]:
    records = (rewrites[start : start + width] for start in range(0, len(rewrites), width))
    return [replace(own[0], cells={path: text for one in own for path, text in one.cells.items()}) for own in records]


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
