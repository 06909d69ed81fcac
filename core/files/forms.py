"""Reads a file in the form that its content shows, and writes one in the form that its name asks for."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

from despur.core.display import listed
from despur.core.errors import InputError

from .delimited import find_dialect, is_table, read_delimited, write_delimited
from .fasttext import is_fasttext, read_fasttext
from .folders import read_label_folders
from .input_file import InputFile
from .json_rows import is_json, read_json, write_json_lines
from .lines import read_lines
from .names import are_column_names
from .options import ReadOptions
from .packing import bare_name, packed_as
from .parquet import is_columnar, read_columnar, write_parquet
from .table import FileTable
from .typed_lists import read_typed_list, tidy_list
from .typed_tables import read_typed_table
from .unread import refuse_by_name, refuse_by_start
from .workbook import is_workbook, read_workbook

_WRITERS: dict[str, Callable[[Any, IO[bytes]], None]] = {
    ".csv": partial(write_delimited, delimiter=","),
    ".tsv": partial(write_delimited, delimiter="\t"),
    ".jsonl": write_json_lines,
    ".parquet": write_parquet,
}
_FOR_SPREADSHEETS: dict[str, Callable[[Any, IO[bytes]], None]] = {
    ".csv": partial(write_delimited, delimiter=",", spreadsheet=True),
    ".tsv": partial(write_delimited, delimiter="\t", spreadsheet=True),
}


def form_named_by(path: Path) -> str | None:
    suffix = Path(bare_name(path.name)).suffix.lower()
    return suffix if suffix in _WRITERS else None


def writer_for(path: Path, spreadsheet: bool = False) -> Callable[[Any, Path], None]:
    """Writes an Arrow table to another path, in the form and the compression that this name asks for."""
    writers = _FOR_SPREADSHEETS if spreadsheet else _WRITERS
    if (suffix := form_named_by(path)) not in writers:
        raise InputError(
            f"Cannot tell how to write {path.name}{' for a spreadsheet' * spreadsheet}. "
            f"End its name with one of: {listed(writers)}."
        )

    def write(table: Any, target: Path) -> None:
        with packed_as(path.name, target) as stream:
            writers[str(suffix)](table, stream)

    return write


def sheet_writer_for(path: Path) -> Callable[[Any, Path], None]:
    """Return a writer whose CSV or TSV is safe in a spreadsheet. Any other form is written as it is."""
    return writer_for(path, spreadsheet=form_named_by(path) in _FOR_SPREADSHEETS)


def read_table(path: Path, options: ReadOptions, is_label: Callable[[str], bool] | None = None) -> FileTable:
    """With `is_label`, which tells the corpus's labels, it is a further file, and may be a list that someone typed."""
    table = _read_form(path, options, is_label)
    if is_label is None or table.has_header or options.header is not None:
        return table
    if len(table.columns) == 1 and options.delimiter is None:
        tidy_list(table, keeps_lines=options.keep_empty_rows)
    elif _starts_with_names(table, is_label):
        return _read_form(path, replace(options, header=True), is_label)
    return table


def _starts_with_names(table: FileTable, is_label: Callable[[str], bool]) -> bool:
    """Whether the first row has a log's names, or short cells and something else than a label above labels."""
    columns = [cells for name in table.columns if (cells := table.strings(name)[:20].to_pylist())]
    first = [cells[0] for cells in columns]
    if are_column_names(first) and not any(map(is_label, first)):
        return True
    above_labels = [cells[0] for cells in columns if cells[1:] and all(map(is_label, cells[1:]))]
    return all(len(cell.split()) <= 3 for cell in first) and not all(map(is_label, above_labels))


def _read_form(path: Path, options: ReadOptions, is_label: Callable[[str], bool] | None) -> FileTable:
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
    table = _read_text(file, options, is_label if is_guessing and not options.header else None)
    table.notes += file.notes
    table.dialect["encoding"] = file.encoding
    return table


def _read_text(file: InputFile, options: ReadOptions, is_label: Callable[[str], bool] | None) -> FileTable:
    if not file.opening.strip():
        raise InputError(f"{file.name} is empty. Give a file with a text in each row.")
    if options.delimiter is None and is_json(file):
        return read_json(file, options)
    if options.delimiter is None and is_fasttext(file):
        return read_fasttext(file)
    if is_label and not options.keep_empty_rows and (table := read_typed_table(file, is_label)):
        return table
    dialect = find_dialect(file, options)
    if dialect is not None and (is_label is None or options.text or is_table(file, dialect, is_label)):
        return read_delimited(file, dialect, options)
    return read_lines(file) if is_label is None else read_typed_list(file)
