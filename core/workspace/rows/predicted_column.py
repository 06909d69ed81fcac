"""Fills a model that is only a column of predictions, from a file that has the column."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from despur.core.files.options import ReadOptions
from despur.core.workspace.workspace import Workspace

from .further_files import positive_label

if TYPE_CHECKING:
    from despur.core.files.table import FileTable

_JSON_OPENINGS = ("[", "{", '"')


def fill_column(
    workspace: Workspace, model: Any, name: str, path: Path | None = None, options: ReadOptions | None = None
) -> None:
    """Give the model each row's cell of the column `name`, from the file at `path` or else from the audited one.

    `name` may also be a path into cells of JSON.
    """
    from despur.core.corpus.loading import read_ignoring_labels

    if path is None:
        reading = workspace.reading()
        table = replace(reading.parts[0].table, arrow=reading.arrow)
        texts = workspace.corpus.texts
    else:
        options = replace(options or ReadOptions(), predicted=name)
        table, texts = read_ignoring_labels(path, options, workspace.corpus.texts.fields)
    # The table's rows are no longer those of the file, one for one.
    table.original = None
    column = _column_of_predictions(table, name)
    cells = table.strings(column).to_pylist()
    model.take(list(zip(*texts.columns(), strict=True)), cells, positive_label(workspace, None))


def _column_of_predictions(table: "FileTable", name: str) -> str:
    """Return the table's column for that name. Where its cells are JSON, add and return one with the labels in them."""
    from despur.core.files.paths import BEST, TEXT, add_path

    add_path(table, name)
    if table.find(name):
        column = table.require(name, "predicted")
        if not any(cell.startswith(_JSON_OPENINGS) for cell in table.sample(column)):
            return column
    for step in (BEST, "label", TEXT):
        add_path(table, f"{name}.{step}")
        if inner := table.find(f"{name}.{step}"):
            return table.require(inner, "predicted")
    return table.require(name, "predicted")
