"""Plain text, with one row a line."""

from collections.abc import Sequence
from typing import Any

from .input_file import InputFile
from .original import Original, Rewrite, require_no_columns
from .table import FileFormat, FileTable, from_records


def read_lines(file: InputFile) -> FileTable:
    """Read each line as a row of the one column `text`."""
    return FileTable(
        file.name,
        f"one row a line, {file.encoding}",
        from_records(([line] for line in file.plain_lines()), ["text"]),
        FileFormat.LINES,
        has_header=False,
        original=lambda: LinesOriginal(file, file.plain_lines()),
    )


class LinesOriginal(Original):
    """The lines of a text file, without their endings."""

    shape = "lines"

    def __init__(self, file: InputFile, lines: list[str]) -> None:
        self._file = file
        self._lines = lines

    def rewritten(self, rewrites: Sequence[Rewrite]) -> list[Any]:
        """Return a line for each row."""
        lines = []
        for rewrite in rewrites:
            line = self._lines[rewrite.row]
            if rewrite.cells:
                line = self._with_text(line, *rewrite.cells.values())
            lines.append(line)
        return lines

    def content(self, rows: list[Any], added: Sequence[str]) -> bytes:
        """Return the lines in the file's encoding, with its line ends."""
        require_no_columns(added, "A file of lines")
        line_end = self._file.line_end
        return self._file.encoded("".join(line + line_end for line in rows))

    def _with_text(self, line: str, text: str) -> str:
        """Return the line that replaces `line`, for a row whose text was edited."""
        return text.replace("\n", " ")
