"""Sets a trial up from the workspace, runs it with a cache, and records it."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from despur.core.commands.scan.ranking import best_candidates
from despur.core.compute.executors import local_executor
from despur.core.compute.resources import Resources
from despur.core.display import counted, listed, with_terms_unbound
from despur.core.errors import Command, InputError, Option, warn, worded
from despur.core.models.families import family_of
from despur.core.models.spec import ModelSpec
from despur.core.proof.bounds import metric_named
from despur.core.proof.goal import MENDED, RELIANCE
from despur.core.proof.metrics.eval_file import EvalFile
from despur.core.repair.trial.conclusion import Reporting
from despur.core.repair.trial.finishing import ArmRun
from despur.core.repair.trial.plan import Plan, TrialData, plan_trial
from despur.core.repair.trial.race import Train, race
from despur.core.repair.trial.recipes import Recipe
from despur.core.repair.trial.results import Trial
from despur.core.repair.trial.training import Executor, gather_predictions
from despur.core.report.narrator import checks_of, reason_of
from despur.core.terms.filter import filter_of
from despur.core.workspace.log.lines import GENUINE
from despur.core.workspace.project import Project
from despur.core.workspace.rows.brief import Brief, read_brief
from despur.core.workspace.rows.further_files import ScoringOptions, require_columns
from despur.core.workspace.staleness import with_stale_reasons
from despur.core.workspace.statement import bound_about
from despur.core.workspace.storage.disk import as_record
from despur.core.workspace.workspace import Workspace, require_writable

from .request import DEFAULT_SEEDS, TrialRequest
from .rows import further_paths, read_files, trial_data
from .task_cache import CachedTasks
from .treatments import not_suited, treatments


def run_trial(project: Project, request: TrialRequest) -> Trial:
    """Run the trial and record it. With `choose_with_cnn`, the costly model tries only what the CNN recommends."""
    if not request.choose_with_cnn:
        return _run_once(project, request)
    request = replace(request, control="none")
    cnn_trial = _run_once(project, request.with_the_cnn())
    if cnn_trial.recommended is None:
        return cnn_trial
    return _run_once(project, request.only(cnn_trial.recommended))


def _run_once(project: Project, request: TrialRequest) -> Trial:
    """Train and compare the arms of one model."""
    workspace = project.workspace
    require_writable(workspace.folder)
    project.models.resources.check_device()
    terms = filter_terms(project, request)
    spec = spec_for(project, request)
    brief = _brief(project, request)
    # This fails early for a kind of model that cannot be used here.
    family_of(spec)
    files = read_files(project, request, brief)
    data = trial_data(project, terms, spec, files, brief)
    reporting = _reporting(workspace, request.scoring, files)
    plan = _plan(project, request, terms, data)
    for message in plan.warnings:
        warn(message)
    for remedy in plan.left_out:
        warn(f"{remedy['name']} is left out. {remedy['reason']}")

    goal = brief.goal(workspace, request.tolerance)
    if goal.metric == MENDED and not data.taught.production:
        goal = replace(goal, metric=RELIANCE)
    with _training(project, data, plan) as train:
        trial = race(data, plan, train, goal, project.models, reporting)
    trial = _as_the_user_spells_it(_worded(trial))

    unsuited = {} if request.remedies else not_suited(project, request, terms, data.taught)
    trial = replace(
        trial,
        filter=request.filter or "verdicts",
        eval_files=[str(path.resolve()) for path in further_paths(request)],
        genuine=sorted(set(terms).intersection(workspace.verdicts.terms(GENUINE))),
        not_suited=[{"name": name, "reason": worded(reason, project.wording)} for name, reason in unsuited.items()],
        suggested=project.count_suggested(trial.terms),
    )
    return with_stale_reasons(workspace, workspace.trials.add(trial))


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
    """Return whether the trial's model is slow to train, as a transformer is."""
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
    """Return the terms to repair, with their sets spelled out: the spurious ones, or the outliers of a method."""
    if request.filter is None:
        return project.require_spurious_terms()
    candidates = best_candidates(project, request.filter, sigma=request.sigma).candidates
    terms = [candidate.term for candidate in candidates if candidate.significant]
    if not terms:
        raise InputError(f"{request.filter} finds no outliers. Lower ", Option("sigma"), ", or mark terms yourself.")
    return project.workspace.bound(sorted(terms))


