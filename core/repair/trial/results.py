"""What a trial found. Fields with defaults were not recorded by every release."""

from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from despur.core.proof.checks import Check, Outcome, Probed
from despur.core.proof.goal import Goal
from despur.core.proof.metrics.records import BY_TERM, Metric, Metrics, Weakness
from despur.core.proof.round import Round

from .recipes import BASELINE, Recipe


@dataclass(frozen=True)
class TermGroup:
    label: str
    has_term: bool
    rows: int
    accuracy: Metric
    term: str | None = None
    """None is any term of the filter."""
    inserted: bool = False
    """Whether it was built by inserting the term, for want of real rows."""


@dataclass(frozen=True)
class Slice:
    name: str
    by: str
    """A column, or BY_TERM."""
    rows: int
    metrics: Metrics

    @property
    def is_term(self) -> bool:
        return self.by == BY_TERM


@dataclass(frozen=True)
class Riser:
    term: str
    before: float
    after: float


@dataclass(frozen=True)
class Arm:
    name: str
    role: str
    models: list[str]
    metrics: Metrics
    balance: dict[str, float]
    groups: list[TermGroup]
    terms: dict[str, Metrics]
    eval: dict[str, Metrics]
    outliers: list[str]
    risers: list[Riser]
    slices: dict[str, list[Slice]] = field(default_factory=dict)
    """By the name of a file, or TEST_ROWS."""
    choice: Metrics = field(default_factory=dict)
    """On the production rows that choose."""
    relies_on: list[str] = field(default_factory=list)
    """The terms that are over their allowance on validation rows, the worst first."""
    weaknesses: list[Weakness] = field(default_factory=list)
    edits_input: bool = False
    """Whether its edit must also be made before prediction."""
    labels: dict[str, Metrics] = field(default_factory=dict)
    """Where a row can have several: each one's figures on the test rows."""
    tests: list[Check] = field(default_factory=list)
    """What the rule asked of it. It qualifies if all passed."""
    threshold: float | None = None
    """The probability that a row needs to get the positive label, where that was moved."""
    wrong_complaints: int | None = None


@dataclass(frozen=True)
class FileUse:
    name: str
    rows: int
    """Those that are reported on."""
    shared: int
    """Those that were left out because the corpus has them."""
    choosing: int = 0
    is_trained_on: bool = False
    """Whether every row repeats a training row, in which case none is left out."""


@dataclass(frozen=True)
class TurnedRow:
    """A test row whose prediction a remedy changed."""

    row: int
    label: str
    before: str
    after: str


@dataclass(frozen=True)
class TurnedRows:
    fixed: int
    broken: int
    examples: list[TurnedRow]


@dataclass(frozen=True, kw_only=True)
class Trial:
    round: int = 0
    time: str = ""
    corpus: str = ""
    filter: str = "verdicts"
    model: str
    terms: list[str]
    seeds: list[int]
    rows_with_terms: dict[str, int]
    arms: list[Arm]
    outcome: Outcome = "undecided"
    recommended: str | None
    leading: str | None = None
    """The recommended arm, or else the remedy that came closest."""
    reason: str = ""
    positive: str | None = None
    """The label that recall, precision, false alarms and the gaps are of. None where they are not shown."""
    probes: list[Probed] = field(default_factory=list)
    """The term that the baseline relies on most comes first."""
    files: list[FileUse] = field(default_factory=list)
    turns: TurnedRows | None = None
    """Between the first models of the baseline and of the leading arm."""
    proof: Round | None = None
    """The claims of each remedy. Trials before format 4 have only `reason`, and each arm's `tests`."""
    goal: Goal | None = None
    complaints: int = 0
    exportable: str | None = None
    """The best remedy of the data that qualifies. It is the recommended one, unless that treats the model."""
    left_out: list[dict[str, str]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    eval_files: list[str] = field(default_factory=list)
    recipes: dict[str, Recipe] = field(default_factory=dict)
    genuine: list[str] = field(default_factory=list)
    """Those of its terms that were judged genuine already, where a method chose them."""
    suggested: int = 0
    """How many of its terms have a verdict that was suggested, and that no person gave."""
    not_suited: list[dict[str, str]] = field(default_factory=list)
    """The remedies that a default trial left out, each with its reason."""
    stale: list[str] = field(default_factory=list)
    """Why it no longer matches the input or the verdicts. This is worked out when it is read."""

    @property
    def caution(self) -> str:
        return f"Round {self.round} is out of date. {' '.join(self.stale)}"

    @property
    def baseline(self) -> Arm:
        return self.arm(BASELINE)

    @property
    def remedies(self) -> list[Arm]:
        return [arm for arm in self.arms if arm.role == "remedy"]

    def to_json(self) -> dict[str, Any]:
        """As it is stored, and as --json has it."""
        return {
            **msgspec.to_builtins(replace(self, recipes={})),
            "recipes": {name: own.to_json() for name, own in self.recipes.items()},
        }

    def arm(self, name: str) -> Arm:
        return next(arm for arm in self.arms if arm.name == name)
