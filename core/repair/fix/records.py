"""What a fix found, as it is stored and given as JSON."""

from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from despur.core.proof.checks import Check, Outcome, Probed
from despur.core.proof.goal import Goal
from despur.core.proof.round import Assessment, Round
from despur.core.repair.trial.recipes import Recipe

Figures = dict[str, float]


@dataclass(frozen=True)
class Blamed:
    """A term that drives the errors."""

    term: str
    label: str
    errors: int
    """The wrong rows that hold it."""
    rows: int | None
    """The training rows that hold it. None where there is no training data."""
    label_share: float | None
    """Of its training rows, those with the label."""
    usual_share: float
    taught: bool
    """Whether the training rows explain it."""
    against: bool = False
    """Whether it speaks against the label, which the model then misses."""
    members: list[str] = field(default_factory=list)
    """Of a set, those that weigh most."""
    verdict: str | None = None
    taught_by: list[str] = field(default_factory=list)
    """Training rows with the term and the label."""
    in_set: str | None = None
    """A set that has it as a member."""
    mended: int | None = None
    """The wrong rows that are right without it. Fixes before format 4 did not test that."""
    other_rows: int = 0
    """The rows of the corpus that hold it, and that the model was not trained on."""


@dataclass(frozen=True)
class Neighbour:
    """A wrong row, and the training row that is most like it."""

    text: str
    label: str
    nearest: str
    nearest_label: str


@dataclass(frozen=True)
class Diagnosis:
    """How many of the wrong rows each kind of cause accounts for."""

    wrong: int
    """Those that were examined. Rows of a label that the model lacks are not among them."""
    mended: int
    """Those that are right once the blamed terms are taken out."""
    unlike: int = 0
    """Those that no training row is like."""
    contradicted: int = 0
    """Those whose nearest training rows have another label."""
    lacked: int = 0
    lacked_labels: list[str] = field(default_factory=list)
    """The wrong rows whose label the model lacks, and those labels."""
    neighbours: list[Neighbour] = field(default_factory=list)


@dataclass(frozen=True)
class Cause:
    """Why a model gets some rows wrong."""

    terms: list[Blamed]
    diagnosis: Diagnosis


@dataclass(frozen=True)
class Complaints:
    rows: int = 0
    wrong_before: int = 0
    wrong_after: int = 0
    """By the model that is saved, which has learned from them."""
    wrong_unseen: int | None = None
    """Only in fixes of format 3: by patches that had seen neither the complaint nor a near-copy."""


@dataclass(frozen=True)
class ChangedRow:
    """A row, with what each model says of it, and the probability of the positive label or else of its own."""

    text: str
    label: str
    before: str
    after: str
    chance_before: float
    chance_after: float


@dataclass(frozen=True)
class ChangedRows:
    """Production rows whose prediction changes, by models that had not seen them."""

    mended: int = 0
    broken: int = 0
    worst: list[ChangedRow] = field(default_factory=list)
    """The broken rows whose probability moves most."""
    best: list[ChangedRow] = field(default_factory=list)
    """The same of the mended rows."""


@dataclass(frozen=True)
class Tried:
    name: str
    model: str
    figure: float | None
    """The one that the goal is measured by."""
    tests: list[Check]


@dataclass(frozen=True, kw_only=True)
class Fix:
    round: int = 0
    time: str = ""
    corpus: str = ""
    original: str
    """The id of the audited model, from which this fix and any earlier ones descend."""
    model: str
    """The id of the recommended model, or else of the one that came closest."""
    name: str = ""
    """Of the original model, as the user gave it."""
    outcome: Outcome
    remedy: str | None
    reason: str = ""
    proof: Round | None = None
    """Fixes before format 4 have only `reason`, and the `tests` of each remedy."""
    trade: Round | None = None
    """Where nothing was proven: what would be, with a greater tolerance."""
    live_path: str | None = None
    """The folder of the earlier fix that it was compared with, if that was the live model."""
    goal: Goal
    terms: list[str]
    cause: list[Blamed] = field(default_factory=list)
    diagnosis: Diagnosis | None = None
    extent: str = ""
    """Which weights the patch tuned, in words."""
    no_refit: str | None = None
    """Why the model was not trained again with the rows appended."""
    review: str | None = None
    asked_rows: int = 0
    """The CSV of the rows to label next, and their number."""
    given_up: Assessment | None = None
    """The candidate of the review before this one, whose labels have taught this one."""
    asked: str = ""
    """A digest of all that the user had stated."""
    complaints: Complaints
    examples: list[ChangedRow]
    changes: ChangedRows = ChangedRows()
    measured_on: str
    """The rows of `before` and `after`: the production rows, or else the test rows, if there are any."""
    rows: int
    before: Figures
    after: Figures
    intervals: dict[str, tuple[float, float]]
    """Where each figure of `after` will fall on as many new rows, 95 times in 100."""
    test_rows: int
    test_before: Figures
    test_after: Figures
    threshold: float | None
    """The probability that a row needs to get the goal's label, where that was moved."""
    thresholds: dict[str, float] = field(default_factory=dict)
    """The same for each label that was moved."""
    label_weights: dict[str, float] = field(default_factory=dict)
    """Of three labels or more, the same thresholds: the label wins whose probability times its weight is greatest."""
    fallback: dict[str, float] = field(default_factory=dict)
    """For a model without an output for a new label: it is given where no probability reaches this."""
    trade_offs: list[list[tuple[float, float]]]
    """Recall by false alarms as the threshold moves, before and after."""
    tried: list[Tried]
    probes: list[Probed] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    bound_terms: list[str] = field(default_factory=list)
    """With the members that the sets had."""
    kept_rows: list[str] = field(default_factory=list)
    """The names under which the workspace keeps the complaints, the production rows and any that only taught."""
    recipes: dict[str, Recipe] = field(default_factory=dict)
    path: str | None = None
    """The folder that was written."""
    answers: str | None = None
    """The name of the file that has its cross-fitted answers and the rows of `changes`, which git must not see."""

    @property
    def has_unproven_model(self) -> bool:
        """Whether a remedy fell short, and left a model that can be saved all the same."""
        return self.outcome == "undecided" and self.model not in (self.original, self.proof and self.proof.live)

    def to_json(self) -> dict[str, Any]:
        recipes = {name: recipe.to_json() for name, recipe in self.recipes.items()}
        return {**msgspec.to_builtins(replace(self, recipes={})), "recipes": recipes}
