"""Finds the delimiter and the quoting of delimited text from its first lines."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import dropwhile
from typing import Any, NamedTuple

from despur.core.files import limits

from .input_file import InputFile
from .layout import MOST_TITLE_ROWS, has_usual_names, ragged_labels_start, usual_width
from .names import is_usual_name
from .options import ReadOptions, one_character

_FORMAT_NAMES = {",": "CSV", "\t": "TSV"}
# The share of its lines that must be equally wide, for a file to be a table.
_EVEN_SHARE = 0.8
# The delimiters and the quotes that are found without an option. In a tie, the earlier one wins.
_DELIMITERS = ",|;\t"
_QUOTES = "\"'"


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

    def without_padding(self, lines: Iterable[str]) -> Iterator[str]:
        """Yield the lines without the spaces between a delimiter and a quote."""
        padding = re.compile(f"({re.escape(self.delimiter)}) +(?={re.escape(self.quote)})")
        return (padding.sub(r"\1", line) for line in lines)

    def _without_backslash(self, escape: re.Match[str]) -> str:
        character = escape[1]
        return character * 2 if character == self.quote else character


class _Fit(NamedTuple):
    """The table that some lines make in one dialect."""

    dialect: Dialect
    title_count: int
    width: int


def find_dialect(file: InputFile, options: ReadOptions) -> Dialect | None:
    """Return the dialect that a file's first lines show, or None for a file that is just lines of text."""
    lines = [line.rstrip("\r\n") + "\n" for line in file.sample if line.strip()]
    delimiter = one_character(options.delimiter, "delimiter")
    if delimiter == "":
        return None
    if delimiter is None and (dialect := _usual_dialect(lines)):
        return dialect
    # One bad line hides the dialect from the sniffer, so it is also asked about parts of the file.
    for part in (lines, lines[:20], lines[-20:], lines[:3], lines[:1], lines[-3:]):
        dialect = _sniff(part, delimiter)
        if dialect and (delimiter or _makes_table(dialect, lines)):
            return dialect
    is_one_named_column = lines and is_usual_name(lines[0].strip('" \n'))
    if delimiter or is_one_named_column:
        return Dialect(delimiter or ",")
    return None


def _usual_dialect(lines: list[str]) -> Dialect | None:
    """Return plain CSV or TSV, if the lines parse as that under a header of usual names."""
    if any('\\"' in line for line in lines):
        return None
    for dialect in map(Dialect, _FORMAT_NAMES):
        with suppress(csv.Error):
            records = list(dialect.records(lines, strict=True))
            if len(set(map(len, records))) == 1 and has_usual_names(records[0]):
                return dialect
    return None


def _sniff(lines: list[str], given_delimiter: str | None) -> Dialect | None:
    """Return the dialect in which the lines are rows of one width, under at most a few titles, if there is one.

    Of several delimiters, the one that leaves the fewest titles wins, then one that fits with quoting, and then the one
    that gives the most columns. Each is tried by parsing, since `csv.Sniffer` is misled by the punctuation in texts.
    """
    fits = []
    for delimiter in given_delimiter or _DELIMITERS:
        candidates = (_fit(dialect, lines) for dialect in _possible_quotings(delimiter, lines))
        fit = next(filter(None, candidates), None)
        if fit and fit.width > 1:
            fits.append(fit)
    if not fits:
        return None
    return min(fits, key=lambda fit: (fit.title_count, not fit.dialect.quote, -fit.width)).dialect


def _possible_quotings(delimiter: str, lines: list[str]) -> Iterator[Dialect]:
    """Yield a dialect for each quote that opens some cell, and last the one without quoting."""
    for quote in _QUOTES:
        dialect = Dialect(delimiter, quote)
        opens_cell = any(line.startswith(quote) or delimiter + quote in line for line in lines)
        if opens_cell or dialect.pads_before_quotes(lines):
            yield dialect
            if any(f"\\{quote}" in line for line in lines):
                yield Dialect(delimiter, quote, backslash=True)
    yield Dialect(delimiter, quote="")


def _fit(dialect: Dialect, lines: list[str]) -> _Fit | None:
    """Parse the lines strictly, and return the table that they make. Narrower records on top are its titles."""
    rows = dialect.without_padding(lines) if dialect.pads_before_quotes(lines) else lines
    try:
        widths = list(map(len, dialect.records(rows, strict=True)))
    except csv.Error:
        return None
    row_widths = list(dropwhile(lambda width: width < widths[-1], widths))
    title_count = len(widths) - len(row_widths)
    if len(set(row_widths)) != 1 or title_count > min(MOST_TITLE_ROWS, len(row_widths)):
        return None
    return _Fit(dialect, title_count, row_widths[0])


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
