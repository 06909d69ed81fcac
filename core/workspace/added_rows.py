"""Rows that a user gave, kept by their content, so that the models that learned from them can be made again."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..corpus.task import Record
from ..errors import InputError, Option, Unusable
from ..trial.recipes import Treatment
from .files import as_record, digest, read_json, write_json


def keep_rows(workspace: Path, rows: Sequence[Sequence[str]]) -> str:
    (workspace / "added").mkdir(exist_ok=True)
    write_json(workspace / "added" / f"{(name := digest(rows))}.json", rows, indent=0)
    return name


def kept_rows(workspace: Path, name: str) -> tuple[Record, ...] | None:
    """None where the file is lost or damaged."""
    with suppress(Unusable):
        rows = as_record(read_json(workspace / "added" / f"{Path(name).name}.json"), tuple[Record, ...])
        return rows if digest(rows) == name else None
    return None


def with_new_rows(workspace: Path, treatment: Treatment) -> Treatment:
    if treatment.added is None or treatment.new_rows:
        return treatment
    if (rows := kept_rows(workspace, treatment.added)) is None:
        raise InputError("The workspace has lost the rows that were added. Give them again with ", Option("add"), ".")
    return replace(treatment, new_rows=rows)
