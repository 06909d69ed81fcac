"""Delimited text. DuckDB names the dialect. Arrow reads a clean file, and a strict parse of every line any other."""

import csv
import io
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

from despur.core.display import spreadsheet_text
from despur.core.errors import InputError, Option
from despur.core.files import limits

from .cells import is_number, label_key
from .clean import clean_delimited
from .delimited_original import DelimitedOriginal
from .input_file import InputFile
from .json_cells import values_of, written
from .layout import BadLine, Layout, Record, filled, find_layout, ragged_labels_start, usual_width
from .names import are_column_names, is_known
from .options import ReadOptions, one_character
from .original import KeyPath, Original
from .table import FileTable, from_records

_FORMS = {",": "CSV", "\t": "TSV"}
_LINE_END = re.compile(r"\r\n?|\n")
_OFFLINE: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "threads": 1,
}


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str = '"'
    backslash: bool = False

    def records(self, lines: Iterable[str], strict: bool) -> Any:
        csv.field_size_limit(limits.ROW_SIZE)
        if self.backslash:
            escape = re.compile(rf"\\([\\{re.escape(self.quote)}])")
            lines = (escape.sub(lambda match: match[1] * (1 + (match[1] == self.quote)), line) for line in lines)
        quoting: Any = csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE
        return csv.reader(lines, delimiter=self.delimiter, quotechar=self.quote or None, quoting=quoting, strict=strict)

    def describe(self) -> str:
        form = _FORMS.get(self.delimiter, f"delimited by {self.delimiter!r}")
        return form if self.quote == '"' else f"{form}, quoted by {self.quote}" if self.quote else f"{form}, no quoting"


def find_dialect(file: InputFile, options: ReadOptions) -> Dialect | None:
    """None for a file that is just lines of text."""
    lines = [line.rstrip("\r\n") + "\n" for line in file.sample if line.strip()]
    delimiter = one_character(options.delimiter, "delimiter")
    if delimiter == "":
        return None
    if delimiter is None and (usual := _usual_dialect(lines)):
        return usual
    # One bad line hides the dialect from the sniffer, so it is also asked about parts of the file.
    for part in (lines, lines[:20], lines[-20:], lines[:3], lines[:1]):
        if part and (dialect := _sniff("".join(part), delimiter)) and (delimiter or _makes_table(dialect, lines)):
            return dialect
    if delimiter or (lines and is_known(lines[0].strip('" \n'))):
        return Dialect(delimiter or ",")
    return None


def is_table(file: InputFile, dialect: Dialect, is_label: Callable[[str], bool]) -> bool:
    """Sentences with commas in them only look like one. They have no header, and no column of labels or ids."""
    records = [record for record in dialect.records(file.sample, strict=False) if filled(record)]
    layout = find_layout(file.name, records, None)
    if layout.header or are_column_names(records[0]):
        return len(layout.header or records[0]) > 1
    has_labels = 2 * sum(len(record) > 1 and any(map(is_label, record)) for record in records) >= len(records)
    has_ids = any(all(is_number(record[at].strip()) for record in records[len(layout.titles) :]) for at in (0, -1))
    spaced = sum(cell.startswith(" ") for record in records for cell in record[1:])
    has_classes = bool(layout.classes) and 2 * spaced < len(records) and layout.width > 1
    return dialect.delimiter == "\t" or has_labels or has_ids or has_classes


def read_delimited(file: InputFile, found: Dialect, options: ReadOptions) -> FileTable:
    """Quoting may first matter deep in the file, so the sniffed dialect stands only if the whole file bears it out."""
    quote = one_character(options.quote, "quote")
    if quote == found.delimiter:
        raise InputError(Option("quote"), " and ", Option("delimiter"), " cannot be the same character.")
    quotes = [found.quote or '"', '"', ""] if quote is None else [quote]
    dialects = [
        Dialect(found.delimiter, mark, backslash)
        for mark in quotes
        for backslash in {False, found.backslash and bool(mark)}
    ]
    errors = []
    for dialect in dict.fromkeys(dialects):
        try:
            return _read(file, dialect, replace(options, skip_bad_lines=False), quote is None and not dialect.quote)
        except BadLine as error:
            errors.append(error)
    if options.skip_bad_lines:
        return _read(file, replace(dialects[0], quote=found.quote if quote is None else quote), options, strict=False)
    raise errors[0]


