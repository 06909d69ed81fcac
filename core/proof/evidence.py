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
from .review.sample import ReviewedSample


class Kind(StrEnum):
    """What a set of rows is evidence of."""

    PRODUCTION = "production"
    """A random sample of traffic. It shows the gain, and the recall of each label that it has enough of."""
    COMPLAINTS = "complaints"
    """Rows that the user reported. They are no random sample of anything."""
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


# The names of sets, as results give them.
PRODUCTION_ROWS = "production rows"
COMPLAINTS = "complaints"
VALIDATION_ROWS = "validation rows"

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
        decisions = head.decide(logits)
        probabilities = head.probabilities(logits)
        if decisions.ndim == 1:
            # The metrics know no head, and count a row without any probability as wrong.
            is_unanswered = decisions == NO_ANSWER
            probabilities = np.where(is_unanswered[:, None], 0, probabilities)
        return cls(decisions, probabilities, logits)

    def take(self, rows: RowNumbers | RowMask) -> Self:
        """Return the answers to some of the rows."""
        return type(self)(self.decisions[rows], self.probabilities[rows], self.logits[rows])


class View(NamedTuple):
    """Rows as a choice of one label. Where a row can have several, there is a view for each: without it, or with it."""

    names: tuple[str, ...]
    codes: Labels
    column: int | None = None
    """The label that it is about, where a row can have several."""

    def logits(self, logits: RowsByLabels) -> RowsByLabels:
        """Return a model's logits as this view sees them: rows × the view's names."""
        if self.column is None:
            return logits
        return logits[:, [self.column]] * np.array([-0.5, 0.5])


@dataclass(frozen=True, eq=False)
class EvalSet:
    """Labelled rows that models are compared on."""

    name: str
    kind: Kind
    task: Task
    groups: Array
    """A number for each row. It is equal for near-copies, which count as one row of evidence."""
    texts: Texts | None = None
    tokens: Tokens | None = None
    """The texts and the tokens are left out where the answers are at hand already."""
    importance: RowWeights | None = None
    """For rows whose mix of labels is not the corpus's: the weights that restore it."""
    part_of: "tuple[EvalSet, RowNumbers] | None" = None
    """Another set that has all of these rows, and their places in it. A model need not be run on them twice."""

    @classmethod
    def of(cls, name: str, kind: Kind, task: Task, groups: Array, rows: Rows) -> Self:
        """Make a set of rows that models can be run on."""
        return cls(name, kind, task, groups, rows.texts, rows.tokens)

    def __len__(self) -> int:
        """Count the records, so a pair counts once."""
        return len(self.task) // self.task.width

    @cached_property
    def weights(self) -> RowWeights:
        """A weight for each row, such that each group of near-copies weighs 1 in all."""
        _, group_numbers, group_sizes = np.unique(self.groups, return_inverse=True, return_counts=True)
        return np.asarray(1 / group_sizes[group_numbers])

    def sums_by_group(self, values: Array) -> Array:
        """Sum a value for each row over each group of near-copies."""
        _, group_numbers = np.unique(self.groups, return_inverse=True)
        return np.bincount(group_numbers, values)

    @property
    def distinct(self) -> int:
        """How many rows there are, with each group of near-copies as one."""
        return len(np.unique(self.groups))

    @cached_property
    def views(self) -> list[View]:
        """The rows as choices of one label. There is one view, unless a row can have several labels."""
        task = self.task
        if task.loss == "pairs":
            return [View((PAIRS,), np.zeros(len(task), np.int32))]
        if task.loss == "each":
            return [View(view.names, view.codes, column) for column, view in enumerate(task.views())]
        return [View(task.names, task.targets)]

    @property
    def rows(self) -> Rows:
        """The rows, as a model is run on them."""
        texts, tokens = self.texts, self.tokens
        assert texts is not None and tokens is not None
        return self.task.attached(Rows(tokens, lambda: texts))

    def records(self) -> list[Record]:
        """Return the rows as they are stored: their texts, and then their label."""
        return self.task.records(self.rows.texts)

    def take(self, rows: RowNumbers) -> Self:
        """Return a set of some of the rows. It has no `importance`, and is `part_of` nothing."""
        texts = None if self.texts is None else self.texts.take(rows)
        tokens = None if self.tokens is None else self.tokens.take(rows)
        return type(self)(self.name, self.kind, self.task.take(rows), self.groups[rows], texts, tokens)

    def answered_by(self, model: Model) -> Answers:
        """Run a model on the rows."""
        return Answers.of(model.head, model.logits(self.rows))

    def is_right(self, answers: Answers, view: View | None = None) -> RowMask:
        """Return whether each row is decided rightly: wholly, or as far as one view sees it."""
        if view is None or view.column is None:
            return self.task.is_right(answers.decisions)
        return self.task.says(answers.decisions, view.column) == self.task.has(view.column)

    def figures(self, label: str, answers: Answers, live: Answers | None = None) -> Figures:
        """Return every metric, with its resamples. `live` gives the rates that some metrics hold equal."""
        key = (label, answers, live)
        if key not in self._figures_cache:
            positive = self.task.names.index(label)
            scored_set = ScoredSet(self.name, self.task, positive, self._resampler, np.arange(len(self.task)))
            reference = live.probabilities if live else None
            self._figures_cache[key] = scored_set.scored(answers.probabilities, reference).figures()
        return self._figures_cache[key]

    @cached_property
    def _figures_cache(self) -> dict[tuple[str, Answers, Answers | None], Figures]:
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
    """The id of the model."""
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
        """The answers of the model that would be saved."""
        return self.runs[0]


def without_the_corpus(sets: Sequence[EvalSet]) -> list[EvalSet]:
    """Return the sets of the user's own rows, and none that is taken from the corpus."""
    return [rows for rows in sets if rows.kind in (Kind.PRODUCTION, Kind.COMPLAINTS, Kind.FILE)]


def of_kind(sets: Sequence[EvalSet], *kinds: Kind) -> EvalSet | None:
    """Return a set of one of those kinds that is not empty, or None. An earlier kind is preferred."""
    for kind in kinds:
        for rows in sets:
            if rows.kind == kind and len(rows):
                return rows
    return None
