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
from despur.core.report.export_summary import Exported
from despur.core.terms.edits import Edit, insert
from despur.core.terms.filter import examples_of, filter_of
from despur.core.terms.parser import term_of
from despur.core.workspace.project import Project
from despur.core.workspace.workspace import Workspace

from .request import ExportRequest
from .writing import check_outputs, manifest_path, table_of, write_table

# The most rows that a term is inserted into, and the most that it is removed from.
_ROWS_A_TERM = 200


def export_probes(project: Project, request: ExportRequest) -> Exported:
    """Write test rows both as they are and with one term inserted or removed, which should not change the label."""
    workspace = project.workspace
    path = request.out
    terms = filter_terms(project, request.as_trial())
    check_outputs(workspace, [path, manifest_path(path)], request.spreadsheet)
    if not_in_text := filter_of(workspace.corpus.rows, terms).without_spans:
        raise InputError(f"{not_in_text[0].spelling} cannot be inserted into a row.")
    tables = [table for term in terms for table in _tables_of(workspace, term)]
    facts = {"probes": True, "terms": with_terms_unbound(terms)}
    return write_table(workspace, path, pa.concat_tables(tables), facts, request.spreadsheet)


def _tables_of(workspace: Workspace, term: str) -> list[Any]:
    """Return a table of test rows with the term inserted, and one of test rows with it removed."""
    corpus = workspace.corpus
    holders = np.intersect1d(term_of(corpus.rows, term).rows(corpus.rows), corpus.test)
    others = sample(np.setdiff1d(corpus.test, holders), _ROWS_A_TERM)
    holders = sample(holders, _ROWS_A_TERM)
    first_example = examples_of(corpus.rows, term)[:1]
    every_row = np.arange(len(others))
    inserted = insert(corpus.rows.take(others), first_example, every_row, np.zeros_like(every_row), seed=0)
    removed = Edit("delete", (term,)).apply(corpus.rows.take(holders))
    return [
        _probe_table(workspace, others, inserted.texts, term, "inserted"),
        _probe_table(workspace, holders, removed.texts, term, "removed"),
    ]


def _probe_table(workspace: Workspace, rows: Array, edited: Texts, term: str, change: str) -> Any:
    """Return a table of edited rows, each with its label, its original text, the edit and its number."""
    corpus = workspace.corpus
    table = table_of(workspace, None, Output(rows, edited, edited, corpus.task.take(rows)))
    originals = zip(edited.fields, corpus.texts.take(rows).columns(), strict=True)
    added = {f"original_{field}": cells for field, cells in originals}
    added |= {"term": [unbound(term)] * len(rows), "change": [change] * len(rows)}
    columns = [*table.columns, *(pa.array(cells, pa.string()) for cells in added.values()), pa.array(rows + 1)]
    return pa.table(columns, distinct_names([*table.column_names, *added, "row"]))
