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
    """How one remedy did in one round, in the same terms whether that was a trial or a fix."""

    round: Trial | Fix
    name: str
    """The name of the remedy."""
    models: list[str]
    """The ids of its models: one for each seed in a trial, and a single one in a fix."""
    tests: list[Check]

    @property
    def source(self) -> str:
        """The round in words, such as "round 2" or "fix 1"."""
        kind = "round" if isinstance(self.round, Trial) else "fix"
        return f"{kind} {self.round.round}"

    @property
    def goal(self) -> Goal:
        """The goal of the round. A trial that stored none was about reliance on the spurious terms."""
        return self.round.goal or Goal(RELIANCE, self.round.positive or "")  # type: ignore[union-attr]

    @property
    def probes(self) -> list[Probed]:
        """The terms that the round inserted into rows, to measure reliance."""
        return self.round.probes

    @property
    def is_proven(self) -> bool:
        """Whether the round ended in a repair, and this remedy passed every test."""
        return self.round.outcome == "repair" and all(test.passed for test in self.tests)

    @property
    def live(self) -> str:
        """The id of the model that the remedy was compared with."""
        if self.round.proof:
            return self.round.proof.live
        return self.round.original if isinstance(self.round, Fix) else self.round.baseline.models[0]

    @property
    def terms(self) -> tuple[str, ...]:
        """The spurious terms, with the members that their sets had."""
        if isinstance(self.round, Fix):
            return tuple(self.round.bound_terms)
        for recipe in self.round.recipes.values():
            if recipe.treatment and recipe.treatment.terms:
                return recipe.treatment.terms
        return ()

    @property
    def by_label(self) -> list[LabelRecall]:
        """Each label's recall before and after the remedy. It is empty for a round that stored no proof."""
        assessments = self.round.proof.assessments if self.round.proof else []
        return next((assessment.by_label for assessment in assessments if assessment.name == self.name), [])


def rounds_of(workspace: Workspace) -> list[Trial | Fix]:
    """Return the trials and the fixes of this corpus together, the oldest first."""
    trials: Sequence[Trial | Fix] = workspace.trials.of_this_corpus()
    fixes: Sequence[Trial | Fix] = workspace.fixes.of_this_corpus()
    return list(merge(trials, fixes, key=lambda entry: entry.time))


def rulings(workspace: Workspace) -> Iterator[Ruling]:
    """Yield a ruling for each remedy of each fix and each arm of each trial on this corpus, the oldest first."""
    for entry in rounds_of(workspace):
        if isinstance(entry, Fix):
            for remedy in entry.tried:
                yield Ruling(entry, remedy.name, [remedy.model], remedy.tests)
        else:
            for arm in entry.arms:
                yield Ruling(entry, arm.name, arm.models, arm.tests)


def model_ids_by_remedy(workspace: Workspace) -> dict[str, str]:
    """Return the id of the model that each remedy's name means: its first, in the latest round that tried it."""
    return {ruling.name: ruling.models[0] for ruling in rulings(workspace)}
