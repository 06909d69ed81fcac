"""Patches the baseline's models and sets each arm's thresholds. This runs once the arms are trained."""

from dataclasses import dataclass, field, replace
from typing import Protocol

from despur.core.arrays import RowsByLabels
from despur.core.models.model import Model
from despur.core.proof.evidence import Answers, EvalSet
from despur.core.proof.thresholds import with_thresholds
from despur.core.repair.patch.labelled_rows import LabelledRows
from despur.core.repair.patch.patching import CrossFitted
from despur.core.repair.remedies.registry import THRESHOLD

from .plan import Plan, TrialData
from .predictions import Predictions, predict
from .recipes import Recipe, Treatment, shifted_id
from .sets import TrialSets


@dataclass(frozen=True)
class ArmRun:
    """One model of an arm."""

    id: str
    recipe: Recipe
    predictions: Predictions
    cross_fitted: RowsByLabels | None = None
    """For a patch: the logits of each production row from a patch that had not seen it."""
    answers: dict[EvalSet, Answers] = field(default_factory=dict)
    """To each of the trial's sets, once its thresholds are settled."""


class ModelSource(Protocol):
    """Where the trained models are."""

    def made(self, name: str, recipe: Recipe) -> Model: ...

    def patched(
        self, name: str, recipe: Recipe, taught: LabelledRows, treatment: Treatment, positive: int
    ) -> tuple[str, Recipe, CrossFitted] | None:
        """None for a model that cannot be patched."""


class Settler:
    """Where a threshold is chosen for its gain, the baseline gets one too, or a remedy would take the credit."""

    def __init__(self, data: TrialData, plan: Plan, sets: TrialSets, shelf: ModelSource) -> None:
        self._data, self._plan, self.sets, self._shelf = data, plan, sets, shelf
        self._patches: dict[str, ArmRun | None] = {}
        self._settled: dict[tuple[str, bool], ArmRun] = {}

    def settled(self, trained: dict[Treatment, list[ArmRun]]) -> dict[Treatment, list[ArmRun]]:
        """Return the trained arms and those that treat the baseline's models, each with its answers."""
        baseline = [self._settle(run, None) for run in trained[Treatment()]]
        arms = dict(trained)
        for treatment in (treatment for treatment in self._plan.of_the_model if treatment.remedy != THRESHOLD):
            left_out = {"name": treatment.name, "reason": "This kind of model has no layer to tune."}
            if patched := list(filter(None, (self._patched(run, treatment) for run in baseline))):
                arms[treatment] = patched
            elif left_out not in self._plan.left_out:
                self._plan.left_out.append(left_out)
        is_named = any(treatment.remedy == THRESHOLD for treatment in self._plan.of_the_model)
        if baseline[0].predictions.head.has_threshold and (is_named or self._data.taught.production):
            arms[Treatment(THRESHOLD, self._data.terms)] = baseline
        return {
            treatment: [
                self._settle(run, base if treatment.remedy else None) for run, base in zip(runs, baseline, strict=False)
            ]
            for treatment, runs in arms.items()
        }

    def _patched(self, base: ArmRun, treatment: Treatment) -> ArmRun | None:
        if base.id not in self._patches:
            self._patches[base.id] = None
            positive = self._data.corpus.classes.index(self.sets.goal.label)
            if made := self._shelf.patched(base.id, base.recipe, self._data.taught, treatment, positive):
                name, recipe, patched = made
                self._patches[base.id] = ArmRun(
                    name, recipe, predict(self._data, recipe, patched.model), patched.held_out
                )
        return self._patches[base.id]

    def _settle(self, run: ArmRun, live: ArmRun | None) -> ArmRun:
        """Give a model its answers: as it is, or under the thresholds that keep the claims beside a live model."""
        if (key := (run.id, live is None)) in self._settled:
            return self._settled[key]
        head, logits = run.predictions.head, self.sets.logits(run.predictions, run.cross_fitted)
        if live is None:
            answers = {rows: Answers.of(head, of_rows) for rows, of_rows in logits.items()}
        else:
            head, moved = with_thresholds(self.sets.goal, head, live.answers, logits, self.sets.folds)
            answers = dict(moved)
        if head.shifts:
            recipe, model = replace(run.recipe, shifts=head.shifts), self._shelf.made(run.id, run.recipe)
            predictions = predict(self._data, recipe, model.with_shifts(head.shifts), run.predictions)
            run = ArmRun(shifted_id(run.id, head.shifts), recipe, predictions)
        self._settled[key] = replace(run, answers=answers)
        return self._settled[key]
