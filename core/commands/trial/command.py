"""Sets a trial up from the workspace, runs it with a cache, and records it."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from despur.core.commands.scan.ranking import best_candidates
from despur.core.compute.executors import local_executor
from despur.core.compute.resources import Resources
from despur.core.corpus.corpus import Corpus
from despur.core.display import counted, listed, with_terms_unbound
from despur.core.errors import Command, InputError, Option, Unusable, warn, worded
from despur.core.files.options import Input
from despur.core.models.families import family_of
from despur.core.models.model import State
from despur.core.models.spec import ModelSpec
from despur.core.proof.bounds import metric_named
from despur.core.proof.evidence import EvalSet, Kind
from despur.core.proof.goal import MENDED, RELIANCE
from despur.core.proof.held_out import HELD_OUT_ROWS, corpus_rows, sample_of_records, with_terms_scattered
from despur.core.proof.metrics.eval_file import EvalFile
from despur.core.proof.shortcuts.probes import Probe, probes_for
from despur.core.repair.patch.labelled_rows import LabelledRows
from despur.core.repair.trial.conclusion import Reporting
from despur.core.repair.trial.plan import Plan, TrialData, plan_trial
from despur.core.repair.trial.predictions import MOST_ROWS, Predictions
from despur.core.repair.trial.race import Train, race
from despur.core.repair.trial.recipes import Recipe
from despur.core.repair.trial.results import Trial
from despur.core.repair.trial.settling import ArmRun
from despur.core.repair.trial.training import Executor, Trained, gather_predictions
from despur.core.report.narrator import checks_of, reason_of
from despur.core.terms.filter import filter_of
from despur.core.workspace.given_rows import live_model
from despur.core.workspace.log.lines import GENUINE
from despur.core.workspace.models.store import ModelStore
from despur.core.workspace.project import Project
from despur.core.workspace.rows.brief import Brief, as_file, kept_brief
from despur.core.workspace.rows.further_files import ScoringOptions, named_apart, read_further, require_columns
from despur.core.workspace.staleness import checked
from despur.core.workspace.statement import bound_about
from despur.core.workspace.storage.disk import as_record, digest
from despur.core.workspace.storage.prediction_file import load_predictions, save_predictions
from despur.core.workspace.workspace import Workspace, require_writable

from .request import DEFAULT_SEEDS, TrialRequest
from .treatments import not_suited, treatments

_LEAST_CHOOSING_ROWS = 10


def run_trial(project: Project, request: TrialRequest) -> Trial:
    """Run the trial and record it. With `choose_with_cnn`, the costly model tries only what the CNN recommends."""
    if not request.choose_with_cnn:
        return _run_once(project, request)
    request = replace(request, control="none")
    of_the_cnn = _run_once(project, request.with_the_cnn())
    if of_the_cnn.recommended is None:
        return of_the_cnn
    return _run_once(project, request.only(of_the_cnn.recommended))


def _run_once(project: Project, request: TrialRequest) -> Trial:
    """Train and compare the arms of one model."""
    workspace, resources = project.workspace, project.models.resources
    require_writable(workspace.folder)
    resources.check_device()
    terms, spec, brief = filter_terms(project, request), spec_for(project, request), _brief(project, request)
    family_of(spec)
    files = _read(project, request, brief)
    data = _trial_data(project, terms, spec, files, brief)
    reporting, plan = _reporting(workspace, request.scoring, files), _plan(project, request, terms, data)
    for message in [*plan.warnings, *(f"{own['name']} is left out. {own['reason']}" for own in plan.left_out)]:
        warn(message)

    goal = brief.goal(workspace, request.tolerance)
    if goal.metric == MENDED and not data.taught.production:
        goal = replace(goal, metric=RELIANCE)
    with _training(project, data, plan) as train:
        trial = as_spelled(_worded(race(data, plan, train, goal, project.models, reporting)))
    unsuited = {} if request.remedies else not_suited(project, request, terms, data.taught)
    trial = replace(
        trial,
        filter=request.filter or "verdicts",
        eval_files=[str(path.resolve()) for path in _further_paths(request)],
        genuine=sorted(set(terms).intersection(workspace.verdicts.terms(GENUINE))),
        not_suited=[{"name": name, "reason": worded(reason, project.wording)} for name, reason in unsuited.items()],
        suggested=project.count_suggested(trial.terms),
    )
    return checked(workspace, workspace.trials.add(trial))


@contextmanager
def _training(project: Project, data: TrialData, plan: Plan) -> Iterator[Train]:
    """The workers start when the first model is missing from the cache, and serve the whole race."""
    rows = [(file.texts.cells(), file.task.spelled() if file.task else ()) for file in data.files]
    key = digest(
        data.terms, list(map(asdict, data.probes)), data.relevance, rows, data.taught.complaints, data.taught.production
    )
    kept, executor = _TaskCache(project.workspace, project.models, key), _executor(project.models.resources, plan.spec)
    with ExitStack() as stack:
        workers = cache(lambda several: stack.enter_context(executor(data, len(plan.recipes) if several else 1)))

        def train(recipes: Sequence[Recipe]) -> dict[Recipe, ArmRun]:
            found = gather_predictions(data, recipes, kept, workers, project.workspace.progress)
            project.workspace.progress("Scoring", None)
            return {recipe: ArmRun(kept.model_id(recipe), recipe, it) for recipe, it in found.items()}

        yield train


def _brief(project: Project, request: TrialRequest) -> Brief:
    """Return what the workspace keeps, with the goal and the further bounds that hold for this trial alone."""
    kept = kept_brief(project.workspace)
    if request.production is None:
        kept.require_rows()
    if kept.new_labels:
        warn(f"A trial leaves out your rows of {listed(kept.new_labels, 3)}, a label that only a fix can learn.")
    brief = replace(kept, positive=request.scoring.positive or project.view or kept.positive)
    label = brief.goal(project.workspace).label
    bounds = tuple(bound_about(project.workspace, typed, label) for typed in request.require)
    return replace(
        brief, metric=metric_named(request.goal) if request.goal else kept.metric, bounds=kept.bounds + bounds
    )


def _worded(trial: Trial) -> Trial:
    """Add the reason for the outcome, and each remedy's tests."""
    assert trial.proof is not None
    tests = {assessment.name: checks_of(assessment, trial.proof.goal) for assessment in trial.proof.assessments}
    arms = [replace(arm, tests=tests.get(arm.name, [])) for arm in trial.arms]
    return replace(trial, arms=arms, reason=reason_of(trial.proof, trial.probes))


