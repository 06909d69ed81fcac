"""What people call models: from a name that the user types to an id, and from an id to a title."""

from dataclasses import replace
from pathlib import Path

from despur.core.display import listed
from despur.core.errors import Command, InputError, Option
from despur.core.models.registry import MODELS, refuse_a_file
from despur.core.models.spec import ModelSpec, located
from despur.core.repair.trial.recipes import Recipe
from despur.core.workspace.staleness import warn_if_stale, with_stale_reasons
from despur.core.workspace.storage.disk import digest
from despur.core.workspace.storage.inputs import stamp_of
from despur.core.workspace.workspace import Workspace

from .building import can_be_built
from .folders import MODEL_FILE, read_model
from .gates import changed_files, read_gate
from .known_models import KnownModels
from .rulings import model_ids_by_remedy
from .standalone import is_checkpoint, saved_spec


def resolve_name(models: KnownModels, wanted: str) -> str:
    """Return the id of the model that a name means, or raise with the names to choose from.

    The name is tried as a saved folder, as a remedy, as a model of the workspace, and last as one from elsewhere.
    """
    if (Path(wanted) / MODEL_FILE).is_file():
        return _id_of_folder(models, Path(wanted))

    workspace = models.workspace
    by_remedy = model_ids_by_remedy(workspace)
    by_name = {model_id: model_id for model_id in models.recipes()}
    by_name |= {recipe.spec.name: model_id for model_id, recipe in workspace.settings.models.items()}
    model_id = (by_name | by_remedy).get(wanted) or by_name.get(located(wanted))
    if model_id is None:
        model_id = _id_of_outside_model(models, wanted)
    elif wanted in by_remedy:
        _warn_if_trial_is_stale(workspace, model_id)
    if model_id is None:
        refuse_a_file(wanted)
        raise _no_such_model(workspace, wanted, list(by_remedy))
    return model_id


def model_titles(workspace: Workspace) -> dict[str, str]:
    """Return a title for each model that is worth comparing, by its id.

    They are in this order: the default, the latest fix, the first model of each remedy of the last trial with the
    leading remedy first, and the other trained models.
    """
    settings = workspace.settings
    trained = {model_id: recipe.spec.name for model_id, recipe in reversed(settings.models.items())}
    titles = {}
    if settings.default_model:
        titles[settings.default_model] = trained[settings.default_model]
    fix = workspace.fixes.last()
    if fix and fix.model != fix.original:
        titles[fix.model] = "latest fix"
    if trial := workspace.trials.last():
        leading = trial.leading
        for arm in sorted(trial.remedies, key=lambda arm: arm.name != leading):
            titles[arm.models[0]] = f"after {arm.name}"
    return titles | trained


def _id_of_folder(models: KnownModels, folder: Path) -> str:
    """Return the id of the model in a saved folder.

    A folder that is still as this workspace saved it has that model's id. Any other is read from its files.
    """
    gate = read_gate(folder)
    if (
        gate
        and gate.model in models.recipes()
        and not changed_files(folder, gate)
        and models.is_allowed(gate.model)
        and can_be_built(models, gate.model)
    ):
        return gate.model
    return _load_folder(models, folder)


def _load_folder(models: KnownModels, folder: Path) -> str:
    """Read a saved model into the store, and return its new id. It must have this audit's labels and tokenizer."""
    saved = read_model(folder, models.resources.device, models.resources.pickles)
    spec = saved_spec(folder)
    classes = models.workspace.audited_corpus.classes
    if saved.model.classes[: len(classes)] != classes or saved.tokenizer != models.workspace.settings.tokenizer:
        raise InputError(
            f"The model in {folder} has other labels or another tokenizer than this audit: "
            f"{listed(saved.model.classes)}. Audit rows like its own, in another ",
            Option("workspace"),
            ".",
        )
    model_id = f"{spec.family}-{digest(stamp_of(str(folder.resolve())))[:8]}"
    if spec.entry.may_be_folder:
        spec = replace(spec, name=f"{spec.family}:{folder.resolve()}")
    models.add_recipes({model_id: Recipe(spec, new_labels=saved.model.classes[len(classes) :])})
    models.hold(model_id, saved.model)
    models.folders[model_id] = folder
    return model_id


def _id_of_outside_model(models: KnownModels, wanted: str) -> str | None:
    """Return an id for a model that comes trained and was just named, or None if the name is not of such a model.

    If it is of the audited model's family, it takes that model's map of labels and its instructions.
    """
    name = f"hf:{wanted}" if is_checkpoint(Path(wanted)) else wanted
    family, colon, _ = name.partition(":")
    if not colon or family not in MODELS or located(wanted) not in models.resources.named:
        return None
    spec = ModelSpec(name)
    audited = models.spec(models.default) if models.default else spec
    if audited.family == spec.family:
        spec = replace(spec, label_map=audited.label_map, instructions=audited.instructions)
    settings = models.workspace.settings
    recipe = Recipe(settings.completed_spec(spec), settings.seed)
    model_id = models.id_of(recipe)
    models.add_recipes({model_id: recipe})
    return model_id


def _warn_if_trial_is_stale(workspace: Workspace, model_id: str) -> None:
    """Warn if the latest trial that has the model is out of date."""
    trials = [trial for trial in workspace.trials.of_this_corpus() if model_id in trial.recipes]
    if trials:
        warn_if_stale(with_stale_reasons(workspace, trials[-1]))


def _no_such_model(workspace: Workspace, wanted: str, remedies: list[str]) -> InputError:
    """Return the error for a name that means no model, with the names that do."""
    saved_folders = [fix.path for fix in workspace.fixes.of_this_corpus() if fix.path and Path(fix.path).is_dir()]
    other_folders = [folder for folder in saved_folders if folder != wanted]
    choices = listed(dict.fromkeys([*other_folders, *workspace.settings.models, *remedies]), 20)
    if Path(wanted).is_dir():
        cause = f"The folder {wanted} holds no model. "
    else:
        cause = f"There is no model '{wanted}' in this workspace, and no such folder. "
    return InputError(cause, f"Choose from: {choices}." if choices else Command("train"))
