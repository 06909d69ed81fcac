"""`despur peek`: shows how a file would be read, without auditing it."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar

from despur.core.corpus.loading import read_corpus
from despur.core.errors import InputError, Wording, in_python, worded
from despur.core.files.columns import AmbiguousColumns, choose_text, column_samples
from despur.core.files.discovery import expand_folders
from despur.core.files.forms import read_table
from despur.core.files.options import ReadOptions, pair_inputs
from despur.core.files.table import FileTable

from .options import CorpusOptions
from .request import About


@dataclass(frozen=True, kw_only=True)
class PeekRequest(CorpusOptions):
    """Show how some files would be read."""

    COMMAND: ClassVar[str] = "peek"

    paths: Annotated[tuple[Path, ...], About(metavar="PATH...", positional=True)]
    rows: Annotated[int, About("Rows to give in `json`.", "N", minimum=0)] = 5


def peek(request: PeekRequest, wording: Wording = in_python) -> dict[str, Any]:
    """Return how the files would be read: their columns, their labels and their first rows.

    A file whose columns cannot be settled is still shown, with the `problem` that an audit would stop at.
    """
    inputs = pair_inputs(request.paths, labels=request.labels)
    options = request.read_options()
    facts: dict[str, Any]
    try:
        reading = read_corpus(inputs, options)
        table = reading.parts[0].table
        facts = {**reading.account(), "rows": len(reading.kept), "labels": reading.label_counts}
        facts |= {"problem": None, "cause": None}
    except InputError as error:
        table = read_table(expand_folders(inputs)[0].path, options, is_label=lambda cell: False)
        problem = worded(error.args, wording).splitlines()[0].rstrip(":")
        cause = error.args[0].strip() if isinstance(error, AmbiguousColumns) else problem
        facts = _facts_without_labels(table, options) | {"problem": problem, "cause": cause}
    first_cells = {name: table.strings(name)[: request.rows].to_pylist() for name in table.columns}
    first_rows = [dict(zip(first_cells, cells, strict=True)) for cells in zip(*first_cells.values(), strict=True)]
    notes = [worded(note, wording) for note in facts["notes"]]
    return {**facts, "notes": notes, "columns": column_samples(table), "first_rows": first_rows}


def _facts_without_labels(table: FileTable, options: ReadOptions) -> dict[str, Any]:
    """Return what can be said of a table that could not be read as a corpus."""
    text_columns: list[str] = []
    with suppress(InputError):
        text_columns = list(choose_text(table, options.text))
    return {
        "files": [{"name": table.name, "form": table.form, "rows": len(table)}],
        "text": text_columns,
        "label": None,
        "labels": {},
        "notes": table.notes,
        "rows": len(table),
        "skipped": 0,
        "left_out": 0,
    }
