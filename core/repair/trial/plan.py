"""A trial as a list of self-contained tasks."""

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

from .recipes import Recipe, Treatment

CONTROLS = ("balance", "size", "none")


@dataclass(frozen=True)
class TrialData:
    """What every task needs. It travels to each worker once."""

    corpus: Corpus
    terms: tuple[str, ...]
    probes: Sequence[Probe]
    """Of the terms that are in training rows. No model has learned the others."""
    neutral: Sequence[Probe]
    resources: ModelResources
    taught: LabelledRows
    """The complaints, and the production rows that choose."""
    held_out: EvalSet
    """The corpus's evidence of each label's recall."""
    relevance: str | None = None
    vectors: WordVectors | None = None
    files: Sequence[EvalFile] = ()
    first_seed: int = 0
    """That of the models that would be saved, whose training rows are tested too."""


@dataclass
class Plan:
    spec: ModelSpec
    seeds: Sequence[int]
    treatments: list[Treatment] = field(default_factory=lambda: [Treatment()])
    of_the_model: list[Treatment] = field(default_factory=list)
    """Remedies that treat the baseline's models, and train none."""
    is_raced: bool = False
    left_out: list[dict[str, str]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def recipes(self) -> list[Recipe]:
        return [recipe for treatment in self.treatments for recipe in self.recipes_of(treatment)]

    def recipes_of(self, treatment: Treatment) -> list[Recipe]:
        return [Recipe(self.spec, seed, treatment) for seed in self.seeds]


def plan_trial(
    corpus: Corpus, wanted: Sequence[Treatment], control: str, spec: ModelSpec, seeds: Sequence[int]
) -> Plan:
    """The baseline, then each remedy that leaves every label some rows, each followed by its control."""
    plan, data = Plan(spec, seeds), TrainingData.of(corpus, seeds[0])
    for treatment in wanted:
        if treatment.treats_model:
            plan.of_the_model.append(treatment)
            continue
        given = treatment.input_of(data)
        arms, entry = [treatment], REMEDIES[str(treatment.remedy)]
        if entry.has_control and control != "none":
            arms.append(replace(treatment, control=control))
        with suppress(InputError):
            plan.warnings += [f"{treatment.name}: {warning}" for warning in treatment.repair(given).warnings]
        for arm in arms:
            try:
                for seed in seeds:
                    arm.repair(replace(given, seed=seed)).require_every_label(given, among=~data.held_out)
            except InputError as error:
                plan.left_out.append({"name": arm.name, "reason": str(error)})
                break
            plan.treatments.append(arm)
    return plan
