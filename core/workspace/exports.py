"""Rows written out for other tools: repaired, planted, or as probes."""

from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..arrays import Array, sample
from ..corpus.edits import Edit, insert
from ..corpus.matching import example_of, find
from ..corpus.reading.table import as_strings, distinct_names
from ..corpus.texts import Texts
from ..errors import InputError, warn
from ..evaluate.planting import Planted
from ..evaluate.recipes import Treatment
from ..models.spec import TrainingData
from .files import whole, write_json
from .table_writer import check_form, write_table
from .workspace import Workspace

PROBES_A_TERM = 200


def export_repaired(workspace: Workspace, path: Path, treatment: Treatment, spreadsheet: bool) -> dict[str, Any]:
    _check(workspace, [path, _manifest_path(path)], spreadsheet)
    corpus, seed = workspace.corpus, workspace.settings.seed
    case = treatment.case(TrainingData.of(corpus, seed))
    repair = treatment.repair(case)
    try:
        repair.require_every_label(case)
    except InputError as error:
        raise InputError(f"{treatment.name} cannot be exported. {error} Choose another --remedy.") from None
    for message in repair.warnings:
        warn(message)
    kept = np.flatnonzero(repair.weights)
    table = _table(workspace, _whole_table(workspace), corpus.train, repair.apply(case.rows).texts, case.labels).take(
        kept
    )
    weight_column = distinct_names([*table.column_names, "weight"])[-1] if repair.is_weighted else None
    if weight_column:
        table = table.append_column(weight_column, pa.array(repair.weights[kept].astype(np.float64).round(6)))
    manifest = {
        **{name: value for name, value in asdict(treatment).items() if name != "control"},
        "seed": seed,
        "rows_before": len(case.labels),
        "rows_changed": int(repair.changed_rows(case).sum()),
        "weight_column": weight_column,
        "edits": [asdict(edit) for edit in repair.edits],
        "apply_before_prediction": repair.edits_input,
    }
    return _write(workspace, path, table, manifest, spreadsheet)


def export_probes(workspace: Workspace, path: Path, terms: Sequence[str], spreadsheet: bool) -> dict[str, Any]:
    """Test rows in pairs: as they are, and with one term inserted or removed. The label should not change."""
    _check(workspace, [path, _manifest_path(path)], spreadsheet)
    corpus, tables = workspace.corpus, []
    for term in terms:
        holders = np.intersect1d(find(corpus.tokens, term).rows, corpus.test)
        others = sample(np.setdiff1d(corpus.test, holders), PROBES_A_TERM)
        everywhere, holders = np.arange(len(others)), sample(holders, PROBES_A_TERM)
        inserted = insert(corpus.rows.take(others), [example_of(corpus.tokens, term)], everywhere, everywhere * 0, 0)
        removed = Edit("delete", (term,)).apply(corpus.rows.take(holders))
        tables += [
            _probes(workspace, others, inserted.texts, term, "inserted"),
            _probes(workspace, holders, removed.texts, term, "removed"),
        ]
    return _write(workspace, path, pa.concat_tables(tables), {"probes": True, "terms": list(terms)}, spreadsheet)


def export_planted(workspace: Workspace, path: Path, test_path: Path, planted: Planted) -> None:
    _check(workspace, [path, test_path], spreadsheet=False)
    check_form(test_path)
    corpus, table = workspace.corpus, _whole_table(workspace)
    with whole(path) as training_file, whole(test_path) as test_file:
        for rows, file, named in ((corpus.train, training_file, path), (corpus.test, test_file, test_path)):
            write_table(
                _table(workspace, table, rows, planted.rows.texts.take(rows), planted.labels[rows]),
                file,
                named.suffix.lower(),
            )


def _check(workspace: Workspace, paths: Sequence[Path], spreadsheet: bool) -> None:
    check_form(paths[0], spreadsheet)
    for path in paths:
        workspace.check_output(path)


def _whole_table(workspace: Workspace) -> Any:
    """Every row of the corpus with all its columns, or with none if the input is gone."""
    if workspace.input_problem is None:
        return workspace.reading().arrow
    warn(f"{workspace.input_problem}, so only the text and the label are written.")
    return None


def _table(workspace: Workspace, everything: Any, rows: Array, texts: Texts, labels: Array) -> Any:
    account = workspace.settings.account
    columns = (
        {} if everything is None else dict(zip(everything.column_names, everything.take(rows).columns, strict=True))
    )
    columns |= {
        name: pa.array(cells, pa.string()) for name, cells in zip(account["text"], texts.columns(), strict=True)
    }
    spelled = pa.chunked_array([pa.array(workspace.corpus.label_names, pa.large_string()).take(labels)])
    columns[account["label"]] = _in_own_type(spelled, columns.get(account["label"]))
    return pa.table(columns)


def _in_own_type(labels: Any, original: Any) -> Any:
    """Labels that were numbers or booleans stay so, where that loses nothing."""
    try:
        typed = labels if original is None else labels.cast(original.type)
        return typed if as_strings(typed).equals(labels) else labels
    except pa.ArrowException:
        return labels


def _probes(workspace: Workspace, rows: Array, edited: Texts, term: str, change: str) -> Any:
    corpus = workspace.corpus
    table = _table(workspace, None, rows, edited, corpus.labels[rows])
    originals = {
        f"original_{name}": cells for name, cells in zip(edited.fields, corpus.texts.take(rows).columns(), strict=True)
    }
    added = {**originals, "term": [term] * len(rows), "change": [change] * len(rows)}
    columns = [*table.columns, *(pa.array(cells, pa.string()) for cells in added.values()), pa.array(rows + 1)]
    return pa.table(columns, distinct_names([*table.column_names, *added, "row"]))


def _manifest_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.manifest.json")


def _write(workspace: Workspace, path: Path, table: Any, facts: dict[str, Any], spreadsheet: bool) -> dict[str, Any]:
    settings = workspace.settings
    manifest = {
        "despur": version("despur"),
        "file": path.name,
        "rows": table.num_rows,
        "text": settings.account["text"],
        "label": settings.account["label"],
        **facts,
        "tokenizer": asdict(settings.tokenizer),
        "inputs": [
            {"name": file.name, "content": file.content} for source in settings.sources for file in source.files
        ],
    }
    with whole(path) as temporary:
        write_table(table, temporary, path.suffix.lower(), spreadsheet)
        write_json(_manifest_path(path), manifest, indent=2)
    return {"path": str(path), "manifest": str(_manifest_path(path)), **manifest}
