"""Writes the repaired rows for a trainer."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from despur.core.arrays import RowMask, RowNumbers
from despur.core.corpus.account import Account, Container
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.read_back import check_export_against_input
from despur.core.corpus.reading import Reading
from despur.core.corpus.reshaping import input_shaped, unfit_rows
from despur.core.corpus.split import Role
from despur.core.corpus.writing import Output
from despur.core.display import counted, with_terms_unbound
from despur.core.errors import InputError, Option, warn
from despur.core.files.packing import bare_name
from despur.core.files.table import distinct_names
from despur.core.models.spec import TrainingData
from despur.core.proof.checks import Check, CheckKind
from despur.core.proof.shortcuts.new_shortcuts import new_shortcuts
from despur.core.repair.remedies.repair import RemedyInput, Repair, Repaired
from despur.core.repair.trial.recipes import Treatment
from despur.core.repair.trial.results import Trial
from despur.core.report.export_summary import Exported, RepairFacts
from despur.core.workspace.project import Project
from despur.core.workspace.staleness import input_staleness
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
"""The manifest's reason for leaving out the test rows."""

# The columns that an export may add: a row's weight, whether a remedy added the row, and the row that it copies.
_ADDED_COLUMNS = ("weight", "added", "origin")
# The user is warned of this many of the new shortcuts. The manifest has them all.
_MOST_WARNINGS = 3
# Where an export does not take the suffix of the input. A workbook cannot be written back.
_SUFFIXES = {Container.FOLDER: "", Container.WORKBOOK: ".csv", Container.PARQUET: ".parquet"}


