"""Rows written out for other tools: repaired, planted, or as probes."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..arrays import Array, RowNumbers, sample
from ..corpus.corpus import Corpus
from ..corpus.labels import label_number
from ..corpus.reading import Reading
from ..corpus.texts import Texts
from ..corpus.writing import Output, bare_table, flat_table, input_shaped
from ..display import unbound, with_terms_unbound
from ..errors import Command, InputError, Option, warn
from ..explain.heat_map import FIELD_BREAK
from ..features.edits import Edit, insert
from ..features.filter import examples_of, filter_of
from ..features.parser import feature_of
from ..formats.forms import writer_for
from ..formats.packing import bare_name, packed_as
from ..formats.table import distinct_names
from ..metrics.comparison import harm_clause
from ..models.spec import TrainingData
from ..remedy.registry import REMEDIES
from ..remedy.repair import RemedyInput, Repair, Repaired
from ..services.staleness import of_input, warn_if_stale
from ..trial.planting import plant
from ..trial.recipes import Treatment
from ..trial.results import Trial
from ..workspace.added_rows import with_new_rows
from ..workspace.files import atomic_write, write_json
from ..workspace.workspace import Workspace
from .judging import require_filter, spurious_terms, suggested_among
from .opening import OpenAudit
from .treating import treatments
from .trial_request import TrialRequest
from .trials import filter_terms, last_round, one_round

PROBES_A_TERM = 200
_COLUMNS = ("weight", "added", "origin")


def chosen_treatment(
    audit: OpenAudit, request: TrialRequest, number: int | None = None
) -> tuple[Treatment, Trial | None]:
    """The one remedy asked for, on today's filter; or else a trial's, as it was tried. With that trial, if any."""
    if request.remedies and REMEDIES[request.remedies[0]].treats_model:
        raise InputError(
            f"{request.remedies[0]} changes the model and not the data. To save that model, ", Command("save", "FOLDER")
        )
    trial = last_round(audit) if number is None else one_round(audit, number)
    by_method = trial is not None and trial.filter != "verdicts" and not (request.filter or spurious_terms(audit))
    if request.remedies and number is None and not by_method:
        return _treatment(audit, request, filter_terms(audit, request), trial), None
    if trial is None:
        require_filter(audit)
        raise InputError(
            "No trial has recommended a remedy yet. Name one with ", Option("remedy"), ", or ", Command("trial")
        )
    if trial.stale and number is None:
        raise InputError(
            f"{trial.caution} To export it all the same, add ",
            Option("round", str(trial.round)),
            ". To try again, ",
            Command("trial"),
        )
    warn_if_stale(trial)
    if not request.remedies and trial.recommended is None:
        raise InputError(f"The last trial recommended no remedy. {trial.reason} Name one with ", Option("remedy"), ".")
    if not request.remedies and trial.exportable is None:
        raise InputError(
            f"The last trial recommended {trial.recommended}, which changes no data. To save that model, ",
            Command("save", "FOLDER"),
        )
    if not request.remedies and trial.exportable != trial.recommended:
        warn(f"{trial.recommended} changes no data, so {trial.exportable} is exported, which also qualified.")
    name = request.remedies[0] if request.remedies else trial.exportable
    tried = [trial.recipes[arm.models[0]].treatment for arm in trial.remedies if arm.name == name]
    if tried and tried[0] and not (request.add or any(value is not None for value in request.options.values())):
        return with_new_rows(audit.workspace.folder, tried[0]), trial
    return _treatment(audit, replace(request, remedies=(str(name),)), audit.workspace.bound(trial.terms), trial), trial


def _treatment(audit: OpenAudit, request: TrialRequest, terms: tuple[str, ...], trial: Trial | None) -> Treatment:
    """Without rows to add, it has those that the last trial had."""
    recipes = trial.recipes.values() if trial and not request.add else ()
    tried = [
        own.treatment
        for own in recipes
        if own.treatment and own.treatment.added and own.treatment.name == request.remedies[0]
    ]
    if tried and not tried[0].plan:
        return with_new_rows(audit.workspace.folder, replace(tried[0], terms=terms))
    found = treatments(audit, request, terms)[0]
    return with_new_rows(audit.workspace.folder, replace(found, added=tried[0].added)) if tried else found


def preview(audit: OpenAudit, request: TrialRequest, count: int = 30) -> dict[str, Any]:
    """What a remedy would do to the training rows, with some of those that it changes."""
    corpus, treatment = audit.workspace.corpus, chosen_treatment(audit, request)[0]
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
    fields = len(corpus.texts.fields)
    copies = {origin: at for at, origin in enumerate(repair.added.origins)}
    for row, example in zip(shown.tolist(), examples, strict=True):
        if row in copies:
            example |= {"weight": 1, "after": FIELD_BREAK.join(repair.added.cells[copies[row] * fields :][:fields])}
    return {
        "added": len(repair.added.origins),
        "changed": len(changed),
        "removed": int((repair.weights == 0).sum()),
        "balance": corpus.shares_of(given.task.sizes(weights=repair.weights)),
        "examples": examples,
        "warnings": repair.warnings,
    }


def export_repaired(
    audit: OpenAudit,
    path: Path,
    request: TrialRequest,
    spreadsheet: bool = False,
    as_input: bool = False,
    number: int | None = None,
) -> dict[str, Any]:
    """`number` names a round, which is then exported even if it is out of date."""
    as_input = as_input or audit.workspace.settings.account.get("keeps_shape", False)
    if as_input and spreadsheet:
        raise InputError(Option("as_input"), " changes no cell, so it cannot go with ", Option("spreadsheet"), ".")
    workspace, (treatment, source) = audit.workspace, chosen_treatment(audit, request, number)
    if trial := source or workspace.trials.last():
        _warn_of_harm(trial, treatment)
    _check(workspace, [path, _manifest_path(path)], spreadsheet, as_input)
    corpus, seed = workspace.corpus, workspace.settings.seed
    given = treatment.input_of(data := TrainingData.of(corpus, seed))
    repair = _usable_repair(treatment, given)
    # The user's own validation rows stay in the user's own file.
    own = ~(data.held_out & ("validation" in workspace.settings.account.get("kept_splits", ())))
    result, reading = repair.result(given), _reading(workspace, needed=as_input)
    kept = np.flatnonzero(np.append(own, True)[result.origins] & (result.weights > 0))
    taken = reading.arrow.column_names if reading else [*corpus.texts.fields, workspace.settings.account["label"]]
    names = dict(zip(_COLUMNS, distinct_names([*taken, *_COLUMNS])[len(taken) :], strict=True))
    weight_column = names["weight"] if repair.is_weighted else None
    output = _output(corpus, result, kept, weight_column, names if repair.added.origins else {})
    facts = {
        **{name: with_terms_unbound(value) for name, value in treatment.to_json().items() if name != "control"},
        "terms": with_terms_unbound(treatment.terms),
        "suggested": suggested_among(audit, treatment.terms),
        "seed": seed,
        "rows_before": int(own.sum()),
        "rows_changed": int(repair.changed_rows(given)[own].sum()),
        "rows_added": int((kept >= len(own)).sum()),
        "added_columns": [names[name] for name in _COLUMNS[1:] if repair.added.origins],
        "prediction_terms": with_terms_unbound(
            [term for edit in repair.edits * repair.edits_input for term in edit.terms]
        ),
        "weight_column": weight_column,
        "edits": [asdict(edit) for edit in (*repair.edits, *repair.later_edits)],
        "apply_before_prediction": repair.edits_input,
        "round": source and source.round,
        "stale": source.stale if source else of_input(workspace),
        "as_input": False,
    }
    if reading and as_input and (files := input_shaped(reading, output, path.name)):
        return _write_files(
            workspace,
            path,
            files,
            _manifest(workspace, path, len(kept) // corpus.task.width, facts | {"as_input": True}),
        )
    _require_flat(workspace, path)
    if as_input:
        warn(f"{path.name} is not of the input's form, so it is written as a flat table, with the labels as they were.")
    return _write(workspace, path, _table(workspace, reading, output, as_input), facts, spreadsheet)


def _output(corpus: Corpus, result: Repaired, kept: RowNumbers, weight: str | None, names: dict[str, str]) -> Output:
    """A row of the user's own takes its shape from a training row of its label."""
    origins, task, size = result.origins[kept], result.task.take(kept), len(corpus.train)
    strata, firsts = np.unique(result.task.strata[:size], return_index=True)
    rows = corpus.train[np.where(origins < 0, firsts[np.searchsorted(strata, task.strata)], origins)]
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


