"""Reads the files that the user names, and joins their labels into one `Reading`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from despur.core.display import listed
from despur.core.errors import InputError, Message, Option, parts_of, tell
from despur.core.files.cells import label_key
from despur.core.files.columns import AmbiguousColumns
from despur.core.files.discovery import TEST, VALIDATION, expand_folders
from despur.core.files.options import NO_COLUMN, Input, ReadOptions
from despur.core.files.parts import FilePart, read_parts
from despur.core.files.table import FileTable

from .further_labels import as_known
from .given_split import given_roles
from .joined_labels import joined_labels
from .labels import UNLABELLED, Categories, merge_spellings, require_classes, select_labels
from .part_checks import add_missing_labels, check_parts, offer_predictions
from .reading import LabelLists, Reading, texts_of
from .several_labels import are_lists, split_labels
from .texts import Texts
from .truth import KnownLabels


def read_corpus(
    inputs: Sequence[Input], options: ReadOptions, like: ReadOptions | None = None, keep_split: bool = False
) -> Reading:
    """Read training data. More data for a corpus is read `like` it, as far as that fits."""
    parts = read_parts(_in_order(inputs, options), options, like)
    if like is None and not options.predicted:
        offer_predictions(parts[0])
    reading = _joined(parts, options, like, classes=(), read_labels=(), keep_split=keep_split)
    if like is not None:
        tell(*reading.summary())
    has_found_files = {part.input.path for part in parts} != {given.path for given in expand_folders(inputs, False)}
    has_convention = reading.options.conventions or has_found_files or any(part.has_convention for part in parts)
    return replace(reading, options=replace(reading.options, conventions=has_convention))


def read_further_file(
    given: Input, options: ReadOptions, known: KnownLabels, classes: Sequence[str] = (), needs_labels: bool = False
) -> Reading:
    """Read a file that a model is run on. Its labels are numbered by the `classes`; it need not have any."""
    parts = read_parts(_in_order([given], options), options, known.like, known)
    fields = known.like.text
    if len(parts[0].text) != len(fields):
        raise InputError(
            f"The model reads {listed(fields)}. Name as many columns of {given.path.name} with ", Option("text"), "."
        )
    if classes and (any(part.label for part in parts) or (needs_labels and len(parts) > 1)):
        return _joined(parts, options, known.like, classes, known.labels, keep_split=False)
    notes = parts[0].table.notes
    if needs_labels:
        raise AmbiguousColumns(
            f"{given.path.name} has no true labels, only {listed(parts[0].table.columns)}. ",
            *(piece for note in notes for piece in (*parts_of(note), " ")),
            "Add a column of them, or name it with ",
            Option("label"),
            ".",
        )
    rows = np.zeros(sum(len(part.table) for part in parts), np.int32)
    return Reading(parts, options, Categories(rows, ("",)), notes, ())


def read_ignoring_labels(path: Path, options: ReadOptions, fields: Sequence[str]) -> tuple[FileTable, Texts]:
    """Return every row of a file in its place, whatever labels it has."""
    options = replace(options, label=NO_COLUMN, keep_empty_rows=True)
    reading = read_further_file(Input(path), options, KnownLabels(ReadOptions(tuple(fields))))
    if not options.predicted:
        tell(*reading.summary(needs_truth=False))
    table = replace(reading.parts[0].table, arrow=reading.arrow)
    return table, replace(texts_of(reading.arrow, reading.text), fields=tuple(fields))


def _in_order(inputs: Sequence[Input], options: ReadOptions) -> list[Input]:
    """Return the files that the inputs stand for, with the training files first."""
    files = expand_folders(sorted(inputs, key=lambda given: given.test), options.conventions is not False)
    return sorted(files, key=lambda given: (given.test, given.split in (VALIDATION, TEST), given.split == TEST))


def _joined(
    parts: list[FilePart],
    options: ReadOptions,
    like: ReadOptions | None,
    classes: Sequence[str],
    read_labels: Sequence[str],
    keep_split: bool,
) -> Reading:
    """Join the labels of the parts. Where the `classes` of an audit are given, they are numbered by those."""
    add_missing_labels(parts)
    check_parts(parts, is_scored=bool(classes))
    first = parts[0]
    raw_labels, training_labels, is_mapped = joined_labels(parts, options)
    labels, label_notes = merge_spellings(raw_labels)
    lists = None
    is_listed = first.table.kind == "lists" or (options.conventions is not False and are_lists(labels.names))
    if options.several or is_listed or (like is not None and like.several):
        labels, lists, label_notes = _several(labels, options, like, classes)
        options = replace(options, several=True)
        training_labels = lists[1] if lists else labels.names
    elif classes:
        options = _with_selection(options, like, labels, is_known=True)
        options = replace(options, label_map=options.label_map or (like.label_map if like else None))
        labels = as_known(first.table.name, labels, options, classes, read_labels)
    else:
        require_classes(str(first.label), labels)
        options = _with_selection(options, like, labels, is_known=False)
        if not is_mapped:
            # A map that is for the model alone must not make this another corpus.
            options = replace(options, label_map=None)
        labels = select_labels(labels, options.labels_keep, options.positive)

    roles, split_notes = given_roles(parts, labels.codes >= 0, keep_split)
    options = replace(
        options, conventions=options.several or bool(split_notes), finds_paths=any(part.finds_paths for part in parts)
    )
    notes = [*_file_notes(parts), *label_notes, *split_notes]
    return Reading(parts, options, labels, notes, training_labels, roles, lists)


def _file_notes(parts: Sequence[FilePart]) -> list[Message]:
    """Return the notes of all files, each with its file's name if there are several."""
    if len(parts) == 1:
        return list(parts[0].table.notes)
    return [(f"{part.table.name}: ", *parts_of(note)) for part in parts for note in part.table.notes]


def _with_selection(options: ReadOptions, like: ReadOptions | None, labels: Categories, is_known: bool) -> ReadOptions:
    """Return the options with the labels that the audit kept or pooled, unless they choose their own."""
    if like is None or options.labels_keep or options.positive:
        return options
    present = {label_key(name) for name in labels.names}
    # An export has already had its labels chosen, and "not 2" is none that could have been named to keep.
    is_pooled = like.positive is not None and label_key(f"not {like.positive}") in present
    keep = () if is_pooled else tuple(name for name in like.labels_keep if is_known or label_key(name) in present)
    return replace(options, labels_keep=keep, positive=like.positive)


def _several(
    cells: Categories, options: ReadOptions, like: ReadOptions | None, classes: Sequence[str]
) -> tuple[Categories, LabelLists | None, list[str]]:
    """Read cells that list several labels. Return the rows' labels, what each list holds, and notes.

    With a positive label, a row has one label after all: that or not.
    """
    keep = options.labels_keep or (like.labels_keep if like else ())
    positive = options.positive or (like.positive if like else None)
    if not positive:
        matrix, names, notes = split_labels(cells, keep, classes)
        return cells, (matrix, names), [f"A row can have several of its {len(names)} labels.", *notes]
    matrix, _, _ = split_labels(cells, (), [positive])
    new_codes = np.append(matrix[:, 0], UNLABELLED).astype(np.int32)
    return Categories(new_codes[cells.codes], (f"not {positive}", positive)), None, []
