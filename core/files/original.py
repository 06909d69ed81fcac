"""A file's rows as they stand in it, so that an export can differ from its input by the edit alone."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from despur.core.display import listed
from despur.core.errors import InputError, Option

KeyPath = tuple[str | int, ...]
"""The keys and list indices that lead to a value inside a record."""


@dataclass(frozen=True, eq=False)
class RecordCell:
    """A value in one record, and the way to write a new one in its place."""

    value: Any
    path: KeyPath | None
    """Where the record holds it, so that one string in it can be replaced alone. None if it is not held as it is."""
    write: Callable[[Any], dict[KeyPath, Any]]
    """Takes a whole new value, and returns the changes to the record that store it."""


class Leaf(NamedTuple):
    """One string inside a nested cell, such as the content of a message."""

    text: str
    path: KeyPath | None
    """Where it is inside its cell. None for what is read but cannot be edited, such as a tool call."""
    prefix: str = ""
    """What stands before the text in the same string."""


class Source(NamedTuple):
    """A row's text, and the leaves of its record that it was joined from."""

    text: str
    cell: RecordCell
    leaves: Sequence[Leaf]
    item: KeyPath = ()
    """The index of the text, where the cell lists several."""
    beside: Sequence[RecordCell] = ()
    """Cells that go with this one: lists that have an item for each of its items, or further parts of a prompt."""
    holds_prompt: bool = False
    """Whether the cell has the prompt in it too, before the answer."""


@dataclass(frozen=True)
class Rewrite:
    """One row to write: a record of the file, and the changes to it."""

    row: int
    cells: Mapping[KeyPath, Any]
    """The new values, or None for an empty cell. In a format without keys, a path is the column's index."""
    added: Mapping[str, object]
    """The row's value in each added column."""


class Original(ABC):
    """The rows of one file as they stand in it. Each format that can be written back has a subclass."""

    suffixes: tuple[str, ...] = ()
    """The endings that a file of this format may have, among those that name a format."""
    shape: Hashable = None
    """Equal for files whose rows can be written into one file."""

    @abstractmethod
    def rewritten(self, rewrites: Sequence[Rewrite]) -> list[Any]:
        """Return the rows with their changes, in whatever form `content` takes."""

    @abstractmethod
    def content(self, rows: list[Any], added: Sequence[str]) -> bytes | dict[str, bytes]:
        """Return a file of the rows, or for a folder each file by its name.

        The rows may come from several files of the same `shape`. `added` names the added columns.
        """

    def records(self) -> list[dict[str, Any]] | None:
        """Return each row's exact values by flattened key, for a format whose values Arrow would change."""
        return None


def with_cell(record: Any, path: KeyPath, value: object) -> Any:
    """Return a copy of nested dicts and lists with a new value at the path."""
    if not path:
        return value
    key, rest = path[0], path[1:]
    changed = record.copy()
    changed[key] = with_cell(record[key], rest, value) if rest else value
    return changed


def require_no_columns(added: Iterable[str], form: str) -> None:
    """Raise if columns are to be added to a format that has none. `form` is the subject of the message."""
    if names := list(added):
        raise InputError(
            f"{form} has no place for the column {listed(names)}. Export a table, without ", Option("as_input"), "."
        )
