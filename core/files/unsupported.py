"""Formats that despur recognises and does not read, so that the error can name them."""

import codecs
import re
from pathlib import Path

from despur.core.errors import InputError

from .input_file import InputFile
from .packing import bare_name

_SAVE = "Save its rows as CSV, JSON Lines or Parquet."
# Each has a pattern for the first bytes, the name of the format, and what the user can do.
_BY_START = (
    (rb"SQLite format 3", "a SQLite database", _SAVE),
    (rb"\x80[\x02-\x05]", "a Python pickle", _SAVE),
    (rb"\x93NUMPY", "a NumPy array", _SAVE),
    (rb"\x89HDF", "HDF5", _SAVE),
    (rb"Obj\x01", "Avro", _SAVE),
    (rb"ORC[\x00-\x1f]", "ORC", _SAVE),
    (rb"\$FL[23]", "an SPSS file", _SAVE),
    (rb"<stata_dta>", "a Stata file", _SAVE),
    (rb"RD[AX][23]\n|X\n\x00\x00\x00[\x02\x03]", "an R data file", _SAVE),
    (rb"%PDF-", "a PDF", _SAVE),
    (rb"7z\xbc\xaf|Rar!\x1a", "a 7z or RAR archive", "Unpack it first."),
    (rb"version https://git-lfs", "a Git LFS pointer", "Fetch the file itself with: git lfs pull"),
    (rb"(?i)\s*(<!doctype html|<html)", "an HTML page", "If a download gave it, fetch the raw file."),
    (rb"\s*<\?xml", "XML", _SAVE),
    (rb"(?i)(\s*%.*\n)*\s*@relation\s", "ARFF", _SAVE),
    (rb"%YAML|(---\s*\n)?(version: .*\n\s*)?nlu:\s*\n", "YAML", _SAVE),
)
_BY_NAME = {
    ".yml": "YAML",
    ".yaml": "YAML",
    ".toml": "TOML",
    ".xml": "XML",
    ".docx": "a Word document",
    ".spacy": "a spaCy DocBin",
    ".sql": "SQL",
    ".npz": "a NumPy archive",
}


def refuse_by_start(file: InputFile) -> None:
    """Raise if a file's first bytes show a format that despur does not read."""
    start = file.head[:20_000].removeprefix(codecs.BOM_UTF8)
    for signature, format_name, advice in _BY_START:
        if re.match(signature, start):
            raise InputError(f"{file.name} is {format_name}, which despur does not read. {advice}")


def refuse_by_name(name: str) -> None:
    """Raise if a file's name shows a format that despur does not read."""
    if format_name := _BY_NAME.get(Path(bare_name(name)).suffix.lower()):
        raise InputError(f"{name} is {format_name}, which despur does not read. {_SAVE}")