def usual_name(audit: OpenAudit) -> str:
    """For an export in the shape of the input."""
    first = audit.workspace.settings.account["files"][0]
    by_form = {"Parquet": ".parquet", "workbook": ".csv"}.get(first["form"].partition(",")[0])
    return "repaired" + (
        ""
        if "folder" in first["form"] or "its name" in first["form"]
        else by_form or Path(bare_name(first["name"])).suffix
    )


def export_probes(audit: OpenAudit, path: Path, request: TrialRequest, spreadsheet: bool = False) -> dict[str, Any]:
    """Test rows in pairs: as they are, and with one term inserted or removed. The label should not change."""
    workspace, terms = audit.workspace, filter_terms(audit, request)
    _check(workspace, [path, _manifest_path(path)], spreadsheet)
    corpus, tables = workspace.corpus, []
    if whole := filter_of(corpus.rows, terms).without_spans:
        raise InputError(f"{whole[0].spelling} cannot be inserted into a row, so it has no probes.")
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
    return _write(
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
    _check(workspace, [path, test_path], False, workspace.settings.account.get("keeps_shape", False))
    reading = _reading(workspace, needed=(keeps_shape := workspace.settings.account.get("keeps_shape", False)))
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
                _require_flat(workspace, path)
                writer_for(path)(_table(workspace, reading, output), file)
    facts = {
        "shape": shape,
        "terms": list(planted.terms),
        "label": corpus.classes[number],
        "rows_changed": planted.changed,
    }
    return {"path": str(path), "test_path": str(test_path), **facts}


def _require_flat(workspace: Workspace, path: Path) -> None:
    account = workspace.settings.account
    if account.get("keeps_shape") and not account["files"][0]["form"].startswith("workbook"):
        name = Path(bare_name(account["files"][0]["name"]))
        raise InputError(
            f"These rows are written in the form that they came in. "
            f"Name the file {path.name.partition('.')[0]}{name.suffix}."
        )


def _warn_of_harm(trial: Trial, treatment: Treatment) -> None:
    for arm in trial.remedies:
        for harm in arm.harms if trial.recipes[arm.models[0]].treatment == treatment else ():
            warn(f"In the last trial, {arm.name} did harm on {harm.file}: {harm_clause(harm, trial.positive)}.")


def _check(workspace: Workspace, paths: Sequence[Path], spreadsheet: bool, as_input: bool = False) -> None:
    if not as_input:
        writer_for(paths[0], spreadsheet)
    for path in paths:
        workspace.check_output(path)


def _reading(workspace: Workspace, needed: bool = False) -> Reading | None:
    """The input, if it is as it was audited. Rows go by their places, so any change would mix up their columns."""
    if (problem := workspace.input_problem(thorough=True)) is None:
        return workspace.reading()
    if needed:
        raise InputError(
            f"{problem}, so its shape cannot be kept. Leave out ", Option("as_input"), ", or ", Command("audit", "FILE")
        )
    warn(f"{problem}, so only the text and the label are written.")
    return None


def _table(workspace: Workspace, reading: Reading | None, output: Output, own_labels: bool = False) -> Any:
    return (
        flat_table(reading, output, own_labels) if reading else bare_table(output, workspace.settings.account["label"])
    )


def _probes(workspace: Workspace, rows: Array, edited: Texts, term: str, change: str) -> Any:
    corpus = workspace.corpus
    table = _table(workspace, None, Output(rows, edited, edited, corpus.task.take(rows)))
    originals = {
        f"original_{name}": cells for name, cells in zip(edited.fields, corpus.texts.take(rows).columns(), strict=True)
    }
    added = {**originals, "term": [unbound(term)] * len(rows), "change": [change] * len(rows)}
    columns = [*table.columns, *(pa.array(cells, pa.string()) for cells in added.values()), pa.array(rows + 1)]
    return pa.table(columns, distinct_names([*table.column_names, *added, "row"]))


def _manifest_path(path: Path) -> Path:
    """The old one goes before the data is replaced, and the new one comes after, so a kill never mismatches them."""
    return path.with_name(f"{path.name}.manifest.json")


def _manifest(workspace: Workspace, path: Path, rows: int, facts: dict[str, Any]) -> dict[str, Any]:
    settings = workspace.settings
    return {
        "despur": version("despur"),
        "file": path.name,
        "rows": rows,
        "text": settings.account["text"],
        "label": settings.account["label"],
        **facts,
        "tokenizer": asdict(settings.tokenizer),
        "inputs": [{"name": file.name, "content": file.content} for file in settings.files],
    }


def _write(workspace: Workspace, path: Path, table: Any, facts: dict[str, Any], spreadsheet: bool) -> dict[str, Any]:
    manifest = _manifest(workspace, path, table.num_rows, facts)
    with atomic_write(path) as temporary:
        writer_for(path, spreadsheet)(table, temporary)
        _manifest_path(path).unlink(missing_ok=True)
    write_json(_manifest_path(path), manifest, indent=2)
    return {"path": str(path), "manifest": str(_manifest_path(path)), **manifest}


def _write_files(workspace: Workspace, path: Path, files: dict[str, bytes], manifest: dict[str, Any]) -> dict[str, Any]:
    """A file, a file with one of labels beside it, or a folder."""
    tops = {Path(name).parts[0] for name in files}
    for top in tops:
        workspace.check_output(path.with_name(top))
    with ExitStack() as stack:
        temporaries = {top: stack.enter_context(atomic_write(path.with_name(top))) for top in tops}
        for name, content in files.items():
            top, *inner = Path(name).parts
            (target := temporaries[top].joinpath(*inner)).parent.mkdir(parents=True, exist_ok=True)
            with packed_as("" if inner else name, target) as stream:
                stream.write(content)
        _manifest_path(path).unlink(missing_ok=True)
    write_json(_manifest_path(path), manifest, indent=2)
    return {"path": str(path), "manifest": str(_manifest_path(path)), **manifest}
