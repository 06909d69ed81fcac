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


def settle(
    data: TrialData, plan: Plan, trained: dict[Treatment, list[Run]], proof: Proof, shelf: Shelf
) -> dict[Treatment, list[Run]]:
    """Where any arm's threshold may move, so may the baseline's, or an arm would get the credit for that."""
    baseline, names = trained[Treatment()], {treatment.remedy for treatment in plan.of_the_model}
    moves = proof.head.has_threshold and (proof.goal.needs_threshold or THRESHOLD in names)
    arms = {treatment: [(run, logits_of(run)) for run in runs] for treatment, runs in trained.items()}
    for treatment in (treatment for treatment in plan.of_the_model if treatment.remedy not in {THRESHOLD}):
        if patched := list(filter(None, (_patched(data, run, treatment, proof, shelf) for run in baseline))):
            arms[treatment] = patched
        else:
            plan.left_out.append({"name": treatment.name, "reason": "This kind of model has no layer to tune."})
    if moves and (proof.goal.figure != RELIANCE or THRESHOLD in names):
        arms[Treatment(THRESHOLD, data.terms)] = arms[Treatment()]
    return {
        treatment: [
            _at_threshold(data, run, logits, logits_of(base), proof, shelf) if moves and treatment.remedy else run
            for (run, logits), base in zip(runs, baseline, strict=False)
        ]
        for treatment, runs in arms.items()
    }


def _patched(data: TrialData, base: Run, treatment: Treatment, proof: Proof, shelf: Shelf) -> tuple[Run, Logits] | None:
    if (found := shelf.patched(base.id, base.recipe, data.taught, treatment, proof.positive)) is None:
        return None
    name, recipe, patched = found
    predictions = predict(data, recipe, patched.model())
    run = Run(name, recipe, predictions, patched.top.head.probabilities(patched.held_out))
    return run, Logits(patched.held_out, predictions.logits[0])


def _at_threshold(data: TrialData, run: Run, logits: Logits, original: Logits, proof: Proof, shelf: Shelf) -> Run:
    cut, held_out = proof.settled(logits, original)
    if not (shifts := proof.head_at(cut).shifts):
        return replace(run, held_out=held_out)
    recipe, model = replace(run.recipe, shifts=shifts), shelf.made(run.id, run.recipe).with_shifts(shifts)
    return Run(shifted_id(run.id, shifts), recipe, predict(data, recipe, model, run.predictions), held_out)
