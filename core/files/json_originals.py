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


def keyed(value: Any) -> dict[str, Any]:
    if isinstance(value, list):
        return {f"column{number}": cell for number, cell in enumerate(value, 1)}
    return value if isinstance(value, dict) else {"text": value}


def flattened(record: dict[str, Any], prefix: str = "", path: KeyPath = ()) -> Iterator[tuple[str, KeyPath, Any]]:
    for key, value in record.items():
        if isinstance(value, dict) and value:
            yield from flattened(value, f"{prefix}{key}.", (*path, key))
        else:
            yield f"{prefix}{key}".encode(errors="replace").decode(), (*path, key), value


def dumped(value: Any, **layout: Any) -> str:
    """Half of a surrogate pair can be spelled in JSON, and not in UTF-8."""
    return (
        json.dumps(value, **{"ensure_ascii": False, "default": str, **layout})
        .encode(errors="backslashreplace")
        .decode()
    )


class _Json(Original):
    def __init__(self, file: InputFile, values: list[Any]) -> None:
        self._file, self._values = file, values
        self._escapes = file.opening.isascii() and "\\u" in file.opening

    def records(self) -> list[dict[str, Any]]:
        return [{key: cell for key, _, cell in flattened(keyed(value))} for value in self._values]

    def _changed(self, rewrite: Rewrite) -> Any:
        value = self._values[rewrite.row]
        for path, text in rewrite.cells.items():
            value = with_cell(value, _in_value(value, path, text), text)
        if isinstance(value, dict):
            return value | dict(rewrite.added)
        require_no_columns(rewrite.added, "A row without keys")
        return value


class JsonLines(_Json):
    suffixes, shape = (".jsonl", ".json"), "JSON Lines"

    def __init__(self, file: InputFile, lines: list[tuple[str, Any]]) -> None:
        super().__init__(file, [value for _, value in lines])
        self._lines, self._end = [line.rstrip("\r\n") for line, _ in lines], "\r\n" if "\r\n" in file.opening else "\n"

    def rewritten(self, rewrites: Sequence[Rewrite]) -> list[Any]:
        return [
            self._line(rewrite) if rewrite.cells or rewrite.added else self._lines[rewrite.row] for rewrite in rewrites
        ]

    def content(self, rows: list[Any], added: Sequence[str]) -> bytes:
        return self._file.encoded("".join(line + self._end for line in rows))

    def _line(self, rewrite: Rewrite) -> str:
        """Only the changed strings are written anew, so that spacing and numbers such as 1.10 stay as they were."""
        line, value, whole = self._lines[rewrite.row], self._values[rewrite.row], self._changed(rewrite)
        for path, text in rewrite.cells.items():
            value = with_cell(value, _in_value(value, path, text), text)
            new, wanted = dumped(text, ensure_ascii=self._escapes), repr(value)
            tries = (
                line[: own.start()] + new + line[own.end() :] for own in _STRING.finditer(line) if isinstance(text, str)
            )
            line = next((own for own in tries if repr(json.loads(own, strict=False)) == wanted), dumped(value))
        if not rewrite.added:
            return line
        return (
            f"{line.rstrip()[:-1]}, {dumped(dict(rewrite.added))[1:]}"
            if value.keys().isdisjoint(rewrite.added)
            else dumped(whole)
        )


class JsonFile(_Json):
    suffixes = (".json",)

    def __init__(self, file: InputFile, document: Document) -> None:
        super().__init__(file, document.rows)
        self._document, self.shape = document, "JSON" if file.opening.lstrip().startswith("[") else file.path

    def rewritten(self, rewrites: Sequence[Rewrite]) -> list[Any]:
        return [(rewrite.row, self._changed(rewrite)) for rewrite in rewrites]

    def content(self, rows: list[Any], added: Sequence[str]) -> bytes:
        indent = re.match(r"\s*[\[{]\r?\n([ \t]*)", self._file.opening)
        text = dumped(self._document.rebuilt(rows), ensure_ascii=self._escapes, indent=indent and indent[1])
        return self._file.encoded(f"{text}\n")


def _in_value(value: Any, path: KeyPath, new: Any) -> KeyPath:
    """A list of one was read as its item, and stays a list."""
    place = _place(value, path)
    with suppress(LookupError, TypeError):
        if isinstance(new, str) and isinstance(old := reduce(getitem, place, value), list) and len(old) == 1:
            return (*place, 0)
    return place


def _place(value: Any, path: KeyPath) -> KeyPath:
    """A path starts with a column's name, which stands for nested keys in any letter case, or for a place in a list."""
    name = str(path[0])
    if not isinstance(value, dict):
        return (int(name.removeprefix("column")) - 1, *path[1:]) if isinstance(value, list) else ()
    found = sorted(
        (key != name, at, own)
        for at, (key, own, _) in enumerate(flattened(value))
        if key.strip().casefold() == name.strip().casefold()
    )
    return (*(found[0][2] if found else [name]), *path[1:])
