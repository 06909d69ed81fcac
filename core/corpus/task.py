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
NO_ANSWER, UNANSWERED = -1, "(no answer)"
"""The prediction of a model that named no label, and how it is shown."""
ALL = slice(None)
Among = RowNumbers | slice
Loss = Literal["one", "each", "pairs"]
"""A model picks one label, says yes or no to each, or scores one answer of a pair above the other."""


@dataclass(frozen=True, eq=False)
class Task(ABC):
    """The labels of some rows. A label is its place in `names`, and a prediction is what a model's head gives."""

    names: tuple[str, ...]
    """The labels that have training rows come first."""
    classes: tuple[str, ...]
    """Those that have."""
    loss: ClassVar[Loss] = "one"
    width: ClassVar[int] = 1
    """How many neighbouring rows make one record of the input."""

    @abstractmethod
    def take(self, rows: RowNumbers) -> Self: ...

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
        """A number for each row, which is equal where rows must stay on one side of a split, as `groups` must."""

    @abstractmethod
    def has(self, label: int, rows: Among = ALL) -> RowMask: ...

    @abstractmethod
    def sizes(self, rows: Among = ALL, weights: RowWeights | None = None) -> ByLabel:
        """How many of the rows have each class. `weights` is aligned with `rows`."""

    @abstractmethod
    def spelled(self, rows: Among = ALL) -> list[str]:
        """Each row's target as a person reads it."""

    @abstractmethod
    def count_terms(
        self, terms: TokenIds, size: int, offsets: Offsets, rows: RowNumbers, groups: Array | None = None
    ) -> Counts:
        """Terms × classes. `groups` is aligned with `rows`."""

    def leans(self, counts: Array, totals: Any, priors: ByLabel) -> Array:
        """Terms × classes: by how many standard deviations each count, among so many rows, is above chance."""
        return z_score(counts, np.asarray(totals)[..., None], priors)

    def tails(self, counts: Array, totals: Any, priors: ByLabel) -> Array:
        """The test of association: the exact chance of each count or a larger one."""
        return upper_tails(counts, np.asarray(totals)[..., None], priors)

    @abstractmethod
    def says(self, predictions: Array, label: int) -> RowMask: ...

    @abstractmethod
    def is_right(self, predictions: Array, rows: Among = ALL) -> RowMask:
        """`predictions` is aligned with `rows`. Every metric follows from this, `has` and `says`."""

    @abstractmethod
    def moved(self, before: Array, after: Array) -> RowMask: ...

    @abstractmethod
    def cells(self, predictions: Array, rows: Among = ALL) -> Array:
        """Each row's place in the flattened confusion matrix of names × classes."""

    @abstractmethod
    def relabelled(self, rows: RowNumbers, label: int) -> Self: ...

    @abstractmethod
    def numbered_as(self, classes: Sequence[str]) -> Self:
        """With those classes, paired by name. The labels that they lack come last."""

    @abstractmethod
    def views(self) -> list["SingleLabel"]:
        """The same rows as tasks of one label a row: one for all classes, or one for each."""

    @abstractmethod
    def named(self, prediction: int) -> str: ...

    @abstractmethod
    def followed_by(self, other: Self) -> Self: ...

    @abstractmethod
    def of_records(self, records: Sequence[Record], fields: Sequence[str]) -> tuple[Texts, Self]:
        """Other rows with the labels of this task."""

    def records(self, texts: Texts) -> list[Record]:
        return list(zip(*texts.columns(), self.spelled(), strict=True))

    def spelling(self, typed: str) -> str:
        """The label of a record, from the way that a user typed it."""
        return self.classes[label_number(self.classes, typed)]

    def saying(self, label: int) -> int:
        """The prediction of just that label."""
        return label

    def partners(self, rows: RowNumbers) -> RowNumbers:
        """For each row, the one that it is compared with and shares its fate. That may be itself."""
        return rows

    def telling(self, rows: RowNumbers) -> RowNumbers:
        """Of the rows that hold a term, those that are evidence of its label."""
        return rows

    def shuffled(self, rows: RowNumbers, rng: np.random.Generator) -> RowNumbers:
        return rng.permutation(rows if self.width == 1 else rows.reshape(-1, self.width)).ravel()

    def attached(self, rows: Rows) -> Rows:
        """The rows, with whatever a model needs beside each."""
        return rows

    def by_record(self, tokens: Tokens) -> Tokens:
        return replace(tokens, offsets=tokens.offsets[:: self.width].copy()) if self.width > 1 else tokens

    def __len__(self) -> int:
        return len(self.targets)


@dataclass(frozen=True, eq=False)
class SingleLabel(Task):
    codes: Labels

    @classmethod
    def of(cls, codes: Labels, names: Sequence[str]) -> Self:
        return cls(tuple(names), tuple(names), codes)

    def take(self, rows: RowNumbers) -> Self:
        return replace(self, codes=self.codes[rows])

    def followed_by(self, other: Self) -> Self:
        return replace(self, codes=np.append(self.codes, other.codes))

    def of_records(self, records: Sequence[Record], fields: Sequence[str]) -> tuple[Texts, Self]:
        numbers = {label: label_number(self.names, label) for label in {record[-1] for record in records}}
        codes = np.array([numbers[record[-1]] for record in records], np.int32)
        return texts_of(records, fields), replace(self, codes=codes)

    @property
    def targets(self) -> Array:
        return self.codes

    @property
    def strata(self) -> Array:
        return self.codes

    def units(self, groups: Array | None) -> Array:
        return np.arange(len(self)) if groups is None else groups

    def has(self, label: int, rows: Among = ALL) -> RowMask:
        return self.codes[rows] == label

    def sizes(self, rows: Among = ALL, weights: RowWeights | None = None) -> ByLabel:
        return np.bincount(self.codes[rows], weights, len(self.classes))[: len(self.classes)]

    def spelled(self, rows: Among = ALL) -> list[str]:
        return [self.names[code] for code in self.codes[rows].tolist()]

    def count_terms(
        self, terms: TokenIds, size: int, offsets: Offsets, rows: RowNumbers, groups: Array | None = None
    ) -> Counts:
        return count_terms(terms, size, offsets, rows, self.codes[rows], len(self.classes), groups)

    def views(self) -> list["SingleLabel"]:
        return [self]

    def named(self, prediction: int) -> str:
        return (*self.names, UNANSWERED)[prediction]

    def says(self, predictions: Array, label: int) -> RowMask:
        return predictions == label

    def is_right(self, predictions: Array, rows: Among = ALL) -> RowMask:
        return predictions == self.codes[rows]

    def moved(self, before: Array, after: Array) -> RowMask:
        return before != after

    def cells(self, predictions: Array, rows: Among = ALL) -> Array:
        return self.codes[rows] * len(self.classes) + predictions

    def relabelled(self, rows: RowNumbers, label: int) -> Self:
        codes = self.codes.copy()
        codes[rows] = label
        return replace(self, codes=codes)

    def numbered_as(self, classes: Sequence[str]) -> Self:
        keys = set(map(label_key, classes))
        names = (*classes, *(name for name in self.names if label_key(name) not in keys))
        table = np.array([label_number(names, name) for name in self.names], np.int32)
        return replace(self, names=names, classes=tuple(classes), codes=table[self.codes])


def texts_of(records: Sequence[Record], fields: Sequence[str]) -> Texts:
    return Texts.of((cell for record in records for cell in record[:-1]), fields)
