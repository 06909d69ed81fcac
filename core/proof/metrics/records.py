"""Figures as they are stored and given as JSON."""

from dataclasses import dataclass

TEST_ROWS = "test rows"
BY_TERM = "term"


@dataclass(frozen=True)
class MetricChange:
    change: float
    interval: tuple[float, float]
    within_noise: bool


@dataclass(frozen=True)
class Metric:
    """A figure over the seeds, and how it differs from the baseline's."""

    mean: float | None
    sd: float | None
    values: list[float | None]
    change: float | None = None
    within_noise: bool | None = None
    interval: tuple[float, float] | None = None
    """Of the change."""
    against_control: MetricChange | None = None
    by_construction: bool = False
    """Whether the arm's own edit fixes it, so that it is no evidence."""


Metrics = dict[str, Metric]


@dataclass(frozen=True)
class Weakness:
    """A model that is near chance on some rows, or no better than their commonest label."""

    rows: str
    near_chance: bool
    like_commonest: bool
    auc: float | None
    accuracy: float
    commonest: str
    commonest_share: float
