"""Rows that are made up for a test: with a term inserted or removed, or with a planted shortcut."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..arrays import Array, sample
from ..corpus.labels import label_number
from ..corpus.reshaping import input_shaped
from ..corpus.texts import Texts
from ..corpus.writing import Output
from ..display import unbound, with_terms_unbound
from ..errors import InputError, Option
from ..features.edits import Edit, insert
from ..features.filter import examples_of, filter_of
from ..features.parser import feature_of
from ..formats.forms import writer_for
from ..formats.packing import bare_name, packed_as
from ..formats.table import distinct_names
from ..services.exports import check_outputs, input_as_audited, manifest_path, require_flat, table_of, write_table
from ..trial.planting import plant
from ..workspace.files import atomic_write
from ..workspace.workspace import Workspace
from .opening import OpenAudit
from .trial_request import TrialRequest
from .trials import filter_terms

PROBES_A_TERM = 200


def export_probes(audit: OpenAudit, path: Path, request: TrialRequest, spreadsheet: bool = False) -> dict[str, Any]:
    """Test rows in pairs: as they are, and with one term inserted or removed. The label should not change."""
    workspace, terms = audit.workspace, filter_terms(audit, request)
    check_outputs(workspace, [path, manifest_path(path)], spreadsheet)
    corpus, tables = workspace.corpus, []
    if whole := filter_of(corpus.rows, terms).without_spans:
        raise InputError(f"{whole[0].spelling} cannot be inserted into a row.")
    for term in terms:
        holders = np.intersect1d(feature_of(corpus.rows, term).rows(corpus.rows), corpus.test)
        others = sample(np.setdiff1d(corpus.test, holders), PROBES_A_TERM)
        everywhere, holders = np.arange(len(others)), sample(holders, PROBES_A_TERM)
        inserted = insert(corpus.rows.take(others), examples_of(corpus.rows, term)[:1], everywhere, everywhere * 0, 0)
        removed = Edit("delete", (term,)).apply(corpus.rows.take(holders))
        tables += [
            _probes(workspace, others, inserted.texts, term, "inserted"),
            _probes(workspace, holders, removed.texts, term, "removed"),
        ]
    return write_table(
        workspace, path, pa.concat_tables(tables), {"probes": True, "terms": with_terms_unbound(terms)}, spreadsheet
    )


def export_planted(
    audit: OpenAudit, path: Path, shape: str, label: str | None, share: float, words: Sequence[str], seed: int
) -> dict[str, Any]:
    """The corpus with a known shortcut. The test rows go beside it."""
    workspace, corpus, test_path = (
        audit.workspace,
        audit.workspace.corpus,
        path.with_name(path.name.replace(f"{(stem := Path(bare_name(path.name)).stem)}", f"{stem}-test", 1)),
    )
    number = len(corpus.classes) - 1 if label is None else label_number(corpus.classes, label)
    planted = plant(corpus, shape, number, share, words, seed)
    check_outputs(workspace, [path, test_path], False, workspace.settings.account.get("keeps_shape", False))
    reading = input_as_audited(workspace, needed=(keeps_shape := workspace.settings.account.get("keeps_shape", False)))
    if keeps_shape and (planted.columns or planted.task is not corpus.task):
        raise InputError(
            f"The shape {shape} changes more than the text. For these rows, plant another ",
            Option("shape", "marker"),
            ".",
        )
    with atomic_write(path) as training_file, atomic_write(test_path) as test_file:
        for rows, file in ((corpus.train, training_file), (corpus.test, test_file)):
            output = Output(
                rows,
                corpus.texts.take(rows),
                planted.rows.texts.take(rows),
                planted.task.take(rows),
                {name: [own.names[code] for code in own.codes[rows]] for name, own in planted.columns.items()},
            )
            if keeps_shape and reading and (files := input_shaped(reading, output, path.name)):
                with packed_as(path.name, file) as stream:
                    stream.write(files[path.name])
            else:
                require_flat(workspace, path)
                writer_for(path)(table_of(workspace, reading, output), file)
    facts = {
        "shape": shape,
        "terms": list(planted.terms),
        "label": corpus.classes[number],
        "rows_changed": planted.changed,
    }
    return {"path": str(path), "test_path": str(test_path), **facts}


def _probes(workspace: Workspace, rows: Array, edited: Texts, term: str, change: str) -> Any:
    corpus = workspace.corpus
    table = table_of(workspace, None, Output(rows, edited, edited, corpus.task.take(rows)))
    originals = {
        f"original_{name}": cells for name, cells in zip(edited.fields, corpus.texts.take(rows).columns(), strict=True)
    }
    added = {**originals, "term": [unbound(term)] * len(rows), "change": [change] * len(rows)}
    columns = [*table.columns, *(pa.array(cells, pa.string()) for cells in added.values()), pa.array(rows + 1)]
    return pa.table(columns, distinct_names([*table.column_names, *added, "row"]))
