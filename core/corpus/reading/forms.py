"""Tells a file's form from its content, whatever it is named, and reads it as a table."""

import re
from pathlib import Path

from ...errors import InputError, counted, listed
from . import limits
from .delimited import find_dialect, is_prose, read_delimited
from .files import InputFile, checked_encoding, explaining_errors, name_encoding
from .json_rows import is_json, read_json
from .options import ReadOptions
from .parquet import is_parquet, read_parquet
from .table import Table, from_records
from .workbook import is_workbook, read_workbook

_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__([^\s,]+)(?: ,)?\s?")


def read_table(path: Path, options: ReadOptions, may_be_prose: bool = False) -> Table:
    if path.is_dir():
        return _read_label_folders(path, options.encoding)
    file = InputFile(path, options.encoding)
    if is_parquet(file):
        return read_parquet(file)
    if is_workbook(file):
        return read_workbook(file, options)
    table = _read_text(file, options, may_be_prose)
    table.notes += file.notes
    return table


def _read_text(file: InputFile, options: ReadOptions, may_be_prose: bool) -> Table:
    if not file.opening.strip():
        raise InputError(f"{file.name} is empty. Give a file with a text in each row.")
    if options.delimiter is None and is_json(file):
        return read_json(file, options.skip_bad_lines)
    if options.delimiter is None and _is_fasttext(file):
        return _read_fasttext(file)
    dialect = find_dialect(file, options)
    if dialect is None or (may_be_prose and is_prose(file, dialect)):
        return read_lines(file)
    return read_delimited(file, dialect, options)


def read_lines(file: InputFile) -> Table:
    arrow = from_records(([line] for line in file.plain_lines()), ["text"])
    return Table(file.name, f"one row a line, {file.encoding}", arrow, has_header=False)


def visible_entries(folder: Path) -> list[Path]:
    with explaining_errors(folder):
        entries = [entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX", "~$"))]
    return sorted(entry for entry in entries if entry.name.lower() not in ("thumbs.db", "desktop.ini"))


def _is_fasttext(file: InputFile) -> bool:
    lines = [line for line in file.opening.splitlines()[:20] if line.strip()]
    return 2 * sum(bool(_FASTTEXT_LABEL.search(line)) for line in lines) > len(lines)


def _read_fasttext(file: InputFile) -> Table:
    lines = filter(str.strip, file.plain_lines())
    records = ([_FASTTEXT_LABEL.sub("", line).strip(), ",".join(_FASTTEXT_LABEL.findall(line))] for line in lines)
    return Table(file.name, f"fastText, {file.encoding}", from_records(records, ["text", "label"]))


def _read_label_folders(root: Path, encoding: str | None) -> Table:
    entries = visible_entries(root)
    files = {folder: visible_entries(folder) for folder in entries if folder.is_dir()}
    if deeper := [folder for folder, inner in files.items() if any(entry.is_dir() for entry in inner)]:
        raise InputError(
            f"{root} holds folders of folders ({listed(folder.name for folder in deeper)}). Name the one whose folders "
            "are the labels, and give another with --test."
        )
    records = ([_read_document(path, encoding), folder.name, path.name] for folder in files for path in files[folder])
    loose = [entry.name for entry in entries if entry not in files]
    notes = (
        [f"Passed over {counted(len(loose), 'file')} outside the label folders: {listed(loose, 3)}."] if loose else []
    )
    return Table(root.name, "one folder a label", from_records(records, ["text", "label", "file"]), notes)


def _read_document(path: Path, encoding: str | None) -> str:
    with explaining_errors(path), path.open("rb") as file:
        content = file.read(limits.ROW_SIZE + 1)
    if len(content) > limits.ROW_SIZE:
        raise limits.row_too_long(str(path))
    name = checked_encoding(encoding) if encoding else name_encoding(content, str(path))
    try:
        return content.decode(name)
    except UnicodeError:
        raise InputError(f"{path} is not {name}. Name the files' encoding, for example --encoding cp1252.") from None
