"""A task owns all that depends on the kind of label. Its plainest case is one label a row."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np

from despur.core.arrays import Array, ByLabel, Labels, Offsets, RowMask, RowNumbers, RowWeights, TokenIds
from despur.core.files.cells import label_key

from .association import upper_tails, z_score
from .counts import Counts, count_terms
from .labels import label_number
from .rows import Rows
from .texts import Texts
from .tokens import Tokens

Record = tuple[str, ...]
"""A row as it is stored: its texts, and then its label, which is empty where it has none."""
NO_ANSWER = -1
"""The prediction of a model that named no label."""
UNANSWERED = "(no answer)"
"""How `NO_ANSWER` is shown."""
ALL = slice(None)
RowSelection = RowNumbers | slice
"""Some rows by their numbers, or `ALL`."""
Loss = Literal["one", "each", "pairs"]
"""A model picks one label, says yes or no to each, or scores one answer of a pair above the other."""


@dataclass(frozen=True, eq=False)
class Task(ABC):
    """The labels of some rows. A label is its place in `names`, and a prediction is what a model's head gives."""

    names: tuple[str, ...]
    """All labels: the classes, and then any that only test rows have."""
    classes: tuple[str, ...]
    """The labels that a model can predict."""
    loss: ClassVar[Loss] = "one"
    width: ClassVar[int] = 1
    """How many neighbouring rows make one record of the input."""

    @abstractmethod
    def take(self, rows: RowNumbers) -> Self:
        """Return the task of some of the rows."""

    @property
    @abstractmethod
    def targets(self) -> Array:
        """What a model is trained toward, by row."""

    @property
    @abstractmethod
    def strata(self) -> Array:
        """A small number for each row, equal where the targets are. A split or a control keeps their shares."""

    @abstractmethod
    def units(self, groups: Array | None) -> Array:
        """Return a number for each row, equal where rows must stay on one side of a split, as `groups` must."""

    @abstractmethod
    def has(self, label: int, rows: RowSelection = ALL) -> RowMask:
        """Return whether each of the rows has the label."""

    @abstractmethod
    def sizes(self, rows: RowSelection = ALL, weights: RowWeights | None = None) -> ByLabel:
        """Return how many of the rows have each class. `weights` is aligned with `rows`."""

    @abstractmethod
    def spelled(self, rows: RowSelection = ALL) -> list[str]:
        """Return each row's target as a person reads it."""

    @abstractmethod
    def count_terms(
        self, terms: TokenIds, size: int, offsets: Offsets, rows: RowNumbers, groups: Array | None = None
    ) -> Counts:
        """Count `size` terms by class in the rows. `terms` has each token's term; `groups` is aligned with `rows`."""

    def leans(self, counts: Array, totals: Any, priors: ByLabel) -> Array:
        """Return the z-scores of counts (terms × classes) against the priors. `totals` has each term's rows."""
        return z_score(counts, np.asarray(totals)[..., None], priors)

    def tails(self, counts: Array, totals: Any, priors: ByLabel) -> Array:
        """Return the p-values of counts (terms × classes): the exact chance of each count or a larger one."""
        return upper_tails(counts, np.asarray(totals)[..., None], priors)

    @abstractmethod
    def says(self, predictions: Array, label: int) -> RowMask:
        """Return whether each prediction names the label."""

    @abstractmethod
    def is_right(self, predictions: Array, rows: RowSelection = ALL) -> RowMask:
        """Return whether each prediction is right. `predictions` is aligned with `rows`.

        Every metric follows from this, `has` and `says`.
        """

    @abstractmethod
    def moved(self, before: Array, after: Array) -> RowMask:
        """Return whether each row's prediction changed."""

    @abstractmethod
    def cells(self, predictions: Array, rows: RowSelection = ALL) -> Array:
        """Return each row's place in the flattened confusion matrix of names × classes."""

    @abstractmethod
    def relabelled(self, rows: RowNumbers, label: int) -> Self:
        """Return the task with those rows given that label."""

    @abstractmethod
    def numbered_as(self, classes: Sequence[str]) -> Self:
        """Return the task with those classes, paired with its labels by name."""

    @abstractmethod
    def views(self) -> list["SingleLabel"]:
        """Return the same rows as tasks of one label a row: one for all classes, or one for each."""

    @abstractmethod
    def named(self, prediction: int) -> str:
        """Return a prediction as a person reads it."""

    @abstractmethod
    def followed_by(self, other: Self) -> Self:
        """Return the task of these rows and then the other's. Both must number their labels alike."""

    @abstractmethod
    def of_records(self, records: Sequence[Record], fields: Sequence[str]) -> tuple[Texts, Self]:
        """Return the texts of stored records, and their task with the labels numbered as here."""

    def records(self, texts: Texts) -> list[Record]:
        """Return these rows as they are stored, given their texts."""
        return list(zip(*texts.columns(), self.spelled(), strict=True))

    def spelling(self, typed: str) -> str:
        """Return a label that a user typed, as a record stores it."""
        return self.classes[label_number(self.classes, typed)]

    def saying(self, label: int) -> int:
        """Return the prediction that names just that label."""
        return label

    def partners(self, rows: RowNumbers) -> RowNumbers:
        """Return, for each row, the one that it is compared with and shares its fate. That may be itself."""
        return rows

    def telling(self, rows: RowNumbers) -> RowNumbers:
        """Return the rows that are evidence of a term's label, given all the rows that hold the term."""
        return rows

    def shuffled(self, rows: RowNumbers, rng: np.random.Generator) -> RowNumbers:
        """Return the rows in random order, with those of one record kept together."""
        return rng.permutation(rows if self.width == 1 else rows.reshape(-1, self.width)).ravel()

    def attached(self, rows: Rows) -> Rows:
        """Return the rows with whatever a model needs beside each."""
        return rows

    def by_record(self, tokens: Tokens) -> Tokens:
        """Return the tokens with the rows of each record joined into one."""
        return replace(tokens, offsets=tokens.offsets[:: self.width].copy()) if self.width > 1 else tokens

    def __len__(self) -> int:
        return len(self.targets)


