"""Checks that the files of a corpus each have a text and a label, and fit one another."""

from collections.abc import Sequence
from itertools import groupby

import pyarrow.compute as pc

from despur.core.display import listed
from despur.core.errors import InputError, Message, Option, warn
from despur.core.files.columns import AmbiguousColumns
from despur.core.files.discovery import TEST
from despur.core.files.names import is_prediction
from despur.core.files.parts import FilePart, label_by_file
from despur.core.files.table import FileFormat


def add_missing_labels(parts: Sequence[FilePart]) -> None:
    """Give a label column to the files that can do without one.

    Several such files on one side of the split are labelled by their names. A file that is only named as the test
    split gets empty labels.
    """
    for _, group in groupby(parts, lambda part: (part.input.test, part.input.split)):
        side = list(group)
        if len(side) > 1 and all(part.label is None for part in side):
            label_by_file(side)
    for part in parts:
        if part.label is None and part.input.split == TEST and not part.input.test:
            part.add_label([""] * len(part.table))


def check_parts(parts: Sequence[FilePart], is_scored: bool) -> None:
    """Raise if a file has no labels or does not fit the first, and note where its columns have other names.

    `is_scored` says that a model is to be judged on the rows, whose figures would mean nothing without their texts.
    """
    first = parts[0]
    for part in parts:
        if part.label is None:
            raise _no_label_column(part)
        if not any(pc.any(pc.not_equal(part.table.strings(name), "")).as_py() for name in part.text):
            problem = f"The text column '{part.text[0]}' of {part.table.name} is empty. To use another, add "
            if is_scored:
                raise InputError(problem, Option("text"), ".")
            warn(problem, Option("text"), ".")
        if (part.table.kind == "answers") != (first.table.kind == "answers"):
            raise InputError(
                f"Only one of {first.table.name} and {part.table.name} has pairs of answers. Give files of one kind."
            )
        if len(part.text) != len(first.text):
            raise InputError(f"{part.table.name} lacks the text columns {listed(first.text)}. Rename its columns.")
        if (part.text, part.label) != (first.text, first.label):
            part.table.notes.append(f"The text is {listed(part.text)} and the label is {part.label}.")


def _no_label_column(part: FilePart) -> AmbiguousColumns:
    """Return the error for a file without labels, with advice that suits its form."""
    advice: Message = ("Add one, or give one file a label.",)
    if part.table.format in (FileFormat.LINES, FileFormat.DELIMITED):
        advice = (
            "Name a file of labels with ",
            Option("test_labels" if part.input.test else "labels"),
            ", give one file a label, or set ",
            Option("delimiter"),
            ".",
        )
    return AmbiguousColumns(f"{part.table.name} has no label column, only {listed(part.table.columns)}. ", *advice)


def offer_predictions(part: FilePart) -> None:
    """Note the first column that is named like a model's predictions, since that model could be audited."""
    for name in part.table.columns:
        if name not in (*part.text, part.label) and is_prediction(name):
            note = f"The column '{name}' looks like a model's predictions. To audit that model, add "
            part.table.notes.append((note, Option("predicted", name), "."))
            return
