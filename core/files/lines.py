"""Plain text, with one row a line."""

from collections.abc import Sequence
from typing import Any

from .input_file import InputFile
from .original import Original, Rewrite, require_no_columns
from .table import FileTable, from_records


def read_lines(file: InputFile) -> FileTable:
    arrow = from_records(([line] for line in file.plain_lines()), ["text"])
    return FileTable(
        file.name,
        f"one row a line, {file.encoding}",
        arrow,
        has_header=False,
        original=lambda: Lines(file, file.plain_lines()),
    )


class Lines(Original):
    shape = "lines"

    def __init__(self, file: InputFile, lines: list[str]) -> None:
        self._file, self._lines = file, lines

    def rewritten(self, rewrites: Sequence[Rewrite]) -> list[Any]:
        return [
            self._edited(self._lines[rewrite.row], *rewrite.cells.values())
            if rewrite.cells
            else self._lines[rewrite.row]
            for rewrite in rewrites
        ]

    def content(self, rows: list[Any], added: Sequence[str]) -> bytes:
        require_no_columns(added, "A file of lines")
        end = "\r\n" if "\r\n" in self._file.opening else "\n"
        return self._file.encoded("".join(line + end for line in rows))

    def _edited(self, line: str, text: str) -> str:
        return text.replace("\n", " ")
