"""Joins the inputs into one labelled dataset."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from despur.core.arrays import Array, Mask, best_first
from despur.core.display import listed
from despur.core.errors import InputError, Message, Option, parts_of, tell, warn
from despur.core.files import limits
from despur.core.files.answers import PROMPT
from despur.core.files.cells import label_key
from despur.core.files.columns import AmbiguousColumns
from despur.core.files.discovery import TEST, TRAIN, VALIDATION, expand
from despur.core.files.names import is_prediction
from despur.core.files.options import NO_COLUMN, Input, ReadOptions
from despur.core.files.parts import FilePart, label_by_file, read_parts
from despur.core.files.paths import split_path
from despur.core.files.table import FileTable, as_strings, concatenate, take_rows

from .corpus import Corpus, Dataset
from .further_labels import as_known
from .given_split import given_roles
from .joined_labels import joined_labels
from .labels import LEFT_OUT, UNLABELLED, Categories, merge_spellings, require_classes, select_labels
from .preferences import Preferences
from .several_labels import SeveralLabels, are_lists, split_labels
from .split import Role
from .task import SingleLabel, Task
from .texts import Texts
from .truth import KnownLabels

RARE = "(rare values)"
_MOST_VALUES, _LEAST_REPEATS = 2_000, 3


@dataclass
class Reading:
    parts: list[FilePart]
    options: ReadOptions
    labels: Categories
    """Of every row that was read, with a negative code for those that are not in the corpus."""
    notes: list[Message]
    read_labels: tuple[str, ...]
    """Those of the training files, before any are left out or pooled."""
    roles: Array | None = None
    """Of every row that was read, where the user made the split."""
    lists: tuple[Mask, tuple[str, ...]] | None = None
    """Where `labels` are lists: each of them × the labels in them, and those."""

    @property
    def task(self) -> Task | None:
        """None for one label a row."""
        if self.parts[0].table.kind == "answers":
            places = [(at, place) for at, part in enumerate(self.parts) for place in part.table.places.tolist()]  # type: ignore[union-attr]
            return Preferences.of_prompts(self.arrow[PROMPT].to_pylist(), places)
        return self.lists and SeveralLabels.of(self.lists[0][self.labels.codes[self.kept]], self.lists[1])

    @property
    def label_counts(self) -> dict[str, int]:
        task = self.task or SingleLabel.of(self.labels.codes[self.kept], self.labels.names)
        return dict(zip(task.names, task.sizes().tolist(), strict=True))

    @property
    def text(self) -> tuple[str, ...]:
        return self.parts[0].text

    @property
    def label(self) -> str:
        return str(self.parts[0].label)

    @cached_property
    def kept(self) -> Array:
        return np.flatnonzero(self.labels.codes >= 0)

    @cached_property
    def arrow(self) -> Any:
        """The corpus's rows with all their columns."""
        table = concatenate([_renamed(part, self.parts[0]) for part in self.parts])
        return table if len(self.kept) == table.num_rows else take_rows(table, self.kept)

    def dataset(self) -> Dataset:
        part_of_row = np.repeat(np.arange(len(self.parts), dtype=np.int32), self.file_rows)
        predicted = self.options.predicted or ""
        roles, used = (
            None if self.roles is None else self.roles[self.kept],
            (
                *self.text,
                self.label,
                self.parts[0].split_column,
                self.parts[0].table.find(predicted),
                (split_path(self.parts[0].table, predicted) or [None])[0],
            ),
        )
        return Dataset(
            texts_of(self.arrow, self.text),
            Categories(self.labels.codes[self.kept], self.labels.names),
            None if roles is None else roles == Role.TEST,
            self._sources(part_of_row),
            {
                name: common_values(as_strings(self.arrow[name]))
                for name in self.arrow.column_names[:100]
                if name not in used
            },
            roles == Role.VALIDATION if roles is not None and (roles == Role.VALIDATION).any() else None,
            self.task,
        )

    def gave(self, corpus: Corpus) -> bool:
        """Whether a stored corpus has these texts. A release that mends a reader may find others."""
        texts = texts_of(self.arrow, self.text).to_arrow()
        return bool(texts.equals(corpus.texts.to_arrow()))

    def numbers(self, column: str, option: str) -> Array:
        name = self.parts[0].table.require(column, option)
        try:
            values = pc.utf8_trim_whitespace(as_strings(self.arrow[name])).cast(pa.float32()).to_numpy()
        except pa.ArrowInvalid:
            values = np.array([np.nan])
        if not ((values >= 0) & np.isfinite(values)).all() or not values.any():
            raise InputError(
                f"The column '{name}' must hold a number of 0 or more in every row. Check ", Option(option), "."
            )
        return np.asarray(values)

    @property
    def file_rows(self) -> list[int]:
        """How many rows of the corpus each file gave."""
        ends = np.cumsum([len(part.table) for part in self.parts])
        return list(np.diff(np.searchsorted(self.kept, ends), prepend=0).tolist())

    def account(self) -> dict[str, Any]:
        files = [{"name": part.table.name, "form": part.table.form, "rows": len(part.table)} for part in self.parts]
        return {
            "files": files,
            "text": list(self.text),
            "label": self.label,
            "skipped": int((self.labels.codes == UNLABELLED).sum()),
            "left_out": int((self.labels.codes == LEFT_OUT).sum()),
            "notes": self.notes,
            "unread": dict(sum((Counter(part.table.unread) for part in self.parts), Counter())),
            "agreement": self.parts[0].table.agreement,
            "keeps_shape": self.lists is not None or self.parts[0].table.kind != "labels",
            "read_labels": list(self.read_labels),
            "class_names": list(self.parts[0].class_names),
            "kept_splits": []
            if self.roles is None
            else [Role(own).name.lower() for own in np.unique(self.roles[self.kept]) if own],
        }

    def summary(self, needs_truth: bool = True) -> Message:
        """Return one line on which text and which truth were taken, from which file."""
        first = self.parts[0]
        names = listed(dict.fromkeys(part.input.shard_of or part.table.name for part in self.parts), 2)
        is_list = len(first.table.columns) == 1 and not first.table.has_header
        text = "a list of texts" if is_list else f"text from {' and '.join(map(repr, self.text))}"
        source = first.input.labels.name if first.input.labels else first.label
        truth = "no true labels" if source is None else f"true labels from {source!r}"
        opening = f"Read {names}: {text}, {truth}." if needs_truth else f"Read {names}: {text}."
        return opening, *(piece for note in self.notes for piece in (" ", *parts_of(note)))

    def unlabelled_texts(self) -> Texts:
        """Return the texts of the rows that have no label."""
        table = concatenate([_renamed(part, self.parts[0]) for part in self.parts])
        return texts_of(take_rows(table, np.flatnonzero(self.labels.codes == UNLABELLED)), self.text)

    def _sources(self, part_of_row: Array) -> Categories | None:
        if self.options.source is not None:
            return common_values(as_strings(self.arrow[self.parts[0].table.require(self.options.source, "source")]), 1)
        training = {
            part.input.shard_of or part.input.path
            for part in self.parts
            if not part.input.test and part.input.split in (None, TRAIN)
        }
        if len(training) > 1 and "labelled by its name" not in self.parts[0].table.form:
            return Categories(part_of_row, tuple(part.table.name for part in self.parts))
        return None