def _brief(project: Project, request: TrialRequest) -> Brief:
    """Return what the workspace keeps, with the goal and the further bounds that hold for this trial alone."""
    kept = read_brief(project.workspace)
    if request.production is None:
        kept.require_rows()
    if kept.new_labels:
        warn(f"A trial leaves out your rows of {listed(kept.new_labels, 3)}, a label that only a fix can learn.")
    brief = replace(kept, positive=request.scoring.positive or project.view or kept.positive)
    label = brief.goal(project.workspace).label
    bounds = tuple(bound_about(project.workspace, typed, label) for typed in request.require)
    metric = metric_named(request.goal) if request.goal else kept.metric
    return replace(brief, metric=metric, bounds=kept.bounds + bounds)


def _reporting(workspace: Workspace, scoring: ScoringOptions, files: Sequence[EvalFile]) -> Reporting:
    """Return what the trial's figures are broken down by. Each column must be in the corpus or in a file."""
    corpus_columns = workspace.corpus.others
    require_columns(scoring.by, files, list(corpus_columns))
    wanted = set(map(str.casefold, scoring.by))
    columns = {name: column for name, column in corpus_columns.items() if name.casefold() in wanted}
    return Reporting(columns, workspace.verdicts.current())


def _plan(project: Project, request: TrialRequest, terms: tuple[str, ...], data: TrialData | None = None) -> Plan:
    """Return the arms and the seeds of the trial. Unless the user sets the number of seeds, the arms are raced."""
    corpus = project.workspace.corpus
    if not filter_of(corpus.rows, terms).holds(corpus.rows)[corpus.train].any():
        raise InputError(
            f"No training row holds a spurious term ({listed(terms)}). To see the candidates, ", Command("scan")
        )
    first_seed = project.workspace.settings.seed
    seeds = [first_seed + offset for offset in range(request.seeds or DEFAULT_SEEDS)]
    control = "none" if request.quick else request.control
    left_out: list[dict[str, str]] = []
    to_try = treatments(project, request, terms, data, left_out)
    plan = plan_trial(corpus, to_try, control, spec_for(project, request), seeds)
    return replace(plan, left_out=left_out + plan.left_out, is_raced=request.seeds is None)


@contextmanager
def _training(project: Project, data: TrialData, plan: Plan) -> Iterator[Train]:
    """Yield the function that trains the models of a race.

    The workers start when the first model is missing from the cache, and serve the whole race.
    """
    task_cache = CachedTasks(project, data)
    executor = _executor(project.models.resources, plan.spec)
    with ExitStack() as stack:

        @cache
        def workers(several: bool) -> Any:
            return stack.enter_context(executor(data, len(plan.recipes) if several else 1))

        def train(recipes: Sequence[Recipe]) -> dict[Recipe, ArmRun]:
            by_recipe = gather_predictions(data, recipes, task_cache, workers, project.workspace.progress)
            project.workspace.progress("Scoring", None)
            return {
                recipe: ArmRun(task_cache.model_id(recipe), recipe, predictions)
                for recipe, predictions in by_recipe.items()
            }

        yield train


def _executor(resources: Resources, spec: ModelSpec) -> Executor:
    if resources.cluster:
        from despur.core.compute.cluster import cluster_executor

        return partial(cluster_executor, resources.cluster)
    return partial(local_executor, resources, spec)


def _worded(trial: Trial) -> Trial:
    """Add the reason for the outcome, and each remedy's tests."""
    assert trial.proof is not None
    tests = {assessment.name: checks_of(assessment, trial.proof.goal) for assessment in trial.proof.assessments}
    arms = [replace(arm, tests=tests.get(arm.name, [])) for arm in trial.arms]
    return replace(trial, arms=arms, reason=reason_of(trial.proof, trial.probes))


def _as_the_user_spells_it(trial: Trial) -> Trial:
    """Name each set without its members, except in the recipes, which must make the same models whatever it becomes."""
    facts = with_terms_unbound(replace(trial, recipes={}).to_json())
    return replace(as_record(facts, Trial), recipes=trial.recipes)
