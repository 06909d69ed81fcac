"""The confusion matrix, and the rows in each of its cells."""

import numpy as np

from despur.core.arrays import Array, RowNumbers
from despur.core.corpus.corpus import Corpus
from despur.core.workspace.project import Project

# The columns of the matrix where a row can have several labels. `_outcomes` numbers them in this order.
_OUTCOMES = ("found", "missed", "false alarm", "absent")


def confusion(project: Project, test: bool, model: str | None = None) -> Array:
    """Return the counts of the test rows or of the training rows, as true labels × predicted labels."""
    corpus = project.workspace.corpus
    analysis = project.models.analysis(project.models.resolve(model))
    return analysis.confusion(corpus, corpus.test if test else corpus.train)


def confusion_table(
    project: Project, test: bool, model: str | None = None
) -> tuple[list[str], list[str], list[list[int]]]:
    """Return the confusion matrix to show: the names of its rows, those of its columns, and its counts.

    Where a row can have several labels, each label has a line, with a column for each outcome.
    """
    corpus = project.workspace.corpus
    if not project.has_several_labels:
        return list(corpus.label_names), list(corpus.classes), confusion(project, test, model).tolist()
    rows = corpus.test if test else corpus.train
    predictions = project.models.analysis(project.models.resolve(model)).predictions
    counts = []
    for label in range(len(corpus.classes)):
        outcomes = _outcomes(corpus, label, rows, predictions)
        counts.append(np.bincount(outcomes, minlength=len(_OUTCOMES)).tolist())
    return list(corpus.classes), list(_OUTCOMES), counts


def _outcomes(corpus: Corpus, label: int, rows: RowNumbers, predictions: Array) -> Array:
    """Return each row's outcome for one label, as an index into `_OUTCOMES`."""
    has_label = corpus.task.has(label, rows)
    is_predicted = corpus.task.says(predictions[rows], label)
    return np.where(has_label, 1 - is_predicted, 3 - is_predicted)


def confusion_cells(project: Project) -> list[tuple[str, str, int]]:
    """Return the true label, the predicted label and the size of each cell that has training rows, mistakes first."""
    counts = confusion(project, test=False)
    labels = project.classes
    filled = [
        (labels[true], labels[predicted], int(counts[true, predicted]))
        for true, predicted in np.argwhere(counts).tolist()
    ]
    return sorted(filled, key=lambda cell: (cell[0] == cell[1], -cell[2]))


def cell_rows(project: Project, true: int, predicted: int, test: bool, model: str | None = None) -> Array:
    """Return the rows in one cell of `matrix`, those that the model is surest of first.

    Where a row can have several labels, `true` is the label and `predicted` is the outcome.
    """
    corpus = project.workspace.corpus
    analysis = project.models.analysis(project.models.resolve(model))
    rows = corpus.test if test else corpus.train
    rows = rows[analysis.answered[rows]]
    if project.has_several_labels:
        rows = rows[_outcomes(corpus, true, rows, analysis.predictions) == predicted]
        confidence = np.abs(analysis.logits[rows, true])
    else:
        rows = rows[analysis.cells(corpus, rows) == true * len(corpus.classes) + predicted]
        confidence = analysis.logits[rows, predicted]
    return rows[np.argsort(-confidence, kind="stable")]
