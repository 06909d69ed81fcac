"""Trains a trial's models on whatever executor it is handed."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, as_completed
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from despur.core.models.model import State
from despur.core.progress import Progress, silent

from .plan import TrialData
from .predictions import Predictions, predict
from .recipes import Recipe


@dataclass(frozen=True)
class Trained:
    state: State
    predictions: Predictions


def run_task(data: TrialData, recipe: Recipe, device: str | None = None) -> Trained:
    resources = data.resources if device is None else data.resources.on(device)
    model = recipe.train(data.corpus, data.vectors, resources, silent)
    return Trained(model.stored(), predict(data, recipe, model))


Submit = Callable[[Recipe], Future[Trained]]
Executor = Callable[[TrialData, int], AbstractContextManager[Submit]]
"""Given the data and the number of tasks, opens something that runs `run_task`."""


class TaskCache(Protocol):
    def model_id(self, recipe: Recipe) -> str: ...

    def load(self, recipe: Recipe) -> Predictions | None: ...

    def save(self, recipe: Recipe, trained: Trained) -> None: ...


def gather_predictions(
    recipes: Sequence[Recipe], cache: TaskCache, workers: Callable[[bool], Submit], progress: Progress
) -> dict[Recipe, Predictions]:
    """`workers` is told whether there are several models to train, since one is not worth starting processes for."""
    results = {recipe: found for recipe in recipes if (found := cache.load(recipe)) is not None}
    if missing := [recipe for recipe in recipes if recipe not in results]:

        def report() -> None:
            progress(
                f"Training model {min(len(results) + 1, len(recipes))} of {len(recipes)}", len(results) / len(recipes)
            )

        report()
        pending = {workers(len(missing) > 1)(recipe): recipe for recipe in missing}
        for future in as_completed(pending):
            recipe, trained = pending.pop(future), future.result()
            cache.save(recipe, trained)
            results[recipe] = trained.predictions
            report()
    return results
