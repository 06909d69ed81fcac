"""What a remedy must improve, and on which rows. It follows from what the user gave."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from ..arrays import Array
from ..corpus.task import Task
from ..metrics.registry import meaning_of
from .bounds import Requirement

Kind = Literal["production", "complaints", "corpus", "test", "file"]
"""`corpus` is held-out rows without a spurious term, and `test` all the test rows."""
RELIANCE, SWAY = "reliance", "sway"
AT_EQUAL_RECALL, AT_EQUAL_ALARMS = "false_alarms_at_equal_recall", "recall_at_equal_false_alarms"
LEAST_OF_A_LABEL, LEAST_PRODUCTION = 5, 20
"""Fewer production rows give no rate."""
LEAST_COMPLAINTS = 5
"""With fewer distinct ones, even fixing them all could be luck."""
# Complaints are of one kind if this share of the wrong ones is.
_MOSTLY = 0.8
_HOLDS = {AT_EQUAL_RECALL: "recall", AT_EQUAL_ALARMS: "false_alarms"}
_WORDS = {
    AT_EQUAL_RECALL: "fewer false alarms for {label}, at today's recall",
    AT_EQUAL_ALARMS: "more recall of {label}, at today's false alarms",
    "false_alarms": "fewer false alarms for {label}",
    RELIANCE: "no reliance on the terms marked spurious",
}


class Place(NamedTuple):
    """Labelled rows that a model is judged on."""

    name: str
    kind: Kind
    size: int


class Answered(NamedTuple):
    """Complaints, with the original model's predictions."""

    task: Task
    predictions: Array
    distinct: int
    hold_a_term: bool = False


@dataclass(frozen=True)
class Goal:
    metric: str = RELIANCE
    label: str = ""
    """The one that recall and false alarms are of."""
    bounds: tuple[Requirement, ...] = ()
    on: Kind = "corpus"
    figure: str = RELIANCE
    """What stands for the metric on those rows. Complaints give no rate, and one label gives no trade-off."""
    is_stated: bool = False
    """Whether the user named the metric or a bound, and so chose the trade-off."""
    cut: float | None = None
    """A threshold that the user set by hand, as the margin that a row must pass."""

    @property
    def holds(self) -> str | None:
        """The rate that the threshold keeps where it is today."""
        return _HOLDS.get(self.metric)

    @property
    def needs_threshold(self) -> bool:
        return self.is_stated or self.holds is not None

    def __str__(self) -> str:
        words = _WORDS.get(self.metric, "").format(label=f"'{self.label}'")
        bounds = f", keeping {' and '.join(map(str, self.bounds))}" * bool(self.bounds)
        return (words or f"better {meaning_of(self.metric, self.label)}") + bounds


def complained_of(complaints: Answered | None, usual: int, is_named: bool) -> int:
    """The label that the goal is about. Of more than two, it is the one that most complaints are wrong about."""
    if complaints is None or is_named or (len(complaints.task.classes) == 2 and complaints.task.loss != "each"):
        return usual
    counts = np.array([_errors(complaints, label) for label in range(len(complaints.task.classes))])
    # A false alarm for one label is a miss of another. The user complained of what the model said.
    return int((counts + np.array([0.5, 0])).max(axis=1).argmax()) if counts.any() else usual


def goal_for(
    stated: Goal, complaints: Answered | None, production: Task | None, has_terms: bool, missed: Sequence[str] = ()
) -> Goal:
    """`stated` has the label and the bounds, and any metric that the user named. `missed` is the metrics of those
    bounds that the original model misses.
    """
    named = None if stated.metric == RELIANCE else _with_counterweight(stated.metric, stated.bounds)
    metric = named or _from_complaints(complaints, stated.label)
    goal = replace(stated, is_stated=bool(named or stated.bounds))
    if production is not None and (len(production) >= LEAST_PRODUCTION * production.width or complaints is None):
        wanted = metric or next(iter(missed), "macro_f1")
        if figure := _figure_on(production, wanted, stated.label):
            return replace(goal, metric=wanted, on="production", figure=figure)
    if complaints is not None:
        goal = replace(goal, metric=metric or "accuracy")
        if complaints.distinct < LEAST_COMPLAINTS and complaints.hold_a_term:
            return replace(goal, figure=SWAY)
        is_enough = (
            complaints.distinct >= LEAST_COMPLAINTS and not complaints.task.is_right(complaints.predictions).all()
        )
        if is_enough or not has_terms:
            return replace(goal, on="complaints", figure="accuracy")
    wanted = named or (RELIANCE if has_terms else next(iter(missed), "macro_f1"))
    return replace(goal, metric=wanted, figure=wanted)


def sides_of(task: Task, label: str) -> tuple[bool, bool]:
    """Whether there are enough rows with the label, and enough without it, to give a rate."""
    count = int(task.has(task.names.index(label)).sum())
    return count >= LEAST_OF_A_LABEL, len(task) - count >= LEAST_OF_A_LABEL


def _with_counterweight(metric: str, bounds: Sequence[Requirement]) -> str:
    """A model that flags nothing has no false alarms, so without a bound against that, today's rate is one."""
    bounded = {bound.metric for bound in bounds}
    if metric in ("false_alarms", "precision") and "recall" not in bounded:
        return AT_EQUAL_RECALL
    return AT_EQUAL_ALARMS if metric == "recall" and bounded.isdisjoint(("false_alarms", "precision")) else metric


def _errors(complaints: Answered, label: int) -> tuple[int, int]:
    has, says = complaints.task.has(label), complaints.task.says(complaints.predictions, label)
    return int((says & ~has).sum()), int((has & ~says).sum())


def _from_complaints(complaints: Answered | None, label: str) -> str | None:
    if complaints is None or complaints.task.width > 1:
        return None
    alarms, misses = _errors(complaints, complaints.task.names.index(label))
    least = max(_MOSTLY * (~complaints.task.is_right(complaints.predictions)).sum(), 1)
    return AT_EQUAL_RECALL if alarms >= least else AT_EQUAL_ALARMS if misses >= least else None


def _figure_on(production: Task, metric: str, label: str) -> str | None:
    positives, negatives = sides_of(production, label)
    if production.width > 1:
        return "auc" if metric == "auc" else "accuracy"
    if positives and negatives:
        return metric
    if metric in (AT_EQUAL_RECALL, "false_alarms", "precision"):
        return "false_alarms" if negatives else None
    if metric in (AT_EQUAL_ALARMS, "recall"):
        return "recall" if positives else None
    return metric if (production.sizes() >= LEAST_OF_A_LABEL).sum() > 1 else "accuracy"
