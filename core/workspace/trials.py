"""Sets a trial up from the workspace, runs it with a cache, and records it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path

from ..corpus.matching import find, occurrences
from ..corpus.reading.options import Input
from ..errors import InputError, Option, counted, listed, require_choice, warn
from ..evaluate.further import FurtherRows
from ..evaluate.plan import CONTROLS, Plan, TrialData, plan_trial
from ..evaluate.predictions import Predictions, Trained
from ..evaluate.probes import chance_probes, make_probes
from ..evaluate.recipes import Recipe, Treatment
from ..evaluate.results import Trial
from ..evaluate.trial import Executor, Reporting, conclude, gather_predictions
from ..models import family_of
from ..models.spec import ModelSpec
from ..remedy import REMEDIES
from .executors import local_executor
from .files import DAMAGED, digest
from .further_files import Scoring, named_apart, positive_label, read_further, require_columns
from .history import History
from .inputs import content_of
from .models import Models
from .prediction_file import load_predictions, save_predictions
from .verdicts import GENUINE, Verdict
from .workspace import Workspace

_LEAST_CHOOSING_ROWS = 10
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
    choose_on: Path | None = None
    """Labelled rows from the place of use: half of them choose the remedy, and the other half report."""
    scoring: Scoring = field(default_factory=Scoring)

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
        return plan_trial(
            corpus, request.treatments(terms), request.control, self.spec_for(request), self._seeds(request)
        )

    def estimate(self, request: TrialRequest, terms: tuple[str, ...]) -> tuple[int, float]:
        """How many encoders the trial would fine-tune, and about how many seconds that takes here."""
        spec, models = self.spec_for(request), len(self.plan(request, terms).treatments) * request.seeds
        if spec.family != "hf":
            raise InputError(f"--estimate is for Hugging Face models, and {spec.name} is quick. Run the trial itself.")
        from ..models.encoder.tuning import estimate_seconds

        one = estimate_seconds(spec, self._workspace.corpus, self._models.resources)
        return models, models * one / len(self._models.resources.devices)

    def run(self, request: TrialRequest, terms: tuple[str, ...], verdicts: Mapping[str, Verdict]) -> Trial:
        workspace, corpus, spec = self._workspace, self._workspace.corpus, self.spec_for(request)
        family_of(spec)
        paths, scoring = _further_paths(request), request.scoring
        files = self._read(paths, request)
        require_columns(scoring.by, files, list(corpus.others))
        by = set(map(str.casefold, scoring.by))
        columns = {name: column for name, column in corpus.others.items() if name.casefold() in by}
        reporting = Reporting(positive_label(workspace, scoring.positive), columns, verdicts)
        plan = self.plan(request, terms)
        for message in [*plan.warnings, *(f"{own['name']} is left out. {own['reason']}" for own in plan.left_out)]:
            warn(message)
        learned = [term for term in terms if len(corpus.in_training(find(corpus.tokens, term).rows))]
        probes = make_probes(corpus, learned, [own.term for own in verdicts.values() if own.verdict == GENUINE])
        resources, relevance = self._models.resources, workspace.settings.relevance
        vectors = self._models.vectors(Recipe(spec))
        data = TrialData(corpus, terms, probes, chance_probes(corpus, terms), resources, relevance, vectors, files)
        contents = (
            [content_of(path) for path in paths],
            [file.places.tolist() for file in files if file.places is not None],
        )
        key = digest(terms, list(map(asdict, probes)), relevance, contents, asdict(scoring.reading))
        cache = _TaskCache(workspace, self._models, key)
        predictions = gather_predictions(data, plan.recipes, cache, self._executor(spec), workspace.progress)
        workspace.progress("Scoring", None)
        trial = conclude(data, plan, predictions, cache.model_id, reporting)
        names = [str(path.resolve()) for path in paths]
        return self._history.add(replace(trial, filter=request.filter or "verdicts", eval_files=names))

    def _read(self, paths: list[Path], request: TrialRequest) -> list[FurtherRows]:
        files = named_apart([read_further(self._workspace, Input(path), request.scoring) for path in paths], paths)
        if request.choose_on is not None:
            files[0] = file = replace(files[0], chooses=True)
            if min(map(len, file.halves())) < _LEAST_CHOOSING_ROWS:
                shared = counted(len(file) - len(file.unseen), "row")
                raise InputError(
                    f"{file.name} has too few distinct rows of its own to choose on: {len(file.unseen):,}, beside "
                    f"{shared} that the corpus has too. Give ",
                    Option("choose_on"),
                    f" at least {2 * _LEAST_CHOOSING_ROWS} labelled rows from the place of use.",
                )
        return files

    def _seeds(self, request: TrialRequest) -> list[int]:
        return [self._workspace.settings.seed + number for number in range(request.seeds)]

    def _executor(self, spec: ModelSpec) -> Executor:
        if address := self._models.resources.cluster:
            from .cluster import cluster_executor

            return partial(cluster_executor, address)
        return partial(local_executor, spec)


def _further_paths(request: TrialRequest) -> list[Path]:
    """The file that chooses comes first. Given twice, it would report on the rows that chose."""
    paths = [*filter(None, [request.choose_on]), *request.evaluate]
    return [path for at, path in enumerate(paths) if path.resolve() not in (own.resolve() for own in paths[:at])]


@dataclass(frozen=True)
class _TaskCache:
    workspace: Workspace
    models: Models
    key: str
    """Of what the predictions depend on beside the model."""

    def model_id(self, recipe: Recipe) -> str:
        return self.models.id_of(recipe)

    def load(self, recipe: Recipe) -> Predictions | None:
        try:
            return load_predictions(self.workspace.derived / self._name(recipe))
        except DAMAGED:
            return None

    def save(self, recipe: Recipe, trained: Trained) -> None:
        self.models.save(self.model_id(recipe), trained.state)
        self.workspace.keep(self._name(recipe), trained.predictions, save_predictions)

    def _name(self, recipe: Recipe) -> str:
        return f"{self.model_id(recipe)}-predictions-{self.key}.safetensors"