def read_corpus(
    inputs: Sequence[Input], options: ReadOptions, like: ReadOptions | None = None, keep_split: bool = False
) -> Reading:
    """Read training data. More data for a corpus is read `like` it, as far as that fits."""
    parts = read_parts(_in_order(inputs, options), options, like)
    if like is None and not options.predicted:
        _offer_predictions(parts[0])
    reading = _joined(parts, options, like, (), (), keep_split)
    if like is not None:
        tell(*reading.summary())
    has_found_files = {part.input.path for part in parts} != {given.path for given in expand(inputs, False)}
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


def read_unlabelled(path: Path, options: ReadOptions, fields: Sequence[str]) -> tuple[FileTable, Texts]:
    """Return every row of a file in its place, whatever labels it has."""
    options = replace(options, label=NO_COLUMN, keep_empty_rows=True)
    reading = read_further_file(Input(path), options, KnownLabels(ReadOptions(tuple(fields))))
    if not options.predicted:
        tell(*reading.summary(needs_truth=False))
    table = replace(reading.parts[0].table, arrow=reading.arrow)
    return table, replace(texts_of(reading.arrow, reading.text), fields=tuple(fields))


def _in_order(inputs: Sequence[Input], options: ReadOptions) -> list[Input]:
    """Return the files that the inputs stand for, with the training files first."""
    files = expand(sorted(inputs, key=lambda given: given.test), options.conventions is not False)
    return sorted(files, key=lambda given: (given.test, given.split in (VALIDATION, TEST), given.split == TEST))


