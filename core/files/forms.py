"""Reads a file in the format that its content shows, and writes one in the format that its name asks for."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

from despur.core.display import listed
from despur.core.errors import InputError

from .delimited import is_table, read_delimited, write_delimited
from .dialects import find_dialect
from .fasttext import is_fasttext, read_fasttext
from .folders import read_label_folders
from .input_file import InputFile
from .json_rows import is_json, read_json, write_json_lines
from .lines import read_lines
from .names import are_column_names, are_short
from .options import ReadOptions
from .packing import bare_name, packed_as
from .parquet import is_columnar, read_columnar, write_parquet
from .pasted_lists import read_pasted_list, tidy_list
from .pasted_tables import read_pasted_table
from .table import FileTable
from .unsupported import refuse_by_name, refuse_by_start
from .workbook import is_workbook, read_workbook

_WRITERS: dict[str, Callable[[Any, IO[bytes]], None]] = {
    ".csv": partial(write_delimited, delimiter=","),
    ".tsv": partial(write_delimited, delimiter="\t"),
    ".jsonl": write_json_lines,
    ".parquet": write_parquet,
}
_SPREADSHEET_WRITERS: dict[str, Callable[[Any, IO[bytes]], None]] = {
    ".csv": partial(write_delimited, delimiter=",", spreadsheet=True),
    ".tsv": partial(write_delimited, delimiter="\t", spreadsheet=True),
}
# The rows from which a further file's first row is told to be a header.
_SAMPLED_ROWS = 20


def format_suffix(path: Path) -> str | None:
    """Return the suffix of the format that a name asks for, such as `.csv`. None if despur has no writer for it."""
    suffix = Path(bare_name(path.name)).suffix.lower()
    return suffix if suffix in _WRITERS else None


def writer_for(path: Path, spreadsheet: bool = False) -> Callable[[Any, Path], None]:
    """Return a function that writes an Arrow table to any path, in the format and compression that this name asks for.

    With `spreadsheet`, the file opens in Excel as UTF-8, and no cell is taken for a formula.
    """
    writers = _SPREADSHEET_WRITERS if spreadsheet else _WRITERS
    suffix = format_suffix(path)
    if suffix not in writers:
        purpose = " for a spreadsheet" if spreadsheet else ""
        raise InputError(f"Cannot tell how to write {path.name}{purpose}. End its name with one of: {listed(writers)}.")

    def write(table: Any, target: Path) -> None:
        """Write the table to `target`, which is usually a temporary file."""
        with packed_as(path.name, target) as stream:
            writers[suffix](table, stream)

    return write


def sheet_writer_for(path: Path) -> Callable[[Any, Path], None]:
    """Return a writer whose CSV or TSV is safe in a spreadsheet. Any other format is written as it is."""
    return writer_for(path, spreadsheet=format_suffix(path) in _SPREADSHEET_WRITERS)


def read_table(path: Path, options: ReadOptions, is_label: Callable[[str], bool] | None = None) -> FileTable:
    """Read a file, or a folder of label folders, in whatever format it has.

    `is_label` tells the corpus's labels, and is given for a further file. Such a file may also be a list or a table
    that someone typed or pasted.
    """
    table = _read_any_format(path, options, is_label)
    if is_label is None or table.has_header or options.header is not None:
        return table
    if len(table.columns) == 1 and options.delimiter is None:
        tidy_list(table, keeps_lines=options.keep_empty_rows)
    elif _starts_with_names(table, is_label):
        return _read_any_format(path, replace(options, header=True), is_label)
    return table


def _starts_with_names(table: FileTable, is_label: Callable[[str], bool]) -> bool:
    """Return whether the first row has a log's column names, or short cells with a non-label above labels."""
    if not len(table):
        return False
    columns = [table.strings(name)[:_SAMPLED_ROWS].to_pylist() for name in table.columns]
    first_row = [cells[0] for cells in columns]
    if are_column_names(first_row) and not any(map(is_label, first_row)):
        return True
    above_labels = [cells[0] for cells in columns if cells[1:] and all(map(is_label, cells[1:]))]
    return are_short(first_row) and not all(map(is_label, above_labels))


def _read_any_format(path: Path, options: ReadOptions, is_label: Callable[[str], bool] | None) -> FileTable:
    """Pass a path to the reader of its format."""
    if path.is_dir():
        return read_label_folders(path, options.encoding)
    # Told how to read it, despur does so whatever the file looks like.
    is_guessing = options.conventions is not False and options.delimiter is None
    if is_guessing:
        refuse_by_name(path.name)
    file = InputFile(path, options.encoding)
    if is_guessing:
        refuse_by_start(file)
    if is_columnar(file):
        return read_columnar(file)
    if is_workbook(file):
        return read_workbook(file, options)
    may_be_pasted = is_guessing and not options.header
    table = _read_text(file, options, is_label if may_be_pasted else None)
    table.notes += file.notes
    table.dialect["encoding"] = file.encoding
    return table


def _read_text(file: InputFile, options: ReadOptions, is_label: Callable[[str], bool] | None) -> FileTable:
    """Pass a text file to the reader of its format. Pasted lists and tables are tried only with `is_label`."""
    if not file.opening.strip():
        raise InputError(f"{file.name} is empty. Give a file with a text in each row.")
    if options.delimiter is None and is_json(file):
        return read_json(file, options)
    if options.delimiter is None and is_fasttext(file):
        return read_fasttext(file)
    if is_label and not options.keep_empty_rows and (table := read_pasted_table(file, is_label)):
        return table
    dialect = find_dialect(file, options)
    if dialect is not None and (is_label is None or options.text or is_table(file, dialect, is_label)):
        return read_delimited(file, dialect, options)
    return read_lines(file) if is_label is None else read_pasted_list(file)
