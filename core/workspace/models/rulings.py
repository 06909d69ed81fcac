"""What trials and fixes have found of a model, and the names that they gave it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import merge

from despur.core.proof.checks import Check, Probed
from despur.core.proof.goal import RELIANCE, Goal
from despur.core.proof.round import LabelRecall
from despur.core.repair.fix.records import Fix
from despur.core.repair.trial.results import Trial
from despur.core.workspace.workspace import Workspace


@dataclass(frozen=True)
class Ruling:
    """The rule's tests of one remedy in one round."""

    round: Trial | Fix
    name: str
    models: list[str]
    tests: list[Check]

    @property
    def source(self) -> str:
        return f"{'round' if isinstance(self.round, Trial) else 'fix'} {self.round.round}"

    @property
    def goal(self) -> Goal:
        return self.round.goal or Goal(RELIANCE, self.round.positive or "")  # type: ignore[union-attr]

    @property
    def probes(self) -> list[Probed]:
        return self.round.probes

    @property
    def is_proven(self) -> bool:
        return self.round.outcome == "repair" and all(test.passed for test in self.tests)

    @property
    def live(self) -> str:
        """The id of the model that it was compared with."""
        if self.round.proof:
            return self.round.proof.live
        return self.round.original if isinstance(self.round, Fix) else self.round.baseline.models[0]

    @property
    def terms(self) -> tuple[str, ...]:
        """The spurious terms, with the members that their sets had."""
        if isinstance(self.round, Fix):
            return tuple(self.round.bound_terms)
        treatments = (recipe.treatment for recipe in self.round.recipes.values())
        return next((treatment.terms for treatment in treatments if treatment and treatment.terms), ())

    @property
    def by_label(self) -> list[LabelRecall]:
        assessments = self.round.proof.assessments if self.round.proof else []
        return next((assessment.by_label for assessment in assessments if assessment.name == self.name), [])


def rounds_of(workspace: Workspace) -> list[Trial | Fix]:
    """The trials and the fixes of this corpus, oldest first."""
    kinds: list[Sequence[Trial | Fix]] = [workspace.trials.of_this_corpus(), workspace.fixes.of_this_corpus()]
    return list(merge(*kinds, key=lambda entry: entry.time))


def rulings(workspace: Workspace) -> Iterator[Ruling]:
    """Oldest first."""
    for entry in rounds_of(workspace):
        if isinstance(entry, Fix):
            yield from (Ruling(entry, tried.name, [tried.model], tried.tests) for tried in entry.tried)
            continue
        yield from (Ruling(entry, arm.name, arm.models, arm.tests) for arm in entry.arms)


def names_of_models(workspace: Workspace) -> dict[str, str]:
    """A name means the model of the latest round that gave it."""
    return {ruling.name: ruling.models[0] for ruling in rulings(workspace)}
