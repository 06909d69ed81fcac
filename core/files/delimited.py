"""Delimited text, such as CSV. Arrow reads a clean file, and a strict parse of every line reads any other."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import IO, Any

from despur.core.display import spreadsheet_text
from despur.core.errors import InputError, Option
from despur.core.files import limits

from .cells import is_number, label_key
from .clean import clean_delimited
from .delimited_original import DelimitedOriginal
from .dialects import Dialect
from .input_file import InputFile
from .json_cells import csv_text, values_of
from .layout import BadLine, Cells, Layout, count_filled, find_layout
from .names import are_column_names
from .options import ReadOptions, one_character
from .original import KeyPath, Original
from .table import BATCH_ROWS, FileFormat, FileTable, from_records

_LINE_END = re.compile(r"\r\n?|\n")


def is_table(file: InputFile, dialect: Dialect, is_label: Callable[[str], bool]) -> bool:
    """Return whether a further file is a table, and not just sentences with commas in them.

    Sentences have no header, and no column of labels or ids.
    """
    records = [record for record in dialect.records(file.sample, strict=False) if count_filled(record)]
    layout = find_layout(file.name, records, has_header=None)
    if layout.header or are_column_names(records[0]):
        return len(layout.header or records[0]) > 1
    labelled_rows = sum(len(record) > 1 and any(map(is_label, record)) for record in records)
    has_labels = labelled_rows >= len(records) / 2
    body = records[len(layout.titles) :]
    has_ids = any(all(is_number(record[end].strip()) for record in body) for end in (0, -1))
    # In a sentence, a comma has a space after it.
    spaced_cells = sum(cell.startswith(" ") for record in records for cell in record[1:])
    has_categories = bool(layout.categories) and spaced_cells < len(records) / 2 and layout.width > 1
    return dialect.delimiter == "\t" or has_labels or has_ids or has_categories


def read_delimited(file: InputFile, sniffed: Dialect, options: ReadOptions) -> FileTable:
    """Read a file in the sniffed dialect, or with other quoting if only that fits every line.

    Quoting may first matter deep in the file, beyond the lines that were sniffed.
    """
    given_quote = one_character(options.quote, "quote")
    if given_quote == sniffed.delimiter:
        raise InputError(Option("quote"), " and ", Option("delimiter"), " cannot be the same character.")
    every_line = replace(options, skip_bad_lines=False)
    errors = []
    for dialect in _dialects_to_try(sniffed, given_quote):
        # Without quoting, a quoted text of several lines would pass for short rows.
        refuses_short_rows = given_quote is None and not dialect.quote
        try:
            return _read(file, dialect, every_line, refuses_short_rows)
        except BadLine as error:
            errors.append(error)
    if not options.skip_bad_lines:
        raise errors[0]
    quote = sniffed.quote if given_quote is None else given_quote
    return _read(file, Dialect(sniffed.delimiter, quote), options, refuses_short_rows=False)


def write_delimited(table: Any, stream: IO[bytes], delimiter: str, spreadsheet: bool = False) -> None:
    """Write an Arrow table under a header. For a `spreadsheet`, no cell is left to be taken for a formula."""
    header = _as_lines([table.column_names], delimiter, spreadsheet)
    # The byte-order mark tells Excel that the file is UTF-8.
    stream.write(header.encode("utf-8-sig" if spreadsheet else "utf-8"))
    for batch in table.to_batches(BATCH_ROWS):
        columns = [values_of(batch, name) for name in table.column_names]
        lines = _as_lines(zip(*columns, strict=True), delimiter, spreadsheet)
        stream.write(lines.encode(errors="replace"))


def _as_lines(rows: Iterable[Iterable[object]], delimiter: str, spreadsheet: bool) -> str:
    as_text = _spreadsheet_cell if spreadsheet else csv_text
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerows(map(as_text, row) for row in rows)
    return buffer.getvalue()


def _spreadsheet_cell(value: object) -> str:
    text = csv_text(value)
    return text if is_number(text) else spreadsheet_text(text)


def _dialects_to_try(sniffed: Dialect, given_quote: str | None) -> list[Dialect]:
    """Return the sniffed delimiter with each quoting that the file may have, the likeliest first."""
    quotes = [sniffed.quote or '"', '"', ""] if given_quote is None else [given_quote]
    dialects = []
    for quote in dict.fromkeys(quotes):
        dialects.append(Dialect(sniffed.delimiter, quote))
        if quote and sniffed.backslash:
            dialects.append(Dialect(sniffed.delimiter, quote, backslash=True))
    return dialects


def _read(file: InputFile, dialect: Dialect, options: ReadOptions, refuses_short_rows: bool) -> FileTable:
    """Read the whole file in one dialect. Raise `BadLine` at the first line that does not fit."""
    layout, rows = _parse(file, file.lines(), dialect, options, refuses_short_rows)
    arrow = None
    if not (dialect.backslash or dialect.pads_before_quotes(file.sample)):
        is_suspect = partial(_swallowed_row_widths, dialect=dialect, layout=layout)
        arrow = clean_delimited(file, dialect.delimiter, dialect.quote, layout, is_suspect)
    if arrow is None:
        arrow = from_records(rows, layout.names)
    table = FileTable(
        file.name,
        f"{dialect.describe()}, {file.encoding}, {'with a' if layout.header else 'no'} header",
        arrow,
        FileFormat.DELIMITED,
        layout.notes,
        has_header=layout.header is not None,
        original=partial(_original, file, dialect, options, refuses_short_rows),
    )
    table.paths = {name: partial(_column_path, index) for index, name in enumerate(table.columns)}
    if layout.labels_from is not None:
        table.label_columns = tuple(table.columns[layout.labels_from :])
    table.dialect = {"delimiter": dialect.delimiter, "quote": dialect.quote, "header": table.has_header}
    return table


def _column_path(column: int, row: int) -> KeyPath:
    return (column,)


def _parse(
    file: InputFile,
    lines: Iterable[str],
    dialect: Dialect,
    options: ReadOptions,
    refuses_short_rows: bool,
    on_record: Callable[[], None] | None = None,
) -> tuple[Layout, Iterable[Cells]]:
    """Return the layout, and a lazy strict parse of the rows. `on_record` is called after each record, row or not."""
    sample = file.sample
    if dialect.pads_before_quotes(sample):
        lines = dialect.without_padding(lines)
        sample = list(dialect.without_padding(sample))
    layout = find_layout(file.name, dialect.records(sample, strict=False), options.header)
    records = _numbered_records(lines, dialect, layout, on_record)
    if layout.width > 1:
        return layout, layout.body(records, options, refuses_short_rows)
    # With one column, an empty line is a row with an empty text.
    rows = ([dialect.delimiter.join(record)] for _, record in records)
    return layout, rows if layout.header is None else islice(rows, 1, None)


def _original(file: InputFile, dialect: Dialect, options: ReadOptions, refuses_short_rows: bool) -> Original:
    """Parse the file again in the same way, and keep the text behind each record."""
    pending_lines: list[str] = []
    raw_records: list[str] = []

    def kept_lines() -> Iterator[str]:
        for line in file.lines():
            pending_lines.append(line)
            yield line

    def end_record() -> None:
        raw_records.append("".join(pending_lines))
        pending_lines.clear()

    layout, rows = _parse(file, kept_lines(), dialect, options, refuses_short_rows, end_record)
    # The parse is lazy, so when it yields a row, that row's record is the last one kept.
    row_records = [len(raw_records) - 1 for _ in rows]

    blank = f"{dialect.delimiter} \r\n"
    filled_above = [index for index in range(row_records[0]) if raw_records[index].strip(blank)]
    below_titles = filled_above[len(layout.titles) :]
    head = "".join(raw_records[: below_titles[0] + 1]) if layout.header else ""
    under_header = [raw_records[index] for index in below_titles[1 : 1 + layout.under_header]]
    raw_rows = [raw_records[index] for index in row_records]
    return DelimitedOriginal(file, dialect, [head, *under_header], raw_rows, layout.width)


def _numbered_records(
    lines: Iterable[str], dialect: Dialect, layout: Layout, on_record: Callable[[], None] | None
) -> Iterator[tuple[int, Cells]]:
    """Yield each record with the number of its first line. Raise `BadLine` where a quote swallows other rows."""
    reader = dialect.records(lines, strict=True)
    number = 1
    try:
        for record in reader:
            if reader.line_num > number and (widths := _swallowed_row_widths(record, dialect, layout)):
                if set(widths) == {layout.width}:
                    raise _unclosed_quote(number, dialect, layout)
                layout.notes.append(f"Lines {number:,} to {reader.line_num:,} are one quoted text, but look like rows.")
            if on_record:
                on_record()
            yield number, record
            number = reader.line_num + 1
    except csv.Error as error:
        # The csv module has one type of error, so only its message tells this cause.
        if "field limit" in str(error):
            raise limits.row_too_long(f"The quoted text that starts on line {number:,} of {layout.file_name}") from None
        raise _unclosed_quote(number, dialect, layout) from None


def _unclosed_quote(number: int, dialect: Dialect, layout: Layout) -> BadLine:
    """Return the error for a line with a stray quote."""
    return BadLine(
        f"Line {number:,} of {layout.file_name} has a {dialect.quote} that is not closed where its cell ends, "
        "and would swallow what follows. Double or remove it, or add ",
        Option("quote", "none"),
        ".",
    )


def _swallowed_row_widths(record: Cells, dialect: Dialect, layout: Layout) -> list[int]:
    """Return the width of each line of a record, if every line looks like a row. Otherwise return none.

    Two stray quotes make valid CSV, in which one cell holds all the rows between them. It shows when each line has
    enough cells, and a label where the table has its labels.
    """
    multiline_column = next((index for index, cell in enumerate(record) if _LINE_END.search(cell)), 0)
    lines = _LINE_END.split(dialect.delimiter.join(record))
    rows = [line.split(dialect.delimiter) for line in lines if line.strip()]
    # The text may hold delimiters, so the columns after it are counted from the end.
    categories = {
        index if index < multiline_column else index - layout.width: keys
        for index, keys in layout.categories.items()
        if index != multiline_column
    }

    def is_row(cells: Cells) -> bool:
        return len(cells) >= layout.width and any(label_key(cells[index]) in keys for index, keys in categories.items())

    return list(map(len, rows)) if len(rows) > 1 and all(map(is_row, rows)) else []
