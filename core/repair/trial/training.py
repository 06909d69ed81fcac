"""Trains a trial's models, and has each predict, on whatever executor it is handed."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, as_completed
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from typing import Protocol

from despur.core.errors import Unusable
from despur.core.models.families import StoredModel, family_of
from despur.core.models.model import State
from despur.core.models.spec import ModelResources, ModelSpec
from despur.core.progress import Progress, silent
from despur.core.threads import thread_count

from .plan import TrialData
from .predictions import Predictions, predict
from .recipes import Recipe

# So many CNNs fill a large card. More in one stack would only take more memory.
_MOST_IN_A_STACK = 16


@dataclass(frozen=True)
class TrialTask:
    """One model to get the predictions of."""

    recipe: Recipe
    state: State | None = None
    """Its weights, if it is trained already."""


@dataclass(frozen=True)
class Trained:
    """The result of a task."""

    state: State
    predictions: Predictions


Submit = Callable[[TrialTask], Future[Trained]]
Executor = Callable[[TrialData, int], AbstractContextManager[Submit]]
"""Given the data and the number of tasks, opens something that runs `run_task`."""


class TaskCache(Protocol):
    """Where the results of tasks are kept."""

    def load(self, recipe: Recipe) -> Predictions | None:
        """Return a model's predictions for this trial, if they are kept."""

    def state(self, recipe: Recipe) -> State | None:
        """Return a model's weights, if it was trained before. On another device, it would get other ones."""

    def save(self, recipe: Recipe, trained: Trained) -> None:
        """Keep a model's weights and its predictions."""


def run_task(data: TrialData, task: TrialTask, resources: ModelResources) -> Trained:
    """Train a model, unless it comes with weights that can be used, and make all its predictions."""
    model = None
    if task.state:
        with suppress(Unusable):
            model = StoredModel(task.recipe.spec, task.state, resources).model
    if model is None:
        model = task.recipe.train(data.corpus, data.vectors, resources, silent)
    return Trained(model.stored(), predict(data, task.recipe, model))


def resources_for_training(data: TrialData, spec: ModelSpec, model_count: int) -> ModelResources:
    """Return what so many models are trained with. A GPU is left alone where it would not be faster."""
    if spec.entry.trains_as_a_stack:
        turns = math.ceil(model_count / thread_count())
        tokens = int(data.corpus.tokens.lengths[data.corpus.train].sum())
        return data.resources.for_work(turns * family_of(spec).cpu_seconds(spec, tokens))
    return data.resources if spec.entry.uses_a_gpu else data.resources.on("cpu")


def stack_device(data: TrialData, spec: ModelSpec, model_count: int) -> str | None:
    """Return the GPU of this machine on which so many models are trained as a stack, if they are."""
    if not spec.entry.trains_as_a_stack or data.resources.cluster:
        return None
    device = resources_for_training(data, spec, model_count).devices[0]
    return None if device == "cpu" else device


def gather_predictions(
    data: TrialData, recipes: Sequence[Recipe], cache: TaskCache, workers: Callable[[bool], Submit], progress: Progress
) -> dict[Recipe, Predictions]:
    """Return the predictions of each recipe's model, from the cache or else from the workers.

    `workers` is told whether there are several tasks, since one is not worth starting processes for.
    """
    results = {recipe: predictions for recipe in recipes if (predictions := cache.load(recipe)) is not None}
    missing = [recipe for recipe in recipes if recipe not in results]
    if not missing:
        return results

    def report() -> None:
        number = min(len(results) + 1, len(recipes))
        progress(f"Training model {number} of {len(recipes)}", len(results) / len(recipes))

    report()
    submit = workers(len(missing) > 1)
    pending = {submit(task): task.recipe for task in _tasks(data, missing, cache, progress)}
    for future in as_completed(pending):
        recipe = pending.pop(future)
        trained = future.result()
        cache.save(recipe, trained)
        results[recipe] = trained.predictions
        report()
    return results


def _tasks(data: TrialData, recipes: Sequence[Recipe], cache: TaskCache, progress: Progress) -> Iterator[TrialTask]:
    """Give a task for each recipe. Models that train as a stack are trained here, and the workers only predict."""
    untrained = []
    for recipe in recipes:
        if state := cache.state(recipe):
            yield TrialTask(recipe, state)
        else:
            untrained.append(recipe)
    device = stack_device(data, untrained[0].spec, len(untrained)) if untrained else None
    if device is None:
        yield from map(TrialTask, untrained)
        return
    for start in range(0, len(untrained), _MOST_IN_A_STACK):
        stack = untrained[start : start + _MOST_IN_A_STACK]
        spec = stack[0].spec
        inputs = [recipe.training_input(data.corpus, data.vectors) for recipe in stack]
        models = family_of(spec).train_together(spec, [rows for rows, _ in inputs], data.resources, device, progress)
        for recipe, model, (_, edits) in zip(stack, models, inputs, strict=True):
            model.edits = edits
            yield TrialTask(recipe, model.stored())
