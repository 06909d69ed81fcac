"""The files that were read, as the rows, labels and split of one dataset."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from despur.core.arrays import Array, Mask
from despur.core.display import listed
from despur.core.errors import InputError, Message, Option, parts_of
from despur.core.files import limits
from despur.core.files.answers import PROMPT
from despur.core.files.discovery import TRAIN
from despur.core.files.options import ReadOptions
from despur.core.files.parts import FilePart
from despur.core.files.paths import split_path
from despur.core.files.table import FileFormat, FileTable, as_strings, concatenate, take_rows

from .account import Account, AccountedFile, Container
from .common_values import common_values
from .corpus import Corpus, Dataset
from .labels import LEFT_OUT, UNLABELLED, Categories
from .preferences import Preferences
from .several_labels import SeveralLabels
from .split import Role
from .task import SingleLabel, Task
from .texts import Texts

# Only so many of a table's first columns are kept as further columns.
_MOST_COLUMNS = 100

LabelLists = tuple[Mask, tuple[str, ...]]
"""For cells that list several labels: a matrix of distinct cells × labels, and the names of those labels."""


_CONTAINERS = {
    FileFormat.FOLDERS: Container.FOLDER,
    FileFormat.WORKBOOK: Container.WORKBOOK,
    FileFormat.PARQUET: Container.PARQUET,
}


def accounted_file(table: FileTable) -> AccountedFile:
    """Return what an account says of one file."""
    container = Container.FOLDER if table.is_labelled_by_name else _CONTAINERS.get(table.format, Container.OTHER)
    return AccountedFile(table.name, table.form, len(table), container)


@dataclass
class Reading:
    """The files that were read, with their labels joined. Its rows are those whose label is kept."""

    parts: list[FilePart]
    options: ReadOptions
    labels: Categories
    """The label of every row that was read, with a negative code for those that are not in the corpus."""
    notes: list[Message]
    read_labels: tuple[str, ...]
    """The labels of the training files, before any are left out or pooled."""
    roles: Array | None = None
    """The role of every row that was read, where the user made the split."""
    lists: LabelLists | None = None
    """What each of `labels` holds, where a row can have several."""

    @property
    def task(self) -> Task | None:
        """The task of preferences or of several labels a row, or None for one label a row."""
        if self.parts[0].table.kind == "answers":
            records = []
            for number, part in enumerate(self.parts):
                assert part.table.places is not None
                records += [(number, place) for place in part.table.places.tolist()]
            return Preferences.of_prompts(self.arrow[PROMPT].to_pylist(), records)
        if self.lists is None:
            return None
        matrix, names = self.lists
        return SeveralLabels.of(matrix[self.labels.codes[self.kept]], names)

    @property
    def label_counts(self) -> dict[str, int]:
        """The number of rows that have each label."""
        task = self.task or SingleLabel.of(self.labels.codes[self.kept], self.labels.names)
        return dict(zip(task.names, task.sizes().tolist(), strict=True))

    @property
    def text(self) -> tuple[str, ...]:
        """The names of the text columns, as the first file has them."""
        return self.parts[0].text

    @property
    def label(self) -> str:
        """The name of the label column, as the first file has it."""
        return str(self.parts[0].label)

    @cached_property
    def kept(self) -> Array:
        """The rows of the corpus, by their numbers among all that were read."""
        return np.flatnonzero(self.labels.codes >= 0)

    @cached_property
    def arrow(self) -> Any:
        """The corpus's rows with all their columns, as an Arrow table."""
        table = self._all_rows()
        return table if len(self.kept) == table.num_rows else take_rows(table, self.kept)

    def dataset(self) -> Dataset:
        """Return the texts, labels, split and further columns that a corpus is built from."""
        given_test = None
        given_validation = None
        if self.roles is not None:
            roles = self.roles[self.kept]
            given_test = roles == Role.TEST
            if (roles == Role.VALIDATION).any():
                given_validation = roles == Role.VALIDATION
        return Dataset(
            texts=texts_of(self.arrow, self.text),
            labels=Categories(self.labels.codes[self.kept], self.labels.names),
            given_test=given_test,
            sources=self._sources(),
            others=self._further_columns(),
            given_validation=given_validation,
            task=self.task,
        )

    def gave(self, corpus: Corpus) -> bool:
        """Return whether a stored corpus has these texts. A release that mends a reader may find others."""
        texts = texts_of(self.arrow, self.text).to_arrow()
        return bool(texts.equals(corpus.texts.to_arrow()))

    def numbers(self, column: str, option: str) -> Array:
        """Return a column of numbers of 0 or more, such as weights. Errors name the `option` that chose it."""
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

    def account(self) -> Account:
        """Return what was read and how."""
        first = self.parts[0]
        unread: Counter[str] = Counter()
        for part in self.parts:
            unread += Counter(part.table.unread)
        roles = [] if self.roles is None else np.unique(self.roles[self.kept]).tolist()
        return Account(
            files=[accounted_file(part.table) for part in self.parts],
            text=list(self.text),
            label=self.label,
            skipped=int((self.labels.codes == UNLABELLED).sum()),
            left_out=int((self.labels.codes == LEFT_OUT).sum()),
            notes=self.notes,
            unread=dict(unread),
            agreement=first.table.agreement,
            keeps_shape=self.lists is not None or first.table.kind != "labels",
            read_labels=list(self.read_labels),
            class_names=list(first.class_names),
            kept_splits=[Role(role).name.lower() for role in roles if role != Role.FIT],
        )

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
        unlabelled = np.flatnonzero(self.labels.codes == UNLABELLED)
        return texts_of(take_rows(self._all_rows(), unlabelled), self.text)

    def _all_rows(self) -> Any:
        """Return every row that was read, with the columns named as in the first file."""
        return concatenate([_renamed(part, self.parts[0]) for part in self.parts])

    def _further_columns(self) -> dict[str, Categories]:
        """Return the columns that are not the text, the label, the split or a model's predictions."""
        first = self.parts[0]
        predicted = self.options.predicted or ""
        used = {*self.text, self.label, first.split_column, first.table.find(predicted)}
        if nested_path := split_path(first.table, predicted):
            used.add(nested_path[0])
        names = [name for name in self.arrow.column_names[:_MOST_COLUMNS] if name not in used]
        return {name: common_values(as_strings(self.arrow[name])) for name in names}

    def _sources(self) -> Categories | None:
        """Return each row's source: the column that the user named, or else its file if there are several."""
        if self.options.source is not None:
            column = self.parts[0].table.require(self.options.source, "source")
            return common_values(as_strings(self.arrow[column]), least=1)
        training_files = {
            part.input.shard_of or part.input.path
            for part in self.parts
            if not part.input.test and part.input.split in (None, TRAIN)
        }
        if len(training_files) <= 1 or self.parts[0].table.is_labelled_by_name:
            return None
        part_of_row = np.repeat(np.arange(len(self.parts), dtype=np.int32), self.file_rows)
        return Categories(part_of_row, tuple(part.table.name for part in self.parts))


