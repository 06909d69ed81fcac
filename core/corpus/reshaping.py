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
from despur.core.files.forms import format_suffix
from despur.core.files.leaves import LeafChange, apply_leaf_changes, changes_for
from despur.core.files.new_records import label_cells, pair_changes
from despur.core.files.original import KeyPath, Original, RecordCell, Rewrite
from despur.core.files.packing import bare_name
from despur.core.files.parts import FilePart

from .reading import Reading
from .task import Record, Task
from .writing import Output


class _Written(NamedTuple):
    """One row to write, or one pair."""

    part: FilePart
    rows: list[int]
    """Its rows in the part's table."""
    edits: list[dict[int, str]]
    """For each of those rows, the new texts by the number of their field."""
    added: dict[str, object]
    """The values of the columns that the export adds."""
    new: Record | None
    """A record that the user added, which takes only its shape from those rows."""

    @property
    def place(self) -> int:
        """The number of its record in the input file."""
        return self.rows[0] if self.part.places is None else int(self.part.places[self.rows[0]])


class _Piece(NamedTuple):
    """What the output takes from one input file."""

    part: FilePart
    original: Original
    rewrites: list[Rewrite]


def unfit_rows(reading: Reading, output: Output) -> dict[str, RowMask]:
    """Return, by cause, the rows that an edit has made useless or impossible to write."""
    unfit: dict[str, RowMask] = {}
    if not reading.parts[0].table.sources:
        return unfit
    width = output.task.width
    answers = output.after.cells()
    for number, entry in enumerate(_entries(reading, output)):
        rows = slice(number * width, (number + 1) * width)
        flaw = flaw_of(*answers[rows]) if width > 1 else None
        if flaw:
            cause = f"{flaw} after the edit"
        elif _changes(entry) is None:
            cause = "with an edit across turns"
        else:
            continue
        unfit.setdefault(cause, np.zeros(len(output.rows), bool))[rows] = True
    return unfit


def input_shaped(reading: Reading, output: Output, name: str) -> dict[str, bytes] | None:
    """Return the files to write, by their paths from the output's own folder.

    Return None if the output's name asks for another form, or the input's form cannot be written.
    """
    entries = list(_entries(reading, output))
    pieces = []
    for part in reading.parts:
        part_entries = [entry for entry in entries if entry.part is part]
        if not part_entries:
            continue
        if part.table.original is None:
            return None
        pieces.append(_Piece(part, part.table.original(), list(_rewrites(part_entries))))

    first = pieces[0]
    suffix = format_suffix(Path(name))
    if suffix and suffix not in (*first.original.suffixes, Path(bare_name(first.part.table.name)).suffix.lower()):
        return None
    if first.part.table.is_labelled_by_name:
        return _one_file_a_label(pieces, name, list(output.added))
    files = _joined_files(pieces, name)
    if first.part.input.labels:
        files[labels_name(name)] = _labels_file(pieces)
    return files


def _one_file_a_label(pieces: Sequence[_Piece], folder: str, added_columns: list[str]) -> dict[str, bytes]:
    """Return a file for each input file and under its name, since the name is the label."""
    files = {}
    for part, original, rewrites in pieces:
        content = original.content(original.rewritten(rewrites), added_columns)
        files[f"{folder}/{bare_name(part.table.name)}"] = cast(bytes, content)
    return files


def _joined_files(pieces: Sequence[_Piece], name: str) -> dict[str, bytes]:
    """Return all records as one file, or as the files of one folder where the input is a folder."""
    first = pieces[0]
    for piece in pieces:
        if piece.original.shape != first.original.shape:
            raise InputError(
                f"{piece.part.table.name} has another shape than {first.part.table.name}, "
                "and one file cannot have both. Leave out ",
                Option("as_input"),
                ".",
            )
    records = [record for piece in pieces for record in piece.original.rewritten(piece.rewrites)]
    content = first.original.content(records, list(first.rewrites[0].added))
    if isinstance(content, bytes):
        return {name: content}
    return {f"{name}/{path}": file_content for path, file_content in content.items()}


def _labels_file(pieces: Sequence[_Piece]) -> bytes:
    """Return the labels one a line, for an input that had them in a file of their own."""
    lines = []
    for part, _, rewrites in pieces:
        labels = part.table.strings(str(part.label)).to_pylist()
        lines += [f"{labels[rewrite.row]}\n" for rewrite in rewrites]
    return "".join(lines).encode()


def labels_name(name: str) -> str:
    """Return the name of the file of labels beside a file of texts: out_labels.txt for out_text.txt or out.txt."""
    stem, dot, suffixes = name.partition(".")
    stem = re.sub(r"texts?(?!.*text)", "labels", stem) if "text" in stem else f"{stem}_labels"
    return stem + dot + suffixes


