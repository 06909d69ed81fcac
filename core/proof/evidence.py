"""The labelled rows that models are judged on, and each model's answers to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from despur.core.arrays import Array, Labels, RowMask, RowNumbers, RowsByLabels, RowWeights
from despur.core.corpus.rows import Rows
from despur.core.corpus.task import NO_ANSWER, Record, Task
from despur.core.corpus.texts import Texts
from despur.core.corpus.tokens import Tokens
from despur.core.models.heads import Head
from despur.core.models.model import Model

from .checks import Check
from .metrics.bootstrap import Resampler
from .metrics.figures import Figures
from .metrics.scored_sets import ScoredSet
from .review import ReviewedSample


class Kind(StrEnum):
    """What a set of rows is evidence of."""

    PRODUCTION = "production"
    """A random sample of traffic. It shows the gain, and the recall of each label that it has enough of."""
    COMPLAINTS = "complaints"
    HELD_OUT = "held out"
    """Rows of the corpus, for the recall of the other labels."""
    TEST = "test"
    """A random sample of the corpus's test rows, for bounds where there is no traffic."""
    MODEL_LABELLED = "model-labelled"
    """Rows of a log that stands in for the corpus. They show only that a saved model answers as it did."""
    VALIDATION = "validation"
    """Rows of the corpus that set one candidate above another where there is no traffic."""
    FILE = "file"
    """Further rows of the user's. They can stop a candidate, and never choose one."""


PRODUCTION_ROWS, COMPLAINTS, VALIDATION_ROWS = "production rows", "complaints", "validation rows"
PAIRS = "pairs"
"""Stands for a label where the rows are preferences, whose recall is the share of pairs in the right order."""


@dataclass(frozen=True, eq=False)
class Answers:
    """One model's answers to one set of rows."""

    decisions: Array
    probabilities: RowsByLabels
    logits: RowsByLabels
    """Under the saved model's thresholds. Cross-fitted decisions and probabilities are under those of their folds."""

    @classmethod
    def of(cls, head: Head, logits: RowsByLabels) -> Self:
        """Decide from logits that have any thresholds applied already."""
        decisions, probabilities = head.decide(logits), head.probabilities(logits)
        if decisions.ndim == 1:
            # The metrics know no head, and count a row without any probability as wrong.
            probabilities = np.where((decisions == NO_ANSWER)[:, None], 0, probabilities)
        return cls(decisions, probabilities, logits)

    def take(self, rows: RowNumbers | RowMask) -> Self:
        return type(self)(self.decisions[rows], self.probabilities[rows], self.logits[rows])


class View(NamedTuple):
    """Rows as a choice of one label. Where a row can have several, there is a view for each: without it, or with it."""

    names: tuple[str, ...]
    codes: Labels
    column: int | None = None
    """The label that it is about, where a row can have several."""

    def logits(self, logits: RowsByLabels) -> RowsByLabels:
        """Return one column for each of its names."""
        return logits if self.column is None else logits[:, [self.column]] * np.array([-0.5, 0.5])


