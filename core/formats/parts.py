"""One input, read, with its text and label columns settled."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError, Option
from .columns import choose_label, choose_text
from .files import InputFile
from .folders import visible_entries
from .forms import read_table
from .lines import read_lines
from .options import Input, ReadOptions
from .table import Table


@dataclass
class Part:
    table: Table
    text: tuple[str, ...]
    label: str | None
    input: Input

    def add_label(self, values: Sequence[str]) -> None:
        self.label = "label" if self.table.find("label") is None else "file label"
        self.table.arrow = self.table.arrow.append_column(self.label, pa.array(values, pa.large_string()))


def expand(inputs: Sequence[Input]) -> list[Input]:
    """A folder of files stands for those files."""
    expanded = []
    for given in inputs:
        entries = visible_entries(given.path) if given.path.is_dir() else []
        if given.path.is_dir() and not entries:
            raise InputError(
                f"The folder {given.path} is empty. Give a file, or a folder with a folder for each label."
            )
        flat = entries and not any(entry.is_dir() for entry in entries)
        expanded += [replace(given, path=entry) for entry in entries] if flat else [given]
    return expanded


def read_part(given: Input, options: ReadOptions, like: ReadOptions | None) -> Part:
    """A later file uses the columns of the one that it is `like` where it has them, and its own where not."""
    if given.labels is not None:
        return _with_label_file(given, given.labels, options)
    table = read_table(given.path, options)
    if not len(table):
        raise InputError(f"{table.name} has no rows, only a header. Give a file with a text and a label in each row.")
    if like is not None:
        fitting = adapted(like, table)
        options = replace(options, text=options.text or fitting.text, label=options.label or fitting.label)
    named_label = table.find(options.label) if options.label else None
    text = choose_text(table, options.text, named_label)
    source = table.find(options.source) if options.source else None
    return Part(table, text, choose_label(table, options.label, text, source), given)


def adapted(options: ReadOptions, table: Table) -> ReadOptions:
    """Forgets the names of columns that this table lacks."""
    return replace(
        options,
        text=options.text if all(map(table.find, options.text)) else (),
        label=options.label if options.label and table.find(options.label) else None,
    )


def label_by_file(parts: Sequence[Part]) -> None:
    """rt.pos and rt.neg are the labels pos and neg: what the names do not share."""
    pieces = [part.input.path.name.replace("_", ".").replace("-", ".").split(".") for part in parts]
    start = len(os.path.commonprefix(pieces))
    end = len(os.path.commonprefix([name[start:][::-1] for name in pieces]))
    for part, name in zip(parts, pieces, strict=True):
        first, last = len(".".join([*name[:start], ""])), len(".".join(name[: len(name) - end]))
        has_text = pc.not_equal(pc.utf8_trim_whitespace(part.table.strings(part.text[0])), "")
        part.table.arrow = part.table.arrow.filter(has_text)
        part.table.form += ", labelled by its name"
        part.add_label([part.input.path.name[first:last] or part.input.path.parent.name] * len(part.table))


def _with_label_file(given: Input, label_path: Path, options: ReadOptions) -> Part:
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
    part = Part(table, ("text",), None, given)
    part.add_label(labels)
    return part
