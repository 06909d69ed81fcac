"""What `evaluate` found, as it is stored and given as JSON. It holds figures, and none of the user's rows."""

from dataclasses import dataclass, field
from enum import StrEnum

from .bounds import Requirement
from .checks import Check, Outcome, Probed
from .goal import Goal
from .metrics.side_by_side import Transition


class Status(StrEnum):
    """How a claim stands. One that lacks evidence is unknown, and never passes."""

    PASSED = "passed"
    FAILED = "failed"
    UNKNOWN = "unknown"


class Basis(StrEnum):
    """What a gain consists of."""

    ROWS = "rows"
    """It mends more rows than it breaks."""
    COMPLAINTS = "complaints"
    """It mends the complaints, and breaks no more rows than it mends."""
    METRIC = "metric"
    """It improves the metric of the goal, or of a bound that the live model misses."""
    RELIANCE = "reliance"
    """The spurious terms no longer change its predictions."""
    REVIEW = "review"
    """It mends more than it breaks of a sample of the rows that it changes."""
    CHANCE = "chance"
    """None can be shown, since the candidate's scores have nothing to do with the rows' labels."""


@dataclass(frozen=True)
class Gain:
    """The result of the first claim: whether a candidate gains on the live model, and in what."""

    status: Status
    basis: Basis
    metric: str = "accuracy"
    label: str = ""
    before: float | None = None
    after: float | None = None
    rows_needed: int | None = None
    """About how many more rows would show the gain that was seen to be beyond luck."""


@dataclass(frozen=True)
class LabelRecall:
    """The result of the second claim: the recall of one label, or of several together, before and after."""

    label: str
    rows: int
    on: str
    """The name of the rows that are its evidence."""
    before: float | None
    after: float | None
    status: Status
    expected: float | None = None
    """Where rows of the corpus stand in for production's: the recall, once they are moved as the traffic's are."""
    greatest_loss: float | None = None
    """The greatest true loss of recall that the rows leave plausible."""
    is_small: bool = False
    """Whether it has too few rows to be tested alone, for anything but a sure loss."""
    is_bounded: bool = False
    """Whether a bound of the user's takes the place of the tolerance."""
    is_new: bool = False
    """Whether the corpus lacks the label."""

    @property
    def loss(self) -> float:
        """The fall in recall. A rise is negative."""
        return (self.before or 0.0) - (self.after or 0.0)


@dataclass(frozen=True)
class ComplaintCounts:
    """How many complaints the live model gets wrong, and how many the candidate as it would be saved."""

    rows: int = 0
    wrong_before: int = 0
    wrong_after: int = 0
    broken: int = 0
    """The complaints that the live model gets right, and the candidate wrong."""

    @property
    def mended(self) -> int:
        """How many complaints the live model gets wrong, and the candidate right."""
        return self.wrong_before - self.wrong_after + self.broken


@dataclass(frozen=True)
class BoundResult:
    """The result of testing one bound on one set of rows."""

    bound: Requirement
    status: Status
    on: str
    rows: int
    """How many rows the figure rests on, such as the rows with the label for its recall."""
    value: float | None
    before: float | None = None
    """The live model's value."""
    is_on_a_file: bool = False
    """Whether `on` is the name of a file, and not of a kind of rows."""


@dataclass(frozen=True)
class Estimate:
    """A count of a log's rows, with its 95% interval. There is no estimate before any row has a label."""

    estimate: int | None
    low: int
    high: int

    def at_most(self, limit: int) -> "Estimate":
        """Return the estimate and its interval, capped at a limit."""
        estimate = None if self.estimate is None else min(self.estimate, limit)
        return Estimate(estimate, min(self.low, limit), min(self.high, limit))


