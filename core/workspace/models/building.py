"""From a recipe to its model: restored from stored weights, derived from other models, or trained again."""

from dataclasses import replace

from despur.core.corpus.corpus import Corpus
from despur.core.errors import Command, InputError, ModelAbsent, Option, Unusable, warn
from despur.core.models.families import StoredModel
from despur.core.models.model import Model
from despur.core.models.relabelled import widened
from despur.core.repair.patch.labelled_rows import LabelledRows
from despur.core.repair.patch.patching import Patcher, ready_to_learn
from despur.core.repair.trial.recipes import Blend, Patch, Recipe, weights_id
from despur.core.workspace.rows.predicted_column import fill_column
from despur.core.workspace.storage.added_rows import kept_rows
from despur.core.workspace.storage.disk import digest
from despur.core.workspace.workspace import Workspace

from .known_models import KnownModels


def build_model(models: KnownModels, model_id: str, recipe: Recipe) -> Model:
    """Return the model of a recipe. If it has to be trained, its weights are stored for the next time."""
    if recipe.shifts:
        unshifted = models.made(weights_id(model_id, recipe), replace(recipe, shifts=()))
        return unshifted.with_shifts(recipe.shifts)
    if recipe.fallback_of:
        narrow = models.own(recipe.fallback_of)
        added_labels = _corpus_for(models.workspace, recipe).classes[len(narrow.classes) :]
        return widened(narrow, added_labels)
    if recipe.blend:
        return _blend_again(models, recipe, recipe.blend)

    model = restore_model(models, model_id, recipe)
    if model is None:
        model = train_model(models, recipe)
        models.save(model_id, model.stored())
    fill_if_column(models.workspace, model, recipe)
    return model


def can_be_built(models: KnownModels, model_id: str) -> bool:
    """Return whether a model can be had just as it was, and load it if so.

    A clone may lack the production rows that a fix was made from, and a patch of format 3 needs its stored weights.
    """
    recipe = models.recipes()[model_id]
    if _is_format_3_patch(recipe) and restore_model(models, weights_id(model_id, recipe), recipe) is None:
        return False
    try:
        models.own(model_id)
    except InputError:
        return False
    return True


def restore_model(models: KnownModels, model_id: str, recipe: Recipe) -> Model | None:
    """Return a model from its stored weights, or None if there are none to use."""
    # Of the user's own code nothing is stored, and the model as it was given must never stand in for its patch.
    if recipe.is_repaired and recipe.spec.entry.is_user_code:
        return None
    state = models.stored_state(model_id)
    if state is None:
        return None
    try:
        return StoredModel(recipe.spec, state, models.resources).model
    except Unusable:
        return None


def train_model(models: KnownModels, recipe: Recipe) -> Model:
    """Train the model of a recipe, or tune its patch, without storing the result."""
    if recipe.spec.entry.is_served and recipe.treatment:
        raise InputError(f"{recipe.spec.name} cannot be retrained. For a trial, add ", Option("model", "cnn"), ".")
    if recipe.patch:
        return _patch_again(models, recipe, recipe.patch)
    workspace = models.workspace
    with_added_rows = models.with_added_rows(recipe)
    return with_added_rows.train(workspace.audited_corpus, models.vectors(recipe), models.resources, workspace.progress)


def fill_if_column(workspace: Workspace, model: Model, recipe: Recipe) -> None:
    """Give a model that is only a column of predictions its cells, from the audited file. Leave any other alone."""
    if model.reads_new_text:
        return
    problem = workspace.input_problem()
    if problem is not None:
        raise ModelAbsent(f"{problem}, and the predictions are in it. ", Command("audit", "FILE"))
    fill_column(workspace, model, recipe.spec.location)


def _blend_again(models: KnownModels, recipe: Recipe, blend: Blend) -> Model:
    """Return the model whose weights lie between those of the blend's two."""
    new = models.own(blend.new)
    old = ready_to_learn(models.own(blend.old), _corpus_for(models.workspace, recipe))
    blended = old.blended(new, blend.share)
    if blended is None:
        raise InputError("This blend cannot be made again, since its models have changed. ", Command("fix"))
    blended.edits = new.edits
    return blended


def _patch_again(models: KnownModels, recipe: Recipe, patch: Patch) -> Model:
    """Tune a patch again, from the model that it started with and the rows that the workspace has kept."""
    workspace = models.workspace
    complaints = kept_rows(workspace.folder, patch.complaints)
    production = kept_rows(workspace.folder, patch.production)
    further = kept_rows(workspace.folder, patch.further or digest(()))
    ranked = kept_rows(workspace.folder, patch.ranked or digest(()))
    start_recipe = models.recipes().get(patch.of) or replace(recipe, patch=None)
    start = models.own(patch.of, start_recipe)
    if complaints is None or production is None or further is None or ranked is None or not start.can_be_patched:
        raise InputError("This patch cannot be made again, since its rows or its model are gone. ", Command("fix"))
    if _is_format_3_patch(recipe):
        warn("An earlier release made this patch. It is tuned again in today's way, and may answer otherwise.")
    corpus = _corpus_for(workspace, recipe)
    taught = LabelledRows.of(corpus, complaints, production, patch.terms, further)
    patcher = Patcher(start, corpus, taught, dict(patch.labels), patch.positive, ranked)
    return next(patcher.models(workspace.progress, with_folds=False))


def _corpus_for(workspace: Workspace, recipe: Recipe) -> Corpus:
    """Return the corpus with the labels that the recipe's model has."""
    return workspace.audited_corpus.with_labels(recipe.new_labels)


def _is_format_3_patch(recipe: Recipe) -> bool:
    """Return whether a model is a patch that was tuned in a way that this release no longer has."""
    return recipe.patch is not None and recipe.patch.further is None