def write_delimited(table: Any, stream: IO[bytes], delimiter: str, spreadsheet: bool = False) -> None:
    def lines(rows: Iterable[Iterable[object]]) -> str:
        cells = (map(written, row) for row in rows)
        guarded = ([cell if is_number(cell) else spreadsheet_text(cell) for cell in row] for row in cells)
        csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(guarded if spreadsheet else cells)
        return text.getvalue()

    # The byte-order mark tells Excel that the file is UTF-8.
    stream.write(lines([table.column_names]).encode("utf-8-sig" if spreadsheet else "utf-8"))
    for batch in table.to_batches(20_000):
        stream.write(
            lines(zip(*(values_of(batch, name) for name in table.column_names), strict=True)).encode(errors="replace")
        )


def _usual_dialect(lines: list[str]) -> Dialect | None:
    """Under a header of usual names, a file that parses as plain CSV or TSV is one. That spares loading DuckDB."""
    for dialect in map(Dialect, _FORMS if not any('\\"' in line for line in lines) else ()):
        with suppress(csv.Error):
            header, *records = list(dialect.records(lines, strict=True)) or [[]]
            if sum(map(is_known, header)) > 1 and all(len(record) == len(header) for record in records):
                return dialect
    return None


def _sniff(sample: str, delimiter: str | None) -> Dialect | None:
    import duckdb

    given = "" if delimiter is None else ", delim = $delimiter"
    query = (
        f"select Delimiter, Quote, Escape, len(Columns) from sniff_csv($path, all_varchar = true, comment = ''{given})"
    )
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config=_OFFLINE) as database:
        path = Path(folder, "sample.csv")
        path.write_text(sample, "utf-8", errors="replace")
        try:
            parameters = {"path": str(path)} | ({} if delimiter is None else {"delimiter": delimiter})
            [(found, quote, escape, width)] = database.execute(query, parameters).fetchall()
        except duckdb.Error:
            return None
    return Dialect(found, quote if len(quote) == 1 else "", escape == "\\") if width > 1 else None


def _makes_table(dialect: Dialect, lines: list[str]) -> bool:
    for quote in dict.fromkeys([dialect.quote or '"', ""]):
        records = list(Dialect(dialect.delimiter, quote).records(lines, strict=False))
        width = usual_width(records)
        if any(sum(map(is_known, record)) > 1 for record in records[:20]) or ragged_labels_start(records):
            return True
        if width > 1 and sum(len(record) == width for record in records) >= 0.8 * len(records) - 1:
            return True
    return False


def _read(file: InputFile, dialect: Dialect, options: ReadOptions, strict: bool) -> FileTable:
    layout, body = _body(file, file.lines(), dialect, options, strict)
    is_plain = not (dialect.backslash or _pads_before_quotes(dialect, file.sample))
    swallows = partial(_swallowed_rows, dialect=dialect, layout=layout)
    if not is_plain or (arrow := clean_delimited(file, dialect.delimiter, dialect.quote, layout, swallows)) is None:
        arrow = from_records(body, layout.names)
    form = f"{dialect.describe()}, {file.encoding}, {'with a' if layout.header else 'no'} header"
    table = FileTable(
        file.name,
        form,
        arrow,
        layout.notes,
        layout.header is not None,
        partial(_original, file, dialect, options, strict),
    )
    table.paths = {name: partial(_column_number, at) for at, name in enumerate(table.columns)}
    table.label_columns = () if layout.labels_from is None else tuple(table.columns[layout.labels_from :])
    table.dialect = {"delimiter": dialect.delimiter, "quote": dialect.quote, "header": table.has_header}
    return table


def _column_number(column: int, row: int) -> KeyPath:
    return (column,)


