"""What trials and fixes have found of a model, and the names that they gave it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import merge

from ..fix.records import Fix
from ..gate.goals import Goal
from ..gate.records import Check, Probed
from ..metrics.comparison import harm_clause
from ..trial.results import Trial
from ..workspace.workspace import Workspace

FIXED = "fixed"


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
        return self.round.goal or Goal()

    @property
    def probes(self) -> list[Probed]:
        return self.round.probes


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
        for arm in entry.arms:
            # A trial of format 2 has only its harms.
            harms = [Check("harm", harm.file, False, harm_clause(harm, entry.positive)) for harm in arm.harms]
            yield Ruling(entry, arm.name, arm.models, arm.tests or harms * (arm.role == "remedy"))


def names_of_models(workspace: Workspace) -> dict[str, str]:
    """A name means the model of the latest round that gave it."""
    names = {ruling.name: ruling.models[0] for ruling in rulings(workspace)}
    return names | {FIXED: fix.model} if (fix := workspace.fixes.last()) else names
