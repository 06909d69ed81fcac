"""What a fix found, as it is stored and given as JSON."""

from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from ..proof.checks import Check, Outcome, Probed
from ..proof.goal import Goal
from ..proof.round import Round
from ..trial.recipes import Recipe

Figures = dict[str, float]


@dataclass(frozen=True)
class Blamed:
    """A term that drives the errors."""

    term: str
    label: str
    errors: int
    """The wrong rows that hold it."""
    rows: int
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


@dataclass(frozen=True)
class Complaints:
    rows: int = 0
    wrong_before: int = 0
    wrong_after: int = 0
    """By the model that is saved, which has learned from them."""
    wrong_unseen: int = 0
    """By patches that had seen neither the complaint nor a near-copy."""


@dataclass(frozen=True)
class Example:
    """A row, with what each model says of it, and the probability of the positive label or else of its own."""

    text: str
    label: str
    before: str
    after: str
    chance_before: float
    chance_after: float


@dataclass(frozen=True)
class Changes:
    """Production rows whose prediction changes, by models that had not seen them."""

    mended: int = 0
    broken: int = 0
    worst: list[Example] = field(default_factory=list)
    """The broken rows whose probability moves most."""
    best: list[Example] = field(default_factory=list)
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
    """The id of the audited model, from which every candidate is made."""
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
    complaints: Complaints
    examples: list[Example]
    changes: Changes = Changes()
    measured_on: str
    """The rows of `before` and `after`: the production rows, or else the test rows."""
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
    trade_offs: list[list[tuple[float, float]]]
    """Recall by false alarms as the threshold moves, before and after."""
    tried: list[Tried]
    probes: list[Probed] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    bound_terms: list[str] = field(default_factory=list)
    """With the members that the sets had."""
    kept_rows: list[str] = field(default_factory=list)
    """The names under which the workspace keeps the complaints and the production rows."""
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