def _joined(
    parts: list[FilePart],
    options: ReadOptions,
    like: ReadOptions | None,
    known: Sequence[str],
    read_labels: Sequence[str],
    keep_split: bool,
) -> Reading:
    """Join the labels of the parts. With `known` labels, they are numbered by those."""
    _check_parts(parts)
    raw, trained, is_mapped = joined_labels(parts, options)
    labels, merged = merge_spellings(raw)
    lists = None
    is_listed = parts[0].table.kind == "lists" or (options.conventions is not False and are_lists(labels.names))
    if options.several or is_listed or (like is not None and like.several):
        labels, lists, merged = _several(labels, options, like, known)
        options, trained = replace(options, several=True), lists[1] if lists else labels.names
    else:
        if not known:
            require_classes(str(parts[0].label), labels)
        options = _with_selection(options, like, labels, bool(known))
        if known:
            options = replace(options, label_map=options.label_map or (like.label_map if like else None))
            labels = as_known(parts[0].table.name, labels, options, known, read_labels)
        else:
            # A map that is for the model alone must not make this another corpus.
            options = options if is_mapped else replace(options, label_map=None)
            labels = select_labels(labels, options.labels_keep, options.positive)
    roles, remarks = given_roles(parts, labels.codes >= 0, keep_split)
    options = replace(
        options, conventions=options.several or bool(remarks), finds_paths=any(part.finds_paths for part in parts)
    )
    notes = [
        (f"{part.table.name}: ", *parts_of(note)) if len(parts) > 1 else note
        for part in parts
        for note in part.table.notes
    ]
    return Reading(parts, options, labels, [*notes, *merged, *remarks], trained, roles, lists)


def _with_selection(options: ReadOptions, like: ReadOptions | None, labels: Categories, is_known: bool) -> ReadOptions:
    """Return the options with the labels that the audit kept or pooled, unless they choose their own."""
    if like is None or options.labels_keep or options.positive:
        return options
    present = {label_key(name) for name in labels.names}
    # An export has already had its labels chosen, and "not 2" is none that could have been named to keep.
    chosen = like.positive is not None and label_key(f"not {like.positive}") in present
    keep = () if chosen else tuple(name for name in like.labels_keep if is_known or label_key(name) in present)
    return replace(options, labels_keep=keep, positive=like.positive)


def _several(
    cells: Categories, options: ReadOptions, like: ReadOptions | None, known: Sequence[str]
) -> tuple[Categories, tuple[Mask, tuple[str, ...]] | None, list[Any]]:
    """With a positive label, a row has one label after all: that or not."""
    keep, positive = (
        options.labels_keep or (like.labels_keep if like else ()),
        options.positive or (like and like.positive),
    )
    if not positive:
        matrix, names, notes = split_labels(cells, keep, known)
        return cells, (matrix, names), [f"A row can have several of its {len(names)} labels.", *notes]
    has = split_labels(cells, (), [positive])[0][:, 0]
    return Categories(np.append(has, UNLABELLED).astype(np.int32)[cells.codes], (f"not {positive}", positive)), None, []


