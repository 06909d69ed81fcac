"""Delimited rows as they stand in their file. Only an edited cell is written anew."""

import re
from collections.abc import Sequence
from typing import Any

from .dialects import Dialect
from .input_file import InputFile
from .json_cells import csv_text
from .original import Original, Rewrite

_FINAL_LINE_END = re.compile(r"\r?\n\Z|\r\Z")


class DelimitedOriginal(Original):
    """The raw text of each row of a delimited file, and of its header."""

    def __init__(self, file: InputFile, dialect: Dialect, heads: list[str], rows: list[str], width: int) -> None:
        """Keep the text. `heads` has all up to the header's line end, and then each row that describes the columns."""
        self._file = file
        self._dialect = dialect
        self._heads = heads
        self._rows = rows
        self._width = width
        line_end = _FINAL_LINE_END.search(heads[0] or rows[0])
        self._line_end = line_end[0] if line_end else "\n"
        self._raw_cell = _raw_cell_pattern(dialect, dialect.pads_before_quotes(file.sample))
        self.suffixes = (".tsv", ".csv") if dialect.delimiter == "\t" else (".csv",)
        self.shape = (dialect, width, heads[0].strip())

    def rewritten(self, rewrites: Sequence[Rewrite]) -> list[Any]:
        """Return the text of each row, without its line end."""
        return list(map(self._rewritten_line, rewrites))

    def content(self, rows: list[Any], added: Sequence[str]) -> bytes:
        """Return the rows under the file's own titles and header, which gains the names of the added columns."""
        head = "".join(self._heads)
        if added and head:
            head = self._head_with_columns(added)
        return self._file.encoded(head + "".join(line + self._line_end for line in rows))

    def _head_with_columns(self, added: Sequence[str]) -> str:
        """Return the header with more names. The two rows that Qualtrics puts under it get a question and an id."""
        names = list(map(self._quoted, added))
        import_ids = [self._quoted(f'{{"ImportId":"{name}"}}') for name in added]
        lines = []
        for line, cells in zip(self._heads, [names, names, import_ids], strict=False):
            lines.append(self._dialect.delimiter.join([line.rstrip("\r\n"), *cells]) + self._line_end)
        return "".join(lines)

    def _rewritten_line(self, rewrite: Rewrite) -> str:
        """Return one row with its changed and added cells."""
        line = _FINAL_LINE_END.sub("", self._rows[rewrite.row])
        if not (rewrite.cells or rewrite.added):
            return line
        cells = self._raw_cells(line)
        cells += [""] * (self._width - len(cells))
        for (column,), text in rewrite.cells.items():
            cells[int(column)] = self._quoted(text or "", old_cell=cells[int(column)])
        added = [self._quoted(csv_text(value)) for value in rewrite.added.values()]
        line = self._dialect.delimiter.join([*cells[: self._width], *added, *cells[self._width :]])
        # Other programs skip an empty line, so a lone empty cell is quoted.
        return line or self._dialect.quote * 2

    def _raw_cells(self, line: str) -> list[str]:
        """Split a line into its cells, each with its quotes and escapes as they stand."""
        if line.startswith(self._dialect.delimiter):
            # The pattern is matched with a stand-in for the empty first cell.
            return ["", *self._raw_cell.findall(f"x{line}")[1:]]
        return self._raw_cell.findall(line)

    def _quoted(self, text: str, old_cell: str = "") -> str:
        """Return a text as a raw cell, which is quoted if it has to be or if the cell that it replaces was."""
        quote = self._dialect.quote
        separators = f"[{re.escape(self._dialect.delimiter)}\r\n]"
        if not quote:
            return re.sub(separators, " ", text)
        was_quoted = old_cell.lstrip(" ").startswith(quote)
        gains_quote = quote in text and quote not in old_cell
        if not (was_quoted or gains_quote or text.startswith(quote) or re.search(separators, text)):
            return text
        if self._dialect.backslash:
            escaped = text.replace("\\", "\\\\").replace(quote, f"\\{quote}")
        else:
            escaped = text.replace(quote, quote * 2)
        return f"{quote}{escaped}{quote}"


def _raw_cell_pattern(dialect: Dialect, is_padded: bool) -> re.Pattern[str]:
    """Return a pattern whose one group is a cell as it stands in a line."""
    quote = re.escape(dialect.quote)
    delimiter = re.escape(dialect.delimiter)
    cell = f"[^{delimiter}]*"
    if dialect.quote:
        escape = r"\\.|" if dialect.backslash else ""
        padding = " *" if is_padded else ""
        quoted_cell = rf"{padding}{quote}(?:{escape}[^{quote}]|{quote}{quote})*{quote}(?={delimiter}|\Z)"
        cell = f"{quoted_cell}|{cell}"
    return re.compile(rf"(?:\A|{delimiter})({cell})", re.DOTALL)
