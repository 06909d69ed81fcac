"""What rows to write or to label, for the remedy `add`."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from despur.core.commands.trial.command import filter_terms
from despur.core.corpus.reading import read_unlabelled
from despur.core.display import unbound, with_terms_unbound
from despur.core.errors import InputError
from despur.core.files.forms import sheet_writer_for
from despur.core.files.options import ReadOptions
from despur.core.files.table import with_columns
from despur.core.models.spec import TrainingData
from despur.core.proof.metrics.eval_file import EvalFile
from despur.core.repair.remedies.wanted import Want, wants, worth_labelling
from despur.core.repair.trial.recipes import Treatment
from despur.core.terms.edits import Edit
from despur.core.terms.filter import filter_of
from despur.core.workspace.project import Project
from despur.core.workspace.storage.disk import atomic_write

from .request import ExportRequest

MOST_ROWS = 500


def export_wanted(project: Project, request: ExportRequest) -> dict[str, Any]:
    """With a `source` of unlabelled text, its rows that are most worth labelling. Without one, the list of wants."""
    workspace = project.workspace
    path, source = request.out, request.source
    write = sheet_writer_for(path)
    workspace.check_output(path, [source] if source else [])
    found = wants(
        Treatment(None, filter_terms(project, request.as_trial())).input_of(TrainingData.of(workspace.corpus, 0))
    )
    listing = with_terms_unbound(list(map(asdict, found)))
    table = (
        _to_label(project, source, found)
        if source
        else pa.table({own.name: [want[own.name] for want in listing] for own in fields(Want)})
    )
    with atomic_write(path) as temporary:
        write(table, temporary)
    return {"path": str(path), "rows": table.num_rows, "wanted": listing}


def _to_label(project: Project, source: Path, found: Sequence[Want]) -> Any:
    workspace, corpus = project.workspace, project.workspace.corpus
    texts = read_unlabelled(source, ReadOptions(), corpus.texts.fields)[1]
    file, terms = EvalFile.beside(corpus, source.name, texts, None), tuple(own.term for own in found)
    new = np.flatnonzero(~(file.in_training | file.in_test) & filter_of(file.rows, terms).holds(file.rows))
    rows = file.rows.take(new := np.sort(new[np.unique(file.groups[new], return_index=True)[1]]))
    chances = np.ones((len(rows), len(corpus.classes)))
    if project.models.default:
        # With the terms left in, the model would find the label that they wrongly stand for.
        model = project.models.get(project.models.default)
        chances = model.probabilities(Edit("delete", terms).apply(rows))
    chosen = worth_labelling(rows, found, dict(zip(corpus.classes, chances.T, strict=True)), MOST_ROWS)
    if not chosen:
        raise InputError(f"No new row of {source.name} has a term that lacks rows. Give production rows.")
    places = np.array(list(chosen))
    table = pa.table(dict(zip(texts.fields, rows.texts.take(places).columns(), strict=True)))
    added = {
        "term": [unbound(own.term) for own in chosen.values()],
        "wanted_as": [own.label for own in chosen.values()],
    }
    return with_columns(
        table, {workspace.settings.account["label"]: [""] * len(places), **added, "row": new[places] + 1}
    )
