"""The remedies that `fix` tries, each with its logits for rows that it has not seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from ..arrays import RowsByLabels
from ..corpus.rows import Rows
from ..corpus.task import Record, Task
from ..models.model import Model
from ..patch.patching import Patched, Patcher
from ..patch.taught import Taught
from ..remedy.registry import ADD, PATCH, THRESHOLD

# Added rows are repeated up to this share of the corpus, or a few would be lost among many.
_ADDED_SHARE, _MOST_REPEATS = 0.1, 10


@dataclass(frozen=True, eq=False)
class Remedy:
    name: str
    logits: Callable[[Rows, Task | None], RowsByLabels]
    """With a task, an answer is scored against its rival."""
    held_out: RowsByLabels
    """For each taught row, the logits of a model that had not learned from it."""
    model: Callable[[], Model]

    @property
    def promise(self) -> float:
        """A model that has learned something wins far more often than a threshold alone."""
        return 1.0 if self.name == THRESHOLD else 4.0


def as_it_is(model: Model, patcher: Patcher | None, taught: Taught) -> Remedy:
    """The original model. With a threshold of its own, it is the cheapest remedy."""
    logits = patcher.logits if patcher else partial(_logits, model)
    with model.in_full_precision():
        return Remedy(THRESHOLD, logits, logits(taught.rows, taught.task), lambda: model)


def by_patch(patcher: Patcher, patched: Patched) -> Remedy:
    return Remedy(PATCH, partial(patcher.logits, patch=patched.patch), patched.held_out, cache(patched.model))


def by_retraining(train: Callable[[Sequence[Record]], Model], taught: Taught, corpus_rows: int) -> Remedy:
    """For a model without a layer to tune. It is trained again for each fold, with the other folds' rows added."""
    records, held_out = [*taught.complaints, *taught.production], np.empty((len(taught), len(taught.task.classes)))
    for fold, sees in enumerate(taught.sees[:-1, :: taught.task.width]):
        model = train(repeated([record for record, is_seen in zip(records, sees, strict=True) if is_seen], corpus_rows))
        held_out[taught.folds == fold] = model.logits(taught.rows.take(np.flatnonzero(taught.folds == fold)))
    model = train(repeated(records, corpus_rows))
    return Remedy(ADD, partial(_logits, model), held_out, lambda: model)


def repeated(records: Sequence[Record], corpus_rows: int) -> tuple[Record, ...]:
    return tuple(records) * int(np.clip(_ADDED_SHARE * corpus_rows // max(len(records), 1), 1, _MOST_REPEATS))


def _logits(model: Model, rows: Rows, task: Task | None) -> RowsByLabels:
    return model.logits(rows)
