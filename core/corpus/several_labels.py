"""Several labels a row. A prediction is a whole number with one bit a label."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from despur.core.arrays import Array, ByLabel, Labels, Mask, Offsets, RowMask, RowNumbers, RowWeights, TokenIds
from despur.core.errors import InputError, Option
from despur.core.files.cells import is_number, label_key

from .counts import Counts
from .label_pairs import unpaired
from .labels import Categories, label_number, merge_spellings
from .task import ALL, Among, Loss, Record, SingleLabel, Task, texts_of
from .texts import Texts

MOST_LABELS, NO_LABEL = 62, "(none)"
_SEPARATOR = re.compile(r"\s*(?:[,;|]|(?<=\w)#(?=\w))\s*")


def joined(names: Sequence[str], prediction: int) -> str:
    return ", ".join(name for at, name in enumerate(names) if prediction >> at & 1) or NO_LABEL


def packed(said: Mask) -> Array:
    """From rows × labels."""
    return said.astype(np.int64) @ (1 << np.arange(said.shape[1]))


@dataclass(frozen=True, eq=False)
class SeveralLabels(Task):
    loss: ClassVar[Loss] = "each"
    matrix: Mask
    """Rows × labels."""
    rarest: Labels
    """Of each row's labels, or else the commonest of all. It stands for the row where one label must."""

    @classmethod
    def of(cls, matrix: Mask, names: Sequence[str]) -> Self:
        sizes = matrix.sum(axis=0)
        rarest = np.where(matrix.any(axis=1), np.where(matrix, sizes, np.inf).argmin(axis=1), sizes.argmax())
        return cls(tuple(names), tuple(names), matrix, rarest.astype(np.int32))

    def take(self, rows: RowNumbers) -> Self:
        return replace(self, matrix=self.matrix[rows], rarest=self.rarest[rows])

    def followed_by(self, other: Self) -> Self:
        return replace(self, matrix=np.vstack([self.matrix, other.matrix]), rarest=np.append(self.rarest, other.rarest))

    def of_records(self, records: Sequence[Record], fields: Sequence[str]) -> tuple[Texts, Self]:
        has = [[f", {name}, " in f", {record[-1]}, " for name in self.names] for record in records]
        return texts_of(records, fields), self.of(np.array(has, bool).reshape(-1, len(self.names)), self.names)

    def spelling(self, typed: str) -> str:
        if label_key(typed) in map(label_key, self.names):
            return super().spelling(typed)
        given = [] if typed.strip().casefold() in (NO_LABEL, "none") else labels_in(typed)
        return self.named(sum({1 << label_number(self.names, label) for label in given}))

    @property
    def targets(self) -> Array:
        return self.matrix

    @property
    def strata(self) -> Array:
        return self.rarest

    def units(self, groups: Array | None) -> Array:
        return np.arange(len(self)) if groups is None else groups

    def has(self, label: int, rows: Among = ALL) -> RowMask:
        return self.matrix[rows, label]

    def sizes(self, rows: Among = ALL, weights: RowWeights | None = None) -> ByLabel:
        return self.matrix[rows].sum(axis=0) if weights is None else weights.astype(np.float64) @ self.matrix[rows]

    def spelled(self, rows: Among = ALL) -> list[str]:
        return list(map(self.named, packed(self.matrix[rows]).tolist()))

    def count_terms(
        self, terms: TokenIds, size: int, offsets: Offsets, rows: RowNumbers, groups: Array | None = None
    ) -> Counts:
        each = [view.count_terms(terms, size, offsets, rows, groups) for view in self.views()]
        occurrences, holders, distinct = (
            np.column_stack([getattr(own, name)[:, 1] for own in each]) for name in ("occurrences", "rows", "groups")
        )
        return Counts(occurrences, holders, distinct, (each[0].total_rows, each[0].total_groups))

    def views(self) -> list[SingleLabel]:
        return [
            SingleLabel.of(own.astype(np.int32), (f"not {name}", name))
            for name, own in zip(self.names, self.matrix.T, strict=True)
        ]

    def says(self, predictions: Array, label: int) -> RowMask:
        return (predictions >> label) & 1 == 1

    def saying(self, label: int) -> int:
        return 1 << label

    def named(self, prediction: int) -> str:
        return joined(self.names, prediction)

    def is_right(self, predictions: Array, rows: Among = ALL) -> RowMask:
        return predictions == packed(self.matrix[rows])

    def moved(self, before: Array, after: Array) -> RowMask:
        return before != after

    def cells(self, predictions: Array, rows: Among = ALL) -> Array:
        """A row whose likeliest label is one of its own is on the diagonal."""
        is_own = self.matrix[rows][np.arange(len(predictions)), predictions]
        return np.where(is_own, predictions, self.rarest[rows]) * len(self.classes) + predictions

    def relabelled(self, rows: RowNumbers, label: int) -> Self:
        raise InputError(
            "Rows with several labels cannot be relabelled. Plant another ", Option("shape", "marker"), "."
        )

    def numbered_as(self, classes: Sequence[str]) -> Self:
        keys, nowhere = list(map(label_key, self.names)), np.zeros(len(self), bool)
        columns = [self.has(keys.index(key)) if key in keys else nowhere for key in map(label_key, classes)]
        return self.of(np.column_stack(columns), classes)