def _body(
    file: InputFile,
    lines: Iterable[str],
    dialect: Dialect,
    options: ReadOptions,
    strict: bool,
    on_record: Callable[[], None] | None = None,
) -> tuple[Layout, Iterable[Record]]:
    sample = file.sample
    if _pads_before_quotes(dialect, sample):
        padding = re.compile(f"({re.escape(dialect.delimiter)}) +(?={re.escape(dialect.quote)})")
        lines, sample = (padding.sub(r"\1", line) for line in lines), [padding.sub(r"\1", line) for line in sample]
    layout = find_layout(file.name, dialect.records(sample, strict=False), options.header)
    records = _numbered(lines, dialect, layout)
    if on_record:
        records = (record for record in records if not on_record())
    # With one column, an empty line is a row with an empty text.
    return layout, layout.body(records, options, strict) if layout.width > 1 else _single_column(
        records, layout, dialect
    )


def _original(file: InputFile, dialect: Dialect, options: ReadOptions, strict: bool) -> Original:
    """The same reading, in which the lines behind each record are kept."""
    pending, records = list[str](), list[str]()

    def noted() -> Iterator[str]:
        for line in file.lines():
            pending.append(line)
            yield line

    def end_record() -> None:
        records.append("".join(pending))
        pending.clear()

    layout, body = _body(file, noted(), dialect, options, strict, end_record)
    places = [len(records) - 1 for _ in body]
    above = [at for at in range(places[0]) if records[at].strip(f"{dialect.delimiter} \r\n")]
    head = "".join(records[: above[len(layout.titles)] + 1]) if layout.header else ""
    return DelimitedOriginal(
        file,
        astuple(dialect),
        [head, *(records[at] for at in above[len(layout.titles) + 1 :][: layout.under_header])],
        [records[at] for at in places],
        layout.width,
        _pads_before_quotes(dialect, file.sample),
    )


def _pads_before_quotes(dialect: Dialect, sample: list[str]) -> bool:
    """As in `1, "hello, world"`, which people type."""
    opening = dialect.delimiter + dialect.quote
    padded = sum(f"{dialect.delimiter} {dialect.quote}" in line for line in sample)
    spaced = sum(f"{dialect.delimiter} " in line for line in sample if line.strip())
    return (
        bool(dialect.quote and padded) and spaced == filled(sample) and not any(opening in line[:-3] for line in sample)
    )


def _single_column(records: Iterable[tuple[int, Record]], layout: Layout, dialect: Dialect) -> Iterator[Record]:
    return islice(([dialect.delimiter.join(record)] for _, record in records), layout.header is not None, None)


def _numbered(lines: Iterable[str], dialect: Dialect, layout: Layout) -> Iterator[tuple[int, Record]]:
    reader, number = dialect.records(lines, strict=True), 1
    try:
        for record in reader:
            if reader.line_num > number and (widths := _swallowed_rows(record, dialect, layout)):
                if set(widths) == {layout.width}:
                    raise csv.Error
                layout.notes.append(f"Lines {number:,} to {reader.line_num:,} are one quoted text, but look like rows.")
            yield number, record
            number = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise limits.row_too_long(f"The quoted text that starts on line {number:,} of {layout.name}") from None
        raise BadLine(
            f"Line {number:,} of {layout.name} has a {dialect.quote} that is not closed where its cell ends, "
            "and would swallow what follows. Double or remove it, or add ",
            Option("quote", "none"),
            ".",
        ) from None


def _swallowed_rows(record: Record, dialect: Dialect, layout: Layout) -> list[int]:
    """Two stray quotes make valid CSV. It shows when each line of the cell is a row, label and all: these widths."""
    broken = next((at for at, cell in enumerate(record) if _LINE_END.search(cell)), 0)
    lines = [line.split(dialect.delimiter) for line in _LINE_END.split(dialect.delimiter.join(record)) if line.strip()]
    classes = {
        at if at < broken else at - layout.width: values for at, values in layout.classes.items() if at != broken
    }
    are_rows = len(lines) > 1 and all(
        len(cells) >= layout.width and any(label_key(cells[at]) in values for at, values in classes.items())
        for cells in lines
    )
    return [len(cells) for cells in lines] if are_rows else []
