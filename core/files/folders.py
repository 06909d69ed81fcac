"""One folder a label, and one file a row."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from despur.core.display import counted, listed
from despur.core.errors import InputError, Message, Option
from despur.core.files import limits

from .input_file import InputFile, checked_encoding, explaining_errors, name_encoding
from .original import Original, Rewrite, require_no_columns
from .table import FileTable, from_records

_SPARK_MARK = re.compile(r"_(SUCCESS$|(common_)?metadata$|committed_|started_|temporary$)")


def visible_entries(folder: Path) -> list[Path]:
    with explaining_errors(folder):
        entries = [entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX", "~$"))]
    return sorted(
        entry
        for entry in entries
        if entry.name.lower() not in ("thumbs.db", "desktop.ini") and not _SPARK_MARK.match(entry.name)
    )


def read_label_folders(root: Path, encoding: str | None) -> FileTable:
    entries = visible_entries(root)
    files = {folder: visible_entries(folder) for folder in entries if folder.is_dir()}
    if deeper := [folder for folder, inner in files.items() if any(entry.is_dir() for entry in inner)]:
        raise InputError(
            f"{root} holds folders of folders ({listed(folder.name for folder in deeper)}). Name the one whose folders "
            "are the labels, and give another with ",
            Option("test"),
            ".",
        )
    records = ([_read_document(path, encoding), folder.name, path.name] for folder in files for path in files[folder])
    loose = [entry.name for entry in entries if entry not in files]
    notes: list[Message] = (
        [f"Passed over {counted(len(loose), 'file')} outside the label folders: {listed(loose, 3)}."] if loose else []
    )
    return FileTable(
        root.name,
        "one folder a label",
        from_records(records, ["text", "label", "file"]),
        notes,
        original=lambda: _Folders([path for file in files.values() for path in file], encoding),
    )


class _Folders(Original):
    shape = "folders"

    def __init__(self, paths: list[Path], encoding: str | None) -> None:
        self._paths, self._encoding = paths, encoding

    def rewritten(self, rewrites: Sequence[Rewrite]) -> list[Any]:
        return [(self._paths[rewrite.row], next(iter(rewrite.cells.values()), None)) for rewrite in rewrites]

    def content(self, rows: list[Any], added: Sequence[str]) -> dict[str, bytes]:
        require_no_columns(added, "A folder of texts")
        files: dict[str, bytes] = {}
        for number, (path, text) in enumerate(rows):
            name = f"{path.parent.name}/{path.name}"
            name = f"{path.parent.name}/{number}-{path.name}" if name in files else name
            files[name] = path.read_bytes() if text is None else InputFile(path, self._encoding).encoded(text)
        return files


def _read_document(path: Path, encoding: str | None) -> str:
    with explaining_errors(path), path.open("rb") as file:
        content = file.read(limits.ROW_SIZE + 1)
    if len(content) > limits.ROW_SIZE:
        raise limits.row_too_long(str(path))
    name = checked_encoding(encoding) if encoding else name_encoding(content, str(path))
    try:
        return content.decode(name)
    except UnicodeError:
        raise InputError(
            f"{path} is not {name}. Name the files' encoding, for example ", Option("encoding", "cp1252"), "."
        ) from None
