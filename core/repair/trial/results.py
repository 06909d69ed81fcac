"""What a trial found, as it is stored and given as JSON. Fields with defaults were not recorded by every release."""

from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from despur.core.proof.checks import Check, Outcome, Probed
from despur.core.proof.goal import Goal
from despur.core.proof.metrics.records import BY_TERM, Metric, Metrics, Weakness
from despur.core.proof.round import Round

from .recipes import BASELINE, REMEDY, Recipe


@dataclass(frozen=True)
class TermGroup:
    """The test rows of one label that hold a spurious term, or that hold none, and an arm's accuracy on them."""

    label: str
    has_term: bool
    rows: int
    accuracy: Metric
    term: str | None = None
    """The term that the rows hold. None stands for any of the spurious terms."""
    inserted: bool = False
    """Whether it was built by inserting the term, for want of real rows."""


@dataclass(frozen=True)
class Slice:
    """The rows of a set that share a column's value or hold a term, and an arm's metrics on them."""

    name: str
    by: str
    """The name of the column, or BY_TERM."""
    rows: int
    metrics: Metrics

    @property
    def is_term(self) -> bool:
        """Whether the rows are those of a term, and not of a column's value."""
        return self.by == BY_TERM


@dataclass(frozen=True)
class Riser:
    """A word that a remedy made more relevant in the spurious terms' rows, and which may be the next shortcut."""

    term: str
    before: float
    """Its share of the relevance in those rows, for the baseline."""
    after: float
    """The same share for the arm."""


@dataclass(frozen=True)
class Arm:
    """The record of one arm of a trial, over all of its seeds."""

    name: str
    role: str
    """Whether it is the "baseline", a "remedy" or a "control"."""
    models: list[str]
    """The id of each seed's model. The first is the one that would be saved."""
    metrics: Metrics
    """Its metrics on the test rows."""
    balance: dict[str, float]
    """Each label's share of its training weight."""
    groups: list[TermGroup]
    terms: dict[str, Metrics]
    """By term, its metrics on the test rows that hold the term."""
    eval: dict[str, Metrics]
    """By the name of a further file, its metrics on that file."""
    outliers: list[str]
    """The words whose relevance stands out in the test rows with a spurious term."""
    risers: list[Riser]
    slices: dict[str, list[Slice]] = field(default_factory=dict)
    """The slices of each set, by the name of its file or by TEST_ROWS."""
    choice: Metrics = field(default_factory=dict)
    """Its metrics on the production rows that choose."""
    relies_on: list[str] = field(default_factory=list)
    """The terms that are over their allowance on validation rows, the worst first."""
    weaknesses: list[Weakness] = field(default_factory=list)
    edits_input: bool = False
    """Whether its edit must also be made before prediction."""
    labels: dict[str, Metrics] = field(default_factory=dict)
    """Where a row can have several labels, each label's metrics on the test rows."""
    tests: list[Check] = field(default_factory=list)
    """The tests that it had to pass. It qualifies if all passed."""
    threshold: float | None = None
    """The probability that a row needs to get the positive label, where that was moved."""
    wrong_complaints: int | None = None
    """How many complaints its first model gets wrong. None where there are no complaints."""


@dataclass(frozen=True)
class FileUse:
    """How a trial used the rows of one further file."""

    name: str
    rows: int
    """How many rows are reported on."""
    shared: int
    """How many were left out because the corpus has them."""
    choosing: int = 0
    """How many chose the remedy, and so are not reported on."""
    is_trained_on: bool = False
    """Whether every row repeats a training row, in which case none is left out."""


@dataclass(frozen=True)
class TurnedRow:
    """A test row whose prediction a remedy changed."""

    row: int
    """Its number in the corpus, from 1."""
    label: str
    before: str
    after: str


@dataclass(frozen=True)
class TurnedRows:
    """How many test rows a remedy mended and broke, with a few of each."""

    fixed: int
    broken: int
    examples: list[TurnedRow]


@dataclass(frozen=True, kw_only=True)
class Trial:
    """The record of one round of `trial`: every arm, the verdict, and the recipes of the models."""

    round: int = 0
    time: str = ""
    corpus: str = ""
    filter: str = "verdicts"
    """What chose the terms: the user's verdicts, or the ranking method of this name."""
    model: str
    """The name of the kind of model that every arm trained."""
    terms: list[str]
    seeds: list[int]
    rows_with_terms: dict[str, int]
    """How many "train" rows and how many "test" rows hold a term."""
    arms: list[Arm]
    outcome: Outcome = "undecided"
    recommended: str | None
    leading: str | None = None
    """The recommended arm, or else the remedy that came closest."""
    reason: str = ""
    positive: str | None = None
    """The label that recall, precision, false alarms and the gaps are of. None where they are not shown."""
    probes: list[Probed] = field(default_factory=list)
    """The baseline's reliance on each term, the worst first."""
    files: list[FileUse] = field(default_factory=list)
    turns: TurnedRows | None = None
    """The test rows on which the first models of the baseline and of the leading arm differ."""
    proof: Round | None = None
    """The claims of each remedy. Trials before format 4 have only `reason`, and each arm's `tests`."""
    goal: Goal | None = None
    complaints: int = 0
    exportable: str | None = None
    """The best remedy of the data that qualifies. It is the recommended one, unless that treats the model."""
    left_out: list[dict[str, str]] = field(default_factory=list)
    """The arms that could not be run, each with its reason."""
    warnings: list[str] = field(default_factory=list)
    eval_files: list[str] = field(default_factory=list)
    recipes: dict[str, Recipe] = field(default_factory=dict)
    """By a model's id, the recipe that makes it again."""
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
        """The warning to show if the trial is stale."""
        return f"Round {self.round} is out of date. {' '.join(self.stale)}"

    @property
    def baseline(self) -> Arm:
        """The arm that was trained on the rows as they are."""
        return self.arm(BASELINE)

    @property
    def remedies(self) -> list[Arm]:
        """The arms that are neither the baseline nor a control."""
        return [arm for arm in self.arms if arm.role == REMEDY]

    def to_json(self) -> dict[str, Any]:
        """Return the record as it is stored, and as `--json` prints it."""
        recipes = {model_id: recipe.to_json() for model_id, recipe in self.recipes.items()}
        return {**msgspec.to_builtins(replace(self, recipes={})), "recipes": recipes}

    def arm(self, name: str) -> Arm:
        """Return the arm of that name, which must exist."""
        return next(arm for arm in self.arms if arm.name == name)
