"""A corpus with one folder a label, and one file a row."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from despur.core.display import counted, listed
from despur.core.errors import InputError, Message, Option
from despur.core.files import limits

from .input_file import InputFile, checked_encoding, detect_encoding, explaining_errors
from .original import Original, Rewrite, require_no_columns
from .table import FileFormat, FileTable, from_records

_SPARK_MARKER = re.compile(r"_(SUCCESS$|(common_)?metadata$|committed_|started_|temporary$)")


def visible_entries(folder: Path) -> list[Path]:
    """Return a folder's entries in order, without those that an operating system, Office or Spark leaves there."""
    with explaining_errors(folder):
        return sorted(entry for entry in folder.iterdir() if not _is_clutter(entry.name))


def _is_clutter(name: str) -> bool:
    is_hidden = name.startswith((".", "__MACOSX", "~$")) or name.lower() in ("thumbs.db", "desktop.ini")
    return is_hidden or bool(_SPARK_MARKER.match(name))


def read_label_folders(root: Path, encoding: str | None) -> FileTable:
    """Read the columns `text`, `label` and `file`. A file's label is the name of its folder."""
    entries = visible_entries(root)
    contents = {folder: visible_entries(folder) for folder in entries if folder.is_dir()}
    nested = [folder.name for folder, paths in contents.items() if any(path.is_dir() for path in paths)]
    if nested:
        raise InputError(
            f"{root} holds folders of folders ({listed(nested)}). Name the one whose folders "
            "are the labels, and give another with ",
            Option("test"),
            ".",
        )
    notes: list[Message] = []
    if loose := [entry.name for entry in entries if entry not in contents]:
        notes.append(f"Passed over {counted(len(loose), 'file')} outside the label folders: {listed(loose, 3)}.")
    documents = [path for paths in contents.values() for path in paths]
    records = ([_read_document(path, encoding), path.parent.name, path.name] for path in documents)
    return FileTable(
        root.name,
        "one folder a label",
        from_records(records, ["text", "label", "file"]),
        FileFormat.FOLDERS,
        notes,
        original=lambda: _FoldersOriginal(documents, encoding),
    )


class _FoldersOriginal(Original):
    """The files in the label folders."""

    shape = "folders"

    def __init__(self, paths: list[Path], encoding: str | None) -> None:
        self._paths = paths
        self._encoding = encoding

    def rewritten(self, rewrites: Sequence[Rewrite]) -> list[Any]:
        """Return each row's path and its new text, which is None if the text stays."""
        return [(self._paths[rewrite.row], next(iter(rewrite.cells.values()), None)) for rewrite in rewrites]

    def content(self, rows: list[Any], added: Sequence[str]) -> dict[str, bytes]:
        """Return the content of each file, by `label/name`. A name that is taken gets the row's number before it."""
        require_no_columns(added, "A folder of texts")
        files: dict[str, bytes] = {}
        for number, (path, text) in enumerate(rows):
            name = f"{path.parent.name}/{path.name}"
            if name in files:
                name = f"{path.parent.name}/{number}-{path.name}"
            files[name] = path.read_bytes() if text is None else InputFile(path, self._encoding).encoded(text)
        return files


def _read_document(path: Path, encoding: str | None) -> str:
    """Return the text of one file. Unless an encoding is given, each file's is detected on its own."""
    with explaining_errors(path), path.open("rb") as file:
        content = file.read(limits.ROW_SIZE + 1)
    if len(content) > limits.ROW_SIZE:
        raise limits.row_too_long(str(path))
    encoding = checked_encoding(encoding) if encoding else detect_encoding(content, str(path))
    try:
        return content.decode(encoding)
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding}. Name the files' encoding, for example ", Option("encoding", "cp1252"), "."
        ) from None
