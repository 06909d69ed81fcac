"""Delimited rows as they stand in their file. Only an edited cell is written anew."""

import re
from collections.abc import Sequence
from typing import Any

from .input_file import InputFile
from .json_cells import written
from .original import Original, Rewrite


class DelimitedOriginal(Original):
    def __init__(
        self,
        file: InputFile,
        dialect: tuple[str, str, bool],
        heads: list[str],
        rows: list[str],
        width: int,
        padded: bool,
    ) -> None:
        """`heads` is all that stands above the rows, up to the header's line end, and then each row under that."""
        self._file, self._heads, self._rows, self._width, head = file, heads, rows, width, heads[0]
        self._delimiter, self._quote, self._backslash = delimiter, quote, backslash = dialect
        self._end = own[0] if (own := re.search(r"\r?\n\Z|\r\Z", head or rows[0])) else "\n"
        self.suffixes = (".tsv", ".csv") if delimiter == "\t" else (".csv",)
        self.shape = delimiter, quote, backslash, width, head.strip()
        mark, gap = re.escape(quote), re.escape(delimiter)
        escaped, padding = r"\\.|" * backslash, " *" * padded
        quoted = rf"{padding}{mark}(?:{escaped}[^{mark}]|{mark}{mark})*{mark}(?={gap}|\Z)|"
        self._cell = re.compile(rf"(?:\A|{gap})({quoted * bool(quote)}[^{gap}]*)", re.DOTALL)

    def rewritten(self, rewrites: Sequence[Rewrite]) -> list[Any]:
        return list(map(self._line, rewrites))

    def content(self, rows: list[Any], added: Sequence[str]) -> bytes:
        head = "".join(self._heads)
        if added and head:
            names = list(map(self._written, added))
            cells = [names, names, [self._written(f'{{"ImportId":"{name}"}}') for name in added]]
            lines = zip(self._heads, cells, strict=False)
            head = "".join(self._delimiter.join([line.rstrip("\r\n"), *more]) + self._end for line, more in lines)
        return self._file.encoded(head + "".join(line + self._end for line in rows))

    def _line(self, rewrite: Rewrite) -> str:
        line = re.sub(r"\r?\n\Z|\r\Z", "", self._rows[rewrite.row])
        if not (rewrite.cells or rewrite.added):
            return line
        cells = (
            self._cell.findall(line)
            if not line.startswith(self._delimiter)
            else ["", *self._cell.findall(f"x{line}")[1:]]
        )
        cells += [""] * (self._width - len(cells))
        for (column,), text in rewrite.cells.items():
            cells[int(column)] = self._written(text or "", cells[int(column)])
        added = [self._written(written(value)) for value in rewrite.added.values()]
        return self._delimiter.join([*cells[: self._width], *added, *cells[self._width :]]) or self._quote * 2

    def _written(self, text: str, before: str = "") -> str:
        quote, breaks = self._quote, f"[{re.escape(self._delimiter)}\r\n]"
        if not quote:
            return re.sub(breaks, " ", text)
        is_quoted = (
            before.lstrip(" ").startswith(quote) or text.startswith(quote) or (quote in text and quote not in before)
        )
        if not (is_quoted or re.search(breaks, text)):
            return text
        inner = (
            text.replace("\\", "\\\\").replace(quote, f"\\{quote}")
            if self._backslash
            else text.replace(quote, quote * 2)
        )
        return f"{quote}{inner}{quote}"