@dataclass(frozen=True, kw_only=True)
class Traffic:
    """What a candidate does to an unlabelled log, as far as a review has shown it."""

    rows: int
    """How many rows of the log the models were run on. All counts are of these."""
    log_rows: int
    changed: int
    directions: list[Transition]
    agreed: dict[str, int]
    """By label, the rows that both models give it."""
    labelled: int
    """How many of the changed rows were labelled."""
    kept: int
    """How many rows were labelled that keep a label which may be rare."""
    skipped: int
    seen_mended: int
    seen_broken: int
    """These two counts are among the changed rows that were labelled."""
    mended: Estimate
    broken: Estimate
    broken_by_label: dict[str, Estimate]
    rare_label: str | None = None
    """A label that few of the rows which are given it truly have."""
    rare_rows: int = 0
    """How many of the rows that were labelled, in this review and the earlier ones, have it."""
    presumed_broken: int = 0
    """How many rows count as broken without a label, since they are newly given the rare one."""
    false_alarms: tuple[float, float] | None = None
    """The estimated rates of false alarms for the rare label: the live model's, and the candidate's."""


@dataclass(frozen=True, kw_only=True)
class Assessment:
    """How one candidate stands to the live model."""

    name: str
    model: str
    on: str = ""
    """The name of the rows on which `mended` and `broken` are counted."""
    rows: int = 0
    distinct: int = 0
    """How many of those rows there are, with each group of near-copies as one."""
    mended: int = 0
    broken: int = 0
    gain: Gain
    by_label: list[LabelRecall]
    small_labels: LabelRecall | None = None
    elsewhere: list[LabelRecall] = field(default_factory=list)
    """Labels that lose on other rows than their evidence, such as a further file, and what a review shows of each."""
    complaints: ComplaintCounts = field(default_factory=ComplaintCounts)
    bounds: list[BoundResult] = field(default_factory=list)
    tests: list[Check] = field(default_factory=list)
    """The objections to it and, where the goal is to end a reliance, the tests of the terms."""
    traffic: Traffic | None = None
    """What it does to the log, where its evidence is a review."""

    @property
    def recalls(self) -> list[LabelRecall]:
        """Every result of the second claim."""
        pooled = [self.small_labels] if self.small_labels else []
        return [*self.by_label, *pooled, *self.elsewhere]

    @property
    def keeps_labels(self) -> bool:
        """Whether every label is shown to keep its recall."""
        return all(recall.status == Status.PASSED for recall in self.recalls)

    @property
    def keeps_bounds(self) -> bool:
        """Whether every bound is shown to hold."""
        return all(result.status == Status.PASSED for result in self.bounds)

    @property
    def keeps_all(self) -> bool:
        """Whether the second claim holds in full: for the labels, the bounds and the complaints."""
        return self.keeps_labels and self.keeps_bounds and not self.complaints.broken

    @property
    def passes(self) -> bool:
        """Whether every claim holds."""
        return self.gain.status == Status.PASSED and self.keeps_all and all(test.passed for test in self.tests)


class Reason(StrEnum):
    """Why a round has its outcome."""

    PROVEN = "proven"
    FALLS_SHORT = "falls short"
    NO_CANDIDATE = "no candidate"
    COMPLAINTS_RIGHT = "complaints right"
    NOTHING_TO_GAIN = "nothing to gain"
    NO_RELIANCE = "no reliance"
    RELIANCE_IN_DOUBT = "reliance in doubt"
    TOO_FEW_FREE_ROWS = "too few free rows"
    NO_SKILL = "no skill"


_OUTCOMES: dict[Reason, Outcome] = {
    Reason.PROVEN: "repair",
    Reason.COMPLAINTS_RIGHT: "leave",
    Reason.NOTHING_TO_GAIN: "leave",
    Reason.NO_RELIANCE: "leave",
}


@dataclass(frozen=True)
class Round:
    """One comparison of candidates with the live model: how each stands, which leads, and why."""

    goal: Goal
    live: str
    """The id of the model that they were compared with."""
    finding: Reason
    leading: str | None
    """The name of the candidate that was chosen, or came closest."""
    assessments: list[Assessment]
    doubtful: Probed | None = None
    """The term of which the rows cannot tell whether the live model relies on it."""

    @property
    def outcome(self) -> Outcome:
        """What the round advises."""
        return _OUTCOMES.get(self.finding, "undecided")

    @property
    def leader(self) -> Assessment | None:
        """The assessment of the leading candidate."""
        return next((assessment for assessment in self.assessments if assessment.name == self.leading), None)
