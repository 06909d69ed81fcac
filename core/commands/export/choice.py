"""Which treatment of the training rows a user means, and what it would do to them."""

from dataclasses import replace
from typing import Any

import numpy as np

from despur.core.arrays import sample
from despur.core.commands.history import last_round, one_round
from despur.core.commands.trial.command import filter_terms
from despur.core.commands.trial.request import TrialRequest
from despur.core.commands.trial.treatments import treatments
from despur.core.errors import Command, InputError, Option, warn
from despur.core.explain.heat_map import FIELD_BREAK
from despur.core.models.spec import TrainingData
from despur.core.repair.remedies.registry import REMEDIES
from despur.core.repair.trial.recipes import Treatment
from despur.core.repair.trial.results import Trial
from despur.core.workspace.project import Project
from despur.core.workspace.staleness import warn_if_stale
from despur.core.workspace.storage.added_rows import with_new_rows


def chosen_treatment(
    project: Project, request: TrialRequest, number: int | None = None
) -> tuple[Treatment, Trial | None]:
    """The one remedy asked for, on today's filter; or else a trial's, as it was tried. With that trial, if any."""
    if request.remedies and REMEDIES[request.remedies[0]].treats_model:
        raise InputError(
            f"{request.remedies[0]} changes the model and not the data. To save that model, ", Command("save", "FOLDER")
        )
    trial = last_round(project) if number is None else one_round(project, number)
    by_method = trial is not None and trial.filter != "verdicts" and not (request.filter or project.spurious_terms())
    if request.remedies and number is None and not by_method:
        return _treatment(project, request, filter_terms(project, request), trial), None
    if trial is None:
        project.require_spurious_terms()
        raise InputError(
            "No trial has recommended a remedy yet. For a file that any trainer can use as it stands, add ",
            Option("remedy", "balance"),
            ", which drops the fewest rows that leave the terms saying nothing of the label. To compare the remedies, ",
            Command("trial"),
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
    if tried and tried[0] and not (request.add or request.strengths):
        return with_new_rows(project.workspace.folder, tried[0]), trial
    return _treatment(
        project, replace(request, remedies=(str(name),)), project.workspace.bound(trial.terms), trial
    ), trial


def _treatment(project: Project, request: TrialRequest, terms: tuple[str, ...], trial: Trial | None) -> Treatment:
    """Without rows to add, it has those that the last trial had."""
    recipes = trial.recipes.values() if trial and not request.add else ()
    tried = [
        recipe.treatment
        for recipe in recipes
        if recipe.treatment and recipe.treatment.added and recipe.treatment.name == request.remedies[0]
    ]
    if tried and not tried[0].plan:
        return with_new_rows(project.workspace.folder, replace(tried[0], terms=terms))
    found = treatments(project, request, terms)[0]
    return with_new_rows(project.workspace.folder, replace(found, added=tried[0].added)) if tried else found


def preview(project: Project, request: TrialRequest, count: int = 30) -> dict[str, Any]:
    """What a remedy would do to the training rows, with some of those that it changes."""
    corpus, treatment = project.workspace.corpus, chosen_treatment(project, request)[0]
    given = treatment.input_of(TrainingData.of(corpus, project.workspace.settings.seed))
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
