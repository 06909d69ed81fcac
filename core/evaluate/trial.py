"""Runs a trial's tasks on whatever executor it is handed, and gathers the arms."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, as_completed
from contextlib import AbstractContextManager
from dataclasses import asdict
from typing import Any, Protocol

from ..corpus.matching import covered, occurrences
from ..models.spec import ModelSpec
from ..progress import Progress
from .arms import Measures, summarise
from .label_doubt import doubt_labels
from .measures import Outcome
from .plan import Plan, Recipe, TrialData
from .recommendation import recommend
from .risers import risers, ties_to_filter

Submit = Callable[[Recipe], Future[Outcome]]
Executor = Callable[[TrialData, int], AbstractContextManager[Submit]]
"""Given the data and the number of tasks, opens something that runs `run_task`."""


class TaskCache(Protocol):
    def model_id(self, recipe: Recipe) -> str: ...

    def load(self, recipe: Recipe) -> Measures | None: ...

    def save(self, recipe: Recipe, outcome: Outcome) -> None: ...


def run_trial(
    data: TrialData,
    plan: Plan,
    spec: ModelSpec,
    seeds: Sequence[int],
    cache: TaskCache,
    executor: Executor,
    progress: Progress,
) -> dict[str, Any]:
    results = _results(data, plan.recipes(spec, seeds), cache, executor, progress)
    by_arm = [[Recipe(spec, seed, treatment) for seed in seeds] for treatment in plan.treatments]
    baseline = [results[recipe] for recipe in by_arm[0]]
    corpus, arms = data.corpus, []
    has_term = occurrences(corpus.tokens, data.terms) > 0
    ties = ties_to_filter(corpus, has_term)
    for treatment, recipes in zip(plan.treatments, by_arm, strict=True):
        runs = [results[recipe] for recipe in recipes]
        arm = summarise(treatment, [cache.model_id(recipe) for recipe in recipes], runs, baseline)
        arms.append(arm | {"risers": risers(runs, baseline, ties)})
    doubt = doubt_labels(corpus, has_term, covered(corpus.tokens, data.terms))
    recommended, reason = recommend(arms, int((~has_term[corpus.validation]).sum()), doubt)
    return {
        "model": spec.name,
        "terms": list(data.terms),
        "seeds": list(seeds),
        "rows_with_terms": {"train": int(has_term[corpus.train].sum()), "test": int(has_term[corpus.test].sum())},
        "arms": arms,
        "recommended": recommended,
        "reason": reason,
        "label_doubt": doubt and asdict(doubt),
        "left_out": plan.left_out,
        "warnings": plan.warnings,
    }


def _results(
    data: TrialData, recipes: list[Recipe], cache: TaskCache, executor: Executor, progress: Progress
) -> dict[Recipe, Measures]:
    results = {recipe: measures for recipe in recipes if (measures := cache.load(recipe)) is not None}
    if missing := [recipe for recipe in recipes if recipe not in results]:
        progress(f"Training {len(recipes)} models", len(results) / len(recipes))
        with executor(data, len(missing)) as submit:
            pending = {submit(recipe): recipe for recipe in missing}
            for future in as_completed(pending):
                recipe, outcome = pending.pop(future), future.result()
                cache.save(recipe, outcome)
                results[recipe] = outcome.measures
                progress(f"Training {len(recipes)} models", len(results) / len(recipes))
    return results
