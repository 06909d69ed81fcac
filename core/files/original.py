"""A file's rows as they stand in it, so that an export can differ from its input by the edit alone."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from despur.core.display import listed
from despur.core.errors import InputError, Option

KeyPath = tuple[str | int, ...]
"""The way to a cell through a record's keys and lists."""


@dataclass(frozen=True, eq=False)
class RecordCell:
    """The value that one column has in one record."""

    value: Any
    path: KeyPath | None
    """Where the file holds the value as it is, so that one string in it can be replaced alone."""
    write: Callable[[Any], dict[KeyPath, Any]]
    """The cells of the file that give it a whole new value."""


class Leaf(NamedTuple):
    text: str
    path: KeyPath | None
    """Inside its cell. None for what is read but is no string, such as a tool call."""
    opening: str = ""
    """What stands before the text in the same string."""


class Source(NamedTuple):
    """A row's text, and the leaves of its record that it was joined from."""

    text: str
    cell: RecordCell
    leaves: Sequence[Leaf]
    item: KeyPath = ()
    """Its place, where the cell lists several texts."""
    beside: Sequence[RecordCell] = ()
    """Cells that go with this one: lists that have an item for each of its items, or further parts of a prompt."""
    holds_prompt: bool = False


@dataclass(frozen=True)
class Rewrite:
    """One row to write."""

    row: int
    cells: Mapping[KeyPath, Any]
    """The texts that change, or None for an empty cell. Without keys, a cell goes by its column's number."""
    added: Mapping[str, object]


class Original(ABC):
    suffixes: tuple[str, ...] = ()
    """Those that a file of this form may have, among the ones that name a form."""
    shape: Hashable = None
    """Equal for files whose rows can stand in one."""

    @abstractmethod
    def rewritten(self, rewrites: Sequence[Rewrite]) -> list[Any]:
        """Rows in a form of its own."""

    @abstractmethod
    def content(self, rows: list[Any], added: Sequence[str]) -> bytes | dict[str, bytes]:
        """A file of those rows, which may come from several of its shape; or the files of a folder, by their names."""

    def records(self) -> list[dict[str, Any]] | None:
        """Flat, for a form whose values Arrow would change."""
        return None


def with_cell(record: Any, path: KeyPath, value: object) -> Any:
    """A copy. The record itself is left as it is."""
    if not path:
        return value
    changed = record.copy()
    changed[path[0]] = with_cell(record[path[0]] if len(path) > 1 else None, path[1:], value)
    return changed


def require_no_columns(added: Iterable[str], form: str) -> None:
    if names := list(added):
        raise InputError(
            f"{form} has no place for the column {listed(names)}. Export a table, without ", Option("as_input"), "."
        )
