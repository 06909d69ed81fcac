"""Rows written out for other tools: repaired, planted, or as probes."""

from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..arrays import Array, sample
from ..corpus.labels import label_number
from ..corpus.task import Task
from ..corpus.texts import Texts
from ..errors import Command, InputError, Option, warn
from ..evaluate.comparison import harm_clause
from ..evaluate.planting import plant
from ..evaluate.recipes import Treatment
from ..evaluate.results import Trial
from ..explain.heat_map import FIELD_BREAK
from ..features.edits import Edit, insert
from ..features.filter import examples_of
from ..features.parser import feature_of
from ..formats.forms import writer_for
from ..formats.table import as_strings, distinct_names
from ..models.spec import TrainingData
from ..workspace.files import atomic_write, write_json
from ..workspace.workspace import Workspace
from .judging import require_filter, spurious_terms
from .opening import OpenAudit
from .trial_request import TrialRequest
from .trials import filter_terms

PROBES_A_TERM = 200


def chosen_treatment(audit: OpenAudit, request: TrialRequest) -> Treatment:
    """The one remedy asked for, on today's filter; or else what the last trial recommended, as it was tried."""
    trial = audit.workspace.trials.last()
    if request.remedies:
        if request.filter is None and not spurious_terms(audit) and trial:
            return request.treatments(tuple(trial.terms))[0]
        return request.treatments(filter_terms(audit, request))[0]
    if trial is None:
        require_filter(audit)
        raise InputError(
            "No trial has recommended a remedy yet. Name one with ", Option("remedy"), ", or ", Command("trial")
        )
    if trial.recommended is None:
        raise InputError(f"The last trial recommended no remedy. {trial.reason} Name one with ", Option("remedy"), ".")
    return trial.recipes[trial.arm(trial.recommended).models[0]].treatment or Treatment()


def preview(audit: OpenAudit, request: TrialRequest, count: int = 30) -> dict[str, Any]:
    """What a remedy would do to the training rows, with some of those that it changes."""
    corpus, treatment = audit.workspace.corpus, chosen_treatment(audit, request)
    given = treatment.input_of(TrainingData.of(corpus, audit.workspace.settings.seed))
    repair = treatment.repair(given)
    shown = sample(changed := np.flatnonzero(repair.changed_rows(given)), count)
    before, after = (
        map(FIELD_BREAK.join, zip(*rows.take(shown).texts.columns(), strict=True))
        for rows in (given.rows, repair.apply(given.rows))
    )
    examples = [
        {
            "row": int(corpus.train[row]) + 1,
            "label": label,
            "weight": float(repair.weights[row]),
            "before": old,
            "after": new,
        }
        for row, label, old, new in zip(shown, given.task.spelled(shown), before, after, strict=True)
    ]
    return {
        "changed": len(changed),
        "removed": int((repair.weights == 0).sum()),
        "balance": corpus.shares_of(given.task.sizes(weights=repair.weights)),
        "examples": examples,
        "warnings": repair.warnings,
    }


def export_repaired(audit: OpenAudit, path: Path, request: TrialRequest, spreadsheet: bool = False) -> dict[str, Any]:
    workspace, treatment = audit.workspace, chosen_treatment(audit, request)
    if trial := workspace.trials.last():
        _warn_of_harm(trial, treatment)
    _check(workspace, [path, _manifest_path(path)], spreadsheet)
    corpus, seed = workspace.corpus, workspace.settings.seed
    given = treatment.input_of(TrainingData.of(corpus, seed))
    repair = treatment.repair(given)
    try:
        repair.require_every_label(given)
    except InputError as error:
        raise InputError(
            f"{treatment.name} cannot be exported. {error} Choose another ", Option("remedy"), "."
        ) from None
    for message in repair.warnings:
        warn(message)
    kept = np.flatnonzero(repair.weights)
    table = _table(workspace, _whole_table(workspace), corpus.train, repair.apply(given.rows).texts, given.task).take(
        kept
    )
    weight_column = distinct_names([*table.column_names, "weight"])[-1] if repair.is_weighted else None
    if weight_column:
        table = table.append_column(weight_column, pa.array(repair.weights[kept].astype(np.float64).round(6)))
    manifest = {
        **{name: value for name, value in treatment.to_json().items() if name != "control"},
        "seed": seed,
        "rows_before": len(given.task),
        "rows_changed": int(repair.changed_rows(given).sum()),
        "weight_column": weight_column,
        "edits": [asdict(edit) for edit in repair.edits],
        "apply_before_prediction": repair.edits_input,
    }
    return _write(workspace, path, table, manifest, spreadsheet)


