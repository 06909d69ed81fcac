"""Rows that a user gave, kept by their content, so that the models that learned from them can be made again."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from despur.core.corpus.task import Record
from despur.core.errors import InputError, Option, Unusable
from despur.core.repair.trial.recipes import Treatment

from .disk import as_record, digest, read_json, write_json

PRIVATE = "production"
"""The folder for all that holds production rows. Git ignores it."""


def private_folder(workspace: Path) -> Path:
    """Return the folder for production rows, once git is told to ignore it."""
    folder = workspace / PRIVATE
    folder.mkdir(exist_ok=True)
    if not (folder / ".gitignore").exists():
        (folder / ".gitignore").write_text("# Users' rows. To share them through git, empty this file.\n*\n")
    return folder


def keep_rows(workspace: Path, rows: Sequence[Sequence[str]], is_private: bool = True) -> str:
    """Store rows, and return the name that they are found by."""
    folder, name = private_folder(workspace) if is_private else workspace / "added", digest(rows)
    folder.mkdir(exist_ok=True)
    write_json(folder / f"{name}.json", rows, indent=0)
    return name


def taught_rows_kept(
    workspace: Path, complaints: Sequence[Record], production: Sequence[Record], further: Sequence[Record]
) -> list[str]:
    """Store what a model is taught, and return the three names. The complaints are in git already."""
    return [
        keep_rows(workspace, complaints, is_private=False),
        keep_rows(workspace, production),
        keep_rows(workspace, further),
    ]


def kept_rows(workspace: Path, name: str) -> tuple[Record, ...] | None:
    """Return stored rows, or None where their file is missing or damaged."""
    if name == digest(()):
        return ()
    for folder in (PRIVATE, "added"):
        with suppress(Unusable):
            rows = as_record(read_json(workspace / folder / f"{Path(name).name}.json"), tuple[Record, ...])
            if digest(rows) == name:
                return rows
    return None


def with_new_rows(workspace: Path, treatment: Treatment) -> Treatment:
    if treatment.added is None or treatment.new_rows:
        return treatment
    if (rows := kept_rows(workspace, treatment.added)) is None:
        raise InputError("The workspace has lost the rows that were added. Give them again with ", Option("add"), ".")
    return replace(treatment, new_rows=rows)
