"""Lets the reviews so far set the next candidate's threshold, so that it does not lose a label in the same way.

The log has no labels, but it shows how many rows a threshold would move to a label and away from it. The reviews show
how often such a move is right. A *cut* is a threshold on a label's margin: a row gets the label if it is over the cut.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace

import numpy as np

from despur.core.arrays import RowsByLabels
from despur.core.corpus.rows import Rows
from despur.core.models.heads import Head

from .remedies import RepairedModel
from .review import LogAnswers


@dataclass(frozen=True, eq=False)
class LogSample:
    """Random rows of the log to set a threshold by, and the live model's answers to them."""

    rows: Rows
    live: LogAnswers
    _logits_by_weights: dict[str, RowsByLabels] = field(default_factory=dict)

    def answers_of(self, remedy: RepairedModel, head: Head) -> LogAnswers:
        """Return a remedy's answers under a head's thresholds. Its model is run only once."""
        if remedy.weights not in self._logits_by_weights:
            self._logits_by_weights[remedy.weights] = remedy.model.logits(self.rows)
        return LogAnswers(head, head.shifted(self._logits_by_weights[remedy.weights]))


@dataclass(frozen=True, eq=False)
class Steering(ABC):
    """Sets the threshold of one label, so that no label is expected to lose more recall than the tolerance."""

    label: str
    log: LogSample
    tolerance: float

    def steered(self, remedy: RepairedModel) -> RepairedModel:
        """Return the remedy with the label's threshold moved to its best cut. One that lacks the label is unchanged."""
        head = remedy.starting_head
        if self.label not in head.classes:
            return remedy
        shifts = remedy.shifts
        if further_shifts := head.with_threshold(head.classes.index(self.label), self._best_cut(remedy)).shifts:
            shifts = tuple(np.add(shifts or 0.0, further_shifts).tolist())
        return replace(remedy, shifts=shifts, is_steered=True)

    @abstractmethod
    def allows(self, remedy: RepairedModel, head: Head) -> bool:
        """Return whether the remedy is worth a review under a head's thresholds."""

    @abstractmethod
    def _best_cut(self, remedy: RepairedModel) -> float:
        """Return how far to move the label's threshold from where the remedy has it."""
