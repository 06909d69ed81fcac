"""Reads the inputs, and settles the text and the label columns of each.

Two arguments recur. `like` holds the options with which the corpus's first file was read, so that a later file is read
in the same way. `known` is given for a further file, such as a log, and says what the audit and the model know.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from despur.core.arrays import RowNumbers
from despur.core.errors import InputError, Option

from .answers import pair_answers
from .chat import ASSISTANT, USER
from .column_roles import Known, choose_roles
from .conventions import apply_conventions, drop_total, read_nested_text
from .file_maps import apply_file_maps, check_file_maps
from .forms import read_table
from .input_file import InputFile
from .label_lists import read_label_list
from .leaves import has_column
from .lines import read_lines
from .nesting import with_inner_rows
from .options import NO_COLUMN, Input, ReadOptions
from .paths import add_path
from .scores import cut_scores
from .table import FileTable, concatenate, string_array


@dataclass
class FilePart:
    """One file of a corpus: its table, and which of its columns are the text and the label."""

    table: FileTable
    text: tuple[str, ...]
    label: str | None
    input: Input
    has_convention: bool = False
    """Whether it was read as more than plain columns, such as pairs of answers or a labelling tool's export."""
    split_column: str | None = None
    places: RowNumbers | None = None
    """Each row's record in its file, where rows and records differ."""
    label_map: str | None = None
    """OURS=THEIRS,...: what this file calls the labels."""
    class_names: tuple[str, ...] = ()
    """The names of its labels, where its column has their numbers."""
    finds_paths: bool = False
    """Whether its rows or its columns were looked for inside its cells."""

    def label_cells(self) -> Any:
        """Return the label column as Arrow strings. Class numbers are given by name, and -1 as no label."""
        cells = self.table.strings(str(self.label))
        if not self.class_names:
            return cells
        numbers = string_array(map(str, range(-1, len(self.class_names))))
        names = string_array(["", *self.class_names])
        return pc.coalesce(names.take(pc.index_in(cells, numbers)), cells)

    def add_label(self, values: Sequence[str]) -> None:
        """Add a column of labels that come from outside the table, and make it the label."""
        self.label = "label" if self.table.find("label") is None else "file label"
        self.table.arrow = self.table.arrow.append_column(self.label, pa.array(values, pa.large_string()))


def read_parts(
    inputs: Sequence[Input], options: ReadOptions, like: ReadOptions | None, known: Known | None = None
) -> list[FilePart]:
    """Read each input. A later file uses the columns of the first where it has them, and its own where not."""
    check_file_maps(options, inputs)
    parts: list[FilePart] = []
    for _, group in groupby(inputs, lambda given: (given.shard_of or given.path, given.test)):
        shards = list(group)
        file_options = options
        if parts:
            first = parts[0]
            like = replace(options, text=first.text, label=first.label, class_names=first.class_names)
            # A label that was made from other columns has to be made again from those that the user named.
            label = None if first.table.kind == "labels" else options.label
            file_options = replace(options, text=(), label=label)
        file_options, label_map = apply_file_maps(shards[0], file_options)
        for part in _read_shards(shards, file_options, like, known):
            part.label_map = label_map
            parts.append(part)
    return parts


def label_by_file(parts: Sequence[FilePart]) -> None:
    """Label each file's rows by what its name does not share with the others: rt.pos and rt.neg give pos and neg.

    Rows with an empty text are dropped.
    """
    split_names = [part.input.path.name.replace("_", ".").replace("-", ".").split(".") for part in parts]
    shared_at_start = len(os.path.commonprefix(split_names))
    shared_at_end = len(os.path.commonprefix([words[shared_at_start:][::-1] for words in split_names]))
    for part, words in zip(parts, split_names, strict=True):
        # The label is cut from the name itself, so that it keeps its own separators.
        start = len(".".join([*words[:shared_at_start], ""]))
        end = len(".".join(words[: len(words) - shared_at_end]))
        label = part.input.path.name[start:end] or part.input.path.parent.name

        table = part.table
        has_text = pc.not_equal(pc.utf8_trim_whitespace(table.strings(part.text[0])), "")
        table.arrow = table.arrow.filter(has_text)
        table.form += ", labelled by its name"
        table.is_labelled_by_name = True
        part.places = np.flatnonzero(has_text.to_numpy())
        part.add_label([label] * len(table))


