"""Reads a file in the form that its content shows, and writes one in the form that its name asks for."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, Any

from ..display import listed
from ..errors import InputError
from .delimited import find_dialect, is_prose, read_delimited, write_delimited
from .fasttext import is_fasttext, read_fasttext
from .files import InputFile
from .folders import read_label_folders
from .json_rows import is_json, read_json, write_json_lines
from .lines import read_lines
from .options import ReadOptions
from .packing import bare_name, packed_as
from .parquet import is_columnar, read_columnar, write_parquet
from .table import Table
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


def read_table(path: Path, options: ReadOptions, may_be_prose: bool = False) -> Table:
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
    table = _read_text(file, options, may_be_prose)
    table.notes += file.notes
    table.dialect["encoding"] = file.encoding
    return table


def _read_text(file: InputFile, options: ReadOptions, may_be_prose: bool) -> Table:
    if not file.opening.strip():
        raise InputError(f"{file.name} is empty. Give a file with a text in each row.")
    if options.delimiter is None and is_json(file):
        return read_json(file, options)
    if options.delimiter is None and is_fasttext(file):
        return read_fasttext(file)
    dialect = find_dialect(file, options)
    if dialect is None or (may_be_prose and is_prose(file, dialect)):
        return read_lines(file)
    return read_delimited(file, dialect, options)
