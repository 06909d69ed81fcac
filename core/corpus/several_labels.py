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
from .task import ALL, Loss, Record, RowSelection, SingleLabel, Task, record_texts
from .texts import Texts

MOST_LABELS = 62
"""A prediction has one bit a label, and must fit in a signed 64-bit number."""
NO_LABEL = "(none)"
"""How a row without any label is shown."""
# Whether a column holds lists is judged on at most this many of its distinct cells.
_SAMPLED_CELLS = 20_000
# A cell of this many characters is not taken for a list of labels.
_TOO_LONG = 1_000
_SEPARATOR = re.compile(r"\s*(?:[,;|]|(?<=\w)#(?=\w))\s*")


def label_names_of(names: Sequence[str], prediction: int) -> str:
    """Return the names of a prediction's labels, parted by commas."""
    return ", ".join(name for bit, name in enumerate(names) if prediction >> bit & 1) or NO_LABEL


def pack_labels(matrix: Mask) -> Array:
    """Pack a mask of rows × labels into one prediction a row."""
    return matrix.astype(np.int64) @ (1 << np.arange(matrix.shape[1]))


@dataclass(frozen=True, eq=False)
class SeveralLabels(Task):
    """A multi-label task: a row has any number of the labels."""

    loss: ClassVar[Loss] = "each"
    matrix: Mask
    """Rows × labels."""
    rarest: Labels
    """Each row's rarest label, or the commonest of all if it has none. It stands for the row where one label must."""

    @classmethod
    def of(cls, matrix: Mask, names: Sequence[str]) -> Self:
        """Build the task from a mask of rows × labels."""
        sizes = matrix.sum(axis=0)
        rarest = np.where(matrix, sizes, np.inf).argmin(axis=1)
        rarest = np.where(matrix.any(axis=1), rarest, sizes.argmax())
        return cls(tuple(names), tuple(names), matrix, rarest.astype(np.int32))

    def take(self, rows: RowNumbers) -> Self:
        """Return the task of some of the rows."""
        return replace(self, matrix=self.matrix[rows], rarest=self.rarest[rows])

    def followed_by(self, other: Self) -> Self:
        """Return the labels of these rows and then the other's."""
        return replace(self, matrix=np.vstack([self.matrix, other.matrix]), rarest=np.append(self.rarest, other.rarest))

    def of_records(self, records: Sequence[Record], fields: Sequence[str]) -> tuple[Texts, Self]:
        """Return the texts and the task of stored records, whose labels are parted by commas."""
        cells = [f", {record[-1]}, " for record in records]
        has_label = [[f", {name}, " in cell for name in self.names] for cell in cells]
        matrix = np.array(has_label, bool).reshape(-1, len(self.names))
        return record_texts(records, fields), self.of(matrix, self.names)

    def spelling(self, typed: str) -> str:
        """Return the label or the list of labels that a user typed, as a record stores it."""
        if label_key(typed) in map(label_key, self.names):
            return super().spelling(typed)
        labels = [] if typed.strip().casefold() in (NO_LABEL, "none") else labels_in(typed)
        bits = {1 << label_number(self.names, label) for label in labels}
        return self.named(sum(bits))

    @property
    def targets(self) -> Array:
        """The mask of rows × labels."""
        return self.matrix

    @property
    def strata(self) -> Array:
        """Each row's rarest label."""
        return self.rarest

    def units(self, groups: Array | None) -> Array:
        """Return the groups, or a number of its own for each row."""
        return np.arange(len(self)) if groups is None else groups

    def has(self, label: int, rows: RowSelection = ALL) -> RowMask:
        """Return whether the label is among each row's."""
        return self.matrix[rows, label]

    def sizes(self, rows: RowSelection = ALL, weights: RowWeights | None = None) -> ByLabel:
        """Return how many of the rows have each label. A row counts for all of its labels."""
        return self.matrix[rows].sum(axis=0) if weights is None else weights.astype(np.float64) @ self.matrix[rows]

    def spelled(self, rows: RowSelection = ALL) -> list[str]:
        """Return each row's labels, parted by commas."""
        return list(map(self.named, pack_labels(self.matrix[rows]).tolist()))

    def count_terms(
        self, terms: TokenIds, size: int, offsets: Offsets, rows: RowNumbers, groups: Array | None = None
    ) -> Counts:
        """Count the terms in the rows that have each label, one label at a time."""
        by_label = [view.count_terms(terms, size, offsets, rows, groups) for view in self.views()]
        return Counts(
            occurrences=np.column_stack([counts.occurrences[:, 1] for counts in by_label]),
            rows=np.column_stack([counts.rows[:, 1] for counts in by_label]),
            groups=np.column_stack([counts.groups[:, 1] for counts in by_label]),
            totals=(by_label[0].total_rows, by_label[0].total_groups),
        )

    def views(self) -> list[SingleLabel]:
        """Return a binary task for each label, in which class 1 is that label."""
        return [
            SingleLabel.of(column.astype(np.int32), (f"not {name}", name))
            for name, column in zip(self.names, self.matrix.T, strict=True)
        ]

    def says(self, predictions: Array, label: int) -> RowMask:
        """Return whether the label's bit is set in each prediction."""
        return (predictions >> label) & 1 == 1

    def saying(self, label: int) -> int:
        """Return the prediction with only that label's bit set."""
        return 1 << label

    def named(self, prediction: int) -> str:
        """Return a prediction's labels, parted by commas."""
        return label_names_of(self.names, prediction)

    def is_right(self, predictions: Array, rows: RowSelection = ALL) -> RowMask:
        """Return whether each prediction has exactly its row's labels."""
        return predictions == pack_labels(self.matrix[rows])

    def moved(self, before: Array, after: Array) -> RowMask:
        """Return whether any label of each prediction changed."""
        return before != after

    def cells(self, predictions: Array, rows: RowSelection = ALL) -> Array:
        """Return each row's cell of the confusion matrix. Here `predictions` has each row's likeliest label.

        A row that has that label is on the diagonal, and any other counts under its rarest label.
        """
        has_label = self.matrix[rows][np.arange(len(predictions)), predictions]
        return np.where(has_label, predictions, self.rarest[rows]) * len(self.classes) + predictions

    def relabelled(self, rows: RowNumbers, label: int) -> Self:
        """Refuse, since one label cannot stand for a row's several."""
        raise InputError(
            "Rows with several labels cannot be relabelled. Plant another ", Option("shape", "marker"), "."
        )

    def numbered_as(self, classes: Sequence[str]) -> Self:
        """Return the task with just those labels, paired by name. No row has a label that is new."""
        keys = list(map(label_key, self.names))
        no_rows = np.zeros(len(self), bool)
        columns = [self.has(keys.index(key)) if key in keys else no_rows for key in map(label_key, classes)]
        return self.of(np.column_stack(columns), classes)


