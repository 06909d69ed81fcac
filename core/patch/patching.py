"""Tunes the patches of all folds, and makes each one's choices without the rows that it will be judged on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ..arrays import Array, RowNumbers, RowsByLabels
from ..corpus.corpus import Corpus
from ..corpus.rows import Rows
from ..corpus.task import Task
from ..features.edits import Edit
from ..metrics.bootstrap import difference
from ..metrics.figures import plain_auc
from ..metrics.scored_sets import ScoredSet
from ..models.model import Model
from ..models.tops import States, Top
from ..progress import Progress, silent
from ..proof.held_out import free_rows
from .counterfactuals import Counterfactuals
from .lessons import Lesson, some_records
from .taught import Taught, sides_of

# A patch is scaled down while it costs the corpus's validation rows more AUC than the first of these, and further while
# that loses less than the second on the user's rows.
_STRENGTHS, _MOST_COST, _LEAST_LOSS = (1.0, 0.75, 0.5), 0.025, 0.015
# On fewer records, luck moves the AUC by several times that cost. The rule still holds the patch to the test rows.
_LEAST_RECORDS = 30
VALIDATION_ROWS = 600


@dataclass(frozen=True, eq=False)
class Patched:
    top: Top
    patch: Array
    held_out: RowsByLabels
    """For each taught row, the logits of a patch that saw neither it nor a near-copy."""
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

    def tuned(self, taught: Taught, positive: int, progress: Progress = silent, is_balanced: bool = True) -> Patched:
        progress("Step 1 of 3: running the model on rows to learn from", None)
        lesson = Lesson(self.model, self.top, self._corpus, taught, self.edits, positive, is_balanced)
        patches = self.top.tuned(lesson.states, lesson.parts, partial(progress, "Step 2 of 3: tuning the patch"))
        # Where ending a reliance is the whole goal, half a patch is of no use.
        among = taught.without_copies(self._corpus, self._validation) if len(taught) else self._validation[:0]
        patches = patches.reshape(lesson.variants, -1, *patches.shape[1:])
        strongest = self._affordable(patches[:, -1], among)
        scored = np.stack(
            [self._held_out(lesson.states[lesson.taught_rows], patches * it, taught) for it in _STRENGTHS]
        )
        # Every fold gets the strength of the patch that is saved. At another, its answers would be of another model.
        strength, variant = self._choice(taught, scored, strongest, positive)
        patch = patches[variant, -1] * _STRENGTHS[strength]
        return Patched(self.top, patch, scored[strength, variant], self.model.edits)

    @cached_property
    def _validation(self) -> RowNumbers:
        return some_records(
            self.model, self._corpus, free_rows(self._corpus, self._corpus.validation, self._terms), VALIDATION_ROWS
        )

    def _affordable(self, patches: Array, among: RowNumbers) -> Array:
        """For each patch, the place among the strengths of the greatest that the corpus allows."""
        places, task, head = np.zeros(len(patches), int), self._corpus.task.take(among), self.top.head
        if len(among) < _LEAST_RECORDS * task.width:
            return places
        states, costly = self.top.states(self.model.prepare(self._corpus.rows.take(among))), np.arange(len(patches))

        def areas(scaled: Array | None) -> Array:
            each = against_rivals(self.top.logits(states, scaled), task)
            return np.array([plain_auc(task, head.probabilities(logits)) for logits in each])

        [before] = areas(None)
        for strength in _STRENGTHS[:-1]:
            costly = costly[before - areas(patches[costly] * strength) > _MOST_COST] if len(costly) else costly
            places[costly] += 1
        return places

    def _held_out(self, states: States, patches: Array, taught: Taught) -> Array:
        """Variants × rows × labels."""
        found = np.empty((len(patches), len(taught), len(self.model.classes)))
        for fold in np.unique(taught.folds).tolist():
            found[:, taught.folds == fold] = self.top.logits(
                states[np.flatnonzero(taught.folds == fold)], patches[:, fold]
            )
        return against_rivals(found, taught.task)

    def _choice(self, taught: Taught, scored: Array, strongest: Array, positive: int) -> tuple[int, int]:
        """The strength and the variant, by the cross-fitted logits. `scored` is strengths × variants × rows × labels.

        The terms are held steady unless the rows show that this does harm, as it does where a term matters.
        """
        chances = self.top.head.probabilities
        production, strengths = np.flatnonzero(~taught.is_complaint), strongest.tolist()
        task = taught.task.take(production)
        if all(sides_of(task, task.names[positive])) and not taught.complaints:
            for variant, first in enumerate(strengths):
                areas = np.array([plain_auc(task, chances(logits[production])) for logits in scored[first:, variant]])
                strengths[variant] += int(np.flatnonzero(areas > areas.max() - _LEAST_LOSS)[-1])
        if len(strengths) == 1 or not len(taught):
            return strengths[0], 0
        rows = ScoredSet.of("", taught.task, positive, taught.groups, np.arange(len(taught)))
        steady, free = (rows.scored(chances(scored[at, variant])).merit() for variant, at in enumerate(strengths))
        variant = int((gap := difference([free], [steady], 1.0)) is not None and gap.interval[0] > 0)
        return strengths[variant], variant


def against_rivals(logits: Array, task: Task | None) -> Array:
    """Patches × rows × labels."""
    return logits if task is None or task.width == 1 else logits - logits[:, task.partners(np.arange(len(task)))]
