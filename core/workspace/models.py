"""The workspace's models: found by name, loaded, or made again from their recipes."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ..corpus.edits import Edit
from ..errors import InputError, listed, warn
from ..evaluate.recipes import Recipe
from ..evaluate.scoring import accuracy, macro_f1
from ..explain.analysis import Analysis, analyse
from ..explain.relevance import methods_of
from ..models import family_of
from ..models.model import Model, State
from ..models.spec import Resources, WordVectors, located
from .files import DAMAGED, digest, read_arrays, whole, write_arrays
from .history import History
from .inputs import stamp_of
from .workspace import Workspace

_ID = re.compile(r"[a-z0-9]+-[0-9a-f]{8}")


class NoModel(InputError):
    """The work needs a model, and the workspace has none."""


class Models:
    def __init__(self, workspace: Workspace, history: History, resources: Resources) -> None:
        self._workspace, self._history, self.resources = workspace, history, resources
        self._loaded: dict[str, Model] = {}
        self._facts: dict[str, dict[str, Any]] = {}
        self._analyses: dict[tuple[str, str], Analysis] = {}

    @property
    def default(self) -> str | None:
        return self._workspace.settings.default_model

    def recipes(self) -> dict[str, Recipe]:
        in_trials = {name: own for trial in self._history.of_this_corpus() for name, own in trial.recipes.items()}
        return {
            name: recipe
            for name, recipe in (in_trials | self._workspace.settings.models).items()
            if _ID.fullmatch(name)
        }

    def titles(self) -> dict[str, str]:
        """The models worth comparing, by id: the default, the first of each remedy of the last trial, and the
        others.
        """
        trained, trial = self._workspace.settings.models, self._history.last()
        remedies = sorted(trial.remedies, key=lambda arm: arm.name != trial.leading) if trial else []
        titles = {name: recipe.spec.name for name, recipe in reversed(trained.items())}
        default = {self.default: titles[self.default]} if self.default else {}
        return default | {arm.models[0]: f"after {arm.name}" for arm in remedies} | titles

    def resolve(self, wanted: str | None) -> str:
        """By id, by the name of an arm of the last trial, or by the name of a model."""
        if wanted is None:
            if self.default is None:
                raise NoModel("This needs a model, and the audit has none. Run: despur train")
            return self.default
        trained, trial = self._workspace.settings.models, self._history.last()
        names = {name: name for name in self.recipes()}
        names |= {recipe.spec.name: name for name, recipe in trained.items()}
        names |= {arm.name: arm.models[0] for arm in (trial.arms if trial else [])}
        if (name := names.get(wanted) or names.get(located(wanted))) is None:
            choices = [*trained, *(arm.name for arm in (trial.arms if trial else []))]
            raise InputError(
                f"There is no model '{wanted}' in this workspace. "
                + (f"Choose from: {listed(choices)}." if choices else "Run: despur train")
            )
        return name

    def is_cheap(self, name: str) -> bool:
        """Whether it loads and answers in an instant, without torch or the user's code."""
        return self.recipes()[name].spec.family not in ("hf", "py")

    def is_allowed(self, name: str) -> bool:
        spec = self.recipes()[name].spec
        return spec.family != "py" or spec.name in self.resources.named or spec.name in self.resources.objects

    def id_of(self, recipe: Recipe) -> str:
        spec = recipe.spec
        # A Python model may have changed since it was last named, and nothing on disk would show it.
        stamps = [stamp_of(spec.name), stamp_of(spec.vectors), self.resources.run if spec.family == "py" else None]
        return f"{spec.family}-{digest(self._workspace.settings.corpus_key, recipe.to_json(), stamps)[:8]}"

    def get(self, name: str, recipe: Recipe | None = None) -> Model:
        if name not in self._loaded:
            recipe = recipe or self.recipes()[name]
            self._loaded[name] = self._restored(name, recipe) or self._trained(name, recipe)
        return self._loaded[name]

    def train_unsaved(self, recipe: Recipe) -> tuple[str, Callable[[], None]]:
        """The model's id, and a call that saves it: an audit touches the folder only once all has gone well."""
        name = self.id_of(recipe)
        restored = self._restored(name, recipe)
        model = self._loaded[name] = restored or self._train(recipe)
        return name, lambda: None if restored else self.save(name, model.stored())

    def save(self, name: str, state: State) -> None:
        self._workspace.keep(f"{name}.safetensors", state, lambda path, own: write_arrays(path, own.arrays, own.facts))

    def save_checkpoint(self, name: str, folder: Path) -> None:
        if self.recipes()[name].spec.family != "hf":
            raise InputError(
                f"Only a Hugging Face model can be saved as a folder, and {name} is not one. Name one with --model."
            )
        if folder.exists() and (folder.is_file() or any(folder.iterdir())):
            raise InputError(f"{folder} is not an empty folder. Choose a new name.")
        model: Any = self.get(name)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with whole(folder) as temporary:
            model.save(temporary)
        treatment = self.recipes()[name].treatment
        if not (treatment and treatment.remedy):
            warn(f"No remedy was applied to {name}. To repair it first, run: despur trial")
        if model.edits:
            warn(
                f"This model was trained with {model.edits[0].action}: "
                "apply despur.TermFilter to text before it predicts."
            )

    def vectors(self, recipe: Recipe) -> WordVectors | None:
        if recipe.spec.vectors is None:
            return None
        from ..models.vectors import load_vectors

        return load_vectors(recipe.spec, self._workspace.corpus, self.resources, self._workspace.progress)

    def facts(self, name: str) -> dict[str, Any]:
        if name not in self._facts:
            self._facts[name] = self._workspace.cached_json(f"{name}-facts.json", lambda: self.get(name).stored().facts)
        return self._facts[name]

    def method_of(self, name: str) -> str:
        return self._workspace.settings.relevance or str(self.facts(name)["relevance"])

    def analysis(self, name: str, method: str | None = None) -> Analysis:
        method = method or self.method_of(name)
        if (name, method) not in self._analyses:
            file = f"{name}-analysis-{digest(method)}.safetensors"
            self._analyses[name, method] = self._workspace.cached(
                file, self._load_analysis, lambda: self._analyse(name, method), _save_analysis
            )
        return self._analyses[name, method]

    def summary(self, name: str) -> dict[str, Any]:
        return dict(self._workspace.cached_json(f"{name}-summary.json", lambda: self._summarise(name)))

    def _summarise(self, name: str) -> dict[str, Any]:
        corpus, facts, predictions = self._workspace.corpus, self.facts(name), self.analysis(name).predictions
        given_test = any(source.test for source in self._workspace.settings.sources)
        rows = np.arange(len(corpus)) if facts["pretrained"] and not given_test else corpus.test
        return {
            "id": name,
            "name": self.recipes()[name].spec.name,
            **{key: value for key, value in facts.items() if key != "classes"},
            "accuracy": accuracy(corpus.labels[rows], predictions[rows]),
            "macro_f1": macro_f1(corpus.labels[rows], predictions[rows]),
            "scored_rows": len(rows),
            "explained_rows": int(self.analysis(name).explained.sum()),
        }

    def _analyse(self, name: str, method: str) -> Analysis:
        model = self.get(name)
        if method not in methods_of(model):
            warn(f"This model cannot explain by {method}, so {model.default_method} is used.")
            return self.analysis(name, model.default_method)
        return analyse(model, self._workspace.corpus, method, self._workspace.progress)

    def _load_analysis(self, path: Path) -> Analysis:
        analysis, corpus = Analysis(**read_arrays(path)[0]), self._workspace.corpus
        shapes = [array.shape for array in (analysis.logits, analysis.relevance, analysis.read, analysis.explained)]
        if shapes != [
            (len(corpus), len(corpus.classes)),
            corpus.tokens.ids.shape,
            corpus.tokens.ids.shape,
            (len(corpus),),
        ]:
            raise ValueError("the arrays do not fit the corpus")
        return analysis

    def _path(self, name: str) -> Path:
        return self._workspace.derived / f"{name}.safetensors"

    def _restored(self, name: str, recipe: Recipe) -> Model | None:
        try:
            state = State(*read_arrays(self._path(name)))
            model = family_of(recipe.spec).restore(recipe.spec, state, self.resources)
            model.edits = tuple(map(Edit.from_json, state.facts["edits"]))
        except InputError:
            raise
        except DAMAGED:
            return None
        return model

    def _trained(self, name: str, recipe: Recipe) -> Model:
        model = self._train(recipe)
        self.save(name, model.stored())
        return model

    def _train(self, recipe: Recipe) -> Model:
        return recipe.train(self._workspace.corpus, self.vectors(recipe), self.resources, self._workspace.progress)


def _save_analysis(path: Path, analysis: Analysis) -> None:
    write_arrays(path, {name: getattr(analysis, name) for name in ("logits", "relevance", "read", "explained")}, {})