def export_repaired(project: Project, request: ExportRequest) -> Exported:
    """Write the training rows as a remedy repairs them, and their manifest."""
    workspace = project.workspace
    path = request.out
    as_input = request.as_input or workspace.settings.account.keeps_shape
    if as_input and request.spreadsheet:
        raise InputError(Option("as_input"), " changes no cell, so it cannot go with ", Option("spreadsheet"), ".")
    treatment, its_trial = chosen_treatment(project, request.as_trial(), request.round)
    if trial := its_trial or workspace.trials.last():
        _warn_of_harm(trial, treatment)
    check_outputs(workspace, [path, manifest_path(path)], request.spreadsheet, as_input)
    reading = input_as_audited(workspace, needed=as_input)
    output, facts = _repaired_output(workspace, treatment, reading, request.all_rows)
    facts = replace(
        facts,
        suggested=project.count_suggested(treatment.terms),
        round=its_trial.round if its_trial else None,
        stale=its_trial.stale if its_trial else input_staleness(workspace),
    )

    if reading and as_input and (files := input_shaped(reading, output, path.name)):
        facts = replace(facts, as_input=True)
        manifest = manifest_of(workspace, path, len(output.rows) // output.task.width, facts.to_json())
        verify = partial(
            check_export_against_input, reading=reading, output=output, like=workspace.settings.further_options
        )
        return replace(write_files(workspace, path, files, manifest, verify), repair=facts)
    require_flat(workspace, path)
    if as_input:
        is_pairs = output.task.width > 1
        form = "with the columns prompt, chosen and rejected" if is_pairs else "with the labels as they were"
        warn(f"{path.name} is not of the input's form, so it is written as a flat table, {form}.")
    table = table_of(workspace, reading, output, own_labels=as_input)
    return replace(write_table(workspace, path, table, facts.to_json(), request.spreadsheet), repair=facts)


@dataclass(frozen=True)
class _TreatedRows:
    """The training rows before and after a treatment."""

    treatment: Treatment
    corpus: Corpus
    data: TrainingData
    before: RemedyInput
    repair: Repair
    after: Repaired
    """The training rows, and then those that the treatment adds."""
    is_exported: RowMask
    """For each training row. The user's own validation rows stay in the user's own file."""

    @property
    def kept(self) -> RowNumbers:
        """The rows of `after` that are to be written."""
        # A row of the user's own has the origin -1, and so reads the entry that is appended.
        is_exported = np.append(self.is_exported, True)[self.after.origins]
        return np.flatnonzero(is_exported & (self.after.weights > 0))


def _treated_rows(workspace: Workspace, treatment: Treatment, all_rows: bool) -> _TreatedRows:
    """Apply a treatment to the training rows or, with `all_rows`, to the whole corpus."""
    corpus = workspace.corpus
    if all_rows:
        if workspace.settings.has_test_file:
            test = counted(len(corpus.test) // corpus.task.width, _unit_of(corpus))
            warn(
                f"The {test} of your test file are written too. "
                "They cannot test a model that is trained on this export."
            )
        corpus = replace(corpus, roles=np.full_like(corpus.roles, Role.FIT))
    data = TrainingData.of(corpus, workspace.settings.seed)
    before = treatment.input_of(data)
    repair = _usable_repair(treatment, before)
    has_validation_file = "validation" in workspace.settings.account.kept_splits
    is_exported = ~data.held_out if has_validation_file else np.ones_like(data.held_out)
    return _TreatedRows(treatment, corpus, data, before, repair, repair.result(before), is_exported)


def _repaired_output(
    workspace: Workspace, treatment: Treatment, reading: Reading | None, all_rows: bool
) -> tuple[Output, RepairFacts]:
    """Return the rows to write, and what the manifest says of them."""
    account = workspace.settings.account
    treated = _treated_rows(workspace, treatment, all_rows)
    corpus, repair = treated.corpus, treated.repair

    taken_names = reading.arrow.column_names if reading else [*corpus.texts.fields, account.label]
    weight_name, *origin_names = distinct_names([*taken_names, *_ADDED_COLUMNS])[len(taken_names) :]
    weight_column = weight_name if repair.is_weighted else None
    origin_columns = origin_names if repair.added.origins else []
    output = _output(treated, weight_column, origin_columns)
    unfit_by_reason = unfit_rows(reading, output) if reading else {}
    is_unfit = np.any([np.zeros(len(output.rows), bool), *unfit_by_reason.values()], axis=0)
    if is_unfit.any():
        output = output.take(np.flatnonzero(~is_unfit))

    shortcuts = _new_shortcuts(treated)
    for test in shortcuts[:_MOST_WARNINGS]:
        warn(f"{treatment.name} makes a new shortcut, {test.term}: {test.text}.")
    prediction_edits = repair.edits if repair.edits_input else ()
    facts = RepairFacts(
        treatment=treatment,
        seed=treated.data.seed,
        all_rows=all_rows,
        unit=_unit_of(corpus),
        rows_before=int(treated.is_exported.sum()),
        rows_changed=int(repair.changed_rows(treated.before)[treated.is_exported].sum()),
        rows_added=int((treated.kept >= len(treated.is_exported)).sum()) // corpus.task.width,
        left_out=_left_out(treated, account, unfit_by_reason),
        new_shortcuts=[test.term for test in shortcuts],
        added_columns=origin_columns,
        prediction_terms=with_terms_unbound([term for edit in prediction_edits for term in edit.terms]),
        weight_column=weight_column,
        edits=[*repair.edits, *repair.later_edits],
        apply_before_prediction=repair.edits_input,
    )
    return output, facts


def _unit_of(corpus: Corpus) -> str:
    return "pair" if corpus.task.width > 1 else "row"


def _output(treated: _TreatedRows, weight_column: str | None, origin_columns: list[str]) -> Output:
    """Return the kept rows, each with the row of the corpus whose other cells it is written with.

    A row of the user's own takes those from the first training row of its label, if there is one. `origin_columns`
    name the columns for whether a row was added and which row it copies, or are empty.
    """
    corpus = treated.corpus
    after = treated.after
    kept = treated.kept
    training_size = len(corpus.train)
    origins = after.origins[kept]
    task = after.task.take(kept)
    is_new = origins < 0
    rows = corpus.train[origins]
    if is_new.any():
        first_of_label: dict[str, int] = {}
        for index, label in enumerate(after.task.spelled()[:training_size]):
            first_of_label.setdefault(label, index)
        rows[is_new] = corpus.train[[first_of_label.get(label, 0) for label in task.spelled(np.flatnonzero(is_new))]]

    added: dict[str, list[Any]] = {}
    if weight_column:
        added[weight_column] = after.weights[kept].astype(np.float64).round(6).tolist()
    if origin_columns:
        added_column, origin_column = origin_columns
        added[added_column] = (kept >= training_size).astype(int).tolist()
        added[origin_column] = np.where(is_new, 0, rows + 1).tolist()
    return Output(rows, corpus.texts.take(rows), after.rows.texts.take(kept), task, added, is_new)


def _left_out(treated: _TreatedRows, account: Account, unfit_by_reason: Mapping[str, RowMask]) -> dict[str, int]:
    """Count the records of the input that are not written, by the reason."""
    corpus = treated.corpus
    row_counts = {
        HELD_BACK: len(corpus.test) + int((~treated.is_exported).sum()),
        f"dropped by {treated.treatment.name}": int((treated.is_exported & (treated.repair.weights == 0)).sum()),
        "without a label": account.skipped,
        "with a label that was not kept": account.left_out,
    }
    row_counts |= {reason: int(is_unfit.sum()) for reason, is_unfit in unfit_by_reason.items()}
    counts = {reason: count // corpus.task.width for reason, count in row_counts.items()} | account.unread
    return {reason: count for reason, count in counts.items() if count}


def _new_shortcuts(treated: _TreatedRows) -> list[Check]:
    """Return a failed test for each term that gives the label away only after the treatment."""
    after = treated.after
    repaired_data = replace(
        treated.data,
        rows=after.rows,
        task=after.task,
        weights=after.weights,
        held_out=np.zeros(len(after.task), bool),
        origins=after.origins,
    )
    return new_shortcuts(treated.data, repaired_data, treated.corpus)


def _usable_repair(treatment: Treatment, training: RemedyInput) -> Repair:
    """Return a treatment's repair. Raise if it fails or removes a label, and warn if it does too much."""
    try:
        repair = treatment.repair(training)
        repair.require_every_label(training)
    except InputError as error:
        raise InputError(
            f"{treatment.name} cannot be exported. {error} Choose another ", Option("remedy"), "."
        ) from None
    for message in repair.warnings:
        warn(message)
    for clause in treatment.overreach().values():
        warn(f"{clause[0].upper()}{clause[1:]}.")
    kept_count = int((repair.weights > 0).sum())
    if 2 * kept_count < len(repair.weights):
        width = training.task.width
        share = f"{kept_count // width:,} of the {len(repair.weights) // width:,}"
        warn(f"{treatment.name} keeps only {share} training rows. Choose another ", Option("remedy"), ".")
    return repair


def usual_name(project: Project) -> str:
    """Return the file name to propose for an export in the shape of the input. That of a folder has no suffix."""
    first_file = project.workspace.settings.account.files[0]
    own_suffix = Path(bare_name(first_file.name)).suffix
    return "repaired" + _SUFFIXES.get(first_file.container, own_suffix)


def _warn_of_harm(trial: Trial, treatment: Treatment) -> None:
    """Warn of each loss that a trial measured for this very treatment."""
    for arm in trial.remedies:
        if trial.recipes[arm.models[0]].treatment != treatment:
            continue
        for test in arm.tests:
            if test.test in (CheckKind.HARM, CheckKind.LABEL) and test.made and not test.passed:
                warn(f"In the last trial, {arm.name} did harm: {test.text}.")
