"""Rows that a user gave, stored by their content, so that the models that learned from them can be made again."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from despur.core.corpus.task import Record
from despur.core.errors import InputError, Option, Unusable
from despur.core.repair.trial.recipes import Treatment

from .disk import as_record, digest, read_json, write_json

PRIVATE_FOLDER = "production"
"""The folder for all that holds production rows. Git ignores it."""
_SHARED_FOLDER = "added"
"""The folder for complaints and added training rows, which git may see."""


def private_folder(workspace: Path) -> Path:
    """Return the folder for production rows. It is made if need be, with a file that tells git to ignore it."""
    folder = workspace / PRIVATE_FOLDER
    folder.mkdir(exist_ok=True)
    ignore_file = folder / ".gitignore"
    if not ignore_file.exists():
        ignore_file.write_text("# Users' rows. To share them through git, empty this file.\n*\n")
    return folder


def keep_rows(workspace: Path, rows: Sequence[Sequence[str]], is_private: bool = True) -> str:
    """Store rows, and return the name that they are found by: a digest of their content."""
    folder = private_folder(workspace) if is_private else workspace / _SHARED_FOLDER
    name = digest(rows)
    folder.mkdir(exist_ok=True)
    write_json(folder / f"{name}.json", rows, indent=0)
    return name


def keep_patch_rows(
    workspace: Path, complaints: Sequence[Record], production: Sequence[Record], further: Sequence[Record]
) -> list[str]:
    """Store the three sets of rows that a patch learns from, and return their names in the same order.

    The complaints are not private, since the log has them and is in git already.
    """
    return [
        keep_rows(workspace, complaints, is_private=False),
        keep_rows(workspace, production),
        keep_rows(workspace, further),
    ]


def kept_rows(workspace: Path, name: str) -> tuple[Record, ...] | None:
    """Return stored rows, or None where their file is missing or damaged."""
    if name == digest(()):
        return ()
    for folder in (PRIVATE_FOLDER, _SHARED_FOLDER):
        path = workspace / folder / f"{Path(name).name}.json"
        with suppress(Unusable):
            rows = as_record(read_json(path), tuple[Record, ...])
            if digest(rows) == name:
                return rows
    return None


def with_new_rows(workspace: Path, treatment: Treatment) -> Treatment:
    """Return the treatment with the rows that it adds loaded from the workspace, or raise if they are lost."""
    if treatment.added is None or treatment.new_rows:
        return treatment
    rows = kept_rows(workspace, treatment.added)
    if rows is None:
        raise InputError("The workspace has lost the rows that were added. Give them again with ", Option("add"), ".")
    return replace(treatment, new_rows=rows)
