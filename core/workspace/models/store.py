"""The workspace's models by their ids or names, and the results that are cached for each."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from typing import Any, Self

import numpy as np

from despur.core.arrays import Array, sample
from despur.core.compute.resources import Resources
from despur.core.corpus.task import Record
from despur.core.errors import Command, NoModel, Unusable, warn
from despur.core.explain.analysis import Analysis, analyse
from despur.core.explain.relevance import methods_of
from despur.core.models.heads import head_for
from despur.core.models.model import Model, State
from despur.core.models.registry import COLUMN
from despur.core.models.relabelled import with_classes
from despur.core.repair.fix.remedies import RepairedModel
from despur.core.repair.patch.labelled_rows import LabelledRows
from despur.core.repair.patch.patching import CrossFitted, Patcher, cross_fitted
from despur.core.repair.trial.recipes import Patch, Recipe, Treatment
from despur.core.workspace.storage.added_rows import keep_patch_rows, keep_rows
from despur.core.workspace.storage.disk import digest, read_arrays
from despur.core.workspace.workspace import Workspace

from .building import build_model, fill_if_column, restore_model, train_model
from .known_models import KnownModels
from .names import model_titles, resolve_name
from .rulings import rounds_of

# A Python model's logits on at most so many rows show whether it has changed since the audit.
_COMPARED_ROWS = 50_000
# Logits that differ by no more than this count as the same.
_LOGIT_TOLERANCE = 1e-3


class ModelStore(KnownModels):
    """Gives a workspace's models by their ids. One whose weights are not stored is made again from its recipe."""

    def __init__(self, workspace: Workspace, resources: Resources) -> None:
        super().__init__(workspace, resources)
        self._relabelled: dict[tuple[str, tuple[str, ...]], Model] = {}
        """By a model's id and the classes that it was given."""
        self._last_remedies: dict[str, list[RepairedModel]] = {}
        """The latest remedy of each kind, followed by its blends, by a key that starts with the id of its weights."""
        self._python_model_keys: dict[tuple[str, str], str] = {}
        """By a model's id and the `python_token` under which it was supplied."""
        self._facts: dict[str, dict[str, Any]] = {}
        self._analyses: dict[tuple[str, str], Analysis] = {}
        """By a model's key and the method of relevance."""

    def of_workspace(self, workspace: Workspace) -> Self:
        """Return the same models for a copy of the workspace that has other labels. `get` gives them those."""
        models = copy(self)
        models.workspace = workspace
        return models

    def allow(self, resources: Resources) -> None:
        """Use other resources from now on. With a new token, the user's Python models are loaded afresh."""
        if resources.python_token != self.resources.python_token:
            self._loaded = {
                model_id: model
                for model_id, model in self._loaded.items()
                if not self.spec(model_id).entry.is_user_code
            }
            self._relabelled = {}
            self._last_remedies = {}
        self.resources = resources

    # Names

    def resolve(self, wanted: str | None) -> str:
        """Return the id of the model that the user means, which is the default one if they name none.

        They may name an id, a saved folder, a remedy, or any model that an audit would take.
        """
        if wanted is not None:
            return resolve_name(self, wanted)
        if self.default is None:
            raise NoModel("This needs a model, and the audit has none. To train one, ", Command("train"))
        return self.default

    def titles(self) -> dict[str, str]:
        """Return a title to show for each model that is worth comparing, by its id."""
        return model_titles(self.workspace)

    def is_from_elsewhere(self, model_id: str) -> bool:
        """Return whether neither an audit, a trial nor a fix of this workspace made the model."""
        is_in_a_round = any(model_id in entry.recipes for entry in rounds_of(self.workspace))
        return not is_in_a_round and model_id not in self.workspace.settings.models

    @property
    def may_have_seen_the_test_rows(self) -> bool:
        """Whether the audited model came trained, and the test rows were split off its training file.

        The corpus's rows are then no evidence of what a candidate loses, and a refit learns from all of them.
        """
        return self.own(self.resolve(None)).pretrained and not self.workspace.settings.has_test_file

    # Loading, training and storing

    def get(self, model_id: str, recipe: Recipe | None = None) -> Model:
        """Return a model with the labels that the workspace has, whichever it has itself."""
        model = self.own(model_id, recipe)
        classes = self.workspace.corpus.classes
        if model.classes == classes:
            return model
        if (model_id, classes) not in self._relabelled:
            self._relabelled[model_id, classes] = with_classes(model, classes)
        return self._relabelled[model_id, classes]

    def made(self, model_id: str, recipe: Recipe) -> Model:
        """Return the model that is in memory, or else build it and do not keep it."""
        if model_id in self._loaded:
            return self._loaded[model_id]
        return build_model(self, model_id, recipe)

    def train_unsaved(self, recipe: Recipe) -> tuple[str, Callable[[], None]]:
        """Restore or train a model, and return its id with a function that stores it.

        So an audit can leave the folder untouched until all has gone well.
        """
        model_id = self.id_of(recipe)
        restored = restore_model(self, model_id, recipe)
        model = restored or train_model(self, recipe)
        fill_if_column(self.workspace, model, recipe)
        self.hold(model_id, model)

        def save() -> None:
            if not restored:
                self.save(model_id, model.stored())

        return model_id, save

    # Patches, and the remedies of a fix

    def patch_recipe(
        self,
        model_id: str,
        recipe: Recipe,
        taught: LabelledRows,
        labels: Mapping[str, Sequence[str]],
        positive: int,
        ranked: Sequence[Record] = (),
    ) -> Recipe:
        """Return the recipe of a model's patch, and store the rows that it names.

        `labels` has each term that is spurious only for some labels, with those. `ranked` is as in `Patcher`.
        """
        complaints, production, further = keep_patch_rows(
            self.workspace.folder, taught.complaints, taught.production, taught.further
        )
        labels_by_term = tuple((term, tuple(names)) for term, names in labels.items())
        ranked_name = keep_rows(self.workspace.folder, ranked) if ranked else None
        patch = Patch(model_id, complaints, production, positive, taught.terms, labels_by_term, further, ranked_name)
        return Recipe(recipe.spec, recipe.seed, recipe.treatment, patch, new_labels=self.workspace.new_labels)

    def patched(
        self, model_id: str, recipe: Recipe, taught: LabelledRows, treatment: Treatment, positive: int
    ) -> tuple[str, Recipe, CrossFitted] | None:
        """Patch one of a trial's models and store the result. Return that with its id and its recipe.

        Return None for a model that cannot be patched.
        """
        model = self.made(model_id, recipe)
        if not model.can_be_patched:
            return None
        labels = dict(treatment.labels)
        fold_models = Patcher(model, self.workspace.corpus, taught, labels, positive).models()
        [patched] = cross_fitted(([fold_model] for fold_model in fold_models), taught)
        patched_recipe = self.patch_recipe(model_id, recipe, taught, labels, positive)
        patched_id = self.id_of(patched_recipe)
        self.save(patched_id, patched.model.stored())
        return patched_id, patched_recipe, patched

    def remember_remedies(self, key: str, remedies: list[RepairedModel]) -> None:
        """Keep a remedy and the blends that follow it in memory, in place of the last remedy of that name."""
        name = remedies[0].name
        for replaced in [old_key for old_key, old in self._last_remedies.items() if old[0].name == name]:
            del self._last_remedies[replaced]
        self._last_remedies[key] = remedies

    def keep_remedies(self, remedies: Sequence[RepairedModel]) -> None:
        """Store the models of a fix with their cross-fitted logits, so that a rerun need not train them again."""
        for remedy in remedies:
            if remedy.weights not in self._loaded and not remedy.recipe.blend:
                self.save(remedy.weights, remedy.model.stored())
            self.hold(remedy.weights, remedy.model)
        for key, with_blends in self._last_remedies.items():
            if with_blends[0].recipe.spec.entry.is_user_code:
                continue
            logits = {remedy.weights: remedy.held_out for remedy in with_blends}
            facts = [[remedy.name, remedy.weights, remedy.recipe.to_json(), remedy.extent] for remedy in with_blends]
            self.save(f"{key}-cross-fitted", State(logits, {"remedies": facts}))

    def stored_remedies(self, key: str) -> list[RepairedModel]:
        """Return the remedy that was kept under a key, and then its blends. The list is empty if none was kept."""
        if key in self._last_remedies:
            return self._last_remedies[key]
        with suppress(Unusable):
            logits, facts = read_arrays(self._cache.folder / f"{key}-cross-fitted.safetensors")
            self.add_recipes({model_id: Recipe.from_json(recipe) for _, model_id, recipe, _ in facts["remedies"]})
            recipes = self.recipes()
            return [
                RepairedModel(name, model_id, recipes[model_id], self.own(model_id), logits[model_id], extent=extent)
                for name, model_id, _, extent in facts["remedies"]
            ]
        return []

    # Cached results

    def key(self, model_id: str) -> str:
        """Return the name that a model's results are cached under.

        That is its id, with a suffix for a served or a Python model, which can change while its id stays the same.
        """
        spec = self.spec(model_id)
        is_served = spec.entry.is_served and spec.family != COLUMN
        if is_served or (spec.budget and self.is_allowed(model_id)):
            revision = self.own(model_id).revision()
            return f"{model_id}-{revision}" if revision else model_id
        if not (spec.entry.is_user_code and self.is_allowed(model_id)):
            return model_id
        token = self.resources.python_token
        if (model_id, token) not in self._python_model_keys:
            self._python_model_keys[model_id, token] = self._key_from_logits(model_id)
        return self._python_model_keys[model_id, token]

    def _key_from_logits(self, model_id: str) -> str:
        """Return a Python model's id if it still answers as it first did, and else add a digest of its logits."""
        corpus = self.workspace.corpus
        rows = corpus.rows.take(sample(np.arange(len(corpus)), _COMPARED_ROWS))
        logits = self.own(model_id).logits(rows)
        file_name = f"{model_id}-answers.safetensors"
        first_logits = self._cache.arrays(file_name, lambda: {"logits": logits}, {"logits": logits.shape})["logits"]
        if np.allclose(first_logits, logits, atol=_LOGIT_TOLERANCE):
            return model_id
        warn(f"{self.spec(model_id).name} has changed since the audit, so its results are computed again.")
        return f"{model_id}-{digest(logits.round(2).tolist())}"

    def facts(self, model_id: str) -> dict[str, Any]:
        """Return what a model stores about itself, such as whether it came trained."""
        key = self.key(model_id)
        if key not in self._facts:
            self._facts[key] = self._cache.json(f"{key}-facts.json", lambda: self.own(model_id).stored().facts)
        return self._facts[key]

    def method_of(self, model_id: str) -> str:
        """Return the method of relevance to explain a model by: the audit's choice, or else the model's default."""
        return self.workspace.settings.relevance or str(self.facts(model_id)["relevance"])

    def analysis(self, model_id: str, method: str | None = None) -> Analysis:
        """Return a model's logits for the rows of the corpus, and the relevance of their tokens."""
        key = self.key(model_id)
        method = method or self.method_of(model_id)
        if (key, method) in self._analyses:
            return self._analyses[key, method]
        corpus = self.workspace.corpus
        shapes = {
            "logits": (len(corpus), len(corpus.classes)),
            "relevance": corpus.tokens.ids.shape,
            "read": corpus.tokens.ids.shape,
            "explained": (len(corpus),),
        }

        def make() -> dict[str, Array]:
            analysis = self._analyse(model_id, method)
            return {name: getattr(analysis, name) for name in shapes}

        arrays = self._cache.arrays(f"{key}-analysis-{digest(method)}.safetensors", make, shapes)
        self._analyses[key, method] = Analysis(**arrays, head=head_for(corpus.task))
        return self._analyses[key, method]

    def _analyse(self, model_id: str, method: str) -> Analysis:
        """Run a model over the corpus. If it lacks that method of relevance, warn and use its default."""
        model = self.get(model_id)
        if method not in methods_of(model):
            warn(f"This model cannot explain by {method}, so {model.default_method} is used.")
            return self.analysis(model_id, model.default_method)
        return analyse(model, self.workspace.corpus, method, self.workspace.progress)
