"""A remedy that `fix` tries: new weights, or the live model's own, before any threshold is chosen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from despur.core.arrays import RowsByLabels
from despur.core.corpus.task import Record
from despur.core.models.heads import Head
from despur.core.models.model import Model
from despur.core.repair.remedies.registry import ADD, PATCH, THRESHOLD
from despur.core.repair.trial.recipes import Recipe

BLENDS = {PATCH: "patch-blend", ADD: "add-blend"}
"""The name of each remedy's blend, whose weights are part of the way from the live model's to the remedy's."""
# How likely each remedy is to win. A model that has learned something wins far more often than a threshold alone.
_PROMISES = {THRESHOLD: 1.0, PATCH: 4.0, ADD: 4.0}
_PROMISE_OF_A_BLEND = 2.0
# Added rows are repeated up to this share of the corpus, or a few would be lost among many.
_ADDED_SHARE = 0.1
# However few they are, each is appended at most this often.
_MOST_REPEATS = 10


@dataclass(frozen=True, eq=False)
class RepairedModel:
    """A model without thresholds, with its cross-fitted logits for the production rows."""

    name: str
    """The name of the remedy."""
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
    def starting_head(self) -> Head:
        """The model's head under `shifts`, where the search for its own thresholds starts."""
        return replace(self.model.head, shifts=self.shifts)

    @property
    def share(self) -> float:
        """How far its weights are from the live model's toward the new ones: 1, unless it is a blend."""
        return self.recipe.blend.share if self.recipe.blend else 1.0

    @property
    def promise(self) -> float:
        """How likely it is to win, beside the other remedies. They share the allowance for luck in that proportion."""
        return _PROMISES.get(self.name, _PROMISE_OF_A_BLEND)


def repeated_to_append(records: Sequence[Record], corpus_rows: int) -> tuple[Record, ...]:
    """Return the records to append to a corpus of that size, repeated if they are few beside it."""
    repeats_that_fit = _ADDED_SHARE * corpus_rows // max(len(records), 1)
    repeats = int(np.clip(repeats_that_fit, 1, _MOST_REPEATS))
    return tuple(records) * repeats
