"""Figures as they are stored and given as JSON."""

from dataclasses import dataclass

TEST_ROWS = "test rows"
"""The name of the corpus's test rows, as results give it."""
BY_TERM = "term"
"""Stands in place of a column's name, for a slice of the rows that have a term."""


@dataclass(frozen=True)
class MetricChange:
    """How one model's figure differs from another's, with the interval of that difference."""

    change: float
    interval: tuple[float, float]
    within_noise: bool
    """Whether the interval includes zero."""


@dataclass(frozen=True)
class Metric:
    """A figure over the seeds, and how it differs from the baseline's."""

    mean: float | None
    sd: float | None
    values: list[float | None]
    """One for each seed."""
    change: float | None = None
    within_noise: bool | None = None
    interval: tuple[float, float] | None = None
    """The interval of the change."""
    against_control: MetricChange | None = None
    """How it differs from the figure of the remedy's control."""
    by_construction: bool = False
    """Whether the arm's own edit fixes it, so that it is no evidence."""


Metrics = dict[str, Metric]


@dataclass(frozen=True)
class Weakness:
    """A model that is near chance on some rows, or no better than their commonest label."""

    rows: str
    """The name of the rows."""
    near_chance: bool
    like_commonest: bool
    auc: float | None
    accuracy: float
    commonest: str
    commonest_share: float
