"""A remedy that `fix` tries: new weights, or the live model's own, before any threshold is chosen."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from despur.core.arrays import RowsByLabels
from despur.core.corpus.task import Record
from despur.core.models.model import Model
from despur.core.repair.remedies.registry import ADD, PATCH, THRESHOLD
from despur.core.repair.trial.recipes import Recipe

BLENDS = {PATCH: "patch-blend", ADD: "add-blend"}
"""The names of the remedies whose weights are part of the way from the live model's to those of another remedy."""
# A model that has learned something wins far more often than a threshold alone.
_PROMISES = {THRESHOLD: 1.0, PATCH: 4.0, ADD: 4.0}
_PROMISE_OF_A_BLEND = 2.0
# Added rows are repeated up to this share of the corpus, or a few would be lost among many.
_ADDED_SHARE, _MOST_REPEATS = 0.1, 10


@dataclass(frozen=True, eq=False)
class RepairedModel:
    """A model without thresholds, with its logits for the production rows that taught it."""

    name: str
    weights: str
    """The model's id."""
    recipe: Recipe
    model: Model
    held_out: RowsByLabels
    """For each production row, the logits of a model that had not learned from it."""
    shifts: tuple[float, ...] = ()
    """The thresholds of the model that it builds on, which it was tuned under."""
    extent: str = ""
    """Which weights a patch has tuned, in words."""
    is_steered: bool = False
    """Whether a review has set its thresholds. They then move only to keep a claim, and not for a gain."""

    @property
    def share(self) -> float:
        """How far its weights are from the live model's toward the new ones."""
        return self.recipe.blend.share if self.recipe.blend else 1.0

    @property
    def promise(self) -> float:
        return _PROMISES.get(self.name, _PROMISE_OF_A_BLEND)


def repeated(records: Sequence[Record], corpus_rows: int) -> tuple[Record, ...]:
    """Return the rows to append to a corpus of that size."""
    return tuple(records) * int(np.clip(_ADDED_SHARE * corpus_rows // max(len(records), 1), 1, _MOST_REPEATS))