def texts_of(table: Any, columns: Sequence[str]) -> Texts:
    """Return some columns of an Arrow table as the fields of texts. Raises if a cell is too long."""
    chunks = [chunk for name in columns for chunk in as_strings(table[name]).chunks]
    cells = pa.chunked_array(chunks, pa.large_string())
    if len(columns) > 1:
        row_by_row = np.arange(len(cells)).reshape(len(columns), -1).T.ravel()
        cells = cells.take(row_by_row)
    texts = Texts.from_arrow(cells.combine_chunks(), columns)
    sizes = np.diff(texts.offsets)
    if sizes.max(initial=0) > limits.ROW_SIZE:
        raise limits.row_too_long(f"Row {sizes.argmax() // len(columns) + 1:,}")
    return texts


def column_names(part: FilePart, first: FilePart) -> dict[str, str]:
    """Map a file's columns to their names in the first file. One that would clash with the text or label is dropped."""
    main = dict(zip((*part.text, part.label), (*first.text, first.label), strict=True))
    names = {}
    for name in part.table.columns:
        if name in main:
            names[name] = str(main[name])
            continue
        new_name = first.table.find(name) or name
        if new_name not in main.values():
            names[name] = new_name
    return names


def _renamed(part: FilePart, first: FilePart) -> Any:
    names = column_names(part, first)
    return part.table.arrow.select(list(names)).rename_columns(list(names.values()))
