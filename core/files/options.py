"""What to read, and how. Whatever is left unset is worked out from the file."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path

from despur.core.errors import InputError, Option

NO_COLUMN = "none"
"""Given as the label column, it says that a further file has no true labels."""
_TEXT_FILE = re.compile(r"(?P<start>(?:.*[_.-])?)(?:texts?|sentences)(?P<end>(?:[_.-][a-z]+)?\.txt|)")
_CHARACTER_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " ", "none": ""}


@dataclass(frozen=True)
class Input:
    """A file or a folder to read, and its place among the others."""

    path: Path
    labels: Path | None = None
    """A file with one label for each line of the path."""
    test: bool = False
    """Whether the user gave it as a test file."""
    split: str | None = None
    """The side that its name stands for, where the inputs are named as a split."""
    shard_of: str | None = None
    """The name of the table that it is a piece of."""
    partition: tuple[tuple[str, str], ...] = ()
    """The columns and values that the names of its folders stand for, as in `label=good`."""


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file: its dialect, which columns are the text and the label, and how the labels are written.

    A further file is any that is read beside an audited corpus, such as a production log or a list of errors.
    """

    text: tuple[str, ...] = ()
    label: str | None = None
    source: str | None = None
    """A column that says where each row came from."""
    labels_keep: tuple[str, ...] = ()
    """If any are given, rows with other labels are left out."""
    positive: str | None = None
    header: bool | None = None
    delimiter: str | None = None
    quote: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    skip_bad_lines: bool = False
    label_map: str | None = None
    """OURS=THEIRS,...: the labels of a test file or a further file."""
    keep_empty_rows: bool = False
    """Whether rows whose cells are all empty stay, as they must for predictions to line up with them."""
    file_maps: tuple[str, ...] = ()
    """Each FILE:OURS=THEIRS,...: what one of several files calls the `text`, the `label`, and each label."""
    class_names: tuple[str, ...] = ()
    """The names of labels that a file gives as numbers."""
    conventions: bool | None = None
    """Whether other tools' forms, and a split in names or a column, are heeded. None is wherever they are found."""
    prompt: str | None = None
    chosen: str | None = None
    rejected: str | None = None
    winner: str | None = None
    """A column that says which of the two answers was chosen."""
    label_columns: tuple[str, ...] = ()
    """The columns of a table that has one for each label."""
    threshold: float | None = None
    """Where a column of scores is cut into labels."""
    band: float | None = None
    """Scores that are nearer than this to the threshold are left out."""
    several: bool = False
    """Whether a row may have several labels."""
    raters: tuple[str, ...] = ()
    """In place of `winner`: one such column for each rater."""
    predicted: str | None = None
    """A column of a model's predictions, which is no label and no property of the rows."""
    label_list: str | None = None
    """What a list of labels is: votes, positions or names; or the mark that joins the names."""
    admits_new_labels: bool = False
    """Whether a further file may have labels that the corpus lacks."""
    finds_paths: bool = False
    """Whether a stored reading chose its columns among the paths into its cells. A new reading always may."""

    @property
    def may_find_paths(self) -> bool:
        """Whether the text and the label may be looked for inside nested cells."""
        return self.conventions is None or self.finds_paths


def one_character(value: str | None, option: str) -> str | None:
    """Return the character that an option gives or names, as in `tab`. `none` gives an empty string."""
    if value is None:
        return None
    character = _CHARACTER_NAMES.get(value.lower(), value)
    if len(character) > 1 or character in ("\r", "\n"):
        raise InputError(Option(option), " takes one character, or one of: tab, comma, semicolon, pipe, space, none.")
    return character


def pair_inputs(
    paths: Sequence[Path], tests: Sequence[Path] = (), labels: Sequence[Path] = (), test_labels: Sequence[Path] = ()
) -> list[Input]:
    """Give each file of texts its file of labels, in order. Those that are left over go with the test files."""
    label_files: list[Path | None] = list(labels)
    if test_labels:
        label_files += [None] * (len(paths) - len(labels))
        label_files += test_labels
    if len(label_files) > len(paths) + len(tests):
        raise InputError(
            "There are more files of labels than of text. Give one ", Option("labels"), " for each text file."
        )
    inputs: list[Input] = []
    for number, (path, label_file) in enumerate(zip_longest([*paths, *tests], label_files)):
        if label_file is None and inputs:
            label_file = sibling_labels(path, inputs[0])
        inputs.append(Input(path, label_file, test=number >= len(paths)))
    return inputs


def with_labels_beside(given: Input) -> Input:
    """Return the input with the file of labels that lies beside it, as train_labels.txt does beside train_text.txt."""
    match = _TEXT_FILE.fullmatch(given.path.name)
    if given.labels or not match:
        return given
    for word in ("labels", "label"):
        guess = given.path.with_name(f"{match['start']}{word}{match['end']}")
        if guess.is_file():
            return replace(given, labels=guess)
    return given


def sibling_labels(path: Path, example: Input) -> Path | None:
    """Return a text file's file of labels, if it is named as the example's is.

    If train_text.txt came with train_labels.txt, then test_text.txt comes with test_labels.txt.
    """
    if example.labels is None:
        return None
    shared_length = len(os.path.commonprefix([example.path.name, example.labels.name]))
    text_ending = example.path.name[shared_length:]
    label_ending = example.labels.name[shared_length:]
    guess = path.parent / (path.name.removesuffix(text_ending) + label_ending)
    return guess if path.name.endswith(text_ending) and guess != path and guess.is_file() else None
