"""Sets a trial up from the workspace, runs it with a cache, and records it."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from ..corpus.corpus import Corpus
from ..display import counted, listed, with_terms_unbound
from ..errors import Command, InputError, Option, Unusable, warn, worded
from ..execution.executors import local_executor
from ..execution.resources import Allowed
from ..features.filter import filter_of
from ..formats.options import Input
from ..metrics.further_rows import FurtherRows
from ..models.families import family_of
from ..models.spec import ModelSpec
from ..patch.taught import Taught
from ..proof.bounds import metric_named
from ..proof.evidence import EvalSet, Kind
from ..proof.goal import MENDED, RELIANCE
from ..proof.held_out import HELD_OUT_ROWS, corpus_rows, sample_of_records, with_terms_scattered
from ..proof.shortcuts.probes import Probe, probes_for
from ..report.narrator import checks_of, reason_of
from ..services.brief import Brief, as_file, kept_brief
from ..services.further_files import Scoring, named_apart, read_further, require_columns
from ..services.models import Models
from ..services.staleness import checked, last_trial
from ..trial.conclusion import Reporting
from ..trial.plan import Plan, TrialData, plan_trial
from ..trial.predictions import MOST_ROWS, Predictions
from ..trial.race import Train, race
from ..trial.recipes import Recipe
from ..trial.results import Trial, Turn
from ..trial.settling import Run
from ..trial.training import Executor, Trained, gather_predictions
from ..workspace.files import as_record, digest
from ..workspace.log_lines import GENUINE
from ..workspace.prediction_file import load_predictions, save_predictions
from ..workspace.workspace import Workspace, require_writable
from .briefing import bound_about
from .given_rows import live_model
from .judging import require_filter, scopes, suggested_among
from .opening import OpenAudit
from .scanning import scan
from .treating import not_suited, treatments
from .trial_request import DEFAULT_SEEDS, TrialRequest

_LEAST_CHOOSING_ROWS = 10


def run_trial(audit: OpenAudit, request: TrialRequest) -> Trial:
    workspace, resources = audit.workspace, audit.models.resources
    require_writable(workspace.folder)
    resources.check_device()
    terms, spec, brief = filter_terms(audit, request), spec_for(audit, request), _brief(audit, request)
    family_of(spec)
    files = _read(audit, request, brief)
    data = _trial_data(audit, terms, spec, files, brief)
    reporting, plan = _reporting(workspace, request.scoring, files), _plan(audit, request, terms, data)
    for message in [*plan.warnings, *(f"{own['name']} is left out. {own['reason']}" for own in plan.left_out)]:
        warn(message)

    goal = brief.goal(workspace, request.tolerance)
    if goal.metric == MENDED and not data.taught.production:
        goal = replace(goal, metric=RELIANCE)
    with _training(audit, data, plan) as train:
        trial = as_spelled(_worded(race(data, plan, train, goal, audit.models, reporting)))
    unsuited = {} if request.remedies else not_suited(audit, request, terms, data.taught)
    trial = replace(
        trial,
        filter=request.filter or "verdicts",
        eval_files=[str(path.resolve()) for path in _further_paths(request)],
        genuine=sorted(set(terms).intersection(workspace.verdicts.terms(GENUINE))),
        not_suited=[{"name": name, "reason": worded(reason, audit.wording)} for name, reason in unsuited.items()],
        suggested=suggested_among(audit, trial.terms),
    )
    return checked(workspace, workspace.trials.add(trial))


@contextmanager
def _training(audit: OpenAudit, data: TrialData, plan: Plan) -> Iterator[Train]:
    """The workers start when the first model is missing from the cache, and serve the whole race."""
    rows = [(file.texts.cells(), file.task.spelled() if file.task else ()) for file in data.files]
    key = digest(
        data.terms, list(map(asdict, data.probes)), data.relevance, rows, data.taught.complaints, data.taught.production
    )
    kept, executor = _TaskCache(audit.workspace, audit.models, key), _executor(audit.models.resources, plan.spec)
    with ExitStack() as stack:
        workers = cache(lambda several: stack.enter_context(executor(data, len(plan.recipes) if several else 1)))

        def train(recipes: Sequence[Recipe]) -> dict[Recipe, Run]:
            found = gather_predictions(recipes, kept, workers, audit.workspace.progress)
            audit.workspace.progress("Scoring", None)
            return {recipe: Run(kept.model_id(recipe), recipe, it) for recipe, it in found.items()}

        yield train


def _brief(audit: OpenAudit, request: TrialRequest) -> Brief:
    """Return what the workspace keeps, with the goal and the further bounds that hold for this trial alone."""
    kept = kept_brief(audit.workspace)
    if request.production is None:
        kept.require_rows()
    if kept.new_labels:
        warn(f"A trial leaves out your rows of {listed(kept.new_labels, 3)}, a label that only a fix can learn.")
    brief = replace(kept, positive=request.scoring.positive or audit.view or kept.positive)
    label = brief.goal(audit.workspace).label
    bounds = tuple(bound_about(audit.workspace, typed, label) for typed in request.required)
    return replace(
        brief, metric=metric_named(request.goal) if request.goal else kept.metric, bounds=kept.bounds + bounds
    )


def _worded(trial: Trial) -> Trial:
    """Add the reason for the outcome, and each remedy's tests."""
    assert trial.proof is not None
    tests = {assessment.name: checks_of(assessment, trial.proof.goal) for assessment in trial.proof.assessments}
    arms = [replace(arm, tests=tests.get(arm.name, [])) for arm in trial.arms]
    return replace(trial, arms=arms, reason=reason_of(trial.proof, trial.probes))


