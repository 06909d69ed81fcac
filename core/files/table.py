"""What every reader gives: named Arrow columns, and an account of how they were read."""

import json
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import chain, islice
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from despur.core.arrays import RowNumbers
from despur.core.display import listed
from despur.core.errors import InputError, Message, Option

from .cells import is_missing
from .original import KeyPath, Original, Source

BATCH_ROWS = 20_000
"""How many rows are held as Python objects at once, while a table is read or written."""
SMALL_SAMPLE = 300
"""How many cells are looked at to tell what kind of values a column holds."""

# A sample is this many runs of adjacent rows, spread evenly over the table.
_SAMPLE_RUNS = 10
# The bytes of text from which a column gets 64-bit offsets before rows are taken from it.
_LARGE_COLUMN = 1 << 30


class FileFormat(Enum):
    """The format that a table was read from."""

    DELIMITED = auto()
    """CSV, TSV, or text with any other delimiter."""
    LINES = auto()
    """Plain text with one row a line."""
    JSON = auto()
    """JSON Lines, or one JSON document."""
    FASTTEXT = auto()
    PARQUET = auto()
    ARROW = auto()
    WORKBOOK = auto()
    FOLDERS = auto()
    """One folder a label, and one file a row."""
    PASTED_TABLE = auto()
    """Rows as a person typed them or a program printed them, such as a Markdown table."""


