"""Patches the baseline's models and sets each arm's threshold. This runs once the arms are trained."""

from dataclasses import dataclass, replace
from typing import Protocol

from ..arrays import RowsByLabels
from ..gate.goals import RELIANCE
from ..models.model import Model
from ..patch.patching import Patched
from ..patch.proof import Logits, Proof
from ..patch.taught import Taught
from ..remedy.registry import THRESHOLD
from .plan import Plan, TrialData
from .predictions import Predictions, predict
from .recipes import Recipe, Treatment, shifted_id


@dataclass(frozen=True)
class Run:
    """One model of an arm."""

    id: str
    recipe: Recipe
    predictions: Predictions
    held_out: RowsByLabels
    """The probabilities of the taught rows, each from a model and a threshold that had not seen it."""


class Shelf(Protocol):
    """Where the trained models are."""

    def made(self, name: str, recipe: Recipe) -> Model: ...

    def patched(
        self, name: str, recipe: Recipe, taught: Taught, treatment: Treatment, positive: int
    ) -> tuple[str, Recipe, Patched] | None:
        """None for a model that cannot be patched."""


def logits_of(run: Run) -> Logits:
    return Logits(run.predictions.logits[-1], run.predictions.logits[0])


class Settler:
    """Where any arm's threshold may move, so may the baseline's, or an arm would get the credit for that."""

    def __init__(self, data: TrialData, plan: Plan, proof: Proof, shelf: Shelf) -> None:
        self._data, self._plan, self.proof, self._shelf = data, plan, proof, shelf
        is_named = any(treatment.remedy == THRESHOLD for treatment in plan.of_the_model)
        self._moves = proof.head.has_threshold and (proof.goal.needs_threshold or is_named)
        self._is_an_arm = self._moves and (proof.goal.figure != RELIANCE or is_named)
        self._patches: dict[str, tuple[Run, Logits] | None] = {}
        self._moved: dict[str, Run] = {}

    def settled(self, trained: dict[Treatment, list[Run]]) -> dict[Treatment, list[Run]]:
        baseline = trained[Treatment()]
        arms = {treatment: [(run, logits_of(run)) for run in runs] for treatment, runs in trained.items()}
        for treatment in (treatment for treatment in self._plan.of_the_model if treatment.remedy != THRESHOLD):
            left_out = {"name": treatment.name, "reason": "This kind of model has no layer to tune."}
            if patched := list(filter(None, (self._patched(run, treatment) for run in baseline))):
                arms[treatment] = patched
            elif left_out not in self._plan.left_out:
                self._plan.left_out.append(left_out)
        if self._is_an_arm:
            arms[Treatment(THRESHOLD, self._data.terms)] = arms[Treatment()]
        return {
            treatment: [
                self._at_threshold(run, logits, logits_of(base)) if self._moves and treatment.remedy else run
                for (run, logits), base in zip(runs, baseline, strict=False)
            ]
            for treatment, runs in arms.items()
        }

    def _patched(self, base: Run, treatment: Treatment) -> tuple[Run, Logits] | None:
        if base.id in self._patches:
            return self._patches[base.id]
        self._patches[base.id] = None
        if found := self._shelf.patched(base.id, base.recipe, self._data.taught, treatment, self.proof.positive):
            name, recipe, patched = found
            predictions = predict(self._data, recipe, patched.model())
            run = Run(name, recipe, predictions, patched.top.head.probabilities(patched.held_out))
            self._patches[base.id] = run, Logits(patched.held_out, predictions.logits[0])
        return self._patches[base.id]

    def _at_threshold(self, run: Run, logits: Logits, original: Logits) -> Run:
        if run.id not in self._moved:
            cut, held_out = self.proof.settled(logits, original)
            self._moved[run.id] = replace(run, held_out=held_out)
            if shifts := self.proof.head_at(cut).shifts:
                recipe, model = replace(run.recipe, shifts=shifts), self._shelf.made(run.id, run.recipe)
                predictions = predict(self._data, recipe, model.with_shifts(shifts), run.predictions)
                self._moved[run.id] = Run(shifted_id(run.id, shifts), recipe, predictions, held_out)
        return self._moved[run.id]
