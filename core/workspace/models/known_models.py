"""What a workspace knows of its models without making any: their recipes, their ids and their stored weights."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from despur.core.compute.resources import Resources
from despur.core.errors import Unusable
from despur.core.models.families import revision_of
from despur.core.models.model import Model, State
from despur.core.models.spec import ModelSpec, WordVectors
from despur.core.repair.trial.recipes import Recipe, shifted_id
from despur.core.workspace.storage.added_rows import with_new_rows
from despur.core.workspace.storage.disk import digest, read_arrays, write_arrays
from despur.core.workspace.storage.inputs import stamp_of
from despur.core.workspace.workspace import Workspace

from .rulings import rounds_of

# A family, a digest of the recipe, and perhaps one of the thresholds. An id names files, so no other is accepted.
_MODEL_ID = re.compile(r"[a-z0-9]+-[0-9a-f]{8}(-[0-9a-f]{4})?")


class KnownModels(ABC):
    """The recipes and stored weights of a workspace's models, and those of them that are in memory.

    Models are made from one another, so `building.py` needs this much of the store. `ModelStore` has the rest.
    """

    def __init__(self, workspace: Workspace, resources: Resources) -> None:
        self.workspace = workspace
        self.resources = replace(resources, store=workspace.cache.folder)
        self.folders: dict[str, Path] = {}
        """The saved folders that were read from their files, by their models' ids."""
        self._cache = workspace.cache
        self._unrecorded_recipes: dict[str, Recipe] = {}
        self._loaded: dict[str, Model] = {}

    @abstractmethod
    def made(self, model_id: str, recipe: Recipe) -> Model:
        """Return a model as `own` does, without keeping it in memory, which the many models of a trial would fill."""

    @property
    def default(self) -> str | None:
        """The id of the default model, or None if the audit has no model."""
        return self.workspace.settings.default_model

    def recipes(self) -> dict[str, Recipe]:
        """Return the recipe of every known model by its id: from the settings, the rounds and `add_recipes`."""
        recipes = dict(self._unrecorded_recipes)
        for entry in rounds_of(self.workspace):
            recipes |= entry.recipes
        recipes |= self.workspace.settings.models
        return {model_id: recipe for model_id, recipe in recipes.items() if _MODEL_ID.fullmatch(model_id)}

    def add_recipes(self, recipes: Mapping[str, Recipe]) -> None:
        """Take the recipes, by id, of models that no record of the workspace has yet."""
        self._unrecorded_recipes.update(recipes)

    def spec(self, model_id: str) -> ModelSpec:
        """Return a model's kind and options."""
        return self.recipes()[model_id].spec

    def with_added_rows(self, recipe: Recipe) -> Recipe:
        """Return the recipe with the rows that its remedy adds, which a stored recipe only names."""
        if recipe.treatment is None:
            return recipe
        return replace(recipe, treatment=with_new_rows(self.workspace.folder, recipe.treatment))

    def id_of(self, recipe: Recipe) -> str:
        """Return the id of the model that a recipe gives on this corpus, from the files that it names as they are."""
        spec = recipe.spec
        vectors_path = spec.vectors if spec.has_vector_file else (spec.vectors or "").partition(":")[2]
        # A Python model may have changed since it was last named, and nothing on disk would show it.
        token = self.resources.python_token if spec.entry.is_user_code else None
        stamps = [stamp_of(spec.location), stamp_of(vectors_path), token]
        if revision := revision_of(spec, self.resources):
            stamps.append(revision)
        unshifted = replace(recipe, shifts=())
        weights_digest = digest(self.workspace.settings.corpus_key, unshifted.to_json(), stamps)[:8]
        return shifted_id(f"{spec.family}-{weights_digest}", recipe.shifts)

    def is_allowed(self, model_id: str) -> bool:
        """Return whether a model may be run. One that is the user's code, or is served, must have been named."""
        spec = self.spec(model_id)
        must_be_named = spec.entry.is_user_code or spec.entry.is_served
        return not must_be_named or spec.name in self.resources.named or spec.name in self.resources.objects

    def own(self, model_id: str, recipe: Recipe | None = None) -> Model:
        """Return a model with its own labels, as it would be saved. An id that is not yet known needs its `recipe`."""
        if model_id not in self._loaded:
            self._loaded[model_id] = self.made(model_id, recipe or self.recipes()[model_id])
        return self._loaded[model_id]

    def hold(self, model_id: str, model: Model) -> None:
        """Take a model that is loaded already, and give it for that id from now on."""
        self._loaded[model_id] = model

    def stored_state(self, model_id: str) -> State | None:
        """Return the weights that are stored under an id, if there are any."""
        try:
            return State(*read_arrays(self._cache.folder / f"{model_id}.safetensors"))
        except Unusable:
            return None

    def save(self, name: str, state: State) -> None:
        """Store a state in the cache. A model's weights go under its id."""
        self._cache.keep(f"{name}.safetensors", state, _write_state)

    def vectors(self, recipe: Recipe) -> WordVectors | None:
        """Return the word vectors that a recipe asks for, if it asks for any."""
        if recipe.spec.vectors is None:
            return None
        from despur.core.models.vectors import load_vectors

        return load_vectors(recipe.spec, self.workspace.audited_corpus, self.resources, self.workspace.progress)


def _write_state(path: Path, state: State) -> None:
    write_arrays(path, state.arrays, state.facts)
