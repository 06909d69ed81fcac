"""Rows of a corpus written out in the shape of their input. Each record is its input record, with the edit."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from despur.core.arrays import RowMask, offsets_of
from despur.core.errors import InputError, Option
from despur.core.files.answers import flaw_of
from despur.core.files.forms import form_named_by
from despur.core.files.leaves import LeafChange, changes_for, written
from despur.core.files.new_records import label_cells, pair_changes
from despur.core.files.original import KeyPath, RecordCell, Rewrite
from despur.core.files.packing import bare_name
from despur.core.files.parts import FilePart

from .reading import Reading
from .task import Record
from .writing import Output


class _Written(NamedTuple):
    """One row, or one pair."""

    part: FilePart
    rows: list[int]
    """Of the part's table."""
    edits: list[dict[int, str]]
    added: dict[str, object]
    new: Record | None
    """The user's own row, which takes only its shape from those."""

    @property
    def place(self) -> int:
        return self.rows[0] if self.part.places is None else int(self.part.places[self.rows[0]])


def unfit_rows(reading: Reading, output: Output) -> dict[str, RowMask]:
    """By cause, the rows that an edit has made useless or impossible to write."""
    width, answers, found = output.task.width, output.after.cells(), dict[str, RowMask]()
    for at, entry in enumerate(_written(reading, output) if reading.parts[0].table.sources else ()):
        flaw = width > 1 and flaw_of(*answers[at * width : (at + 1) * width])
        if cause := f"{flaw} after the edit" if flaw else "with an edit across turns" * (_changes(entry) is None):
            found.setdefault(cause, np.zeros(len(output.rows), bool))[at * width : (at + 1) * width] = True
    return found


def input_shaped(reading: Reading, output: Output, name: str) -> dict[str, bytes] | None:
    """The files to write, by their paths from the output's own folder. None if its name asks for another form."""
    entries, pieces = list(_written(reading, output)), []
    for part in reading.parts:
        if its := [entry for entry in entries if entry.part is part]:
            if part.table.original is None:
                return None
            pieces.append((part, part.table.original(), list(_rewrites(its))))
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
            cells[rewrite.row]
            for part, _, rewrites in pieces
            for cells in [part.table.strings(str(part.label)).to_pylist()]
            for rewrite in rewrites
        ]
        files[labels_name(name)] = "".join(f"{label}\n" for label in labels).encode()
    return files


def labels_name(name: str) -> str:
    """out_text.txt has its labels in out_labels.txt, and so has out.txt."""
    stem, dot, rest = name.partition(".")
    return (re.sub(r"texts?(?!.*text)", "labels", stem) if "text" in stem else f"{stem}_labels") + dot + rest


def _written(reading: Reading, output: Output) -> Iterator[_Written]:
    places, edits, width = reading.kept[output.rows], output.edits(), output.task.width
    starts = offsets_of(np.array([len(part.table) for part in reading.parts]))
    owners, new = np.searchsorted(starts, places, "right") - 1, output.is_new is not None and output.is_new.any()
    records = output.task.records(output.after) if new else []
    # A label is written anew only where the row that gives the shape has another.
    shapes = reading.task.take(output.rows).spelled() if new and reading.lists else [record[-1] for record in records]  # type: ignore[union-attr]
    records = [
        record if record[-1] != shape else (*record[:-1], "") for record, shape in zip(records, shapes, strict=True)
    ]
    for at in range(0, len(places), width):
        yield _Written(
            reading.parts[owners[at]],
            (places[at : at + width] - starts[owners[at]]).tolist(),
            edits[at : at + width],
            dict(reading.parts[owners[at]].input.partition) | {name: cells[at] for name, cells in output.added.items()},
            records[at // width] if new and output.is_new[at] else None,  # type: ignore[index]
        )


def _changes(entry: _Written) -> list[LeafChange] | None:
    table, changes = entry.part.table, list[LeafChange]()
    if entry.new and table.kind == "answers":
        return pair_changes(table, entry.rows, entry.new)
    for row, edits in zip(entry.rows, entry.edits, strict=True):
        for name, text in ((entry.part.text[at], text) for at, text in edits.items()):
            if name in table.sources:
                if (found := changes_for(table.sources[name][row], text)) is None:
                    return None
                changes += found
    return changes


def _rewrites(entries: Sequence[_Written]) -> Iterator[Rewrite]:
    """A record with several pairs stays whole if they all stay and agree. Else each becomes a record of its own."""
    table = entries[0].part.table
    pairs = np.bincount(table.places) // 2 if table.places is not None else None
    for (place, is_new), group in groupby(entries, lambda entry: (entry.place, bool(entry.new))):
        its = list(group)
        is_whole = pairs is not None and not is_new and len(its) == pairs[place] and _agree(its)
        yield from [_rewrite(its, False)] if is_whole else (_rewrite([entry], pairs is not None) for entry in its)


def _agree(entries: Sequence[_Written]) -> bool:
    sources, texts = (
        entries[0].part.table.sources[entries[0].part.text[0]],
        dict[tuple[RecordCell, KeyPath], dict[int, str]](),
    )
    return all(one.added == other.added for one, other in pairwise(entries)) and all(
        texts.setdefault((sources[row].cell, sources[row].item), edits) == edits
        for entry in entries
        for row, edits in zip(entry.rows, entry.edits, strict=True)
    )


def _rewrite(entries: Sequence[_Written], narrows: bool) -> Rewrite:
    (part, rows, edits, added, new), narrowed = entries[0], dict[RecordCell, Any]()
    table, cells = part.table, dict[KeyPath, Any]()
    for source in (table.sources[part.text[0]][row] for row in rows * narrows):
        for cell in (source.cell, *source.beside) if source.item else ():
            narrowed.setdefault(cell, set()).add(source.item[0])
    if new:
        made = {
            *part.text,
            part.label,
            part.split_column,
            *dict(part.input.partition),
            *["prompt"] * (table.kind == "answers"),
        }
        cells = {
            table.path_of(name, rows[0]): None
            for name in table.columns
            if name in table.file_names and name not in made
        }
        cells |= label_cells(table, str(part.label), rows[0], new[-1]) if table.kind != "answers" and new[-1] else {}
    cells |= {
        table.path_of(part.text[at], rows[0]): text
        for at, text in edits[0].items()
        if part.text[at] not in table.sources
    }
    cells |= written([change for entry in entries for change in _changes(entry) or ()], narrowed)
    return Rewrite(entries[0].place, cells, added)