@dataclass(frozen=True)
class TrialCost:
    """What a trial would cost on this machine."""

    models: int
    """The most that it would train."""
    seconds: float

    def __str__(self) -> str:
        minutes = max(round(self.seconds / 60), 1)
        return f"This fine-tunes {counted(self.models, 'model')}, which takes about {counted(minutes, 'minute')} here."


def estimate(project: Project, request: TrialRequest) -> TrialCost:
    """Return what a trial of a costly model would take."""
    spec = spec_for(project, request)
    resources = project.models.resources
    model_count = len(_plan(project, request, filter_terms(project, request)).recipes)
    if not spec.entry.is_costly:
        raise InputError(
            Option("estimate"), f" is for Hugging Face models, and {spec.name} is quick. Run the trial itself."
        )
    seconds_a_model = family_of(spec).estimate_seconds(spec, project.workspace.corpus, resources)
    return TrialCost(model_count, model_count * seconds_a_model / len(resources.devices))


def is_costly(project: Project, request: TrialRequest) -> bool:
    return spec_for(project, request).entry.is_costly


def spec_for(project: Project, request: TrialRequest) -> ModelSpec:
    """Return the model that the trial trains. An option changes how it is trained, and never which it is."""
    settings = project.workspace.settings
    if request.model:
        spec = ModelSpec(request.model, settings.preset).located()
        # A name means that model as it was last trained here, with its vectors and its label map.
        trained = [recipe.spec for recipe in settings.models.values() if recipe.spec.name == spec.name]
        spec = trained[-1] if trained else spec
    else:
        default = project.models.default
        audited = settings.models[default].spec if default else None
        is_trainable = audited is not None and not (audited.entry.is_served or audited.budget)
        spec = audited if audited and is_trainable else ModelSpec(preset=settings.preset)
    return request.applied_to(spec).located() if request.sets_the_model else spec


def filter_terms(project: Project, request: TrialRequest) -> tuple[str, ...]:
    if request.filter is None:
        return project.require_spurious_terms()
    terms = [
        entry.term
        for entry in best_candidates(project, request.filter, sigma=request.sigma).candidates
        if entry.significant
    ]
    if not terms:
        raise InputError(
            f"{request.filter} finds no outliers. Lower ",
            Option("sigma"),
            ", or mark terms yourself.",
        )
    return project.workspace.bound(sorted(terms))


