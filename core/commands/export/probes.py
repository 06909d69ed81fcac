"""Writes test rows with the spurious terms inserted and removed."""

from typing import Any

import numpy as np
import pyarrow as pa

from despur.core.arrays import Array, sample
from despur.core.commands.trial.command import filter_terms
from despur.core.corpus.texts import Texts
from despur.core.corpus.writing import Output
from despur.core.display import unbound, with_terms_unbound
from despur.core.errors import InputError
from despur.core.files.table import distinct_names
from despur.core.terms.edits import Edit, insert
from despur.core.terms.filter import examples_of, filter_of
from despur.core.terms.parser import term_of
from despur.core.workspace.project import Project
from despur.core.workspace.workspace import Workspace

from .request import ExportRequest
from .writing import check_outputs, manifest_path, table_of, write_table

PROBES_A_TERM = 200


def export_probes(project: Project, request: ExportRequest) -> dict[str, Any]:
    """Test rows in pairs: as they are, and with one term inserted or removed. The label should not change."""
    workspace = project.workspace
    path, spreadsheet = request.out, request.spreadsheet
    terms = filter_terms(project, request.as_trial())
    check_outputs(workspace, [path, manifest_path(path)], spreadsheet)
    corpus, tables = workspace.corpus, []
    if whole := filter_of(corpus.rows, terms).without_spans:
        raise InputError(f"{whole[0].spelling} cannot be inserted into a row.")
    for term in terms:
        holders = np.intersect1d(term_of(corpus.rows, term).rows(corpus.rows), corpus.test)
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


def _probes(workspace: Workspace, rows: Array, edited: Texts, term: str, change: str) -> Any:
    corpus = workspace.corpus
    table = table_of(workspace, None, Output(rows, edited, edited, corpus.task.take(rows)))
    originals = {
        f"original_{name}": cells for name, cells in zip(edited.fields, corpus.texts.take(rows).columns(), strict=True)
    }
    added = {**originals, "term": [unbound(term)] * len(rows), "change": [change] * len(rows)}
    columns = [*table.columns, *(pa.array(cells, pa.string()) for cells in added.values()), pa.array(rows + 1)]
    return pa.table(columns, distinct_names([*table.column_names, *added, "row"]))
