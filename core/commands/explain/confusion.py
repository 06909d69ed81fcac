"""The confusion matrix, and the rows in each of its cells."""

import numpy as np

from despur.core.arrays import Array, RowNumbers
from despur.core.corpus.corpus import Corpus
from despur.core.workspace.project import Project

_OUTCOMES = ("found", "missed", "false alarm", "absent")


def confusion(project: Project, test: bool, model: str | None = None) -> Array:
    corpus = project.workspace.corpus
    return project.models.analysis(project.models.resolve(model)).confusion(
        corpus, corpus.test if test else corpus.train
    )


def matrix(project: Project, test: bool, model: str | None = None) -> tuple[list[str], list[str], list[list[int]]]:
    """The names of its rows and columns, and its counts. Where a row can have several labels, each has a line."""
    corpus = project.workspace.corpus
    if corpus.task.loss != "each":
        return list(corpus.label_names), list(corpus.classes), confusion(project, test, model).tolist()
    rows, said = (
        corpus.test if test else corpus.train,
        project.models.analysis(project.models.resolve(model)).predictions,
    )
    counts = [
        np.bincount(_outcomes(corpus, label, rows, said), minlength=4).tolist() for label in range(len(corpus.classes))
    ]
    return list(corpus.classes), list(_OUTCOMES), counts


def _outcomes(corpus: Corpus, label: int, rows: RowNumbers, predictions: Array) -> Array:
    has, says = corpus.task.has(label, rows), corpus.task.says(predictions[rows], label)
    return np.where(has, 1 - says, 3 - says)


def cells(project: Project) -> list[tuple[str, str, int]]:
    """The true and predicted label and the size of each cell that has training rows, mistakes first."""
    counts, names = confusion(project, test=False), project.workspace.corpus.classes
    cells = [(names[true], names[said], int(counts[true, said])) for true, said in np.argwhere(counts).tolist()]
    return sorted(cells, key=lambda cell: (cell[0] == cell[1], -cell[2]))


def cell_rows(project: Project, true: int, predicted: int, test: bool, model: str | None = None) -> Array:
    """The most confident first."""
    corpus, analysis = project.workspace.corpus, project.models.analysis(project.models.resolve(model))
    rows = corpus.test if test else corpus.train
    rows = rows[analysis.answered[rows]]
    if corpus.task.loss == "each":
        rows = rows[_outcomes(corpus, true, rows, analysis.predictions) == predicted]
        return rows[np.argsort(-np.abs(analysis.logits[rows, true]), kind="stable")]
    rows = rows[analysis.cells(corpus, rows) == true * len(corpus.classes) + predicted]
    return rows[np.argsort(-analysis.logits[rows, predicted], kind="stable")]