@dataclass(frozen=True, eq=False)
class EvalSet:
    """Labelled rows that models are compared on."""

    name: str
    kind: Kind
    task: Task
    groups: Array
    """Equal for near-copies, which count as one row of evidence."""
    texts: Texts | None = None
    tokens: Tokens | None = None
    """Both are left out where the answers are at hand already."""
    importance: RowWeights | None = None
    """For rows whose mix of labels is not the corpus's: the weights that restore it."""
    part_of: "tuple[EvalSet, RowNumbers] | None" = None
    """Another set that has all of these rows, and their places in it. A model need not be run on them twice."""

    @classmethod
    def of(cls, name: str, kind: Kind, task: Task, groups: Array, rows: Rows) -> Self:
        return cls(name, kind, task, groups, rows.texts, rows.tokens)

    def __len__(self) -> int:
        """Count the records, so a pair counts once."""
        return len(self.task) // self.task.width

    @cached_property
    def weights(self) -> RowWeights:
        """Each group of near-copies weighs 1 in all."""
        _, numbers, sizes = np.unique(self.groups, return_inverse=True, return_counts=True)
        return np.asarray(1 / sizes[numbers])

    @property
    def distinct(self) -> int:
        return len(np.unique(self.groups))

    @cached_property
    def views(self) -> list[View]:
        task = self.task
        if task.loss == "pairs":
            return [View((PAIRS,), np.zeros(len(task), np.int32))]
        if task.loss == "each":
            return [View(view.names, view.codes, column) for column, view in enumerate(task.views())]
        return [View(task.names, task.targets)]

    @property
    def rows(self) -> Rows:
        """What a model is run on."""
        texts, tokens = self.texts, self.tokens
        assert texts is not None and tokens is not None
        return self.task.attached(Rows(tokens, lambda: texts))

    def records(self) -> list[Record]:
        return self.task.records(self.rows.texts)

    def take(self, rows: RowNumbers) -> Self:
        texts = None if self.texts is None else self.texts.take(rows)
        tokens = None if self.tokens is None else self.tokens.take(rows)
        return type(self)(self.name, self.kind, self.task.take(rows), self.groups[rows], texts, tokens)

    def answered_by(self, model: Model) -> Answers:
        return Answers.of(model.head, model.logits(self.rows))

    def is_right(self, answers: Answers, view: View | None = None) -> RowMask:
        """Return whether each row is decided rightly: wholly, or as far as one view sees it."""
        if view is None or view.column is None:
            return self.task.is_right(answers.decisions)
        return self.task.says(answers.decisions, view.column) == self.task.has(view.column)

    def figures(self, label: str, answers: Answers, live: Answers | None = None) -> Figures:
        """Return every metric, with its resamples. `live` gives the rates that some metrics hold equal."""
        if (key := (label, answers, live)) not in self._figures:
            scored = ScoredSet(
                self.name, self.task, self.task.names.index(label), self._resampler, np.arange(len(self.task))
            )
            self._figures[key] = scored.scored(answers.probabilities, live.probabilities if live else None).figures()
        return self._figures[key]

    @cached_property
    def _figures(self) -> dict[tuple[str, Answers, Answers | None], Figures]:
        return {}

    @cached_property
    def _resampler(self) -> Resampler:
        return Resampler(self.groups)


Run = Mapping[EvalSet, Answers]
"""A model's answers to every set. Those to rows that taught it are cross-fitted, but for the complaints."""


@dataclass(frozen=True, eq=False)
class CandidateModel:
    """A model to be judged, or the live model."""

    name: str
    model: str
    """Its id."""
    head: Head
    runs: Sequence[Run]
    """The first is of the model that would be saved. Any others are of the same remedy under other seeds."""
    term_tests: Sequence[Check] = ()
    """Whether each spurious term still moves it, or still gives the label away in its training rows."""
    objections: Sequence[Check] = ()
    """Other tests that it must pass, such as that it overrides no verdict."""
    cost: tuple[float, ...] = ()
    """What it asks of the user beyond a new model, such as lost training rows. Less wins among equals."""
    has_learned: bool = False
    """Whether the production rows that judge it have also changed its weights."""
    promise: float = 1.0
    """How likely it is to win, beside the others. They share the allowance for luck in that proportion."""
    has_learned_the_corpus: bool = False
    """Whether it was fitted on the corpus's held-out rows too, which then show nothing about it."""
    review: ReviewedSample | None = None
    """Its evidence of a gain, in place of labelled production rows."""

    @property
    def saved(self) -> Run:
        return self.runs[0]


def without_the_corpus(sets: Sequence[EvalSet]) -> list[EvalSet]:
    """Return the user's own rows."""
    return [rows for rows in sets if rows.kind in (Kind.PRODUCTION, Kind.COMPLAINTS, Kind.FILE)]


def of_kind(sets: Sequence[EvalSet], *kinds: Kind) -> EvalSet | None:
    """Return the first set that has rows, of the first of those kinds that has one."""
    return next((rows for kind in kinds for rows in sets if rows.kind == kind and len(rows)), None)
