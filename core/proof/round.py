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
    REVIEW = "review"
    """It mends more than it breaks of a sample of the rows that it changes."""
    CHANCE = "chance"
    """None can be shown, since the candidate's scores have nothing to do with the rows' labels."""


@dataclass(frozen=True)
class Gain:
    """The first claim."""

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
    """The second claim, for one label or for the small labels together."""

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
    is_small: bool = False
    """Whether it has too few rows to be tested alone, for anything but a sure loss."""
    is_bounded: bool = False
    """Whether a bound of the user's takes the place of the tolerance."""
    is_new: bool = False
    """Whether the corpus lacks the label."""

    @property
    def loss(self) -> float:
        return (self.before or 0.0) - (self.after or 0.0)


@dataclass(frozen=True)
class ComplaintCounts:
    """How many complaints the live model gets wrong, and how many the candidate as it would be saved."""

    rows: int = 0
    wrong_before: int = 0
    wrong_after: int = 0
    broken: int = 0
    """Those that the live model gets right, and the candidate wrong."""

    @property
    def mended(self) -> int:
        return self.wrong_before - self.wrong_after + self.broken


@dataclass(frozen=True)
class BoundResult:
    """One bound, on one set of rows."""

    bound: Requirement
    status: Status
    on: str
    rows: int
    """Those that the figure rests on, such as the rows with the label for its recall."""
    value: float | None
    before: float | None = None


@dataclass(frozen=True)
class Estimate:
    """A count of a log's rows, with its 95% interval. There is no estimate before any row has a label."""

    estimate: int | None
    low: int
    high: int

    def at_most(self, limit: int) -> "Estimate":
        return Estimate(self.estimate and min(self.estimate, limit), min(self.low, limit), min(self.high, limit))


@dataclass(frozen=True, kw_only=True)
class Traffic:
    """What a candidate does to an unlabelled log, as far as a review has shown it."""

    rows: int
    """Those that the models were run on. All counts are of these."""
    log_rows: int
    changed: int
    directions: list[Transition]
    labelled: int
    kept: int
    """The labelled rows that change, and those that keep a label which may be rare."""
    skipped: int
    seen_mended: int
    seen_broken: int
    """Among the changed rows that were labelled."""
    mended: Estimate
    broken: Estimate
    broken_by_label: dict[str, Estimate]


@dataclass(frozen=True, kw_only=True)
class Assessment:
    """How one candidate stands to the live model."""

    name: str
    model: str
    on: str = ""
    rows: int = 0
    """The name and the number of the rows on which `mended` and `broken` are counted."""
    distinct: int = 0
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
    """Where its evidence is a review."""

    @property
    def recalls(self) -> list[LabelRecall]:
        """Every result of the second claim."""
        return [*self.by_label, *filter(None, [self.small_labels]), *self.elsewhere]

    @property
    def keeps_labels(self) -> bool:
        return all(recall.status == Status.PASSED for recall in self.recalls)

    @property
    def keeps_bounds(self) -> bool:
        return all(result.status == Status.PASSED for result in self.bounds)

    @property
    def passes(self) -> bool:
        """Whether every claim holds."""
        keeps_all = self.keeps_labels and self.keeps_bounds and not self.complaints.broken
        return self.gain.status == Status.PASSED and keeps_all and all(test.passed for test in self.tests)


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
    """Some candidates beside the live model, and what follows."""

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
        return _OUTCOMES.get(self.finding, "undecided")

    @property
    def leader(self) -> Assessment | None:
        return next((assessment for assessment in self.assessments if assessment.name == self.leading), None)
