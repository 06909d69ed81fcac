"""Sets a trial up from the workspace, runs it with a cache, and records it."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ..corpus.matching import occurrences
from ..corpus.reading.options import Input, ReadOptions, sibling_labels
from ..errors import InputError, listed, require_choice, warn
from ..evaluate.arms import Measures
from ..evaluate.measures import Outcome
from ..evaluate.plan import CONTROLS, Evaluation, Plan, Recipe, Treatment, TrialData, plan_trial
from ..evaluate.trial import Executor, run_trial
from ..models import family_of
from ..models.spec import ModelSpec
from ..remedy import REMEDIES
from .executors import local_executor
from .files import DAMAGED, digest, read_json, write_json
from .history import History, Trial
from .inputs import content_of
from .models import Models
from .workspace import Workspace

DEFAULT_SEEDS = 3


@dataclass(frozen=True)
class TrialRequest:
    remedies: tuple[str, ...] = ()
    """None named means all."""
    filter: str | None = None
    """A method whose outliers stand in for the verdicts."""
    sigma: float | None = None
    rate: float | None = None
    keep: float | None = None
    seeds: int = DEFAULT_SEEDS
    evaluate: tuple[Path, ...] = ()
    control: str = "balance"
    spec: ModelSpec | None = None

    def __post_init__(self) -> None:
        for name in self.remedies:
            require_choice(name, REMEDIES, "remedy")
        require_choice(self.control, CONTROLS, "control")
        if self.rate is not None and self.keep is not None:
            raise InputError("Give --rate or --keep, not both.")
        if not all(0 <= share <= 1 for share in (self.rate or 0, self.keep or 0)):
            raise InputError("--rate and --keep are shares from 0 to 1, such as 0.8.")
        if (self.rate, self.keep) != (None, None) and self.remedies and "dropout" not in self.remedies:
            raise InputError("--rate and --keep are for --remedy dropout.")
        if self.seeds < 1:
            raise InputError("--seeds must be 1 or more.")

    def treatments(self, terms: tuple[str, ...]) -> list[Treatment]:
        return [
            Treatment(name, terms, *((self.rate, self.keep) if name == "dropout" else ()))
            for name in dict.fromkeys(self.remedies or REMEDIES)
        ]


class Trials:
    def __init__(self, workspace: Workspace, models: Models, history: History) -> None:
        self._workspace, self._models, self._history = workspace, models, history

    def spec_for(self, request: TrialRequest) -> ModelSpec:
        settings, default = self._workspace.settings, self._models.default
        if request.spec is None:
            return settings.models[default].spec if default else ModelSpec(preset=settings.preset)
        # A bare name means that model as it was last trained here, with its vectors and label map.
        spec = replace(request.spec, preset=settings.preset).located()
        same = [recipe.spec for recipe in settings.models.values() if recipe.spec.name == spec.name]
        return same[-1] if same and spec == ModelSpec(spec.name, spec.preset) else spec

    def plan(self, request: TrialRequest, terms: tuple[str, ...]) -> Plan:
        corpus = self._workspace.corpus
        if not occurrences(corpus.tokens, terms)[corpus.train].any():
            raise InputError(
                f"No training row holds a term of the filter ({listed(terms)}). See the candidates with: despur scan"
            )
        return plan_trial(corpus, request.treatments(terms), request.control, self._seeds(request))

    def estimate(self, request: TrialRequest, terms: tuple[str, ...]) -> tuple[int, float]:
        """How many encoders the trial would fine-tune, and about how many seconds that takes here."""
        spec, models = self.spec_for(request), len(self.plan(request, terms).treatments) * request.seeds
        if spec.family != "hf":
            raise InputError(f"--estimate is for Hugging Face models, and {spec.name} is quick. Run the trial itself.")
        from ..models.encoder.tuning import estimate_seconds

        one = estimate_seconds(spec, self._workspace.corpus, self._models.resources)
        return models, models * one / len(self._models.resources.devices)

    def run(self, request: TrialRequest, terms: tuple[str, ...]) -> Trial:
        workspace, spec, seeds = self._workspace, self.spec_for(request), self._seeds(request)
        family_of(spec)
        evaluations, plan = tuple(map(self._evaluation, request.evaluate)), self.plan(request, terms)
        for message in [
            *plan.warnings,
            *(f"{entry['name']} is left out. {entry['reason']}" for entry in plan.left_out),
        ]:
            warn(message)
        resources, relevance = self._models.resources, workspace.settings.relevance
        data = TrialData(workspace.corpus, terms, resources, relevance, self._models.vectors(Recipe(spec)), evaluations)
        cache = _TaskCache(
            workspace,
            self._models,
            digest(terms, relevance, [(str(path), content_of(path)) for path in request.evaluate]),
        )
        trial = run_trial(data, plan, spec, seeds, cache, self._executor(spec), workspace.progress)
        recipes = {cache.model_id(recipe): recipe.to_json() for recipe in plan.recipes(spec, seeds)}
        files = [str(path.resolve()) for path in request.evaluate]
        return self._history.add(
            {"filter": request.filter or "verdicts", **trial, "eval_files": files, "recipes": recipes}
        )

    def _seeds(self, request: TrialRequest) -> list[int]:
        return [self._workspace.settings.seed + number for number in range(request.seeds)]

    def _executor(self, spec: ModelSpec) -> Executor:
        if address := self._models.resources.cluster:
            from .cluster import cluster_executor

            return partial(cluster_executor, address)
        return partial(local_executor, spec)

    def _evaluation(self, path: Path) -> Evaluation:
        from ..corpus.reading.reading import read_corpus

        workspace = self._workspace
        given = Input(path, sibling_labels(path, workspace.inputs[0]))
        dataset = read_corpus(
            [given], ReadOptions(), workspace.settings.further_options, workspace.corpus.label_names
        ).dataset()
        if len(dataset.texts.fields) != len(fields := workspace.corpus.texts.fields):
            raise InputError(f"{path.name} lacks the text columns {listed(fields)}. Rename its columns.")
        return Evaluation(path.name, replace(dataset.texts, fields=fields), dataset.labels.codes)


@dataclass(frozen=True)
class _TaskCache:
    workspace: Workspace
    models: Models
    key: str
    """Of what the measures depend on beside the model."""

    def model_id(self, recipe: Recipe) -> str:
        return self.models.id_of(recipe)

    def load(self, recipe: Recipe) -> Measures | None:
        try:
            return dict(read_json(self.workspace.derived / self._name(recipe))["value"])
        except DAMAGED:
            return None

    def save(self, recipe: Recipe, outcome: Outcome) -> None:
        self.models.save(self.model_id(recipe), outcome.state)
        self.workspace.keep(self._name(recipe), {"value": outcome.measures}, write_json)

    def _name(self, recipe: Recipe) -> str:
        return f"{self.model_id(recipe)}-measures-{self.key}.json"
