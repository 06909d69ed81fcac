"""Finishes the arms once they are trained: patches the baseline's models, and sets each arm's thresholds."""

from collections.abc import Sequence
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
from .recipes import UNTREATED, Recipe, Treatment, shifted_id
from .sets import TrialSets


@dataclass(frozen=True)
class ArmRun:
    """The model that an arm has for one seed, with what it predicts."""

    id: str
    recipe: Recipe
    predictions: Predictions
    cross_fitted: RowsByLabels | None = None
    """For a patch: the logits of each production row from a patch that had not seen it."""
    answers: dict[EvalSet, Answers] = field(default_factory=dict)
    """Its answers to each of the trial's sets. This is empty until its thresholds are set."""


class ModelSource(Protocol):
    """The store that holds a trial's trained models."""

    def made(self, name: str, recipe: Recipe) -> Model:
        """Return the model with that id, which is made again from its recipe if it is lost."""

    def patched(
        self, name: str, recipe: Recipe, taught: LabelledRows, treatment: Treatment, positive: int
    ) -> tuple[str, Recipe, CrossFitted] | None:
        """Patch the model with that id, and return the patch with its id and recipe. Return None if it cannot be."""


class ArmFinisher:
    """Adds the arms that treat the baseline's models, and gives every run its thresholds and its answers.

    It lasts for the whole race, so that no model is patched, or has its thresholds chosen, twice.
    """

    def __init__(self, data: TrialData, plan: Plan, sets: TrialSets, models: ModelSource) -> None:
        self._data = data
        self._plan = plan
        self.sets = sets
        self._models = models
        self._patches_by_id: dict[str, ArmRun | None] = {}
        # By a model's id and whether it stands as the baseline, since the threshold arm has the same models.
        self._finished_runs: dict[tuple[str, bool], ArmRun] = {}

    def finish(self, trained: dict[Treatment, list[ArmRun]]) -> dict[Treatment, list[ArmRun]]:
        """Return the trained arms and those that treat the baseline's models, with the answers of every run."""
        baseline = [self._finished(run, live=None) for run in trained[UNTREATED]]
        arms = trained | self._patch_arms(baseline)
        if self._has_threshold_arm(baseline[0]):
            arms[Treatment(THRESHOLD, self._data.terms)] = baseline
        for treatment, runs in arms.items():
            if treatment.remedy:
                arms[treatment] = [self._finished(run, live) for run, live in zip(runs, baseline, strict=False)]
            else:
                arms[treatment] = baseline
        return arms

    def _has_threshold_arm(self, baseline: ArmRun) -> bool:
        """Return whether the baseline with a new threshold is an arm.

        Where production rows choose thresholds for their gain it must be, or a remedy would take the credit for that.
        """
        is_asked_for = any(treatment.remedy == THRESHOLD for treatment in self._plan.of_the_model)
        return baseline.predictions.head.has_threshold and (is_asked_for or bool(self._data.taught.production))

    def _patch_arms(self, baseline: Sequence[ArmRun]) -> dict[Treatment, list[ArmRun]]:
        """Return the arms that patch the baseline's models. If those cannot be patched, note that in the plan."""
        arms = {}
        for treatment in self._plan.of_the_model:
            if treatment.remedy == THRESHOLD:
                continue
            patches = [self._patch_of(run, treatment) for run in baseline]
            runs = [patch for patch in patches if patch is not None]
            left_out = {"name": treatment.name, "reason": "This kind of model has no layer to tune."}
            if runs:
                arms[treatment] = runs
            elif left_out not in self._plan.left_out:
                self._plan.left_out.append(left_out)
        return arms

    def _patch_of(self, baseline: ArmRun, treatment: Treatment) -> ArmRun | None:
        if baseline.id not in self._patches_by_id:
            self._patches_by_id[baseline.id] = self._new_patch(baseline, treatment)
        return self._patches_by_id[baseline.id]

    def _new_patch(self, baseline: ArmRun, treatment: Treatment) -> ArmRun | None:
        """Patch one of the baseline's models and run it. Return None if it cannot be patched."""
        positive = self._data.corpus.classes.index(self.sets.goal.label)
        patched = self._models.patched(baseline.id, baseline.recipe, self._data.taught, treatment, positive)
        if patched is None:
            return None
        model_id, recipe, patch = patched
        return ArmRun(model_id, recipe, predict(self._data, recipe, patch.model), cross_fitted=patch.held_out)

    def _finished(self, run: ArmRun, live: ArmRun | None) -> ArmRun:
        key = (run.id, live is None)
        if key not in self._finished_runs:
            self._finished_runs[key] = self._with_answers(run, live)
        return self._finished_runs[key]

    def _with_answers(self, run: ArmRun, live: ArmRun | None) -> ArmRun:
        """Give a model its answers: as it is, or under the thresholds that keep the claims beside a live model."""
        head = run.predictions.head
        logits = self.sets.logits(run.predictions, run.cross_fitted)
        if live is None:
            answers = {eval_set: Answers.of(head, set_logits) for eval_set, set_logits in logits.items()}
        else:
            head, shifted_answers = with_thresholds(self.sets.goal, head, live.answers, logits, self.sets.folds)
            answers = dict(shifted_answers)
        if not head.shifts:
            return replace(run, answers=answers)

        # Under new thresholds it is another model, which reacts to the probes in its own way.
        recipe = replace(run.recipe, shifts=head.shifts)
        model = self._models.made(run.id, run.recipe).with_shifts(head.shifts)
        predictions = predict(self._data, recipe, model, unshifted=run.predictions)
        return ArmRun(shifted_id(run.id, head.shifts), recipe, predictions, answers=answers)