def labels_in(cell: str) -> list[str]:
    """Of a list as JSON or Python writes it, or of names that are joined. C# is one name."""
    if cell.startswith("[") and cell.endswith("]"):
        with suppress(ValueError):
            return [str(own) for own in json.loads(cell)]
        return [own.strip("'\" ") for own in re.split(r",|(?<=['\d])\s+(?=['\d])", cell[1:-1]) if own.strip("'\" ")]
    return [own for own in _SEPARATOR.split(cell) if own]


def are_lists(cells: Sequence[str]) -> bool:
    """A list is made of values that also stand alone or in other lists; 'Food, drink' is just a name."""
    split = {cell: labels_in(cell) for cell in cells[:20_000] if len(cell) < 1_000}
    uses, alone = (
        Counter(part for parts in split.values() for part in set(parts)),
        {own[0] for own in split.values() if len(own) == 1},
    )
    lists = [cell for cell, parts in split.items() if len(parts) > 1 and all(uses[part] > 1 for part in parts)]
    # 0,25 is a number with a decimal comma.
    decimals = len(alone) * 10 < len(lists) and all(map(is_number, lists))
    return not decimals and any(cell[0] == "[" or "#" in cell or alone.issuperset(split[cell]) for cell in lists)


def split_labels(
    cells: Categories, keep: Sequence[str], known: Sequence[str]
) -> tuple[Mask, tuple[str, ...], list[str]]:
    """Each distinct cell × labels, those labels, and remarks. With `known` labels, those are the columns."""
    lists = list(map(labels_in, cells.names))
    parts = merge_spellings(Categories.of(label for own in lists for label in own))[0]
    matrix = np.zeros((len(lists), len(parts.names) + 1), bool)
    matrix[np.repeat(np.arange(len(lists)), list(map(len, lists))), parts.codes] = True
    if known:
        keys = list(map(label_key, parts.names))
        if set(keys).isdisjoint(map(label_key, known)):
            raise unpaired("that file", parts.names, known)
        return matrix[:, [keys.index(key) if key in keys else -1 for key in map(label_key, known)]], tuple(known), []
    sizes, wanted = cells.counts @ matrix, [label_number(parts.names, own) for own in keep] or range(len(parts.names))
    chosen = [at for at in wanted if sizes[at] < cells.counts.sum()]
    notes = [f"Left out the label {parts.names[at]}, which every row has." for at in wanted if at not in chosen]
    if not 1 < len(chosen) <= MOST_LABELS:
        raise InputError(
            f"There can be 2 to {MOST_LABELS} such labels, and there are {len(chosen):,}. Choose some with ",
            Option("labels_keep"),
            ", or one with ",
            Option("positive"),
            ".",
        )
    return matrix[:, chosen], tuple(parts.names[at] for at in chosen), notes
