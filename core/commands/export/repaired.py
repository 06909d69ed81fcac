"""Writes the repaired rows for a trainer."""

from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from despur.core.arrays import RowNumbers
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.read_back import hold_to_input
from despur.core.corpus.reading import Reading
from despur.core.corpus.reshaping import input_shaped, unfit_rows
from despur.core.corpus.split import Role
from despur.core.corpus.writing import Output
from despur.core.display import counted, with_terms_unbound
from despur.core.errors import InputError, Option, warn
from despur.core.files.packing import bare_name
from despur.core.files.table import distinct_names
from despur.core.models.spec import TrainingData
from despur.core.proof.checks import CheckKind
from despur.core.proof.shortcuts.new_shortcuts import new_shortcuts
from despur.core.repair.remedies.repair import RemedyInput, Repair, Repaired
from despur.core.repair.trial.recipes import Treatment
from despur.core.repair.trial.results import Trial
from despur.core.workspace.project import Project
from despur.core.workspace.staleness import of_input
from despur.core.workspace.workspace import Workspace

from .choice import chosen_treatment
from .request import ExportRequest
from .writing import (
    check_outputs,
    input_as_audited,
    manifest_of,
    manifest_path,
    require_flat,
    table_of,
    write_files,
    write_table,
)

HELD_BACK = "held back for testing"
_COLUMNS = ("weight", "added", "origin")


