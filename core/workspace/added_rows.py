"""The rows that a user gave to be added. They are kept, so that a trial's models can be made again."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..errors import InputError, Option, Unusable
from ..trial.recipes import Treatment
from .files import as_record, digest, read_json, write_json


def keep_rows(workspace: Path, rows: Sequence[Sequence[str]]) -> str:
    (workspace / "added").mkdir(exist_ok=True)
    write_json(workspace / "added" / f"{(name := digest(rows))}.json", rows, indent=0)
    return name


def with_new_rows(workspace: Path, treatment: Treatment) -> Treatment:
    if treatment.added is None or treatment.new_rows:
        return treatment
    with suppress(Unusable):
        rows = as_record(
            read_json(workspace / "added" / f"{Path(treatment.added).name}.json"), tuple[tuple[str, ...], ...]
        )
        if digest(rows) == treatment.added:
            return replace(treatment, new_rows=rows)
    raise InputError("The workspace has lost the rows that were added. Give them again with ", Option("add"), ".")
