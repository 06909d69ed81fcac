"""From a model's logits on the user's rows to its threshold and its figures. `fix` and a trial share this."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..arrays import RowsByLabels
from ..corpus.task import Task
from ..features.filter import filter_of
from ..gate.goals import Answered, Goal, Kind, Place, complained_of, goal_for
from ..gate.thresholds import Ranked, at_cuts, cross_fitted_cuts
from ..metrics.figures import Figures
from ..metrics.scored_sets import ScoredSet
from ..models.heads import Head
from .taught import Taught

PRODUCTION, COMPLAINTS, VALIDATION = "production rows", "complaints", "validation rows"


class Logits(NamedTuple):
    """Of one model, before any threshold."""

    taught: RowsByLabels
    """Each from a model that had not learned from that row."""
    validation: RowsByLabels


@dataclass(frozen=True, eq=False)
class Proof:
    taught: Taught
    validation: Task
    head: Head
    goal: Goal

    def with_goal(self, original: Logits, is_label_named: bool, terms: Sequence[str], can_sway: bool) -> "Proof":
        """With the goal that follows from what was stated, and from what the original model gets wrong."""
        taught, goal, answered = self.taught, self.goal, None
        complaints, production = np.flatnonzero(taught.is_complaint), np.flatnonzero(~taught.is_complaint)
        if len(complaints):
            rows, said = taught.rows.take(complaints), self.head.decide(original.taught[complaints])
            holds_term = bool(len(filter_of(rows, terms).spans(rows))) and can_sway
            answered = Answered(
                taught.task.take(complaints), said, len(np.unique(taught.groups[complaints])), holds_term
            )
        names = taught.task.names
        goal = replace(goal, label=names[complained_of(answered, names.index(goal.label), is_label_named)])
        task, logits = (
            (taught.task.take(production), original.taught[production])
            if len(production)
            else (self.validation, original.validation)
        )
        rows_now = ScoredSet.of("", task, names.index(goal.label), np.arange(len(task)), np.arange(len(task)))
        now = rows_now.scored(self.head.probabilities(logits)).figures() if goal.bounds and len(task) else {}
        missed = [
            it.metric
            for it in goal.bounds
            if now and (value := now[it.metric].value) is not None and not it.holds(value)
        ]
        return replace(self, goal=goal_for(goal, answered, task if len(production) else None, bool(terms), missed))

    @property
    def positive(self) -> int:
        return self.taught.task.names.index(self.goal.label)

    def settled(self, logits: Logits, original: Logits) -> tuple[float, RowsByLabels]:
        """The model's cut, and the probabilities of the taught rows under cuts that were chosen without them."""
        taught, head = self.taught, self.head
        rows, corpus = (
            Ranked.of(head, self.goal.label, task, *sides)
            for task, *sides in zip((taught.task, self.validation), logits, original, strict=True)
        )
        cut, by_row = cross_fitted_cuts(self.goal, head, rows, taught.folds, ~taught.is_complaint, corpus)
        return cut, at_cuts(head, self.positive, logits.taught, by_row)

    def head_at(self, cut: float) -> Head:
        return self.head.with_threshold(self.positive, cut)

    def figures(self, chances: RowsByLabels, original: RowsByLabels) -> dict[Place, Figures]:
        """On the production rows and on the complaints, where there are any. `original` is probabilities too."""
        taught, found = self.taught, {}
        kinds: dict[Kind, str] = {"production": PRODUCTION, "complaints": COMPLAINTS}
        for kind, name in kinds.items():
            if len(rows := np.flatnonzero(taught.is_complaint == (kind == "complaints"))):
                scored = ScoredSet.of(name, taught.task, self.positive, taught.groups, rows).scored(chances, original)
                found[Place(name, kind, len(rows) // taught.task.width)] = scored.figures()
        return found