def texts_of(table: Any, columns: Sequence[str]) -> Texts:
    cells = pa.chunked_array([chunk for name in columns for chunk in as_strings(table[name]).chunks], pa.large_string())
    if len(columns) > 1:
        cells = cells.take(np.arange(len(cells)).reshape(len(columns), -1).T.ravel())
    texts = Texts.from_arrow(cells.combine_chunks(), columns)
    if (sizes := np.diff(texts.offsets)).max(initial=0) > limits.ROW_SIZE:
        raise limits.row_too_long(f"Row {sizes.argmax() // len(columns) + 1:,}")
    return texts


def _check_parts(parts: list[FilePart]) -> None:
    for side in (list(own) for _, own in groupby(parts, lambda part: (part.input.test, part.input.split))):
        if len(side) > 1 and all(part.label is None for part in side):
            label_by_file(side)
    for part in parts:
        if part.label is None and part.input.split == TEST and not part.input.test:
            part.add_label([""] * len(part.table))
        if part.label is None:
            ways: Message = ("Add one, or give one file a label.",)
            if part.table.form.startswith(("one row a line", "CSV", "TSV", "delimited")):
                labels_file = Option("test_labels" if part.input.test else "labels")
                ways = (
                    "Name a file of labels with ",
                    labels_file,
                    ", give one file a label, or set ",
                    Option("delimiter"),
                    ".",
                )
            raise AmbiguousColumns(f"{part.table.name} has no label column, only {listed(part.table.columns)}. ", *ways)
        if not any(pc.any(pc.not_equal(part.table.strings(name), "")).as_py() for name in part.text):
            warn(
                f"The text column '{part.text[0]}' of {part.table.name} is empty. To use another, add ",
                Option("text"),
                ".",
            )
        if (part.table.kind == "answers") != (parts[0].table.kind == "answers"):
            raise InputError(
                f"Only one of {parts[0].table.name} and {part.table.name} has pairs of answers. Give files of one kind."
            )
        if len(part.text) != len(parts[0].text):
            raise InputError(f"{part.table.name} lacks the text columns {listed(parts[0].text)}. Rename its columns.")
        if (part.text, part.label) != (parts[0].text, parts[0].label):
            part.table.notes.append(f"The text is {listed(part.text)} and the label is {part.label}.")


def _offer_predictions(part: FilePart) -> None:
    for name in [name for name in part.table.columns if name not in (*part.text, part.label) and is_prediction(name)][
        :1
    ]:
        said = f"The column '{name}' looks like a model's predictions. To audit that model, add "
        part.table.notes.append((said, Option("predicted", name), "."))


def column_names(part: FilePart, first: FilePart) -> dict[str, str]:
    """Its columns, as the first file calls them."""
    names = dict(zip((*part.text, part.label), (*first.text, first.label), strict=True))
    others = {name: first.table.find(name) or name for name in part.table.columns if name not in names}
    kept = names | {name: new for name, new in others.items() if new not in names.values()}
    return {name: str(kept[name]) for name in part.table.columns if name in kept}


def _renamed(part: FilePart, first: FilePart) -> Any:
    names = column_names(part, first)
    return part.table.arrow.select(list(names)).rename_columns(list(names.values()))


def common_values(column: Any, least: int = _LEAST_REPEATS) -> Categories:
    """Rare values are pooled, so that a column of ids or dates is told only by whether it is empty."""
    trimmed = pc.utf8_trim_whitespace(column)
    tally = pc.value_counts(trimmed[:: max(1, len(trimmed) // 500_000)])
    counts = tally.field("counts").to_numpy()
    common = [at for at in best_first(counts)[:_MOST_VALUES].tolist() if counts[at] >= least]
    names = list(dict.fromkeys(["", *tally.field("values").take(pa.array(common, pa.int64())).to_pylist()]))
    codes = pc.fill_null(pc.index_in(trimmed, pa.array(names, pa.large_string())), len(names))
    return Categories(codes.to_numpy().astype(np.uint16), (*names, RARE))