def confirmed_trial(audit: OpenAudit, request: TrialRequest) -> Trial:
    """Chooses the remedy with the default model, which is quick, and tries only that one on the costly model."""
    chosen = run_trial(audit, replace(request, spec=ModelSpec(), control="none"))
    return (
        chosen
        if chosen.recommended is None
        else run_trial(audit, replace(request.only(chosen.recommended), control="none"))
    )


def estimate(audit: OpenAudit, request: TrialRequest) -> tuple[int, float]:
    """How many models the trial would train at most, and about how many seconds that takes here."""
    spec, resources = spec_for(audit, request), audit.models.resources
    models = len(_plan(audit, request, filter_terms(audit, request)).recipes)
    if not spec.entry.is_costly:
        raise InputError(
            Option("estimate"), f" is for Hugging Face models, and {spec.name} is quick. Run the trial itself."
        )
    return models, models * family_of(spec).estimate_seconds(spec, audit.workspace.corpus, resources) / len(
        resources.devices
    )


def is_costly(audit: OpenAudit, request: TrialRequest) -> bool:
    return spec_for(audit, request).entry.is_costly


def spec_for(audit: OpenAudit, request: TrialRequest) -> ModelSpec:
    settings, default = audit.workspace.settings, audit.models.default
    if request.spec is None:
        is_trainable = default and not (
            settings.models[default].spec.entry.is_served or settings.models[default].spec.budget
        )
        return settings.models[str(default)].spec if is_trainable else ModelSpec(preset=settings.preset)
    # A bare name means that model as it was last trained here, with its vectors and label map.
    spec = replace(request.spec, preset=settings.preset).located()
    same = [recipe.spec for recipe in settings.models.values() if recipe.spec.name == spec.name]
    return same[-1] if same and spec == ModelSpec(spec.name, spec.preset) else spec


def filter_terms(audit: OpenAudit, request: TrialRequest) -> tuple[str, ...]:
    if request.filter is None:
        return require_filter(audit)
    terms = [entry.term for entry in scan(audit, request.filter, sigma=request.sigma).candidates if entry.significant]
    if not terms:
        raise InputError(
            f"{request.filter} finds no outliers. Lower ",
            Option("sigma"),
            ", or mark terms yourself.",
        )
    return audit.workspace.bound(sorted(terms))


def rounds(audit: OpenAudit) -> list[Trial]:
    return [checked(audit.workspace, trial) for trial in audit.workspace.trials.rounds()]


def last_round(audit: OpenAudit) -> Trial | None:
    return last_trial(audit.workspace)


def one_round(audit: OpenAudit, number: int) -> Trial:
    if not (found := [trial for trial in rounds(audit) if trial.round == number]):
        raise InputError(f"There is no round {number}. To list them, ", Command("history"))
    return found[0]


def turned_rows(audit: OpenAudit, trial: Trial) -> list[tuple[Turn, str]]:
    """The examples of a trial on this corpus, each with its text."""
    if not trial.turns or trial.corpus != audit.workspace.settings.corpus_key:
        return []
    rows = np.array([example.row - 1 for example in trial.turns.examples], np.int64)
    texts = zip(*audit.workspace.corpus.texts.take(rows).columns(), strict=True)
    return [(own, " ".join(fields)) for own, fields in zip(trial.turns.examples, texts, strict=True)]


def as_spelled(trial: Trial) -> Trial:
    """Its recipes keep the bound terms, which make the same models again whatever becomes of a set."""
    return replace(as_record(with_terms_unbound(replace(trial, recipes={}).to_json()), Trial), recipes=trial.recipes)


