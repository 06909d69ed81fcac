"""What every reader gives: named Arrow columns, and an account of how they were read."""

import json
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from despur.core.arrays import RowNumbers
from despur.core.display import listed
from despur.core.errors import InputError, Message, Option

from .cells import is_missing
from .original import KeyPath, Original, Source

_BATCH = 20_000
_LARGE_COLUMN = 1 << 30


@dataclass
class FileTable:
    name: str
    form: str
    """Such as 'CSV, utf-8, with a header'."""
    arrow: Any
    notes: list[Message] = field(default_factory=list)
    has_header: bool = True
    original: Callable[[], Original] | None = None
    """Reads the file again, to write it back."""
    paths: dict[str, Callable[[int], KeyPath]] = field(default_factory=dict)
    """For a column that is not simply a key or a number in its file: where each row has it."""
    text: tuple[str, ...] = ()
    label: str | None = None
    """The columns that its form stands for, where it is some tool's."""
    class_names: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By column, the names of its numbers."""
    kind: Literal["labels", "lists", "scores", "answers"] = "labels"
    """What its label column was made from. Of answers, each record of the file gives two rows."""
    places: RowNumbers | None = None
    """Each row's record in the file, where they differ."""
    sources: dict[str, Sequence[Source]] = field(default_factory=dict)
    """For a column of text that was joined from the inside of each record."""
    unread: dict[str, int] = field(default_factory=dict)
    """The records that gave no row, by cause."""
    agreement: float | None = None
    """Where several raters gave the label: the chance that two of them agree on a row."""
    label_columns: tuple[str, ...] = ()
    """Those of the file that its label was made from."""
    dialect: dict[str, Any] = field(default_factory=dict)
    """The options with which a copy of the file is read in the same way."""
    path_starts: dict[str, str] = field(default_factory=dict)
    """For a column that was made from a path: the column in which the path starts."""
    opened: set[str] = field(default_factory=set)
    """The columns for which others stand, one for each path into their cells."""

    def __post_init__(self) -> None:
        self.metadata, self.as_read = self.arrow.schema.metadata, self.arrow
        while any(pa.types.is_struct(column.type) for column in self.arrow.columns):
            self.arrow = self.arrow.flatten()
        self.file_names = dict(zip(distinct_names(self.arrow.column_names), self.arrow.column_names, strict=True))
        self.arrow = self.arrow.rename_columns(list(self.file_names))

    def __len__(self) -> int:
        return int(self.arrow.num_rows)

    @property
    def columns(self) -> list[str]:
        return list(self.arrow.column_names)

    def find(self, wanted: str) -> str | None:
        """A column by its name, whatever the letter case, or by its number from 1."""
        for fold in (str, lambda name: name.strip().casefold()):
            if matches := [name for name in self.columns if fold(name) == fold(wanted)]:
                return matches[0]
        if wanted.strip().isdecimal() and 1 <= int(wanted) <= len(self.columns):
            return self.columns[int(wanted) - 1]
        return None

    def require(self, wanted: str, option: str) -> str:
        if (name := self.find(wanted)) is None:
            hint = () if self.has_header else (" If its first row is a header, add ", Option("header"), ".")
            choices = f" one of: {listed(self.columns, 20)}."
            raise InputError(f"{self.name} has no column '{wanted}'. Give ", Option(option), choices, *hint)
        return name

    def path_of(self, name: str, row: int) -> KeyPath:
        return self.paths[name](row) if name in self.paths else (self.file_names.get(name, name),)

    def put(self, name: str, cells: Any, instead_of: Collection[str] = ()) -> None:
        column = cells if isinstance(cells, pa.Array | pa.ChunkedArray) else string_array(map(cell_text, cells))
        self.arrow = self.arrow.drop_columns([own for own in instead_of if own != name])
        has_it = name in self.columns
        self.arrow = (
            self.arrow.set_column(self.columns.index(name), name, column)
            if has_it
            else self.arrow.append_column(name, column)
        )

    def strings(self, name: str) -> Any:
        return as_strings(self.arrow[name])

    def sample(self, name: str, most: int = 3_000) -> list[str]:
        """Values from all over the table, since files are often sorted."""
        column = self.arrow[name]
        if len(column) > most:
            starts = range(0, len(column), len(column) // 10)
            column = pa.chunked_array([chunk for start in starts for chunk in column.slice(start, most // 10).chunks])
        return list(as_strings(column).to_pylist())


def as_strings(column: Any) -> Any:
    """Any column as large strings, with '' for what is missing."""
    if pa.types.is_dictionary(column.type):
        chunks = [
            as_strings(pa.chunked_array([chunk.dictionary])).combine_chunks().take(chunk.indices)
            for chunk in column.chunks
        ]
        column = pa.chunked_array(chunks, pa.large_string())
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    try:
        return pc.fill_null(column.cast(pa.large_string()), "")
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        return pa.chunked_array([string_array(map(cell_text, column.to_pylist()))])


def cell_text(value: object) -> str:
    if isinstance(value, list) and len(value) < 2:
        return cell_text(value[0]) if value else ""
    if isinstance(value, list | dict | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if is_missing(value) else str(value)


def string_array(cells: Iterable[str]) -> Any:
    # JSON can spell half of a surrogate pair, which UTF-8 cannot.
    return pa.array([cell.encode(errors="replace") for cell in cells], pa.large_binary()).cast(pa.large_string())


def from_records(records: Iterable[Sequence[str]], names: Sequence[str]) -> Any:
    """Packs equally long records into columns a batch at a time, so that few Python strings exist at once."""
    chunks: list[list[Any]] = [[] for _ in names]
    stream = iter(records)
    # Each record is let go at once: a batch of them alive would keep the garbage collector busier than the parser.
    while cells := list(chain.from_iterable(islice(stream, _BATCH))):
        for at, column in enumerate(chunks):
            column.append(pa.array(cells[at :: len(names)], pa.large_string()))
    return pa.table([pa.chunked_array(column, pa.large_string()) for column in chunks], list(names))


def distinct_names(names: Sequence[str]) -> list[str]:
    taken: dict[str, None] = {}
    for number, raw in enumerate(names, 1):
        name = " ".join(raw.replace("\ufeff", "").split()) or f"column{number}"
        while name in taken:
            name = f"{name}_{number}"
        taken[name] = None
    return list(taken)


def typed_column(cells: list[Any]) -> Any:
    """A column keeps its type for export, if it has just one."""
    kinds = set(map(type, cells)) - {type(None)}
    try:
        if bool in kinds and len(kinds) > 1:
            return string_array(map(cell_text, cells))
        return pa.array(cells)
    except (pa.ArrowException, OverflowError, UnicodeError):
        return string_array(map(cell_text, cells))


def take_rows(table: Any, rows: RowNumbers) -> Any:
    """Arrow cannot gather more than 2 GB from a column of ordinary strings, nor anything from views of strings."""
    indices = pa.array(rows, pa.int64())
    for at, column in enumerate(table.columns):
        if pa.types.is_string(column.type) and column.nbytes > _LARGE_COLUMN:
            table = table.set_column(at, table.field(at).with_type(pa.large_string()), column.cast(pa.large_string()))

    def taken(column: Any) -> Any:
        try:
            return column.take(indices)
        except pa.ArrowNotImplementedError:
            values = column.to_pylist()
            return pa.array([values[row] for row in indices.to_pylist()], column.type)

    return pa.Table.from_arrays(list(map(taken, table.columns)), schema=table.schema)


def concatenate(tables: list[Any]) -> Any:
    if len(tables) < 2:
        return tables[0] if tables else pa.table({})
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException:
        texts = [pa.table(list(map(as_strings, table.columns)), table.column_names) for table in tables]
        return pa.concat_tables(texts, promote_options="permissive")


def with_cells(table: Any, name: str, cells: list[Any]) -> Any:
    """A column gets new cells, in its own type if that can hold them."""
    at = table.column_names.index(name)
    try:
        column = pa.array(cells, table.field(at).type)
    except (pa.ArrowException, TypeError):
        column = pa.array([None if cell is None else cell_text(cell) for cell in cells], pa.large_string())
    kind = table.field(at).with_type(column.type)
    return table.set_column(at, kind.with_nullable(True) if column.null_count else kind, column)


def with_columns(table: Any, added: dict[str, Any]) -> Any:
    """An added column gives way where the table has its name."""
    for name, cells in added.items():
        table = table.append_column(distinct_names([*table.column_names, name])[-1], pa.array(cells))
    return table
