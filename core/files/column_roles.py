"""Settles which columns are the text, the label and the split: as named, as the corpus has them, or as they look."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import pyarrow.compute as pc

from .cells import label_key
from .chat import ASSISTANT, USER
from .columns import choose_label, choose_text, complete_path, logged_text, require_one_truth
from .discovery import SIDES, is_split
from .names import last_step, to_snake_case
from .nesting import with_inner_columns
from .options import NO_COLUMN, ReadOptions
from .paths import ALL, BEST
from .table import SMALL_SAMPLE, FileTable

# The last steps of the paths into a nested column that usually lead to its label.
_LABEL_STEPS = {BEST, ASSISTANT, "label", "value", "name"}
# The split is looked for in this many columns.
_SEARCHED_COLUMNS = 100


class Known(Protocol):
    """What the audit and the model say about a further file."""

    def is_label(self, cell: str) -> bool:
        """Return whether a cell spells a label of the corpus."""

    def label_columns(self, table: FileTable) -> list[str]:
        """Return the columns whose values are mostly labels of the corpus."""

    def choose_truth(self, table: FileTable, text: Sequence[str]) -> str | None:
        """Return the column of true labels, or None if the file has none. Raise if that is in doubt."""


class Roles(NamedTuple):
    """The columns of a table that are its text, its label and its split."""

    text: tuple[str, ...]
    label: str | None
    split: str | None
    finds_paths: bool
    """Whether the paths into the cells were among the choices."""


def choose_roles(table: FileTable, options: ReadOptions, like: ReadOptions | None, known: Known | None) -> Roles:
    """Choose a table's text, label and split.

    `like` has the columns of the corpus's first file, unless this is that file. `known` is given for a further file.
    """
    choices = table
    if options.may_find_paths and table.kind != "answers":
        choices = with_inner_columns(table, _log_speaker(like) if known else None)

    named_label = options.label or table.label
    if named_label is None and known is None:
        named_label = _implied_label(table, like)
    if named_label:
        named_label = complete_path(choices, named_label, _LABEL_STEPS)
    label_columns = [named_label]
    if known:
        label_columns += known.label_columns(choices)

    wanted_text = table.text if table.sources and table.text else options.text
    if like and not wanted_text:
        if known:
            wanted_text = logged_text(choices, like.text, label_columns)
        elif all(map(table.find, like.text)):
            wanted_text = like.text
    text = choose_text(choices, wanted_text or table.text, label_columns)
    split = None if options.conventions is False else _split_column(table, used=[*text, named_label])

    if known and named_label is None:
        label = known.choose_truth(choices, text)
    elif known and named_label == NO_COLUMN and not table.find(NO_COLUMN):
        label = None
    else:
        other_roles = [*_prediction_and_source_columns(table, choices, options, like), split]
        label = choose_label(choices, named_label, text, other_roles)
        if label and named_label is None and options.conventions is None:
            require_one_truth(choices, label)
    return Roles(text, label, split, finds_paths=choices is not table)


def _log_speaker(like: ReadOptions | None) -> str:
    """Return the step to the text in a log's dialogues: all of it if the corpus was read so, and else the user's."""
    return ALL if like is not None and last_step(like.text[0]) == ALL else USER


def _implied_label(table: FileTable, like: ReadOptions | None) -> str | None:
    """Return the first file's label column if the table has it, or else the table's only column with class names."""
    if like and like.label and (column := table.find(like.label)):
        return column
    return next(iter(table.class_names)) if len(table.class_names) == 1 else None


def _prediction_and_source_columns(
    table: FileTable, choices: FileTable, options: ReadOptions, like: ReadOptions | None
) -> list[str | None]:
    """Return the columns that the options name as the predictions, with the paths into them, and as the source."""
    predicted = options.predicted or (like.predicted if like else None)
    columns = [table.find(name) for name in (predicted, options.source) if name]
    if predicted:
        columns += [name for name in choices.columns if name.startswith(f"{predicted}.")]
    return columns


def _split_column(table: FileTable, used: Sequence[str | None]) -> str | None:
    """Return the first column without another role that marks some rows for training and some as held out."""
    for name in table.columns[:_SEARCHED_COLUMNS]:
        if name in used:
            continue
        has_only_sides = set(map(label_key, table.sample(name, SMALL_SAMPLE))) <= {*SIDES, ""}
        if has_only_sides or to_snake_case(name) == "split":
            values = pc.unique(table.strings(name)).to_pylist()
            if is_split({SIDES.get(label_key(value)) for value in values}):
                return name
    return None