def _plan(audit: OpenAudit, request: TrialRequest, terms: tuple[str, ...], data: TrialData | None = None) -> Plan:
    corpus, seeds = (
        audit.workspace.corpus,
        [audit.workspace.settings.seed + number for number in range(request.seeds or DEFAULT_SEEDS)],
    )
    if not filter_of(corpus.rows, terms).holds(corpus.rows)[corpus.train].any():
        raise InputError(
            f"No training row holds a spurious term ({listed(terms)}). To see the candidates, ", Command("scan")
        )
    control = "none" if request.quick else request.control
    left_out = list[dict[str, str]]()
    plan = plan_trial(
        corpus, treatments(audit, request, terms, data, left_out), control, spec_for(audit, request), seeds
    )
    return replace(plan, left_out=left_out + plan.left_out, is_raced=request.seeds is None)


def _trial_data(
    audit: OpenAudit, terms: tuple[str, ...], spec: ModelSpec, files: list[FurtherRows], brief: Brief
) -> TrialData:
    workspace, corpus, settings = audit.workspace, audit.workspace.corpus, audit.workspace.settings
    probes, neutral = probes_for(corpus, terms, workspace.verdicts.terms(GENUINE), scopes(audit, terms), None)
    choosing = [
        record
        for file in files
        if file.task
        for rows in file.halves()[:1]
        for record in file.task.take(rows).records(file.texts.take(rows))
    ]
    taught, vectors = Taught.of(corpus, brief.complaints, choosing, terms), audit.models.vectors(Recipe(spec))
    return TrialData(
        corpus,
        terms,
        probes,
        neutral,
        audit.models.resources,
        taught,
        _held_out(corpus, taught, probes),
        settings.relevance,
        vectors,
        files,
        settings.seed,
    )


def _held_out(corpus: Corpus, taught: Taught, probes: Sequence[Probe]) -> EvalSet:
    """No arm learns from the validation rows, so they count beside the test rows."""
    among = taught.without_copies(
        corpus, sample_of_records(corpus, np.union1d(corpus.test, corpus.validation), MOST_ROWS)
    )
    if taught.production:
        return corpus_rows(corpus, among, HELD_OUT_ROWS, Kind.HELD_OUT)
    return with_terms_scattered(corpus, among, probes)


def _reporting(workspace: Workspace, scoring: Scoring, files: Sequence[FurtherRows]) -> Reporting:
    others, by = workspace.corpus.others, set(map(str.casefold, scoring.by))
    require_columns(scoring.by, files, list(others))
    columns = {name: column for name, column in others.items() if name.casefold() in by}
    return Reporting(columns, workspace.verdicts.current())


def _read(audit: OpenAudit, request: TrialRequest, brief: Brief) -> list[FurtherRows]:
    """The production rows come first."""
    workspace, paths, live = audit.workspace, _further_paths(request), live_model(audit)
    files = named_apart([read_further(workspace, Input(path), request.scoring, model=live) for path in paths], paths)
    if request.production is None and not brief.production:
        return files
    file = replace(
        files.pop(0) if request.production else as_file(workspace.corpus, "production", brief.production), chooses=True
    )
    if min(map(len, file.halves())) >= _LEAST_CHOOSING_ROWS:
        return [file, *files]
    shared = counted(len(file) - len(file.unseen), "row")
    problem = (
        f"{file.name} has too few distinct rows of its own to choose on: {len(file.unseen):,}, "
        f"beside {shared} that the corpus has too."
    )
    if request.production:
        raise InputError(
            f"{problem} Give ", Option("production"), f" at least {2 * _LEAST_CHOOSING_ROWS} labelled rows."
        )
    warn(problem)
    return files


def _executor(resources: Allowed, spec: ModelSpec) -> Executor:
    if resources.cluster:
        from ..execution.cluster import cluster_executor

        return partial(cluster_executor, resources.cluster)
    return partial(local_executor, spec, resources.processes)


def _further_paths(request: TrialRequest) -> list[Path]:
    """The file that chooses comes first. Given twice, it would report on the rows that chose."""
    paths = [*filter(None, [request.production]), *request.evaluate]
    return [path for at, path in enumerate(paths) if path.resolve() not in (path.resolve() for path in paths[:at])]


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
            return load_predictions(self.workspace.cache.folder / self._name(recipe))
        except Unusable:
            return None

    def save(self, recipe: Recipe, trained: Trained) -> None:
        self.models.save(self.model_id(recipe), trained.state)
        self.workspace.cache.keep(self._name(recipe), trained.predictions, save_predictions)

    def _name(self, recipe: Recipe) -> str:
        return f"{self.model_id(recipe)}-predictions-{self.key}.safetensors"
