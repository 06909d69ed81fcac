"""Plans a trial: which arms it trains, and the data that training any of them takes."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from despur.core.corpus.corpus import Corpus
from despur.core.errors import InputError
from despur.core.models.spec import ModelResources, ModelSpec, TrainingData, WordVectors
from despur.core.proof.evidence import EvalSet
from despur.core.proof.metrics.eval_file import EvalFile
from despur.core.proof.shortcuts.probes import Probe
from despur.core.repair.patch.labelled_rows import LabelledRows
from despur.core.repair.remedies.registry import REMEDIES

from .recipes import UNTREATED, Recipe, Treatment

CONTROLS = ("balance", "size", "none")
"""What a control copies of its remedy: the change in size and label balance, or in size alone. Or there is none."""


@dataclass(frozen=True)
class TrialData:
    """All that training and running any model of a trial needs. It travels to each worker once."""

    corpus: Corpus
    terms: tuple[str, ...]
    probes: Sequence[Probe]
    """The probes of the terms that are in training rows. No model has learned the others."""
    neutral: Sequence[Probe]
    """The probes of neutral words, which show how many predictions any insertion changes."""
    resources: ModelResources
    taught: LabelledRows
    """The complaints, and the production rows that choose."""
    held_out: EvalSet
    """The corpus's evidence of each label's recall."""
    relevance: str | None = None
    """The method of relevance. None is each model's default."""
    vectors: WordVectors | None = None
    files: Sequence[EvalFile] = ()
    """The further files that every arm is reported on."""
    first_seed: int = 0
    """The seed of the models that would be saved, whose training rows are tested too."""


@dataclass
class Plan:
    """The arms of a trial, and the model and the seeds that they share."""

    spec: ModelSpec
    seeds: Sequence[int]
    treatments: list[Treatment] = field(default_factory=lambda: [UNTREATED])
    """The arms that train models of their own, from the baseline on."""
    of_the_model: list[Treatment] = field(default_factory=list)
    """The remedies that treat the baseline's models, and train none."""
    is_raced: bool = False
    """Whether an arm gets more than one seed only while it can still win."""
    left_out: list[dict[str, str]] = field(default_factory=list)
    """The `name` of each arm that cannot be run, and the `reason`."""
    warnings: list[str] = field(default_factory=list)

    @property
    def recipes(self) -> list[Recipe]:
        """The recipe of every model that the trial may train."""
        return [recipe for treatment in self.treatments for recipe in self.recipes_of(treatment)]

    def recipes_of(self, treatment: Treatment) -> list[Recipe]:
        """Return an arm's recipe for each seed."""
        return [Recipe(self.spec, seed, treatment) for seed in self.seeds]


def plan_trial(
    corpus: Corpus, treatments: Sequence[Treatment], control: str, spec: ModelSpec, seeds: Sequence[int]
) -> Plan:
    """Plan the baseline, and then each remedy followed by its control. `control` is one of CONTROLS.

    An arm is left out if its remedy cannot be applied, or if under any seed it leaves a label without training rows.
    """
    plan = Plan(spec, seeds)
    data = TrainingData.of(corpus, seeds[0])
    for treatment in treatments:
        if treatment.treats_model:
            plan.of_the_model.append(treatment)
            continue
        inputs = treatment.input_of(data)
        # The same error is raised again below, and recorded there.
        with suppress(InputError):
            plan.warnings += [f"{treatment.name}: {warning}" for warning in treatment.repair(inputs).warnings]

        arms = [treatment]
        if REMEDIES[str(treatment.remedy)].has_control and control != "none":
            arms.append(replace(treatment, control=control))
        for arm in arms:
            try:
                for seed in seeds:
                    repair = arm.repair(replace(inputs, seed=seed))
                    repair.require_every_label(inputs, is_counted=~data.held_out)
            except InputError as error:
                plan.left_out.append({"name": arm.name, "reason": str(error)})
                # A control is of no use without its remedy.
                break
            plan.treatments.append(arm)
    return plan