def export_repaired(project: Project, request: ExportRequest) -> dict[str, Any]:
    """Write the training rows as a remedy repairs them, and return the manifest."""
    workspace = project.workspace
    path = request.out
    spreadsheet = request.spreadsheet
    as_input = request.as_input or workspace.settings.account.get("keeps_shape", False)
    if as_input and spreadsheet:
        raise InputError(Option("as_input"), " changes no cell, so it cannot go with ", Option("spreadsheet"), ".")
    treatment, source = chosen_treatment(project, request.as_trial(), request.round)
    if trial := source or workspace.trials.last():
        _warn_of_harm(trial, treatment)
    check_outputs(workspace, [path, manifest_path(path)], spreadsheet, as_input)
    reading = input_as_audited(workspace, needed=as_input)
    output, facts = _repaired(workspace, treatment, reading, request.all_rows)
    facts |= {
        "suggested": project.count_suggested(treatment.terms),
        "round": source and source.round,
        "stale": source.stale if source else of_input(workspace),
    }
    if reading and as_input and (files := input_shaped(reading, output, path.name)):
        manifest = manifest_of(workspace, path, len(output.rows) // output.task.width, facts | {"as_input": True})
        hold = partial(hold_to_input, reading=reading, output=output, like=workspace.settings.further_options)
        return write_files(workspace, path, files, manifest, hold)
    require_flat(workspace, path)
    if as_input:
        form = (
            "with the columns prompt, chosen and rejected" if output.task.width > 1 else "with the labels as they were"
        )
        warn(f"{path.name} is not of the input's form, so it is written as a flat table, {form}.")
    return write_table(
        workspace, path, table_of(workspace, reading, output, as_input), facts | {"as_input": False}, spreadsheet
    )


def _repaired(
    workspace: Workspace, treatment: Treatment, reading: Reading | None, all_rows: bool
) -> tuple[Output, dict[str, Any]]:
    """The rows to write, and what the manifest says of them."""
    corpus, account = workspace.corpus, workspace.settings.account
    unit = "pair" if corpus.task.width > 1 else "row"
    if all_rows and workspace.settings.has_test_file:
        held = counted(len(corpus.test) // corpus.task.width, unit)
        warn(f"The {held} of your test file are written too. They cannot test a model that is trained on this export.")
    corpus = replace(corpus, roles=np.full_like(corpus.roles, Role.FIT)) if all_rows else corpus
    given = treatment.input_of(data := TrainingData.of(corpus, workspace.settings.seed))
    repair = _usable_repair(treatment, given)
    # The user's own validation rows stay in the user's own file.
    is_ours, result = ~(data.held_out & ("validation" in account.get("kept_splits", ()))), repair.result(given)
    kept = np.flatnonzero(np.append(is_ours, True)[result.origins] & (result.weights > 0))
    taken = reading.arrow.column_names if reading else [*corpus.texts.fields, account["label"]]
    names = dict(zip(_COLUMNS, distinct_names([*taken, *_COLUMNS])[len(taken) :], strict=True))
    weight_column = names["weight"] if repair.is_weighted else None
    output = _output(corpus, result, kept, weight_column, names if repair.added.origins else {})
    unfit = unfit_rows(reading, output) if reading else {}
    is_fit = ~np.any([np.zeros(len(kept), bool), *unfit.values()], axis=0)
    rows_left_out = {
        HELD_BACK: len(corpus.test) + int((~is_ours).sum()),
        f"dropped by {treatment.name}": int((is_ours & (repair.weights == 0)).sum()),
        "without a label": account["skipped"],
        "with a label that was not kept": account["left_out"],
    } | {cause: int(rows.sum()) for cause, rows in unfit.items()}
    left_out = {cause: count // corpus.task.width for cause, count in rows_left_out.items()} | account.get("unread", {})
    made = new_shortcuts(
        data,
        replace(
            data,
            rows=result.rows,
            task=result.task,
            weights=result.weights,
            held_out=np.zeros(len(result.task), bool),
            origins=result.origins,
        ),
        corpus,
    )
    for test in made[:3]:
        warn(f"{treatment.name} makes a new shortcut, {test.term}: {test.text}.")
    return output if is_fit.all() else output.take(np.flatnonzero(is_fit)), {
        **{name: with_terms_unbound(value) for name, value in treatment.to_json().items() if name != "control"},
        "seed": data.seed,
        "all_rows": all_rows,
        "unit": unit,
        "rows_before": int(is_ours.sum()),
        "rows_changed": int(repair.changed_rows(given)[is_ours].sum()),
        "rows_added": int((kept >= len(is_ours)).sum()) // corpus.task.width,
        "left_out": {cause: count for cause, count in left_out.items() if count},
        "new_shortcuts": [test.term for test in made],
        "added_columns": [names[name] for name in _COLUMNS[1:] if repair.added.origins],
        "prediction_terms": with_terms_unbound(
            [term for edit in repair.edits * repair.edits_input for term in edit.terms]
        ),
        "weight_column": weight_column,
        "edits": [asdict(edit) for edit in (*repair.edits, *repair.later_edits)],
        "apply_before_prediction": repair.edits_input,
    }


def _output(corpus: Corpus, result: Repaired, kept: RowNumbers, weight: str | None, names: dict[str, str]) -> Output:
    """A row of the user's own takes its shape from a training row of its label, if there is one."""
    origins, task, size = result.origins[kept], result.task.take(kept), len(corpus.train)
    firsts = (
        {label: at for at, label in reversed([*enumerate(result.task.spelled()[:size])])} if (origins < 0).any() else {}
    )
    rows = corpus.train[origins]
    rows[origins < 0] = corpus.train[[firsts.get(label, 0) for label in task.spelled(np.flatnonzero(origins < 0))]]
    added: dict[str, list[Any]] = {weight: result.weights[kept].astype(np.float64).round(6).tolist()} if weight else {}
    if names:
        added[names["added"]] = (kept >= size).astype(int).tolist()
        added[names["origin"]] = np.where(origins < 0, 0, rows + 1).tolist()
    return Output(rows, corpus.texts.take(rows), result.rows.texts.take(kept), task, added, origins < 0)


def _usable_repair(treatment: Treatment, given: RemedyInput) -> Repair:
    try:
        repair = treatment.repair(given)
        repair.require_every_label(given)
    except InputError as error:
        raise InputError(
            f"{treatment.name} cannot be exported. {error} Choose another ", Option("remedy"), "."
        ) from None
    for message in [*repair.warnings, *(f"{text[0].upper()}{text[1:]}." for text in treatment.overreach().values())]:
        warn(message)
    if 2 * (kept := int((repair.weights > 0).sum())) < len(repair.weights):
        counts = (f"{count // given.task.width:,}" for count in (kept, len(repair.weights)))
        warn(
            f"{treatment.name} keeps only {' of the '.join(counts)} training rows. Choose another ",
            Option("remedy"),
            ".",
        )
    return repair


def usual_name(project: Project) -> str:
    """For an export in the shape of the input."""
    first = project.workspace.settings.account["files"][0]
    by_form = {"Parquet": ".parquet", "workbook": ".csv"}.get(first["form"].partition(",")[0])
    return "repaired" + (
        ""
        if "folder" in first["form"] or "its name" in first["form"]
        else by_form or Path(bare_name(first["name"])).suffix
    )


def _warn_of_harm(trial: Trial, treatment: Treatment) -> None:
    for arm in trial.remedies:
        for test in arm.tests if trial.recipes[arm.models[0]].treatment == treatment else ():
            if test.test in (CheckKind.HARM, CheckKind.LABEL) and test.made and not test.passed:
                warn(f"In the last trial, {arm.name} did harm: {test.text}.")
