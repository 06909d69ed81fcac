"""What a candidate model must improve, and what it must keep."""

from dataclasses import dataclass

from despur.core.errors import InputError, Option

from .bounds import Requirement
from .metrics.registry import HIGHER, METRICS, RestsOn

MENDED = "mended"
"""The default goal: production rows mended, less those broken."""
RELIANCE = "reliance"
"""The goal where there are only verdicts: the spurious terms no longer move the model."""
TOLERANCE = 0.05
"""The most recall that any label may lose, unless the user says otherwise."""


@dataclass(frozen=True)
class Goal:
    """What the user asked for: the metric to improve, and the bounds and the tolerance to keep."""

    metric: str = MENDED
    label: str = ""
    """The positive label: the one that recall and false alarms are of, where they name none."""
    bounds: tuple[Requirement, ...] = ()
    tolerance: float = TOLERANCE
    """The most recall that any label may lose."""
    shows_rates: bool = True
    """Whether recall and false alarms mean something to the user: there are two labels, or they named one."""
    cut: float | None = None
    """A threshold that the user set by hand, as the margin that a row must pass."""
    is_gate: bool = False
    """Whether a model that keeps the complaints right has done enough, though the live model has them right too."""
    new_labels: tuple[str, ...] = ()
    """Labels that the user's rows have and the corpus lacks, such as one for requests that are out of scope."""

    @property
    def figure(self) -> str:
        """The metric that shows the goal in a table."""
        return "accuracy" if self.metric == MENDED else self.metric

    def bounded_labels(self, names: tuple[str, ...]) -> set[str]:
        """Return the labels whose recall has a floor of the user's, which replaces the tolerance."""
        bounded = set()
        for bound in self.bounds:
            label = bound.label or self.label
            metric = METRICS[bound.metric]
            limits_harm = bound.is_floor == (metric.better == HIGHER)
            if not limits_harm or metric.needs_live_answers:
                continue
            if metric.rests_on == RestsOn.POSITIVES:
                bounded.add(label)
            # With two labels, a false alarm for one is a miss of the other.
            if metric.rests_on == RestsOn.NEGATIVES and len(names) == 2 and label in names:
                bounded.add(names[1 - names.index(label)])
        return bounded


def require_share(tolerance: float | None) -> None:
    """Refuse a tolerance that is no share of a label's rows."""
    if tolerance is not None and not 0 <= tolerance <= 1:
        raise InputError(Option("tolerance"), " is a share from 0 to 1, such as 0.1 for ten points of recall.")
