"""Settles which columns are the text, the label and the split: as named, as the corpus has them, or as they look."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import pyarrow.compute as pc

from .cells import label_key
from .chat import ASSISTANT, USER
from .columns import choose_label, choose_text, complete_path, logged_text, require_one_truth
from .discovery import SIDES, TEST, TRAIN, VALIDATION
from .names import last_step, plain
from .nesting import with_inner_columns
from .options import NO_COLUMN, ReadOptions
from .paths import ALL, BEST
from .table import FileTable

_LABEL_STEPS = {BEST, ASSISTANT, "label", "value", "name"}


class Known(Protocol):
    """What the audit and the model say about a further file."""

    def is_label(self, cell: str) -> bool: ...

    def label_columns(self, table: FileTable) -> list[str]: ...

    def choose_truth(self, table: FileTable, text: Sequence[str]) -> str | None: ...


class Roles(NamedTuple):
    text: tuple[str, ...]
    label: str | None
    split: str | None
    finds_paths: bool
    """Whether the paths into the cells were among the choices."""


def choose_roles(table: FileTable, options: ReadOptions, like: ReadOptions | None, known: Known | None) -> Roles:
    """`like` has the columns of the corpus's first file. Something is `known` only of a further file."""
    choices = table
    if options.may_find_paths and table.kind != "answers":
        speaker = ALL if like is not None and last_step(like.text[0]) == ALL else USER
        choices = with_inner_columns(table, speaker if known else None)
    named = options.label or table.label
    if named is None and known is None:
        named = table.find(like.label) if like and like.label else None
        named = named or (next(iter(table.class_names)) if len(table.class_names) == 1 else None)
    named = named and complete_path(choices, named, _LABEL_STEPS)
    labels = [named, *(known.label_columns(choices) if known else ())]
    wanted = (table.text if table.sources else ()) or options.text
    if not wanted and like and known:
        wanted = logged_text(choices, like.text, labels)
    elif not wanted and like and all(map(table.find, like.text)):
        wanted = like.text
    text = choose_text(choices, wanted or table.text, labels)
    split = _split_column(table, options, [*text, named])
    if known and named is None:
        label = known.choose_truth(choices, text)
    elif known and named == NO_COLUMN and not table.find(NO_COLUMN):
        label = None
    else:
        predicted = options.predicted or (like.predicted if like else None)
        others = [table.find(name) for name in (predicted, options.source) if name]
        others += [name for name in choices.columns if predicted and name.startswith(f"{predicted}.")]
        label = choose_label(choices, named, text, [*others, split])
        if label and named is None and options.conventions is None:
            require_one_truth(choices, label)
    return Roles(text, label, split, choices is not table)


def _split_column(table: FileTable, options: ReadOptions, used: Sequence[str | None]) -> str | None:
    for name in (name for name in table.columns[:100] if name not in used and options.conventions is not False):
        if set(map(label_key, table.sample(name, 300))) <= {*SIDES, ""} or plain(name) == "split":
            sides = {SIDES.get(label_key(own)) for own in pc.unique(table.strings(name)).to_pylist()}
            if TRAIN in sides and sides & {TEST, VALIDATION}:
                return name
    return None
