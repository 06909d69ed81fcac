"""What a fix found, as it is stored and given as JSON."""

from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from despur.core.proof.checks import Check, Outcome, Probed
from despur.core.proof.goal import Goal
from despur.core.proof.round import Assessment, LabelRecall, Round
from despur.core.repair.trial.recipes import Recipe

Figures = dict[str, float]
"""The value of each metric, by its name."""
BOLD_TOLERANCE = 0.15
"""The tolerance that is offered where it would let many more flags of a rare label go."""


@dataclass(frozen=True)
class Blamed:
    """A term that drives the errors, with the evidence against it."""

    term: str
    label: str
    """The label that the model takes it as a sign of, or against."""
    errors: int
    """How many of the wrong rows hold it."""
    rows: int | None
    """How many training rows hold it or, for a set, its `members`. None where there is no training data."""
    label_share: float | None
    """The share of its training rows that have the label."""
    usual_share: float
    """The share of all training rows that have the label."""
    taught: bool
    """Whether the training rows explain it."""
    against: bool = False
    """Whether it speaks against the label, which the model then misses."""
    members: list[str] = field(default_factory=list)
    """For a set, the members that weigh most."""
    verdict: str | None = None
    taught_by: list[str] = field(default_factory=list)
    """Training rows with the term and the label."""
    in_set: str | None = None
    """A set that has it as a member."""
    mended: int | None = None
    """How many of the wrong rows are right without it. Fixes before format 4 did not test that."""
    other_rows: int = 0
    """How many rows of the corpus hold it, among those that the model was not trained on."""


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
    """The wrong rows that were examined. Rows of a label that the model lacks are not among them."""
    mended: int
    """Those that are right once the blamed terms are taken out."""
    unlike: int = 0
    """Those that no training row is like."""
    contradicted: int = 0
    """Those whose nearest training rows have another label."""
    lacked: int = 0
    """The wrong rows whose label the model lacks."""
    lacked_labels: list[str] = field(default_factory=list)
    """The labels that it lacks."""
    neighbours: list[Neighbour] = field(default_factory=list)


@dataclass(frozen=True)
class Cause:
    """Why a model gets some rows wrong."""

    terms: list[Blamed]
    diagnosis: Diagnosis


@dataclass(frozen=True)
class Complaints:
    """How many complaints there are, and how many of them each model gets wrong."""

    rows: int = 0
    wrong_before: int = 0
    wrong_after: int = 0
    """Those that the saved model gets wrong, though it has learned from them."""
    wrong_unseen: int | None = None
    """Only in fixes of format 3: those that a patch gets wrong which saw neither the complaint nor a near-copy."""


@dataclass(frozen=True)
class ChangedRow:
    """A row, with the label that the live model predicts for it and the one that the candidate predicts."""

    text: str
    label: str
    before: str
    after: str
    chance_before: float
    """The live model's probability of the positive label, or else of the row's own."""
    chance_after: float
    """The candidate's probability of that label."""


@dataclass(frozen=True)
class ChangedRows:
    """Production rows whose prediction changes, by models that had not seen them."""

    mended: int = 0
    broken: int = 0
    worst: list[ChangedRow] = field(default_factory=list)
    """The broken rows whose probability moves most."""
    best: list[ChangedRow] = field(default_factory=list)
    """The mended rows whose probability moves most."""


@dataclass(frozen=True)
class Tried:
    """One remedy that was tried, and how it fared."""

    name: str
    model: str
    """The id of its model."""
    figure: float | None
    """Its value of the metric that the goal is measured by."""
    tests: list[Check]


@dataclass(frozen=True, kw_only=True)
class Fix:
    """The record of one round of `fix`: its verdict, the evidence, and the recipes of its models."""

    round: int = 0
    time: str = ""
    corpus: str = ""
    original: str
    """The id of the audited model, from which this fix and any earlier ones descend."""
    model: str
    """The id of the recommended model, or else of the one that came closest."""
    name: str = ""
    """The name of the original model, as the user gave it."""
    outcome: Outcome
    remedy: str | None
    """The name of the remedy that `model` comes from."""
    reason: str = ""
    proof: Round | None = None
    """The claims of each remedy. Fixes before format 4 have only `reason`, and the `tests` of each remedy."""
    trade: Round | None = None
    """What a greater tolerance would prove: any fix where there is none, or else a clearly better one."""
    live_path: str | None = None
    """The folder of the earlier fix that it was compared with, if that was the live model."""
    rival_path: str | None = None
    """The folder of another model that an earlier run saved for the same rows. It was not built on."""
    goal: Goal
    terms: list[str]
    cause: list[Blamed] = field(default_factory=list)
    diagnosis: Diagnosis | None = None
    loss_with_cause: LabelRecall | None = None
    """The recall on held-out rows that have the terms of the cause, where it falls by over the tolerance."""
    extent: str = ""
    """Which weights the patch tuned, in words."""
    no_refit: str | None = None
    """Why the model was not trained again with the rows appended."""
    review: str | None = None
    """The path of the CSV with the rows to label next."""
    asked_rows: int = 0
    """How many rows that file asks for."""
    bolder_failure: str = ""
    """Why a bolder candidate, which was reviewed after this one, is not the one that is saved."""
    bold_share: float | None = None
    """How many fewer rows a rare label could be given under `BOLD_TOLERANCE`, as a share, if that is on offer."""
    given_up: Assessment | None = None
    """The candidate of the review before this one, whose labels have taught this one."""
    asked: str = ""
    """A digest of the complaints and the files of traffic."""
    complaints: Complaints
    examples: list[ChangedRow]
    """A few of the complaints."""
    changes: ChangedRows = ChangedRows()
    measured_on: str
    """The set that `before` and `after` are of: the production rows, or else the test rows, if there are any."""
    rows: int
    """The size of that set."""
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
    """The terms, with the members that each set had at the time."""
    kept_rows: list[str] = field(default_factory=list)
    """The names under which the workspace keeps the complaints, the production rows and any that only taught."""
    recipes: dict[str, Recipe] = field(default_factory=dict)
    """By a model's id, the recipe that makes it again."""
    path: str | None = None
    """The folder that was written."""
    answers: str | None = None
    """The name of the file that has its cross-fitted answers and the rows of `changes`, which git must not see."""

    @property
    def leader(self) -> Assessment | None:
        """The assessment of the candidate that was chosen or came closest. A fix of format 3 has none."""
        return self.proof.leader if self.proof else None

    @property
    def has_unproven_model(self) -> bool:
        """Whether a remedy fell short, and left a model that can be saved all the same."""
        is_live_model = self.proof is not None and self.model == self.proof.live
        return self.outcome == "undecided" and self.model != self.original and not is_live_model

    @property
    def is_under_review(self) -> bool:
        """Whether labels have been given for a review, and it asks for more."""
        leader = self.leader
        return bool(self.asked_rows and (self.given_up or (leader and leader.rows)))

    @property
    def offered_tolerance(self) -> float | None:
        """The greater tolerance that the user may take: that of the `trade`, or one that lets more rare flags go."""
        if self.trade:
            return self.trade.goal.tolerance
        return BOLD_TOLERANCE if self.bold_share else None

    def to_json(self) -> dict[str, Any]:
        """Return the record as it is stored, and as `--json` prints it."""
        recipes = {model_id: recipe.to_json() for model_id, recipe in self.recipes.items()}
        return {**msgspec.to_builtins(replace(self, recipes={})), "recipes": recipes}
