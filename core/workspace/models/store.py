"""The workspace's models: found by name, loaded, or made again from their recipes."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from despur.core.arrays import Array, sample
from despur.core.compute.resources import Resources
from despur.core.corpus.corpus import Corpus
from despur.core.display import listed
from despur.core.errors import Command, InputError, ModelAbsent, NoModel, Option, Unusable, warn
from despur.core.explain.analysis import Analysis, analyse
from despur.core.explain.relevance import methods_of
from despur.core.models.families import StoredModel, revision_of
from despur.core.models.heads import head_for
from despur.core.models.model import Model, State
from despur.core.models.registry import COLUMN, MODELS
from despur.core.models.relabelled import widened, with_classes
from despur.core.models.spec import ModelSpec, WordVectors, located
from despur.core.repair.fix.remedies import RepairedModel
from despur.core.repair.patch.labelled_rows import LabelledRows
from despur.core.repair.patch.patching import CrossFitted, Patcher, cross_fitted, ready_to_learn
from despur.core.repair.trial.recipes import Blend, Patch, Recipe, Treatment, shifted_id, weights_id
from despur.core.workspace.rows.predicted_column import fill_column
from despur.core.workspace.staleness import checked, warn_if_stale
from despur.core.workspace.storage.added_rows import kept_rows, taught_rows_kept, with_new_rows
from despur.core.workspace.storage.disk import digest, read_arrays, write_arrays
from despur.core.workspace.storage.inputs import stamp_of
from despur.core.workspace.workspace import Workspace

from .folders import MODEL_FILE, read_model
from .gates import changed_files, read_gate
from .rulings import names_of_models, rounds_of
from .standalone import is_checkpoint, saved_spec

_COMPARED_ROWS = 50_000
_ID = re.compile(r"[a-z0-9]+-[0-9a-f]{8}(-[0-9a-f]{4})?")


def _is_of_format_3(recipe: Recipe) -> bool:
    """Return whether a model is a patch that was tuned in a way that this release no longer has."""
    return recipe.patch is not None and recipe.patch.further is None


class ModelStore:
    def __init__(self, workspace: Workspace, resources: Resources) -> None:
        self.workspace, self._cache, self.resources = (
            workspace,
            workspace.cache,
            replace(resources, store=workspace.cache.folder),
        )
        self._loaded: dict[str, Model] = {}
        self._unrecorded: dict[str, Recipe] = {}
        self.folders: dict[str, Path] = {}
        """By id, the saved folders that were read from their files."""
        self._keys: dict[tuple[str, str], str] = {}
        self._facts: dict[str, dict[str, Any]] = {}
        self._relabelled: dict[tuple[str, tuple[str, ...]], Model] = {}
        self._last_remedies: dict[str, list[RepairedModel]] = {}
        self._analyses: dict[tuple[str, str], Analysis] = {}

    def of_workspace(self, workspace: Workspace) -> "ModelStore":
        """Return the same models for another view of the workspace. `get` gives them its labels."""
        models = copy(self)
        models.workspace = workspace
        return models

    @property
    def default(self) -> str | None:
        return self.workspace.settings.default_model

    def recipes(self) -> dict[str, Recipe]:
        in_trials = {name: recipe for entry in rounds_of(self.workspace) for name, recipe in entry.recipes.items()}
        known = self._unrecorded | in_trials | self.workspace.settings.models
        return {name: recipe for name, recipe in known.items() if _ID.fullmatch(name)}

    def know(self, recipes: Mapping[str, Recipe]) -> None:
        """Take the recipes of models that no record of the workspace has yet."""
        self._unrecorded.update(recipes)

    def titles(self) -> dict[str, str]:
        """Those worth comparing, by id: the default, the first of each remedy of the last trial, and the others."""
        trained, trial = self.workspace.settings.models, self.workspace.trials.last()
        remedies = sorted(trial.remedies, key=lambda arm: arm.name != trial.leading) if trial else []
        titles = {name: recipe.spec.name for name, recipe in reversed(trained.items())}
        default = {self.default: titles[self.default]} if self.default else {}
        fixed = {
            fix.model: "latest fix" for fix in self.workspace.fixes.of_this_corpus()[-1:] if fix.model != fix.original
        }
        return default | fixed | {arm.models[0]: f"after {arm.name}" for arm in remedies} | titles

    def resolve(self, wanted: str | None) -> str:
        """Return the id of a saved folder, of a remedy by its name, or of any model that an audit would take."""
        if wanted is None:
            if self.default is None:
                raise NoModel("This needs a model, and the audit has none. To train one, ", Command("train"))
            return self.default
        if (Path(wanted) / MODEL_FILE).is_file():
            return self._saved(Path(wanted))
        trained, remedies = self.workspace.settings.models, names_of_models(self.workspace)
        names = {name: name for name in self.recipes()} | {recipe.spec.name: name for name, recipe in trained.items()}
        if (name := (names | remedies).get(wanted) or names.get(located(wanted))) is None:
            if (name := self._from_elsewhere(wanted)) is not None:
                return name
            saved = [fix.path for fix in self.workspace.fixes.of_this_corpus() if fix.path and Path(fix.path).is_dir()]
            choices = listed(dict.fromkeys([*(path for path in saved if path != wanted), *trained, *remedies]), 20)
            place = f"The folder {wanted} holds no model" if Path(wanted).is_dir() else f"There is no model '{wanted}'"
            way = f"Choose from: {choices}." if choices else Command("train")
            raise InputError(
                f"{place}{'' if Path(wanted).is_dir() else ' in this workspace, and no such folder'}. ", way
            )
        for trial in [it for it in self.workspace.trials.of_this_corpus() if name in it.recipes and wanted in remedies][
            -1:
        ]:
            warn_if_stale(checked(self.workspace, trial))
        return name

    def is_from_elsewhere(self, name: str) -> bool:
        """Return whether neither an audit, a trial nor a fix of this workspace made the model."""
        is_tried = any(name in entry.recipes for entry in rounds_of(self.workspace))
        return not is_tried and name not in self.workspace.settings.models

    def _saved(self, folder: Path) -> str:
        """A folder that is as this workspace saved it has that model's id. Any other is read from its files."""
        gate, settings = read_gate(folder), self.workspace.settings
        if gate and gate.model in self.recipes() and not changed_files(folder, gate):
            name = gate.model
            if self.is_allowed(name) and self._can_be_made(name):
                return name
        saved = read_model(folder, self.resources.device, self.resources.pickles)
        spec = saved_spec(folder)
        classes = self.workspace.audited_corpus.classes
        if (saved.model.classes[: len(classes)], saved.tokenizer) != (classes, settings.tokenizer):
            raise InputError(
                f"The model in {folder} has other labels or another tokenizer than this audit: "
                f"{listed(saved.model.classes)}. Audit rows like its own, in another ",
                Option("workspace"),
                ".",
            )
        name = f"{spec.family}-{digest(stamp_of(str(folder.resolve())))[:8]}"
        self._unrecorded[name] = Recipe(
            replace(spec, name=f"{spec.family}:{folder.resolve()}") if spec.entry.may_be_folder else spec,
            new_labels=saved.model.classes[len(classes) :],
        )
        self._loaded[name], self.folders[name] = saved.model, folder
        return name

    def _can_be_made(self, name: str) -> bool:
        """A clone lacks the production rows that a fix was made from."""
        recipe = self.recipes()[name]
        if _is_of_format_3(recipe) and self._restored(weights_id(name, recipe), recipe) is None:
            return False
        try:
            self.own(name)
        except InputError:
            return False
        return True

    def _from_elsewhere(self, wanted: str) -> str | None:
        """Return the id of a model that comes trained and was just named. It keeps the audit's map of labels."""
        name = f"hf:{wanted}" if is_checkpoint(Path(wanted)) else wanted
        if ":" not in name or name.partition(":")[0] not in MODELS or located(wanted) not in self.resources.named:
            return None
        settings, spec = self.workspace.settings, ModelSpec(name)
        audited = self.spec(self.default) if self.default else spec
        if audited.family == spec.family:
            spec = replace(spec, label_map=audited.label_map, instructions=audited.instructions)
        recipe = Recipe(settings.fitted(spec), settings.seed)
        self.know({(known := self.id_of(recipe)): recipe})
        return known

    def whole(self, recipe: Recipe) -> Recipe:
        """With the rows that its remedy adds."""
        return replace(recipe, treatment=recipe.treatment and with_new_rows(self.workspace.folder, recipe.treatment))

    def spec(self, name: str) -> ModelSpec:
        return self.recipes()[name].spec

    def is_allowed(self, name: str) -> bool:
        spec = self.spec(name)
        return (
            not (spec.entry.is_user_code or spec.entry.is_served)
            or spec.name in self.resources.named
            or spec.name in self.resources.objects
        )

    def id_of(self, recipe: Recipe) -> str:
        spec, shifts, recipe = recipe.spec, recipe.shifts, replace(recipe, shifts=())
        vectors = spec.vectors if spec.has_vector_file else (spec.vectors or "").partition(":")[2]
        # A Python model may have changed since it was last named, and nothing on disk would show it.
        stamps = [stamp_of(spec.location), stamp_of(vectors), self.resources.run if spec.entry.is_user_code else None]
        stamps += filter(None, [revision_of(spec, self.resources)])
        return shifted_id(
            f"{spec.family}-{digest(self.workspace.settings.corpus_key, recipe.to_json(), stamps)[:8]}", shifts
        )

    def key(self, name: str) -> str:
        """What its results are stored under. The user's own model may have changed, which only its answers show."""
        spec = self.spec(name)
        if (spec.entry.is_served and spec.family != COLUMN) or (spec.budget and self.is_allowed(name)):
            return "-".join(filter(None, [name, self.own(name).revision()]))
        if not (spec.entry.is_user_code and self.is_allowed(name)):
            return name
        if (name, self.resources.run) not in self._keys:
            corpus = self.workspace.corpus
            rows = corpus.rows.take(sample(np.arange(len(corpus)), _COMPARED_ROWS))
            now = self.own(name).logits(rows)
            first = self._cache.arrays(f"{name}-answers.safetensors", lambda: {"logits": now}, {"logits": now.shape})
            is_same = np.allclose(first["logits"], now, atol=1e-3)
            if not is_same:
                warn(f"{self.spec(name).name} has changed since the audit, so its results are computed again.")
            self._keys[name, self.resources.run] = name if is_same else f"{name}-{digest(now.round(2).tolist())}"
        return self._keys[name, self.resources.run]

    def allow(self, resources: Resources) -> None:
        if resources.run != self.resources.run:
            self._loaded = {name: own for name, own in self._loaded.items() if not self.spec(name).entry.is_user_code}
            self._relabelled, self._last_remedies = {}, {}
        self.resources = resources

    def get(self, name: str, recipe: Recipe | None = None) -> Model:
        """Return a model with the labels that the workspace has, whichever it has itself."""
        model, classes = self.own(name, recipe), self.workspace.corpus.classes
        if model.classes == classes:
            return model
        if (name, classes) not in self._relabelled:
            self._relabelled[name, classes] = with_classes(model, classes)
        return self._relabelled[name, classes]

    def own(self, name: str, recipe: Recipe | None = None) -> Model:
        """Return a model with its own labels, as it would be saved."""
        if name not in self._loaded:
            self._loaded[name] = self.made(name, recipe or self.recipes()[name])
        return self._loaded[name]

    def made(self, name: str, recipe: Recipe) -> Model:
        """Without keeping it in memory, which the many models of a trial would fill."""
        if name in self._loaded:
            return self._loaded[name]
        if recipe.shifts:
            weights = replace(recipe, shifts=())
            return self.made(weights_id(name, recipe), weights).with_shifts(recipe.shifts)
        if recipe.fallback_of:
            narrow = self.own(recipe.fallback_of)
            return widened(narrow, self._corpus_of(recipe).classes[len(narrow.classes) :])
        if recipe.blend:
            return self._blended(recipe, recipe.blend)
        return self._with_predictions(self._restored(name, recipe) or self._trained(name, recipe), recipe)

    def _with_predictions(self, model: Model, recipe: Recipe) -> Model:
        """A column of predictions is filled from the corpus's own file, and from each further file that has it."""
        if not model.reads_new_text:
            if (problem := self.workspace.input_problem()) is not None:
                raise ModelAbsent(f"{problem}, and the predictions are in it. ", Command("audit", "FILE"))
            fill_column(self.workspace, model, recipe.spec.location)
        return model

    def patch_recipe(
        self, name: str, recipe: Recipe, taught: LabelledRows, labels: Mapping[str, Sequence[str]], positive: int
    ) -> Recipe:
        """Return the recipe of a model's patch, and keep the rows that it names."""
        kept = taught_rows_kept(self.workspace.folder, taught.complaints, taught.production, taught.further)
        scopes = tuple((term, tuple(names)) for term, names in labels.items())
        patch = Patch(name, kept[0], kept[1], positive, taught.terms, scopes, kept[2])
        return Recipe(recipe.spec, recipe.seed, recipe.treatment, patch, new_labels=self.workspace.new_labels)

    def patched(
        self, name: str, recipe: Recipe, taught: LabelledRows, treatment: Treatment, positive: int
    ) -> tuple[str, Recipe, CrossFitted] | None:
        """Patch one of a trial's models, and store the result. None for a model that cannot be patched."""
        model, labels = self.made(name, recipe), dict(treatment.labels)
        if not model.can_be_patched:
            return None
        by_fold = Patcher(model, self.workspace.corpus, taught, labels, positive).models()
        [patched] = cross_fitted(([of_fold] for of_fold in by_fold), taught)
        recipe = self.patch_recipe(name, recipe, taught, labels, positive)
        self.save(new := self.id_of(recipe), patched.model.stored())
        return new, recipe, patched

    def hold(self, name: str, model: Model) -> None:
        """Take a model that is loaded already."""
        self._loaded[name] = model

    @property
    def may_have_seen_the_test_rows(self) -> bool:
        """Whether the audited model came trained, and the test rows were split off its training file."""
        return self.own(self.resolve(None)).pretrained and not self.workspace.settings.has_test_file

    def remember_remedies(self, remedies: list[RepairedModel]) -> None:
        """Keep a remedy and its blend in memory, in place of the last of their kind."""
        first = remedies[0]
        for weights in [key for key, earlier in self._last_remedies.items() if earlier[0].name == first.name]:
            del self._last_remedies[weights]
        self._last_remedies[first.weights] = remedies

    def keep_remedies(self, remedies: Sequence[RepairedModel]) -> None:
        """Store the models of a fix with their cross-fitted logits, so that a rerun need not train them again."""
        for remedy in remedies:
            if remedy.weights not in self._loaded and not remedy.recipe.blend:
                self.save(remedy.weights, remedy.model.stored())
            self.hold(remedy.weights, remedy.model)
        for weights, kin in self._last_remedies.items():
            if kin[0].recipe.spec.entry.is_user_code:
                continue
            facts = [[it.name, it.weights, it.recipe.to_json(), it.extent] for it in kin]
            state = State({it.name: it.held_out for it in kin}, {"remedies": facts})
            self.save(f"{weights}-cross-fitted", state)

    def stored_remedies(self, weights: str) -> list[RepairedModel]:
        """Return a remedy and its blend by the former's id, if they are at hand."""
        if weights in self._last_remedies:
            return self._last_remedies[weights]
        with suppress(Unusable):
            logits, facts = read_arrays(self._cache.folder / f"{weights}-cross-fitted.safetensors")
            self.know({name: Recipe.from_json(recipe) for _, name, recipe, _ in facts["remedies"]})
            recipes = self.recipes()
            return [
                RepairedModel(kind, name, recipes[name], self.own(name), logits[kind], extent=extent)
                for kind, name, _, extent in facts["remedies"]
            ]
        return []

    def train_unsaved(self, recipe: Recipe) -> tuple[str, Callable[[], None]]:
        """The model's id, and a call that saves it: an audit touches the folder only once all has gone well."""
        name = self.id_of(recipe)
        restored = self._restored(name, recipe)
        model = self._loaded[name] = self._with_predictions(restored or self._train(recipe), recipe)
        return name, lambda: None if restored else self.save(name, model.stored())

    def save(self, name: str, state: State) -> None:
        self._cache.keep(f"{name}.safetensors", state, lambda path, own: write_arrays(path, own.arrays, own.facts))

    def vectors(self, recipe: Recipe) -> WordVectors | None:
        if recipe.spec.vectors is None:
            return None
        from despur.core.models.vectors import load_vectors

        return load_vectors(recipe.spec, self.workspace.audited_corpus, self.resources, self.workspace.progress)

    def facts(self, name: str) -> dict[str, Any]:
        if (key := self.key(name)) not in self._facts:
            self._facts[key] = self._cache.json(f"{key}-facts.json", lambda: self.own(name).stored().facts)
        return self._facts[key]

    def method_of(self, name: str) -> str:
        return self.workspace.settings.relevance or str(self.facts(name)["relevance"])

    def analysis(self, name: str, method: str | None = None) -> Analysis:
        key, method = self.key(name), method or self.method_of(name)
        if (key, method) not in self._analyses:
            corpus, file = self.workspace.corpus, f"{key}-analysis-{digest(method)}.safetensors"
            by_token, by_row = corpus.tokens.ids.shape, (len(corpus),)
            shapes = {
                "logits": (*by_row, len(corpus.classes)),
                "relevance": by_token,
                "read": by_token,
                "explained": by_row,
            }

            def make() -> dict[str, Array]:
                found = self._analyse(name, method)
                return {part: getattr(found, part) for part in shapes}

            self._analyses[key, method] = Analysis(**self._cache.arrays(file, make, shapes), head=head_for(corpus.task))
        return self._analyses[key, method]

    def _analyse(self, name: str, method: str) -> Analysis:
        model = self.get(name)
        if method not in methods_of(model):
            warn(f"This model cannot explain by {method}, so {model.default_method} is used.")
            return self.analysis(name, model.default_method)
        return analyse(model, self.workspace.corpus, method, self.workspace.progress)

    def _restored(self, name: str, recipe: Recipe) -> Model | None:
        # Of the user's own code nothing is stored, and the model as it was given must never stand in for its patch.
        if recipe.is_repaired and recipe.spec.entry.is_user_code:
            return None
        try:
            state = State(*read_arrays(self._cache.folder / f"{name}.safetensors"))
            return StoredModel(recipe.spec, state, self.resources).model
        except Unusable:
            return None

    def _trained(self, name: str, recipe: Recipe) -> Model:
        model = self._train(recipe)
        self.save(name, model.stored())
        return model

    def _corpus_of(self, recipe: Recipe) -> Corpus:
        return self.workspace.audited_corpus.with_labels(recipe.new_labels)

    def _blended(self, recipe: Recipe, blend: Blend) -> Model:
        new = self.own(blend.new)
        blended = ready_to_learn(self.own(blend.old), self._corpus_of(recipe)).blended(new, blend.share)
        if blended is None:
            raise InputError("This blend cannot be made again, since its models have changed. ", Command("fix"))
        blended.edits = new.edits
        return blended

    def _patched_again(self, recipe: Recipe, patch: Patch) -> Model:
        names = patch.complaints, patch.production, patch.further or digest(())
        complaints, production, further = (kept_rows(self.workspace.folder, name) for name in names)
        start = self.own(patch.of, self.recipes().get(patch.of) or replace(recipe, patch=None))
        if complaints is None or production is None or further is None or not start.can_be_patched:
            raise InputError("This patch cannot be made again, since its rows or its model are gone. ", Command("fix"))
        if _is_of_format_3(recipe):
            warn("An earlier release made this patch. It is tuned again in today's way, and may answer otherwise.")
        corpus = self._corpus_of(recipe)
        taught = LabelledRows.of(corpus, complaints, production, patch.terms, further)
        patcher = Patcher(start, corpus, taught, dict(patch.labels), patch.positive)
        return next(patcher.models(self.workspace.progress, with_folds=False))

    def _train(self, recipe: Recipe) -> Model:
        if recipe.spec.entry.is_served and recipe.treatment:
            raise InputError(f"{recipe.spec.name} cannot be retrained. For a trial, add ", Option("model", "cnn"), ".")
        if recipe.patch:
            return self._patched_again(recipe, recipe.patch)
        return self.whole(recipe).train(
            self.workspace.audited_corpus, self.vectors(recipe), self.resources, self.workspace.progress
        )