@dataclass
class FileTable:
    """The rows of one file. Each nested object is flattened into columns such as `meta.source`."""

    name: str
    form: str
    """How it was read, in words for the user, such as 'CSV, utf-8, with a header'. Code tests `format` instead."""
    arrow: Any
    format: FileFormat
    notes: list[Message] = field(default_factory=list)
    """What the user should know about the reading, such as lines that were left out."""
    has_header: bool = True
    original: Callable[[], Original] | None = None
    """Reads the file again, to write it back. None if the format cannot be written back."""
    paths: dict[str, Callable[[int], KeyPath]] = field(default_factory=dict)
    """For a column that the file does not hold under its name: gives each row's path to it."""
    text: tuple[str, ...] = ()
    """The text columns, where a convention settles them."""
    label: str | None = None
    """The label column, where a convention settles it."""
    class_names: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """For a column of class numbers: the name of each class."""
    kind: Literal["labels", "lists", "scores", "answers"] = "labels"
    """What the label column was made from. With answers, each pair gives two rows."""
    places: RowNumbers | None = None
    """Each row's record in the file, where rows and records differ."""
    sources: dict[str, Sequence[Source]] = field(default_factory=dict)
    """For a column of text that was taken from inside each record: where each row's text came from."""
    unread: dict[str, int] = field(default_factory=dict)
    """The number of records that gave no row, by cause."""
    agreement: float | None = None
    """Where several raters gave the label: the probability that two of them agree on a row."""
    label_columns: tuple[str, ...] = ()
    """The file's columns that the label was made from."""
    dialect: dict[str, Any] = field(default_factory=dict)
    """The options with which a copy of the file is read in the same way."""
    path_starts: dict[str, str] = field(default_factory=dict)
    """For a column that was made from a path: the column in which the path starts."""
    opened: set[str] = field(default_factory=set)
    """The nested columns that other columns stand for, one for each path into their cells."""
    is_keyed_by_label: bool = False
    """Whether the file is a JSON object that lists the texts under each label."""
    is_labelled_by_name: bool = False
    """Whether every row has its label from the name of the file."""

    def __post_init__(self) -> None:
        self.metadata = self.arrow.schema.metadata
        # The table as its reader gave it, before flattening and conventions.
        self.as_read = self.arrow
        while any(pa.types.is_struct(column.type) for column in self.arrow.columns):
            self.arrow = self.arrow.flatten()
        # For each column, its name as the file spells it.
        self.file_names = dict(zip(distinct_names(self.arrow.column_names), self.arrow.column_names, strict=True))
        self.arrow = self.arrow.rename_columns(list(self.file_names))

    def __len__(self) -> int:
        return int(self.arrow.num_rows)

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return list(self.arrow.column_names)

    def find(self, wanted: str) -> str | None:
        """Return the column with this name, in any letter case, or with this number from 1. None if there is none."""
        columns = self.columns
        if wanted in columns:
            return wanted
        for name in columns:
            if name.strip().casefold() == wanted.strip().casefold():
                return name
        if wanted.strip().isdecimal() and 1 <= int(wanted) <= len(columns):
            return columns[int(wanted) - 1]
        return None

    def require(self, wanted: str, option: str) -> str:
        """Return the column as `find` does, or raise an error that lists the columns which `option` can name."""
        name = self.find(wanted)
        if name is None:
            hint = () if self.has_header else (" If its first row is a header, add ", Option("header"), ".")
            choices = f" one of: {listed(self.columns, 20)}."
            raise InputError(f"{self.name} has no column '{wanted}'. Give ", Option(option), choices, *hint)
        return name

    def path_of(self, name: str, row: int) -> KeyPath:
        """Return where the file holds one row's cell of a column."""
        if name in self.paths:
            return self.paths[name](row)
        return (self.file_names.get(name, name),)

    def put(self, name: str, cells: Any, instead_of: Collection[str] = ()) -> None:
        """Add or replace a column, and drop the columns in `instead_of`. Python values are stored as strings."""
        column = cells if isinstance(cells, pa.Array | pa.ChunkedArray) else string_array(map(cell_text, cells))
        self.arrow = self.arrow.drop_columns([other for other in instead_of if other != name])
        if name in self.columns:
            self.arrow = self.arrow.set_column(self.columns.index(name), name, column)
        else:
            self.arrow = self.arrow.append_column(name, column)

    def strings(self, name: str) -> Any:
        """Return a column as an Arrow array of strings, with '' for what is missing."""
        return as_strings(self.arrow[name])

    def sample(self, name: str, most: int = 3_000) -> list[str]:
        """Return about `most` cells of a column as strings, from all over the table, since files are often sorted."""
        column = self.arrow[name]
        if len(column) > most:
            starts = range(0, len(column), len(column) // _SAMPLE_RUNS)
            runs = [column.slice(start, most // _SAMPLE_RUNS) for start in starts]
            column = pa.chunked_array([chunk for run in runs for chunk in run.chunks])
        return list(as_strings(column).to_pylist())


def as_strings(column: Any) -> Any:
    """Return any Arrow column as large strings, with '' for what is missing."""
    if pa.types.is_dictionary(column.type):
        chunks = []
        for chunk in column.chunks:
            categories = as_strings(pa.chunked_array([chunk.dictionary])).combine_chunks()
            chunks.append(categories.take(chunk.indices))
        column = pa.chunked_array(chunks, pa.large_string())
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    try:
        return pc.fill_null(column.cast(pa.large_string()), "")
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        return pa.chunked_array([string_array(map(cell_text, column.to_pylist()))])


def cell_text(value: object) -> str:
    """Return a Python value as the text of a cell. A list of one item is that item, and a longer one is JSON."""
    if isinstance(value, list) and len(value) < 2:
        return cell_text(value[0]) if value else ""
    if isinstance(value, list | dict | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if is_missing(value) else str(value)


def string_array(cells: Iterable[str]) -> Any:
    """Return an Arrow array of large strings. Half of a surrogate pair, which JSON can spell, becomes `?`."""
    return pa.array([cell.encode(errors="replace") for cell in cells], pa.large_binary()).cast(pa.large_string())


def from_records(records: Iterable[Sequence[str]], names: Sequence[str]) -> Any:
    """Pack equally long records into an Arrow table, a batch at a time, so that few Python strings exist at once."""
    columns: list[list[Any]] = [[] for _ in names]
    stream = iter(records)
    # Each record is let go at once: a batch of them alive would keep the garbage collector busier than the parser.
    while cells := list(chain.from_iterable(islice(stream, BATCH_ROWS))):
        for index, chunks in enumerate(columns):
            chunks.append(pa.array(cells[index :: len(names)], pa.large_string()))
    return pa.table([pa.chunked_array(chunks, pa.large_string()) for chunks in columns], list(names))


def distinct_names(names: Sequence[str]) -> list[str]:
    """Return tidied column names. An empty or a repeated one is told apart by its column's number."""
    taken: dict[str, None] = {}
    for number, raw_name in enumerate(names, 1):
        name = " ".join(raw_name.replace("\ufeff", "").split()) or f"column{number}"
        while name in taken:
            name = f"{name}_{number}"
        taken[name] = None
    return list(taken)


def unused_name(name: str, columns: Sequence[str]) -> str:
    """Return the name under which a column can be added to these: its own, or that with a number."""
    return distinct_names([*columns, name])[-1]


def typed_column(cells: list[Any]) -> Any:
    """Return Python values as an Arrow array. They keep their type if they have just one, and else become strings."""
    types = set(map(type, cells)) - {type(None)}
    if bool in types and len(types) > 1:
        return string_array(map(cell_text, cells))
    try:
        return pa.array(cells)
    except (pa.ArrowException, OverflowError, UnicodeError):
        return string_array(map(cell_text, cells))


def take_rows(table: Any, rows: RowNumbers) -> Any:
    """Return some rows of an Arrow table.

    `Table.take` cannot gather more than 2 GB from a column of ordinary strings, nor anything from views of strings.
    """
    indices = pa.array(rows, pa.int64())
    for index, column in enumerate(table.columns):
        if pa.types.is_string(column.type) and column.nbytes > _LARGE_COLUMN:
            large_field = table.field(index).with_type(pa.large_string())
            table = table.set_column(index, large_field, column.cast(pa.large_string()))
    return pa.Table.from_arrays([_take_cells(column, indices) for column in table.columns], schema=table.schema)


def _take_cells(column: Any, indices: Any) -> Any:
    try:
        return column.take(indices)
    except pa.ArrowNotImplementedError:
        values = column.to_pylist()
        return pa.array([values[row] for row in indices.to_pylist()], column.type)


def concatenate(tables: list[Any]) -> Any:
    """Stack Arrow tables whose columns may differ. If their types cannot be unified, every column becomes strings."""
    if len(tables) < 2:
        return tables[0] if tables else pa.table({})
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException:
        string_tables = [pa.table(list(map(as_strings, table.columns)), table.column_names) for table in tables]
        return pa.concat_tables(string_tables, promote_options="permissive")


def with_cells(table: Any, name: str, cells: list[Any]) -> Any:
    """Return an Arrow table with new cells in one column. The column keeps its type if that can hold them."""
    index = table.column_names.index(name)
    try:
        column = pa.array(cells, table.field(index).type)
    except (pa.ArrowException, TypeError):
        column = pa.array([None if cell is None else cell_text(cell) for cell in cells], pa.large_string())
    new_field = table.field(index).with_type(column.type)
    if column.null_count:
        new_field = new_field.with_nullable(True)
    return table.set_column(index, new_field, column)


def with_columns(table: Any, added: dict[str, Any]) -> Any:
    """Return an Arrow table with more columns. One whose name is taken gets a number after it."""
    for name, cells in added.items():
        table = table.append_column(unused_name(name, table.column_names), pa.array(cells))
    return table
