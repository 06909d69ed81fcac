"""What rows to write or to label, for the remedy `add`."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..corpus.reading import read_unlabelled
from ..display import unbound, with_terms_unbound
from ..errors import InputError
from ..features.edits import Edit
from ..features.filter import filter_of
from ..formats.forms import sheet_writer_for
from ..formats.options import ReadOptions
from ..formats.table import with_columns
from ..metrics.further_rows import FurtherRows
from ..models.spec import TrainingData
from ..remedy.wanted import Want, wants, worth_labelling
from ..trial.recipes import Treatment
from ..workspace.files import atomic_write
from .opening import OpenAudit
from .trial_request import TrialRequest
from .trials import filter_terms

MOST_ROWS = 500


def export_wanted(audit: OpenAudit, path: Path, request: TrialRequest, source: Path | None = None) -> dict[str, Any]:
    """With a `source` of unlabelled text, its rows that are most worth labelling. Without one, the list of wants."""
    workspace, write = audit.workspace, sheet_writer_for(path)
    workspace.check_output(path, [source] if source else [])
    found = wants(Treatment(None, filter_terms(audit, request)).input_of(TrainingData.of(workspace.corpus, 0)))
    listing = with_terms_unbound(list(map(asdict, found)))
    table = (
        _to_label(audit, source, found)
        if source
        else pa.table({own.name: [want[own.name] for want in listing] for own in fields(Want)})
    )
    with atomic_write(path) as temporary:
        write(table, temporary)
    return {"path": str(path), "rows": table.num_rows, "wanted": listing}


def _to_label(audit: OpenAudit, source: Path, found: Sequence[Want]) -> Any:
    workspace, corpus = audit.workspace, audit.workspace.corpus
    texts = read_unlabelled(source, ReadOptions(), corpus.texts.fields)[1]
    file, terms = FurtherRows.beside(corpus, source.name, texts, None), tuple(own.term for own in found)
    new = np.flatnonzero(~(file.in_training | file.in_test) & filter_of(file.rows, terms).holds(file.rows))
    rows = file.rows.take(new := np.sort(new[np.unique(file.groups[new], return_index=True)[1]]))
    chances = np.ones((len(rows), len(corpus.classes)))
    if audit.models.default:
        # With the terms left in, the model would find the label that they wrongly stand for.
        model = audit.models.get(audit.models.default)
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
