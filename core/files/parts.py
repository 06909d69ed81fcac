"""One input, read, with its text and label columns settled."""

import glob
import os
from collections.abc import Sequence
from contextlib import nullcontext, suppress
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
    table: FileTable
    text: tuple[str, ...]
    label: str | None
    input: Input
    has_convention: bool = False
    split_column: str | None = None
    places: RowNumbers | None = None
    """Each row's place in its file, where some were left out."""
    label_map: str | None = None
    class_names: tuple[str, ...] = ()
    """The names of its labels, where its column has their numbers."""
    finds_paths: bool = False
    """Whether its rows or its columns were looked for inside its cells."""

    def label_cells(self) -> Any:
        """As strings. Beside names, -1 is no label."""
        cells = self.table.strings(str(self.label))
        if not self.class_names:
            return cells
        numbers = pc.index_in(cells, string_array(map(str, range(-1, len(self.class_names)))))
        return pc.coalesce(string_array(["", *self.class_names]).take(numbers), cells)

    def add_label(self, values: Sequence[str]) -> None:
        self.label = "label" if self.table.find("label") is None else "file label"
        self.table.arrow = self.table.arrow.append_column(self.label, pa.array(values, pa.large_string()))


def read_parts(
    inputs: Sequence[Input], options: ReadOptions, like: ReadOptions | None, known: Known | None = None
) -> list[FilePart]:
    """A later file uses the columns of the first where it has them, and its own where not."""
    parts: list[FilePart] = []
    _check_maps(options, inputs)
    for _, shards in groupby(inputs, lambda own: (own.shard_of or own.path, own.test)):
        group = list(shards)
        own = (
            replace(options, text=(), label=options.label if parts[0].table.kind != "labels" else None)
            if parts
            else options
        )
        model = (
            replace(options, text=parts[0].text, label=parts[0].label, class_names=parts[0].class_names)
            if parts
            else like
        )
        parts += _read_shards(group, *_mapped(group[0], own), model, known)
    return parts


def _read_shards(
    shards: Sequence[Input], options: ReadOptions, label_map: str | None, like: ReadOptions | None, known: Known | None
) -> list[FilePart]:
    """The columns are chosen on all the pieces of a table together, since one may hold a single label."""
    if shards[0].labels is not None:
        return [replace(_with_label_file(shards[0], shards[0].labels, options), label_map=label_map)]
    is_label = known.is_label if known and like and (len(like.text) == 1 or options.text) else None
    tables = [_with_partition(read_table(given.path, options, is_label), given) for given in shards]
    with_rows = [(table, given) for table, given in zip(tables, shards, strict=True) if len(table)]
    parts = [_prepared(table, given, options, like, known) for table, given in with_rows]
    if not parts:
        raise InputError(
            f"{shards[0].path.name} has no rows, only a header. Give a file with a text and a label in each row."
        )
    whole = replace(parts[0].table, arrow=concatenate([part.table.arrow for part in parts]))
    if whole.kind != "labels":
        options, like = replace(options, label=None), like and replace(like, label=None)
    roles = choose_roles(whole, options, like, known)
    class_names = _class_names(whole, roles.label, options, like)
    for part in parts:
        part.text, part.label, part.split_column = roles.text, roles.label, roles.split
        part.label_map, part.class_names = label_map, class_names
        part.finds_paths |= roles.finds_paths
        part.has_convention |= _read_cells(part, options, like, keeps_columns=known is not None) or bool(class_names)
    return parts


def _prepared(
    table: FileTable, given: Input, options: ReadOptions, like: ReadOptions | None, known: Known | None
) -> FilePart:
    """Return a part whose columns are yet to be chosen, with the named paths and what its form stands for."""
    text = options.text or (like.text if like else ())
    rows = with_inner_rows(table, text, options.may_find_paths)
    part = FilePart(rows, (), None, given, finds_paths=rows is not table)
    for path in text:
        add_path(rows, path, is_text=True)
    for path in filter(None, (options.label or (like.label if like else None), options.source, *options.label_columns)):
        add_path(rows, path)
    hinted = options
    if like and like.label and not options.label and rows.find(like.label):
        hinted = replace(hinted, label=like.label)
    if text in ((USER,), (ASSISTANT,)):
        hinted = replace(hinted, text=text)
    inherited = _like(options, like, rows)
    # A log's columns of probabilities are no labels, unless the corpus has several a row.
    for_scores = replace(inherited, conventions=False) if known and like and not like.several else inherited
    has_total = options.conventions is not False and not options.keep_empty_rows and drop_total(rows)
    # Where only the texts are wanted, a fault in the labels does not matter.
    with suppress(InputError) if options.label == NO_COLUMN and known else nullcontext():
        part.has_convention = (
            pair_answers(rows, replace(inherited, label=None) if options.label == NO_COLUMN else inherited)
            or apply_conventions(rows, hinted)
            or cut_scores(rows, for_scores)
        )
    part.has_convention |= has_total
    part.places = rows.places
    return part


