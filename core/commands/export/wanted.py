"""Writes which rows a user should write or label for the remedy `add`: those of a term with a label that it lacks."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from despur.core.commands.trial.command import filter_terms
from despur.core.corpus.loading import read_ignoring_labels
from despur.core.display import unbound, with_terms_unbound
from despur.core.errors import InputError
from despur.core.files.forms import sheet_writer_for
from despur.core.files.options import ReadOptions
from despur.core.files.table import with_columns
from despur.core.models.spec import TrainingData
from despur.core.proof.metrics.eval_file import EvalFile
from despur.core.repair.remedies.wanted import Shortage, rows_to_label, shortages_of
from despur.core.repair.trial.recipes import Treatment
from despur.core.report.export_summary import Exported
from despur.core.terms.edits import Edit
from despur.core.terms.filter import filter_of
from despur.core.workspace.project import Project
from despur.core.workspace.storage.disk import atomic_write

from .request import ExportRequest

# The most rows that a user is asked to label.
_MOST_ROWS = 500


def export_wanted(project: Project, request: ExportRequest) -> Exported:
    """Write which terms lack rows of which label or, with a `source` of unlabelled text, its rows to label first."""
    workspace = project.workspace
    path, source = request.out, request.source
    write = sheet_writer_for(path)
    workspace.check_output(path, [source] if source else [])
    no_treatment = Treatment(None, filter_terms(project, request.as_trial()))
    wanted = shortages_of(no_treatment.input_of(TrainingData.of(workspace.corpus, 0)))
    if source:
        table = _rows_to_label(project, source, wanted)
    else:
        listing = with_terms_unbound(list(map(asdict, wanted)))
        names = [field.name for field in fields(Shortage)]
        table = pa.table({name: [want[name] for want in listing] for name in names})
    with atomic_write(path) as temporary:
        write(table, temporary)
    return Exported(path, table.num_rows, wanted=wanted)


def _rows_to_label(project: Project, source: Path, wanted: Sequence[Shortage]) -> Any:
    """Return a table of those rows of a file that are new, hold a term, and most likely have the label it lacks."""
    corpus = project.workspace.corpus
    _, texts = read_ignoring_labels(source, ReadOptions(), corpus.texts.fields)
    file = EvalFile.beside(corpus, source.name, texts, None)
    terms = tuple(want.term for want in wanted)
    is_new = ~(file.in_training | file.in_test)
    numbers = np.flatnonzero(is_new & filter_of(file.rows, terms).holds(file.rows))
    _, first_of_each_group = np.unique(file.groups[numbers], return_index=True)
    numbers = np.sort(numbers[first_of_each_group])
    rows = file.rows.take(numbers)

    probabilities = np.ones((len(rows), len(corpus.classes)))
    if project.models.default:
        # With the terms left in, the model would find the label that they wrongly stand for.
        model = project.models.get(project.models.default)
        probabilities = model.probabilities(Edit("delete", terms).apply(rows))
    by_label = dict(zip(corpus.classes, probabilities.T, strict=True))
    want_by_row = rows_to_label(rows, wanted, by_label, _MOST_ROWS)
    if not want_by_row:
        raise InputError(f"No new row of {source.name} has a term that lacks rows. Give production rows.")

    chosen = np.array(list(want_by_row))
    table = pa.table(dict(zip(texts.fields, rows.texts.take(chosen).columns(), strict=True)))
    added = {
        project.workspace.settings.account.label: [""] * len(chosen),
        "term": [unbound(want.term) for want in want_by_row.values()],
        "wanted_as": [want.label for want in want_by_row.values()],
        "row": numbers[chosen] + 1,
    }
    return with_columns(table, added)
