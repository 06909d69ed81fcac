"""Gives a column of predictions its cells."""

from pathlib import Path
from typing import Any
from warnings import catch_warnings

from ..formats.options import ReadOptions
from ..workspace.workspace import Workspace
from .further_files import positive_label


def fill_column(
    workspace: Workspace, model: Any, name: str, path: Path | None = None, options: ReadOptions | None = None
) -> None:
    """From the corpus's own file, or from a further one."""
    from ..corpus.reading import read_unlabelled
    from ..formats.table import as_strings

    if path is None:
        reading = workspace.reading()
        texts, cells = (
            workspace.corpus.texts,
            as_strings(reading.arrow[reading.parts[0].table.require(name, "predicted")]),
        )
    else:
        with catch_warnings(action="ignore"):
            table, texts = read_unlabelled(path, options or ReadOptions(), workspace.corpus.texts.fields)
        cells = table.strings(table.require(name, "predicted"))
    questions, cells = list(zip(*texts.columns(), strict=True)), cells.to_pylist()
    model.take(questions, cells, positive_label(workspace, None))