def _read_cells(part: FilePart, options: ReadOptions, like: ReadOptions | None, keeps_columns: bool) -> bool:
    """Make the chosen paths, messages and lists plain columns. Return whether a convention applied."""
    table, chosen = part.table, [*part.text, *filter(None, [part.label])]
    for path in chosen:
        add_path(table, path, is_text=path in part.text)
    # A corpus would otherwise have its text or its label twice, and an export would edit only one of them.
    starts = {table.path_starts[path] for path in chosen if path in table.path_starts and not keeps_columns}
    table.arrow = table.arrow.drop_columns([name for name in table.columns if name in starts - set(chosen)])
    if options.conventions is False or table.kind != "labels":
        return False
    has_messages = read_nested_text(table, [name for name in part.text if name in table.columns])
    if part.label not in table.columns or table.label_columns:
        return has_messages
    kind = options.label_list or (like.label_list if like else None)
    return read_label_list(table, str(part.label), kind) or has_messages


def _like(options: ReadOptions, like: ReadOptions | None, table: FileTable) -> ReadOptions:
    """With the columns of answers or scores that the first file had, where this one has them too."""
    if like is None:
        return options
    own = {name: getattr(options, name) or getattr(like, name) for name in ("prompt", "chosen", "rejected")}
    # For pairs, the label's column is the winner's, and one that is named here outranks the first file's.
    own["winner"] = options.winner or (None if options.label else like.winner)
    columns = options.label_columns or like.label_columns
    scores = options.label or (like.label or "").partition(">=")[0]
    found: dict[str, Any] = {name: column for name, column in own.items() if column and has_column(table, column)}
    if not (options.raters or options.winner or options.label) and like.raters and all(map(table.find, like.raters)):
        found["raters"] = like.raters
    if columns and all(map(table.find, columns)):
        found |= {
            "label_list": like.label_list,
            "label_columns": columns,
            "threshold": like.threshold,
            "band": like.band,
        }
    elif like.threshold is not None and table.find(scores) and not (options.label and options.threshold is None):
        found |= {"label": scores, "threshold": like.threshold, "band": like.band}
    elif like.several:
        found |= {"threshold": like.threshold} if like.label == "labels" and not table.find("labels") else {}
    # A further file may well have only one side of the threshold.
    return replace(options, class_names=("0", "1"), **found)


def _with_partition(table: FileTable, given: Input) -> FileTable:
    for name, value in given.partition:
        table.put(name, [value] * len(table))
    return table


def _class_names(
    table: FileTable, label: str | None, options: ReadOptions, like: ReadOptions | None
) -> tuple[str, ...]:
    """Options that name labels by their numbers keep the numbers."""
    if not (names := table.class_names.get(str(label))):
        return like.class_names if like else ()
    numbers = tuple(map(str, range(len(names))))
    mapped = [pair.partition("=")[0].strip() for pair in (options.label_map or "").split(",")]
    by_number = set(numbers).difference(names).intersection([*options.labels_keep, options.positive, *mapped])
    return numbers if by_number or (like is not None and like.class_names == numbers) else names


def _mapped(given: Input, options: ReadOptions) -> tuple[ReadOptions, str | None]:
    """With the columns that a file's own map names, and the rest of that map, which is of its labels."""
    pairs = [
        pair.partition("=")
        for own in options.file_maps
        if (found := _map_for(own, given)) is not None
        for pair in found.split(",")
    ]
    text, label = (
        tuple(theirs.strip() for ours, _, theirs in pairs if ours.strip() == role) for role in ("text", "label")
    )
    labels = ",".join("".join(pair) for pair in pairs if pair[0].strip() not in ("text", "label"))
    return replace(options, text=text or options.text, label=label[0] if label else options.label), labels or None


def _map_for(file_map: str, given: Input) -> str | None:
    name = file_map.partition("=")[0].rpartition(":")[0]
    is_own = name and (
        given.path.match(glob.escape(name)) or given.path == Path(name).resolve() or name == given.shard_of
    )
    return file_map[len(name) + 1 :] if is_own else None


def _check_maps(options: ReadOptions, inputs: Sequence[Input]) -> None:
    for own in options.file_maps:
        if all(_map_for(own, given) is None for given in inputs):
            example = f"{inputs[-1].path.name}:text=COL,label=COL,OURS=THEIRS"
            raise InputError(f"'{own}' names none of the files. Write it as ", Option("file_map", example), ".")


def label_by_file(parts: Sequence[FilePart]) -> None:
    """rt.pos and rt.neg are the labels pos and neg: what the names do not share."""
    pieces = [part.input.path.name.replace("_", ".").replace("-", ".").split(".") for part in parts]
    start = len(os.path.commonprefix(pieces))
    end = len(os.path.commonprefix([name[start:][::-1] for name in pieces]))
    for part, name in zip(parts, pieces, strict=True):
        first, last = len(".".join([*name[:start], ""])), len(".".join(name[: len(name) - end]))
        has_text = pc.not_equal(pc.utf8_trim_whitespace(part.table.strings(part.text[0])), "")
        part.table.arrow, part.places = part.table.arrow.filter(has_text), np.flatnonzero(has_text.to_numpy())
        part.table.form += ", labelled by its name"
        part.add_label([part.input.path.name[first:last] or part.input.path.parent.name] * len(part.table))


def _with_label_file(given: Input, label_path: Path, options: ReadOptions) -> FilePart:
    table = read_lines(InputFile(given.path, options.encoding))
    labels = InputFile(label_path).plain_lines()
    texts = table.strings("text")
    # An editor may leave empty lines at the end of either file.
    while len(labels) > len(table) and not labels[-1].strip():
        labels.pop()
    if not "".join(texts[len(labels) :].to_pylist()).strip():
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
