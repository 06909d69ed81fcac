"""Which treatment of the training rows a user means."""

from dataclasses import replace

from despur.core.commands.history import last_round, trial_of_round
from despur.core.commands.trial.command import filter_terms
from despur.core.commands.trial.request import TrialRequest
from despur.core.commands.trial.treatments import treatments
from despur.core.errors import Command, InputError, Option, warn
from despur.core.repair.remedies.registry import REMEDIES
from despur.core.repair.trial.recipes import Treatment
from despur.core.repair.trial.results import Trial
from despur.core.workspace.project import Project
from despur.core.workspace.staleness import warn_if_stale
from despur.core.workspace.storage.added_rows import with_new_rows


def chosen_treatment(
    project: Project, request: TrialRequest, number: int | None = None
) -> tuple[Treatment, Trial | None]:
    """Return the treatment to export, and the trial that it comes from, if any.

    A remedy that is named is applied to today's terms. Without one, or with the `number` of a round, the treatment is
    a trial's, as it was tried.
    """
    remedy = request.remedies[0] if request.remedies else None
    if remedy and REMEDIES[remedy].treats_model:
        raise InputError(
            f"{remedy} changes the model and not the data. To save that model, ", Command("save", "FOLDER")
        )
    trial = last_round(project) if number is None else trial_of_round(project, number)
    # A trial of a method's outliers has terms even where the user has marked none.
    only_trial_has_terms = (
        trial is not None and trial.filter != "verdicts" and not (request.filter or project.spurious_terms())
    )
    if remedy and number is None and not only_trial_has_terms:
        return _new_treatment(project, request, filter_terms(project, request), trial), None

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
    remedy = remedy or _recommended_remedy(trial)
    tried = [trial.recipes[arm.models[0]].treatment for arm in trial.remedies if arm.name == remedy]
    if tried and tried[0] and not (request.add or request.strengths):
        return with_new_rows(project.workspace.folder, tried[0]), trial
    terms = project.workspace.bound(trial.terms)
    return _new_treatment(project, replace(request, remedies=(remedy,)), terms, trial), trial


def _recommended_remedy(trial: Trial) -> str:
    """Return the best remedy of the data that qualified in a trial, or raise if none did."""
    if trial.recommended is None:
        raise InputError(f"The last trial recommended no remedy. {trial.reason} Name one with ", Option("remedy"), ".")
    if trial.exportable is None:
        raise InputError(
            f"The last trial recommended {trial.recommended}, which changes no data. To save that model, ",
            Command("save", "FOLDER"),
        )
    if trial.exportable != trial.recommended:
        warn(f"{trial.recommended} changes no data, so {trial.exportable} is exported, which also qualified.")
    return trial.exportable


def _new_treatment(project: Project, request: TrialRequest, terms: tuple[str, ...], trial: Trial | None) -> Treatment:
    """Return the request's one remedy for those terms. If it gives no rows to add, the trial's are added."""
    folder = project.workspace.folder
    tried = _tried_with_added_rows(trial, request.remedies[0]) if trial and not request.add else None
    if tried and not tried.plan:
        return with_new_rows(folder, replace(tried, terms=terms))
    treatment = treatments(project, request, terms)[0]
    return with_new_rows(folder, replace(treatment, added=tried.added)) if tried else treatment


def _tried_with_added_rows(trial: Trial, remedy: str) -> Treatment | None:
    """Return a trial's treatment by that remedy, if it added rows of the user's."""
    for recipe in trial.recipes.values():
        if recipe.treatment and recipe.treatment.added and recipe.treatment.name == remedy:
            return recipe.treatment
    return None
