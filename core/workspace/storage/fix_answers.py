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
from despur.core.models.model import MISSING_LABEL_LOGIT
from despur.core.proof.evidence import Answers
from despur.core.repair.fix.records import ChangedRows

from .added_rows import PRIVATE_FOLDER, private_folder
from .disk import as_record, digest, read_arrays, write_arrays


@dataclass(frozen=True)
class FixAnswers:
    """A fix's cross-fitted answers to the production rows, and the examples that quote those rows."""

    keys: list[str]
    """The `row_key` of each record, in the order of the answers."""
    answers: Answers
    changes: ChangedRows = field(default_factory=ChangedRows)

    def in_place_of(self, answers: Answers, keys: Sequence[str]) -> Answers:
        """Return the saved model's `answers` to records with those keys, cross-fitted where it learned the record."""
        stored_number = {key: number for number, key in enumerate(self.keys)}
        learned = [number for number, key in enumerate(keys) if key in stored_number]
        rows_per_record = len(answers.decisions) // max(len(keys), 1)
        rows = _rows_of_records(learned, rows_per_record)
        stored_rows = _rows_of_records([stored_number[keys[number]] for number in learned], rows_per_record)

        arrays = {part.name: getattr(answers, part.name).copy() for part in fields(Answers)}
        for name, array in arrays.items():
            stored = getattr(self.answers, name)[stored_rows]
            array[rows] = _with_columns_like(stored, array, fill=MISSING_LABEL_LOGIT if name == "logits" else 0)
        return Answers(**arrays)


def _rows_of_records(records: Sequence[int], rows_per_record: int) -> Array:
    """Return the numbers of the rows that make up those records. A pair of answers is one record of two rows."""
    first_rows = np.array(records, np.int64) * rows_per_record
    return (first_rows[:, None] + np.arange(rows_per_record)).ravel()


def _with_columns_like(stored: Array, like: Array, fill: float) -> Array:
    """Give stored scores (rows × labels) as many columns as `like`. A label that was added since gets `fill`."""
    if stored.ndim == 1:
        return stored
    label_count = like.shape[1]
    missing = max(label_count - stored.shape[1], 0)
    return np.pad(stored, ((0, 0), (0, missing)), constant_values=fill)[:, :label_count]


def keep_fix_answers(workspace: Path, model: str, fix_answers: FixAnswers) -> str:
    """Store the answers of a model where git does not look, and return the name that they are found by."""
    changes = msgspec.to_builtins(fix_answers.changes)
    name = digest(model, fix_answers.keys, fix_answers.answers.decisions.tolist(), changes)
    facts = {"keys": fix_answers.keys, "changes": changes}
    write_arrays(private_folder(workspace) / f"{name}.safetensors", vars(fix_answers.answers), facts)
    return name


def read_fix_answers(workspace: Path, name: str) -> FixAnswers | None:
    """Return the stored answers of that name, or None where this copy of the workspace lacks them."""
    with suppress(Unusable):
        arrays, facts = read_arrays(workspace / PRIVATE_FOLDER / f"{Path(name).name}.safetensors")
        return FixAnswers(facts["keys"], Answers(**arrays), as_record(facts["changes"], ChangedRows))
    return None
