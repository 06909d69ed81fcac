"""Finds the delimiter and the quoting of delimited text from its first lines."""

import csv
import re
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from despur.core.files import limits

from .input_file import InputFile
from .layout import MOST_TITLE_ROWS, has_usual_names, ragged_labels_start, usual_width
from .names import is_usual_name
from .options import ReadOptions, one_character

_FORMAT_NAMES = {",": "CSV", "\t": "TSV"}
# The share of its lines that must be equally wide, for a file to be a table.
_EVEN_SHARE = 0.8
_OFFLINE: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "threads": 1,
}


@dataclass(frozen=True)
class Dialect:
    """How a file of delimited text separates and quotes its cells."""

    delimiter: str
    quote: str = '"'
    """Empty if no cell is quoted."""
    backslash: bool = False
    """Whether a quote inside a cell has a backslash before it, and is not doubled."""

    def records(self, lines: Iterable[str], strict: bool) -> Any:
        """Return a `csv.reader` of the lines. A `strict` one raises `csv.Error` on a quote that is out of place."""
        csv.field_size_limit(limits.ROW_SIZE)
        if self.backslash:
            # The reader's own `escapechar` would also drop a backslash before any other character.
            escape = re.compile(rf"\\([\\{re.escape(self.quote)}])")
            lines = (escape.sub(self._without_backslash, line) for line in lines)
        quoting: Any = csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE
        return csv.reader(lines, delimiter=self.delimiter, quotechar=self.quote or None, quoting=quoting, strict=strict)

    def describe(self) -> str:
        """Return the dialect in words, such as 'TSV, no quoting'."""
        name = _FORMAT_NAMES.get(self.delimiter, f"delimited by {self.delimiter!r}")
        if self.quote == '"':
            return name
        return f"{name}, quoted by {self.quote}" if self.quote else f"{name}, no quoting"

    def pads_before_quotes(self, sample: list[str]) -> bool:
        """Return whether the lines have a space before each opening quote, as people type: `1, "hello, world"`."""
        if not self.quote or not any(f"{self.delimiter} {self.quote}" in line for line in sample):
            return False
        all_are_spaced = all(f"{self.delimiter} " in line for line in sample if line.strip())
        # A quote at the very end of a line closes a cell.
        has_unpadded_quote = any(self.delimiter + self.quote in line[:-3] for line in sample)
        return all_are_spaced and not has_unpadded_quote

    def _without_backslash(self, escape: re.Match[str]) -> str:
        character = escape[1]
        return character * 2 if character == self.quote else character


def find_dialect(file: InputFile, options: ReadOptions) -> Dialect | None:
    """Return the dialect that a file's first lines show, or None for a file that is just lines of text."""
    lines = [line.rstrip("\r\n") + "\n" for line in file.sample if line.strip()]
    delimiter = one_character(options.delimiter, "delimiter")
    if delimiter == "":
        return None
    if delimiter is None and (dialect := _usual_dialect(lines)):
        return dialect
    # One bad line hides the dialect from the sniffer, so it is also asked about parts of the file.
    for part in (lines, lines[:20], lines[-20:], lines[:3], lines[:1]):
        dialect = _sniff("".join(part), delimiter) if part else None
        if dialect and (delimiter or _makes_table(dialect, lines)):
            return dialect
    is_one_named_column = lines and is_usual_name(lines[0].strip('" \n'))
    if delimiter or is_one_named_column:
        return Dialect(delimiter or ",")
    return None


def _usual_dialect(lines: list[str]) -> Dialect | None:
    """Return plain CSV or TSV, if the lines parse as that under a header of usual names. It spares sniffing."""
    if any('\\"' in line for line in lines):
        return None
    for dialect in map(Dialect, _FORMAT_NAMES):
        with suppress(csv.Error):
            records = list(dialect.records(lines, strict=True))
            if len(set(map(len, records))) == 1 and has_usual_names(records[0]):
                return dialect
    return None


def _sniff(sample: str, delimiter: str | None) -> Dialect | None:
    """Return the dialect in which DuckDB reads the sample as several columns, if there is one."""
    import duckdb

    given = "" if delimiter is None else ", delim = $delimiter"
    query = (
        f"select Delimiter, Quote, Escape, len(Columns) from sniff_csv($path, all_varchar = true, comment = ''{given})"
    )
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config=_OFFLINE) as database:
        path = Path(folder, "sample.csv")
        path.write_text(sample, "utf-8", errors="replace")
        parameters = {"path": str(path)}
        if delimiter is not None:
            parameters["delimiter"] = delimiter
        try:
            [(sniffed_delimiter, quote, escape, width)] = database.execute(query, parameters).fetchall()
        except duckdb.Error:
            return None
    if width < 2:
        return None
    return Dialect(sniffed_delimiter, quote if len(quote) == 1 else "", backslash=escape == "\\")


def _makes_table(dialect: Dialect, lines: list[str]) -> bool:
    """Return whether the delimiter, with quoting or without, gives a header, lists of labels or rows of one width."""
    for quote in (dialect.quote or '"', ""):
        records = list(Dialect(dialect.delimiter, quote).records(lines, strict=False))
        if any(map(has_usual_names, records[:MOST_TITLE_ROWS])) or ragged_labels_start(records):
            return True
        width = usual_width(records)
        even_rows = sum(len(record) == width for record in records)
        if width > 1 and even_rows >= _EVEN_SHARE * len(records) - 1:
            return True
    return False