@dataclass(frozen=True, eq=False)
class SingleLabel(Task):
    """A binary or multi-class task: each row has exactly one label."""

    codes: Labels
    """Each row's label, by its place in `names`."""

    @classmethod
    def of(cls, codes: Labels, names: Sequence[str]) -> Self:
        """Build a task in which every label is a class."""
        return cls(tuple(names), tuple(names), codes)

    def take(self, rows: RowNumbers) -> Self:
        """Return the task of some of the rows."""
        return replace(self, codes=self.codes[rows])

    def followed_by(self, other: Self) -> Self:
        """Return the labels of these rows and then the other's."""
        return replace(self, codes=np.append(self.codes, other.codes))

    def of_records(self, records: Sequence[Record], fields: Sequence[str]) -> tuple[Texts, Self]:
        """Return the texts and the task of stored records. Raises if one has an unknown label."""
        numbers = {label: label_number(self.names, label) for label in {record[-1] for record in records}}
        codes = np.array([numbers[record[-1]] for record in records], np.int32)
        return record_texts(records, fields), replace(self, codes=codes)

    @property
    def targets(self) -> Array:
        """Each row's label."""
        return self.codes

    @property
    def strata(self) -> Array:
        """Each row's label."""
        return self.codes

    def units(self, groups: Array | None) -> Array:
        """Return the groups, or a number of its own for each row."""
        return np.arange(len(self)) if groups is None else groups

    def has(self, label: int, rows: RowSelection = ALL) -> RowMask:
        """Return whether each row's label is that one."""
        return self.codes[rows] == label

    def sizes(self, rows: RowSelection = ALL, weights: RowWeights | None = None) -> ByLabel:
        """Return how many of the rows have each class. A label that is no class is not counted."""
        return np.bincount(self.codes[rows], weights, len(self.classes))[: len(self.classes)]

    def spelled(self, rows: RowSelection = ALL) -> list[str]:
        """Return the name of each row's label."""
        return [self.names[code] for code in self.codes[rows].tolist()]

    def count_terms(
        self, terms: TokenIds, size: int, offsets: Offsets, rows: RowNumbers, groups: Array | None = None
    ) -> Counts:
        """Count the terms of each row under the row's label."""
        return count_terms(terms, size, offsets, rows, self.codes[rows], len(self.classes), groups)

    def views(self) -> list["SingleLabel"]:
        """Return just this task, which has one label a row already."""
        return [self]

    def named(self, prediction: int) -> str:
        """Return the name of the predicted label, or `UNANSWERED` for `NO_ANSWER`."""
        return (*self.names, UNANSWERED)[prediction]

    def says(self, predictions: Array, label: int) -> RowMask:
        """Return whether each prediction is that label."""
        return predictions == label

    def is_right(self, predictions: Array, rows: RowSelection = ALL) -> RowMask:
        """Return whether each prediction is its row's label."""
        return predictions == self.codes[rows]

    def moved(self, before: Array, after: Array) -> RowMask:
        """Return whether each row's predicted label changed."""
        return before != after

    def cells(self, predictions: Array, rows: RowSelection = ALL) -> Array:
        """Return each row's place in the flattened matrix of true labels × predicted classes."""
        return self.codes[rows] * len(self.classes) + predictions

    def relabelled(self, rows: RowNumbers, label: int) -> Self:
        """Return a copy in which those rows have that label."""
        codes = self.codes.copy()
        codes[rows] = label
        return replace(self, codes=codes)

    def numbered_as(self, classes: Sequence[str]) -> Self:
        """Return the task with those classes, paired by name. The labels that they lack come last."""
        keys = set(map(label_key, classes))
        names = (*classes, *(name for name in self.names if label_key(name) not in keys))
        table = np.array([label_number(names, name) for name in self.names], np.int32)
        return replace(self, names=names, classes=tuple(classes), codes=table[self.codes])


def record_texts(records: Sequence[Record], fields: Sequence[str]) -> Texts:
    """Return the texts of stored records, without their labels."""
    return Texts.of((cell for record in records for cell in record[:-1]), fields)