def _entries(reading: Reading, output: Output) -> Iterator[_Written]:
    """Yield each row or pair of the output, with its place in the input."""
    read_rows = reading.kept[output.rows]
    edits = output.edits()
    width = output.task.width
    part_starts = offsets_of(np.array([len(part.table) for part in reading.parts]))
    part_numbers = np.searchsorted(part_starts, read_rows, "right") - 1
    new_records = _new_records(reading, output)
    for row in range(0, len(read_rows), width):
        part = reading.parts[part_numbers[row]]
        part_rows = read_rows[row : row + width] - part_starts[part_numbers[row]]
        added = dict(part.input.partition) | {name: cells[row] for name, cells in output.added.items()}
        yield _Written(part, part_rows.tolist(), edits[row : row + width], added, new_records.get(row))


def _new_records(reading: Reading, output: Output) -> dict[int, Record]:
    """Return the records that the user added, by their first row in the output.

    Each is written over a copy of a row of the input. Where that row has the same label, the record's is left empty,
    so that the input's spelling of it stays.
    """
    if output.is_new is None or not output.is_new.any():
        return {}
    records = output.task.records(output.after)
    if reading.lists:
        shape_labels = cast(Task, reading.task).take(output.rows).spelled()
    else:
        shape_labels = [record[-1] for record in records]
    new_records = {}
    for number, (record, shape_label) in enumerate(zip(records, shape_labels, strict=True)):
        row = number * output.task.width
        if output.is_new[row]:
            new_records[row] = (*record[:-1], "") if record[-1] == shape_label else record
    return new_records


def _changes(entry: _Written) -> list[LeafChange] | None:
    """Return the changes to the strings nested in a record, or None if an edit crosses from one to the next."""
    table = entry.part.table
    if entry.new and table.kind == "answers":
        return pair_changes(table, entry.rows, entry.new)
    changes: list[LeafChange] = []
    for row, edits in zip(entry.rows, entry.edits, strict=True):
        for field, text in edits.items():
            column = entry.part.text[field]
            if column not in table.sources:
                continue
            cell_changes = changes_for(table.sources[column][row], text)
            if cell_changes is None:
                return None
            changes += cell_changes
    return changes


def _rewrites(entries: Sequence[_Written]) -> Iterator[Rewrite]:
    """Yield the records to write for the entries of one file.

    A record with several pairs stays whole if they all stay and agree. Else each becomes a record of its own.
    """
    table = entries[0].part.table
    pair_counts = None if table.places is None else np.bincount(table.places) // 2
    for (place, is_new), group in groupby(entries, lambda entry: (entry.place, bool(entry.new))):
        siblings = list(group)
        if pair_counts is not None and not is_new and len(siblings) == pair_counts[place] and _agree(siblings):
            yield _rewrite(siblings, narrows=False)
        else:
            for entry in siblings:
                yield _rewrite([entry], narrows=pair_counts is not None)


def _agree(entries: Sequence[_Written]) -> bool:
    """Return whether the pairs of a record have the same added values, and the same edit of each shared answer."""
    part = entries[0].part
    sources = part.table.sources[part.text[0]]
    if not all(entry.added == following.added for entry, following in pairwise(entries)):
        return False
    edits_by_answer: dict[tuple[RecordCell, KeyPath], dict[int, str]] = {}
    for entry in entries:
        for row, edits in zip(entry.rows, entry.edits, strict=True):
            answer = (sources[row].cell, sources[row].item)
            if edits_by_answer.setdefault(answer, edits) != edits:
                return False
    return True


def _rewrite(entries: Sequence[_Written], narrows: bool) -> Rewrite:
    """Return the changes to one record. If it `narrows`, its lists keep only the answers of the first entry."""
    first = entries[0]
    table = first.part.table
    kept_items = _items_of(first) if narrows else {}
    cells = _cells_of_new_record(first, first.new[-1]) if first.new else {}
    for field, text in first.edits[0].items():
        column = first.part.text[field]
        if column not in table.sources:
            cells[table.path_of(column, first.rows[0])] = text
    changes = [change for entry in entries for change in _changes(entry) or ()]
    cells |= apply_leaf_changes(changes, kept_items)
    return Rewrite(first.place, cells, first.added)


def _items_of(entry: _Written) -> dict[RecordCell, Any]:
    """Return, for each list in the record, the places of the items that belong to the entry's answers."""
    items: dict[RecordCell, Any] = {}
    for row in entry.rows:
        source = entry.part.table.sources[entry.part.text[0]][row]
        if source.item:
            for cell in (source.cell, *source.beside):
                items.setdefault(cell, set()).add(source.item[0])
    return items


def _cells_of_new_record(entry: _Written, label: str) -> dict[KeyPath, Any]:
    """Return the cells that blank out the other values of the row that lends its shape, and set the label if any."""
    part = entry.part
    table = part.table
    row = entry.rows[0]
    filled = {*part.text, part.label, part.split_column, *dict(part.input.partition)}
    if table.kind == "answers":
        filled.add("prompt")
    blanked = [name for name in table.columns if name in table.file_names and name not in filled]
    cells: dict[KeyPath, Any] = {table.path_of(name, row): None for name in blanked}
    if label and table.kind != "answers":
        cells |= label_cells(table, str(part.label), row, label)
    return cells