def export_probes(audit: OpenAudit, path: Path, request: TrialRequest, spreadsheet: bool = False) -> dict[str, Any]:
    """Test rows in pairs: as they are, and with one term inserted or removed. The label should not change."""
    workspace, terms = audit.workspace, filter_terms(audit, request)
    _check(workspace, [path, _manifest_path(path)], spreadsheet)
    corpus, tables = workspace.corpus, []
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
    return _write(workspace, path, pa.concat_tables(tables), {"probes": True, "terms": list(terms)}, spreadsheet)


def export_planted(
    audit: OpenAudit, path: Path, shape: str, label: str | None, share: float, words: Sequence[str], seed: int
) -> dict[str, Any]:
    """The corpus with a known shortcut. The test rows go beside it."""
    workspace, corpus, test_path = (
        audit.workspace,
        audit.workspace.corpus,
        path.with_name(f"{path.stem}-test{path.suffix}"),
    )
    number = len(corpus.classes) - 1 if label is None else label_number(corpus.classes, label)
    planted = plant(corpus, shape, number, share, words, seed)
    _check(workspace, [path, test_path], spreadsheet=False)
    table = _whole_table(workspace)
    with atomic_write(path) as training_file, atomic_write(test_path) as test_file:
        for rows, file in ((corpus.train, training_file), (corpus.test, test_file)):
            writer_for(path)(
                _table(workspace, table, rows, planted.rows.texts.take(rows), planted.task.take(rows)), file
            )
    facts = {
        "shape": shape,
        "terms": list(planted.terms),
        "label": corpus.classes[number],
        "rows_changed": planted.changed,
    }
    return {"path": str(path), "test_path": str(test_path), **facts}


def _warn_of_harm(trial: Trial, treatment: Treatment) -> None:
    for arm in trial.remedies:
        for harm in arm.harms if trial.recipes[arm.models[0]].treatment == treatment else ():
            warn(f"In the last trial, {arm.name} did harm on {harm.file}: {harm_clause(harm, trial.positive)}.")


def _check(workspace: Workspace, paths: Sequence[Path], spreadsheet: bool) -> None:
    writer_for(paths[0], spreadsheet)
    for path in paths:
        workspace.check_output(path)


def _whole_table(workspace: Workspace) -> Any:
    """Every row of the corpus with all its columns, or with none if the input is gone."""
    if workspace.input_problem is None:
        return workspace.reading().arrow
    warn(f"{workspace.input_problem}, so only the text and the label are written.")
    return None


def _table(workspace: Workspace, everything: Any, rows: Array, texts: Texts, task: Task) -> Any:
    account = workspace.settings.account
    columns = (
        {} if everything is None else dict(zip(everything.column_names, everything.take(rows).columns, strict=True))
    )
    columns |= {
        name: pa.array(cells, pa.string()) for name, cells in zip(account["text"], texts.columns(), strict=True)
    }
    spelled = pa.chunked_array([pa.array(task.spelled(), pa.large_string())])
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
    table = _table(workspace, None, rows, edited, corpus.task.take(rows))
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
        "inputs": [{"name": file.name, "content": file.content} for file in settings.files],
    }
    with atomic_write(path) as temporary:
        writer_for(path, spreadsheet)(table, temporary)
        write_json(_manifest_path(path), manifest, indent=2)
    return {"path": str(path), "manifest": str(_manifest_path(path)), **manifest}
