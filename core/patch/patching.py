"""Tunes the patches of all folds, and makes each one's choices without the rows that it will be judged on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Array, RowNumbers, RowsByLabels
from ..corpus.corpus import Corpus
from ..corpus.rows import Rows
from ..corpus.task import Task
from ..features.edits import Edit
from ..features.filter import filter_of
from ..metrics.bootstrap import difference
from ..metrics.figures import plain_auc
from ..metrics.scored_sets import ScoredSet
from ..models.model import Model
from ..models.tops import States, Top
from .counterfactuals import Counterfactuals
from .lessons import Lesson, some_records
from .taught import Taught

_STRENGTHS = (1.0, 0.85, 0.7, 0.55, 0.4)
"""A patch is scaled down by these until it costs the corpus's validation rows no more than this much AUC."""
_MOST_COST = 0.02
VALIDATION_ROWS = 800


@dataclass(frozen=True, eq=False)
class Patched:
    top: Top
    patch: Array
    held_out: RowsByLabels
    """For each taught row, the logits of a patch that saw neither it nor a near-copy."""
    is_steady: bool
    strength: float
    edits: tuple[Edit, ...]

    def model(self) -> Model:
        model = self.top.patched(self.patch)
        model.edits = self.edits
        return model


class Patcher:
    def __init__(
        self, model: Model, top: Top, corpus: Corpus, terms: Sequence[str], labels: Mapping[str, Sequence[str]]
    ) -> None:
        self.model, self.top, self._corpus, self._terms = model, top, corpus, terms
        self.edits = Counterfactuals(model, corpus, terms, labels)

    def logits(self, rows: Rows, task: Task | None = None, patch: Array | None = None) -> RowsByLabels:
        """With a task, an answer is scored against its rival."""
        if not len(rows):
            return np.empty((0, len(self.model.classes)))
        found = self.top.logits(self.top.states(self.model.prepare(rows)), None if patch is None else patch[None])
        return against_rivals(found, task)[0]

    def tuned(self, taught: Taught, positive: int) -> Patched:
        lesson = Lesson(self.model, self.top, self._corpus, taught, self.edits, positive)
        patches = self.top.tuned(lesson.states, lesson.parts)
        strengths = self._strengths(patches, taught.without_copies(self._corpus, self._validation))
        patches = (patches.T * strengths).T.reshape(lesson.variants, -1, *patches.shape[1:])
        by_variant = self._held_out(lesson.states[lesson.taught_rows], patches, taught)
        folds = range(len(taught.sees))
        chosen = np.array([self._variant(taught, by_variant, taught.folds != fold, positive) for fold in folds])
        held_out = by_variant[chosen[taught.folds], np.arange(len(taught))]
        strength = float(strengths.reshape(lesson.variants, -1)[chosen[-1], -1])
        return Patched(
            self.top,
            patches[chosen[-1], -1],
            held_out,
            bool(self.edits.terms) and not chosen[-1],
            strength,
            self.model.edits,
        )

    @cached_property
    def _validation(self) -> RowNumbers:
        return some_records(
            self.model, self._corpus, free_rows(self._corpus, self._corpus.validation, self._terms), VALIDATION_ROWS
        )

    def _strengths(self, patches: Array, among: RowNumbers) -> Array:
        strengths, task, head = np.ones(len(patches), np.float32), self._corpus.task.take(among), self.top.head
        if not len(among):
            return strengths
        states, costly = self.top.states(self.model.prepare(self._corpus.rows.take(among))), np.arange(len(patches))

        def areas(scaled: Array | None) -> Array:
            each = against_rivals(self.top.logits(states, scaled), task)
            return np.array([plain_auc(task, head.probabilities(logits)) for logits in each])

        [before] = areas(None)
        for strength in _STRENGTHS[1:]:
            costly = costly[before - areas((patches[costly].T * strengths[costly]).T) > _MOST_COST]
            if not len(costly):
                break
            strengths[costly] = strength
        return strengths

    def _held_out(self, states: States, patches: Array, taught: Taught) -> Array:
        """Variants × rows × labels."""
        found = np.empty((len(patches), len(taught), len(self.model.classes)))
        for fold in np.unique(taught.folds).tolist():
            found[:, taught.folds == fold] = self.top.logits(
                states[np.flatnonzero(taught.folds == fold)], patches[:, fold]
            )
        return against_rivals(found, taught.task)

    def _variant(self, taught: Taught, by_variant: Array, among: Array, positive: int) -> int:
        """The terms are held steady unless the rows show that this does harm, as it does where a term matters."""
        if len(by_variant) == 1 or not among.any():
            return 0
        rows = ScoredSet.of("", taught.task, positive, taught.groups, np.flatnonzero(among))
        steady, free = (rows.scored(self.top.head.probabilities(logits)).merit() for logits in by_variant)
        gap = difference([free], [steady], 1.0)
        return int(gap is not None and gap.interval[0] > 0)


def free_rows(corpus: Corpus, among: RowNumbers, terms: Sequence[str]) -> RowNumbers:
    """Whole records without a term that can be edited. Those with one share the shortcut, and would defend it."""
    rows, task = corpus.rows.take(among), corpus.task.take(among)
    holds = np.zeros(len(among), bool)
    holds[filter_of(rows, terms).spans(rows).rows] = True
    return among[~(holds | holds[task.partners(np.arange(len(among)))])]


def against_rivals(logits: Array, task: Task | None) -> Array:
    """Patches × rows × labels."""
    return logits if task is None or task.width == 1 else logits - logits[:, task.partners(np.arange(len(task)))]