def _read_shards(
    shards: Sequence[Input], options: ReadOptions, like: ReadOptions | None, known: Known | None
) -> list[FilePart]:
    """Read the pieces of one table. Columns are chosen on all of them together, since one may hold a single label."""
    if shards[0].labels is not None:
        return [_read_with_label_file(shards[0], shards[0].labels, options)]
    is_label = known.is_label if known and like and (len(like.text) == 1 or options.text) else None
    tables = [_with_partition(read_table(shard.path, options, is_label), shard) for shard in shards]
    with_rows = [(table, shard) for table, shard in zip(tables, shards, strict=True) if len(table)]
    if not with_rows:
        raise InputError(
            f"{shards[0].path.name} has no rows, only a header. Give a file with a text and a label in each row."
        )
    parts = [_prepare_part(table, shard, options, like, known) for table, shard in with_rows]

    whole = replace(parts[0].table, arrow=concatenate([part.table.arrow for part in parts]))
    if whole.kind != "labels":
        # The column that was named has been replaced by the label that was made from it.
        options = replace(options, label=None)
        like = replace(like, label=None) if like else None
    roles = choose_roles(whole, options, like, known)
    class_names = _class_names(whole, roles.label, options, like)
    for part in parts:
        part.text = roles.text
        part.label = roles.label
        part.split_column = roles.split
        part.class_names = class_names
        part.finds_paths |= roles.finds_paths
        _add_chosen_paths(part, keeps_starts=known is not None)
        had_nested_cells = _read_nested_cells(part, options, like)
        part.has_convention |= had_nested_cells or bool(class_names)
    return parts


def _with_partition(table: FileTable, given: Input) -> FileTable:
    for name, value in given.partition:
        table.put(name, [value] * len(table))
    return table


def _prepare_part(
    file_table: FileTable, given: Input, options: ReadOptions, like: ReadOptions | None, known: Known | None
) -> FilePart:
    """Return a part whose columns are yet to be chosen, with the named paths added and the conventions applied."""
    text = options.text or (like.text if like else ())
    label = options.label or (like.label if like else None)
    table = with_inner_rows(file_table, text, options.may_find_paths)
    for path in text:
        add_path(table, path, is_text=True)
    for value_path in (label, options.source, *options.label_columns):
        if value_path:
            add_path(table, value_path)

    convention_options = options
    if label and table.find(label):
        convention_options = replace(convention_options, label=label)
    if text in ((USER,), (ASSISTANT,)):
        convention_options = replace(convention_options, text=text)
    inherited = options if like is None else _inherit_options(options, like, table)
    pair_options = replace(inherited, label=None) if options.label == NO_COLUMN else inherited
    # A log's columns of probabilities are no labels, unless the corpus has several a row.
    score_options = replace(inherited, conventions=False) if known and like and not like.several else inherited

    had_total = options.conventions is not False and not options.keep_empty_rows and drop_total(table)
    try:
        has_convention = (
            pair_answers(table, pair_options)
            or apply_conventions(table, convention_options)
            or cut_scores(table, score_options)
        )
    except InputError:
        # Where only the texts are wanted, a fault in the labels does not matter.
        if not (options.label == NO_COLUMN and known):
            raise
        has_convention = False
    return FilePart(
        table,
        text=(),
        label=None,
        input=given,
        has_convention=has_convention or had_total,
        places=table.places,
        finds_paths=table is not file_table,
    )


def _inherit_options(options: ReadOptions, like: ReadOptions, table: FileTable) -> ReadOptions:
    """Return the options with the first file's columns of answers or scores, where this table has them too."""
    inherited = _inherited_pair_options(options, like, table) | _inherited_score_options(options, like, table)
    # Class names tell `cut_scores` that the labels are known, so that this file may lie on one side of the threshold.
    return replace(options, class_names=("0", "1"), **inherited)


