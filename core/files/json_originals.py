"""JSON rows as they stand in their file, and their keys as columns."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import Any

from .input_file import InputFile
from .json_documents import Document
from .original import KeyPath, Original, Rewrite, require_no_columns, with_cell

_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_FIRST_INDENT = re.compile(r"\s*[\[{]\r?\n([ \t]*)")


def as_record(value: Any) -> dict[str, Any]:
    """Return a row with a name for each cell. A list has `column1` and so on, and a lone value is the `text`."""
    if isinstance(value, list):
        return {f"column{number}": cell for number, cell in enumerate(value, 1)}
    return value if isinstance(value, dict) else {"text": value}


def flattened(record: dict[str, Any], prefix: str = "", path: KeyPath = ()) -> Iterator[tuple[str, KeyPath, Any]]:
    """Yield the dotted name, the path and the value of each cell in nested objects. A list is one cell."""
    for key, value in record.items():
        if isinstance(value, dict) and value:
            yield from flattened(value, f"{prefix}{key}.", (*path, key))
        else:
            name = f"{prefix}{key}".encode(errors="replace").decode()
            yield name, (*path, key), value


def json_text(value: Any, ensure_ascii: bool = False, indent: str | None = None) -> str:
    """Return a value as JSON. Half of a surrogate pair is escaped, since UTF-8 cannot hold it."""
    text = json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, default=str)
    return text.encode(errors="backslashreplace").decode()


class _JsonOriginal(Original):
    """The parsed rows of a JSON file."""

    def __init__(self, file: InputFile, rows: list[Any]) -> None:
        self._file = file
        self._rows = rows
        self._escapes_unicode = file.opening.isascii() and "\\u" in file.opening

    def records(self) -> list[dict[str, Any]]:
        """Return each row's exact values, by dotted name."""
        return [{name: cell for name, _, cell in flattened(as_record(row))} for row in self._rows]

    def _rewritten_row(self, rewrite: Rewrite) -> Any:
        """Return a parsed row with its changed and added cells."""
        row = self._rows[rewrite.row]
        for path, value in rewrite.cells.items():
            row = _with_value(row, path, value)
        if isinstance(row, dict):
            return row | dict(rewrite.added)
        require_no_columns(rewrite.added, "A row without keys")
        return row


class JsonLinesOriginal(_JsonOriginal):
    """The lines of a JSON Lines file, each with its parsed value."""

    suffixes = (".jsonl", ".json")
    shape = "JSON Lines"

    def __init__(self, file: InputFile, lines: list[tuple[str, Any]]) -> None:
        super().__init__(file, [row for _, row in lines])
        self._lines = [line.rstrip("\r\n") for line, _ in lines]

    def rewritten(self, rewrites: Sequence[Rewrite]) -> list[Any]:
        """Return a line for each row."""
        return list(map(self._rewritten_line, rewrites))

    def content(self, rows: list[Any], added: Sequence[str]) -> bytes:
        """Return the lines in the file's encoding, with its line ends."""
        line_end = self._file.line_end
        return self._file.encoded("".join(line + line_end for line in rows))

    def _rewritten_line(self, rewrite: Rewrite) -> str:
        """Return a line in which only the changes are written anew, so that spacing and numbers such as 1.10 stay."""
        line = self._lines[rewrite.row]
        if not (rewrite.cells or rewrite.added):
            return line
        whole_row = self._rewritten_row(rewrite)
        row = self._rows[rewrite.row]
        for path, value in rewrite.cells.items():
            row = _with_value(row, path, value)
            line = self._with_one_string_replaced(line, value, row) or json_text(row)
        if not rewrite.added:
            return line
        if not row.keys().isdisjoint(rewrite.added):
            return json_text(whole_row)
        # The added keys go inside the line's closing brace.
        return f"{line.rstrip()[:-1]}, {json_text(dict(rewrite.added))[1:]}"

    def _with_one_string_replaced(self, line: str, value: Any, wanted_row: Any) -> str | None:
        """Try the value in place of each string of the line, and return the line that parses as the wanted row."""
        if not isinstance(value, str):
            return None
        literal = json_text(value, self._escapes_unicode)
        # Unlike ==, repr tells 1 from 1.0 and takes NaN for itself.
        wanted = repr(wanted_row)
        for match in _STRING.finditer(line):
            candidate = line[: match.start()] + literal + line[match.end() :]
            if repr(json.loads(candidate, strict=False)) == wanted:
                return candidate
        return None


class JsonDocumentOriginal(_JsonOriginal):
    """The rows of one JSON document, and the layout that they are put back into."""

    suffixes = (".json",)

    def __init__(self, file: InputFile, document: Document) -> None:
        super().__init__(file, document.rows)
        self._document = document
        # Only plain lists of rows can be joined with those of another file.
        self.shape = "JSON" if file.opening.lstrip().startswith("[") else file.path

    def rewritten(self, rewrites: Sequence[Rewrite]) -> list[Any]:
        """Return each parsed row with the index that it had."""
        return [(rewrite.row, self._rewritten_row(rewrite)) for rewrite in rewrites]

    def content(self, rows: list[Any], added: Sequence[str]) -> bytes:
        """Return the document in the file's layout, indentation and encoding."""
        match = _FIRST_INDENT.match(self._file.opening)
        text = json_text(self._document.rebuild(rows), self._escapes_unicode, indent=match[1] if match else None)
        return self._file.encoded(f"{text}\n")


def _with_value(row: Any, column_path: KeyPath, value: Any) -> Any:
    """Return a copy of a parsed row with a new value. A list of one was read as its item, and stays a list."""
    path = _path_in_row(row, column_path)
    with suppress(LookupError, TypeError):
        old_value = reduce(getitem, path, row)
        if isinstance(value, str) and isinstance(old_value, list) and len(old_value) == 1:
            path = (*path, 0)
    return with_cell(row, path, value)


def _path_in_row(row: Any, column_path: KeyPath) -> KeyPath:
    """Return the keys and indices behind a path that starts with a column's name.

    The name stands for nested keys in any letter case, or for an index if the row is a list.
    """
    column = str(column_path[0])
    rest = column_path[1:]
    if isinstance(row, list):
        return (int(column.removeprefix("column")) - 1, *rest)
    if not isinstance(row, dict):
        return ()
    folded = column.strip().casefold()
    matches = [(name, path) for name, path, _ in flattened(row) if name.strip().casefold() == folded]
    if not matches:
        return (column, *rest)
    path = next((path for name, path in matches if name == column), matches[0][1])
    return (*path, *rest)
