"""What every reader gives: named Arrow columns, and an account of how they were read."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..display import listed
from ..errors import InputError, Message, Option

_BATCH = 20_000


@dataclass
class Table:
    name: str
    form: str
    """Such as 'CSV, utf-8, with a header'."""
    arrow: Any
    notes: list[Message] = field(default_factory=list)
    has_header: bool = True

    def __post_init__(self) -> None:
        while any(pa.types.is_struct(column.type) for column in self.arrow.columns):
            self.arrow = self.arrow.flatten()
        self.arrow = self.arrow.rename_columns(distinct_names(self.arrow.column_names))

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
    return "" if value is None or value != value else str(value)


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
    try:
        return pa.array(cells)
    except (pa.ArrowException, OverflowError, UnicodeError):
        return string_array(map(cell_text, cells))


def concatenate(tables: list[Any]) -> Any:
    if len(tables) < 2:
        return tables[0] if tables else pa.table({})
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException:
        texts = [pa.table(list(map(as_strings, table.columns)), table.column_names) for table in tables]
        return pa.concat_tables(texts, promote_options="permissive")


def with_columns(table: Any, added: dict[str, Any]) -> Any:
    """An added column gives way where the table has its name."""
    for name, cells in added.items():
        table = table.append_column(distinct_names([*table.column_names, name])[-1], pa.array(cells))
    return table