def _inherited_pair_options(options: ReadOptions, like: ReadOptions, table: FileTable) -> dict[str, Any]:
    """Return the options that name the columns of preference data."""
    columns = {
        "prompt": options.prompt or like.prompt,
        "chosen": options.chosen or like.chosen,
        "rejected": options.rejected or like.rejected,
        # For pairs, the label's column is the winner's, and one that is named here outranks the first file's.
        "winner": options.winner or (None if options.label else like.winner),
    }
    inherited: dict[str, Any] = {option: name for option, name in columns.items() if name and has_column(table, name)}
    names_winner = options.raters or options.winner or options.label
    if not names_winner and like.raters and all(map(table.find, like.raters)):
        inherited["raters"] = like.raters
    return inherited


def _inherited_score_options(options: ReadOptions, like: ReadOptions, table: FileTable) -> dict[str, Any]:
    """Return the options that name the columns of scores, and that say where to cut them."""
    cut = {"threshold": like.threshold, "band": like.band}
    label_columns = options.label_columns or like.label_columns
    if label_columns and all(map(table.find, label_columns)):
        return {"label_list": like.label_list, "label_columns": label_columns, **cut}
    # A label that was cut from scores is named as in `toxicity>=0.5`.
    score_column = options.label or (like.label or "").partition(">=")[0]
    names_plain_label = options.label and options.threshold is None
    if like.threshold is not None and table.find(score_column) and not names_plain_label:
        return {"label": score_column, **cut}
    if like.several and like.label == "labels" and not table.find("labels"):
        return {"threshold": like.threshold}
    return {}


def _chosen_columns(part: FilePart) -> list[str]:
    return [*part.text, part.label] if part.label else list(part.text)


def _add_chosen_paths(part: FilePart, keeps_starts: bool) -> None:
    """Add a column for each path that was chosen as the text or the label, and drop the columns that they start in."""
    table = part.table
    chosen = _chosen_columns(part)
    for path in chosen:
        add_path(table, path, is_text=path in part.text)
    if keeps_starts:
        return
    # A corpus would otherwise have its text or its label twice, and an export would edit only one of them.
    starts = {table.path_starts[path] for path in chosen if path in table.path_starts}
    table.arrow = table.arrow.drop_columns([name for name in table.columns if name in starts and name not in chosen])


def _read_nested_cells(part: FilePart, options: ReadOptions, like: ReadOptions | None) -> bool:
    """Make plain columns of a text that holds messages and a label that holds lists. Return whether either did."""
    table = part.table
    if options.conventions is False or table.kind != "labels":
        return False
    had_messages = read_nested_text(table, [name for name in part.text if name in table.columns])
    if part.label not in table.columns or table.label_columns:
        return had_messages
    label_list = options.label_list or (like.label_list if like else None)
    return read_label_list(table, str(part.label), label_list) or had_messages


def _class_names(
    table: FileTable, label: str | None, options: ReadOptions, like: ReadOptions | None
) -> tuple[str, ...]:
    """Return the name of each class number in the label column. If the options use the numbers, those are the names."""
    names = table.class_names.get(str(label))
    if not names:
        return like.class_names if like else ()
    numbers = tuple(map(str, range(len(names))))
    mapped_labels = [entry.partition("=")[0].strip() for entry in (options.label_map or "").split(",")]
    labels_in_options = [*options.labels_keep, options.positive, *mapped_labels]
    options_use_numbers = any(name in numbers and name not in names for name in labels_in_options)
    corpus_uses_numbers = like is not None and like.class_names == numbers
    return numbers if options_use_numbers or corpus_uses_numbers else names


def _read_with_label_file(given: Input, label_path: Path, options: ReadOptions) -> FilePart:
    """Read a file with one text a line, and the file that has the label of each."""
    table = read_lines(InputFile(given.path, options.encoding))
    labels = InputFile(label_path).plain_lines()
    # An editor may leave empty lines at the end of either file.
    while len(labels) > len(table) and not labels[-1].strip():
        labels.pop()
    surplus_texts = table.strings("text")[len(labels) :].to_pylist()
    if not any(text.strip() for text in surplus_texts):
        table.arrow = table.arrow.slice(0, len(labels))
    if len(labels) != len(table) or not labels:
        raise InputError(
            f"{table.name} has {len(table):,} lines and {label_path.name} has {len(labels):,}. ",
            Option("labels"),
            " needs one label for each line of text, and no header.",
        )
    table.form += f", labels from {label_path.name}"
    part = FilePart(table, ("text",), None, given)
    part.add_label(labels)
    return part
