"""Gives a column of predictions its cells."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from despur.core.files.options import ReadOptions
from despur.core.workspace.workspace import Workspace

from .further_files import positive_label


def fill_column(
    workspace: Workspace, model: Any, name: str, path: Path | None = None, options: ReadOptions | None = None
) -> None:
    """From the corpus's own file, or from a further one. `name` may be a path."""
    from despur.core.corpus.reading import read_unlabelled
    from despur.core.files.paths import BEST, TEXT, add_path

    if path is None:
        reading = workspace.reading()
        table, texts = replace(reading.parts[0].table, arrow=reading.arrow), workspace.corpus.texts
    else:
        options = replace(options or ReadOptions(), predicted=name)
        table, texts = read_unlabelled(path, options, workspace.corpus.texts.fields)
    # Its rows are no longer those of the file, one for one.
    table.original = None
    add_path(table, name)
    if not table.find(name) or any(
        cell.startswith(("[", "{", '"')) for cell in table.sample(table.require(name, "predicted"))
    ):
        for step in (BEST, "label", TEXT):
            add_path(table, f"{name}.{step}")
            if column := table.find(f"{name}.{step}"):
                name = column
                break
    cells = table.strings(table.require(name, "predicted")).to_pylist()
    model.take(list(zip(*texts.columns(), strict=True)), cells, positive_label(workspace, None))