def as_spelled(trial: Trial) -> Trial:
    """Its recipes keep the bound terms, which make the same models again whatever becomes of a set."""
    return replace(as_record(with_terms_unbound(replace(trial, recipes={}).to_json()), Trial), recipes=trial.recipes)


def _plan(project: Project, request: TrialRequest, terms: tuple[str, ...], data: TrialData | None = None) -> Plan:
    corpus, seeds = (
        project.workspace.corpus,
        [project.workspace.settings.seed + number for number in range(request.seeds or DEFAULT_SEEDS)],
    )
    if not filter_of(corpus.rows, terms).holds(corpus.rows)[corpus.train].any():
        raise InputError(
            f"No training row holds a spurious term ({listed(terms)}). To see the candidates, ", Command("scan")
        )
    control = "none" if request.quick else request.control
    left_out = list[dict[str, str]]()
    plan = plan_trial(
        corpus, treatments(project, request, terms, data, left_out), control, spec_for(project, request), seeds
    )
    return replace(plan, left_out=left_out + plan.left_out, is_raced=request.seeds is None)


def _trial_data(
    project: Project, terms: tuple[str, ...], spec: ModelSpec, files: list[EvalFile], brief: Brief
) -> TrialData:
    workspace, corpus, settings = project.workspace, project.workspace.corpus, project.workspace.settings
    probes, neutral = probes_for(corpus, terms, workspace.verdicts.terms(GENUINE), project.spurious_labels(terms), None)
    choosing = [
        record
        for file in files
        if file.task
        for rows in file.halves()[:1]
        for record in file.task.take(rows).records(file.texts.take(rows))
    ]
    taught, vectors = LabelledRows.of(corpus, brief.complaints, choosing, terms), project.models.vectors(Recipe(spec))
    return TrialData(
        corpus,
        terms,
        probes,
        neutral,
        project.models.resources,
        taught,
        _held_out(corpus, taught, probes),
        settings.relevance,
        vectors,
        files,
        settings.seed,
    )


def _held_out(corpus: Corpus, taught: LabelledRows, probes: Sequence[Probe]) -> EvalSet:
    """No arm learns from the validation rows, so they count beside the test rows."""
    among = taught.without_copies(
        corpus, sample_of_records(corpus, np.union1d(corpus.test, corpus.validation), MOST_ROWS)
    )
    if taught.production:
        return corpus_rows(corpus, among, HELD_OUT_ROWS, Kind.HELD_OUT)
    return with_terms_scattered(corpus, among, probes)


def _reporting(workspace: Workspace, scoring: ScoringOptions, files: Sequence[EvalFile]) -> Reporting:
    others, by = workspace.corpus.others, set(map(str.casefold, scoring.by))
    require_columns(scoring.by, files, list(others))
    columns = {name: column for name, column in others.items() if name.casefold() in by}
    return Reporting(columns, workspace.verdicts.current())


def _read(project: Project, request: TrialRequest, brief: Brief) -> list[EvalFile]:
    """The production rows come first."""
    workspace, paths, live = project.workspace, _further_paths(request), live_model(project)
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


def _executor(resources: Resources, spec: ModelSpec) -> Executor:
    if resources.cluster:
        from despur.core.compute.cluster import cluster_executor

        return partial(cluster_executor, resources.cluster)
    return partial(local_executor, resources, spec)


def _further_paths(request: TrialRequest) -> list[Path]:
    """The file that chooses comes first. Given twice, it would report on the rows that chose."""
    paths = [*filter(None, [request.production]), *request.evaluate]
    return [path for at, path in enumerate(paths) if path.resolve() not in (path.resolve() for path in paths[:at])]


@dataclass(frozen=True)
class _TaskCache:
    workspace: Workspace
    models: ModelStore
    key: str
    """Of what the predictions depend on beside the model."""

    def model_id(self, recipe: Recipe) -> str:
        return self.models.id_of(recipe)

    def load(self, recipe: Recipe) -> Predictions | None:
        try:
            return load_predictions(self.workspace.cache.folder / self._name(recipe))
        except Unusable:
            return None

    def state(self, recipe: Recipe) -> State | None:
        return None

    def save(self, recipe: Recipe, trained: Trained) -> None:
        self.models.save(self.model_id(recipe), trained.state)
        self.workspace.cache.keep(self._name(recipe), trained.predictions, save_predictions)

    def _name(self, recipe: Recipe) -> str:
        return f"{self.model_id(recipe)}-predictions-{self.key}.safetensors"