def labels_in(cell: str) -> list[str]:
    """Return the labels in a list as JSON or Python writes it, or in names that are joined. C# is one name."""
    if cell.startswith("[") and cell.endswith("]"):
        with suppress(ValueError):
            return [str(label) for label in json.loads(cell)]
        # NumPy parts the items of an array by spaces alone.
        items = re.split(r",|(?<=['\d])\s+(?=['\d])", cell[1:-1])
        labels = [item.strip("'\" ") for item in items]
    else:
        labels = _SEPARATOR.split(cell)
    return [label for label in labels if label]


def are_lists(cells: Sequence[str]) -> bool:
    """Return whether the distinct cells of a label column are lists of labels.

    A list is made of values that also stand alone or in other lists; 'Food, drink' is just a name.
    """
    labels_by_cell = {cell: labels_in(cell) for cell in cells[:_SAMPLED_CELLS] if len(cell) < _TOO_LONG}
    uses = Counter(label for labels in labels_by_cell.values() for label in set(labels))
    alone = {labels[0] for labels in labels_by_cell.values() if len(labels) == 1}
    lists = [
        cell for cell, labels in labels_by_cell.items() if len(labels) > 1 and all(uses[label] > 1 for label in labels)
    ]
    # 0,25 is a number with a decimal comma.
    if len(alone) * 10 < len(lists) and all(map(is_number, lists)):
        return False
    return any(cell[0] == "[" or "#" in cell or alone.issuperset(labels_by_cell[cell]) for cell in lists)


def split_labels(
    cells: Categories, keep: Sequence[str], known: Sequence[str]
) -> tuple[Mask, tuple[str, ...], list[str]]:
    """Split cells that list labels. Return a mask of distinct cells × labels, the names of the labels, and notes.

    The labels are the `known` ones if any are given, else those to `keep`, else all.
    """
    lists = list(map(labels_in, cells.names))
    labels, _ = merge_spellings(Categories.of(label for cell_labels in lists for label in cell_labels))
    # The last column is that of the code -1, which an empty label has.
    matrix = np.zeros((len(lists), len(labels.names) + 1), bool)
    cell_of_label = np.repeat(np.arange(len(lists)), list(map(len, lists)))
    matrix[cell_of_label, labels.codes] = True
    if known:
        keys = list(map(label_key, labels.names))
        if set(keys).isdisjoint(map(label_key, known)):
            raise unpaired("that file", labels.names, known)
        columns = [keys.index(key) if key in keys else -1 for key in map(label_key, known)]
        return matrix[:, columns], tuple(known), []

    sizes = cells.counts @ matrix
    wanted = [label_number(labels.names, name) for name in keep] or range(len(labels.names))
    chosen = [label for label in wanted if sizes[label] < cells.counts.sum()]
    notes = [
        f"Left out the label {labels.names[label]}, which every row has." for label in wanted if label not in chosen
    ]
    if not 1 < len(chosen) <= MOST_LABELS:
        raise InputError(
            f"There can be 2 to {MOST_LABELS} such labels, and there are {len(chosen):,}. Choose some with ",
            Option("labels_keep"),
            ", or one with ",
            Option("positive"),
            ".",
        )
    return matrix[:, chosen], tuple(labels.names[label] for label in chosen), notes
