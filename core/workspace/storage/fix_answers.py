"""What a fix answered to the production rows, each by a model that had not seen it.

The saved model has learned those rows, so only these answers can set a later model beside it there.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields
from pathlib import Path

import msgspec
import numpy as np

from despur.core.arrays import Array
from despur.core.errors import Unusable
from despur.core.models.model import NEVER
from despur.core.proof.evidence import Answers
from despur.core.repair.fix.records import ChangedRows

from .added_rows import PRIVATE, private_folder
from .disk import as_record, digest, read_arrays, write_arrays


@dataclass(frozen=True)
class FixAnswers:
    """The answers, and the examples that quote production rows."""

    keys: list[str]
    """Of each record's texts."""
    answers: Answers
    changes: ChangedRows = field(default_factory=ChangedRows)

    def in_place_of(self, answers: Answers, keys: Sequence[str]) -> Answers:
        """Return the saved model's `answers` to records with those keys, cross-fitted where it learned the record."""
        places = {key: place for place, key in enumerate(self.keys)}
        known = np.array([(at, places[key]) for at, key in enumerate(keys) if key in places], np.int64).reshape(-1, 2)
        width = len(answers.decisions) // max(len(keys), 1)
        ours, theirs = ((column[:, None] * width + np.arange(width)).ravel() for column in known.T)
        arrays = {part.name: getattr(answers, part.name).copy() for part in fields(Answers)}
        for name, array in arrays.items():
            array[ours] = _padded(getattr(self.answers, name)[theirs], array, NEVER if name == "logits" else 0)
        return Answers(**arrays)


def _padded(stored: Array, like: Array, value: float) -> Array:
    """Give stored scores a column for each label that has been added since."""
    if stored.ndim == 1:
        return stored
    missing = max(like.shape[1] - stored.shape[1], 0)
    return np.pad(stored, ((0, 0), (0, missing)), constant_values=value)[:, : like.shape[1]]


def keep_fix_answers(workspace: Path, model: str, kept: FixAnswers) -> str:
    """Store them where git does not look, and return their name."""
    name = digest(model, kept.keys, kept.answers.decisions.tolist(), msgspec.to_builtins(kept.changes))
    facts = {"keys": kept.keys, "changes": msgspec.to_builtins(kept.changes)}
    write_arrays(private_folder(workspace) / f"{name}.safetensors", vars(kept.answers), facts)
    return name


def read_fix_answers(workspace: Path, name: str) -> FixAnswers | None:
    """Return None where this copy of the workspace lacks them."""
    with suppress(Unusable):
        arrays, facts = read_arrays(workspace / PRIVATE / f"{Path(name).name}.safetensors")
        return FixAnswers(facts["keys"], Answers(**arrays), as_record(facts["changes"], ChangedRows))
    return None
