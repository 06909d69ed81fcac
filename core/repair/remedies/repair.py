"""What a remedy is given, and what it does about it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import import_module
from typing import Protocol, Self, cast

import numpy as np

from despur.core.arrays import Array, RowNumbers, RowWeights
from despur.core.corpus.rows import Rows
from despur.core.corpus.task import Record, Task
from despur.core.corpus.texts import Texts
from despur.core.display import listed
from despur.core.errors import InputError, require_choice
from despur.core.terms.edits import Edit, apply_edits
from despur.core.terms.filter import Filter, filter_of

from .registry import REMEDIES


@dataclass(frozen=True)
class RemedyInput:
    """Training rows, and the filter's terms."""

    rows: Rows
    task: Task
    terms: tuple[str, ...]
    seed: int = 0
    options: Mapping[str, float] = field(default_factory=dict)
    """Those of its registry entry that were given."""
    new_rows: Sequence[Record] = ()
    """The user's own."""
    plan: Mapping[str, str] = field(default_factory=dict)
    """Each term's own remedy, where it has one."""
    labels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For a term that is spurious only for some labels, those."""

    @property
    def features(self) -> Filter:
        return filter_of(self.rows, self.terms)

    @cached_property
    def occurrences(self) -> Array:
        return self.features.occurrences(self.rows)

    def ones(self) -> Array:
        return np.ones(len(self.task), np.float32)


@dataclass(frozen=True)
class Added:
    """Rows that a remedy adds. The cells are row after row, and there is one origin a row."""

    cells: Sequence[str] = ()
    origins: Sequence[int] = ()
    """The row that each is a copy of, or -1."""
    task: Task | None = None
    """Of the rows that are no copies. They come last."""


@dataclass(frozen=True)
class Repaired:
    """The given rows, and then the added ones."""

    rows: Rows
    task: Task
    weights: RowWeights
    origins: RowNumbers
    """Among the given rows, or -1 for one of the user's."""


@dataclass(frozen=True)
class Repair:
    weights: Array
    """One for each row; 0 removes it."""
    edits: tuple[Edit, ...] = ()
    edits_input: bool = False
    """Whether the same edits must be made to all text before prediction."""
    warnings: list[str] = field(default_factory=list)
    added: Added = Added()
    """A copy weighs what its origin does."""
    later_edits: tuple[Edit, ...] = ()
    """Made after the others, and in training alone."""

    @property
    def is_weighted(self) -> bool:
        return bool(((self.weights != 0) & (self.weights != 1)).any())

    def apply(self, rows: Rows) -> Rows:
        return apply_edits(rows, (*self.edits, *self.later_edits))

    def result(self, given: RemedyInput) -> Repaired:
        size, added = len(given.task), self.added
        if not added.origins:
            return Repaired(self.apply(given.rows), given.task, self.weights, np.arange(size))
        origins = np.append(np.arange(size), added.origins)
        task = given.task.take(origins[origins >= 0])
        task = task if added.task is None else task.followed_by(added.task)
        rows = task.attached(given.rows.followed_by(Texts.of(added.cells, given.rows.texts.fields)))
        return Repaired(self.apply(rows), task, np.append(self.weights, np.float32(1))[origins], origins)

    def of_whole_records(self, task: Task) -> Self:
        """A row that goes takes its partner with it."""
        return replace(self, weights=self.weights * (self.weights[task.partners(np.arange(len(task)))] > 0))

    def at_random(self, given: RemedyInput, keep_balance: bool) -> Self:
        """The control: the same weights on random rows, of the same labels if the change in balance is to be kept."""
        rng, weights = np.random.default_rng([given.seed, 3]), self.weights.copy()
        strata = [np.flatnonzero(given.task.strata == own) for own in np.unique(given.task.strata)]
        for rows in strata if keep_balance else [np.arange(len(weights))]:
            weights[rows] = rng.permutation(weights[rows])
        firsts = np.arange(0, len(weights), given.task.width)
        weights[given.task.partners(firsts)] = weights[firsts]
        return replace(self, weights=weights, warnings=[])

    def require_every_label(self, given: RemedyInput, among: Array | None = None) -> None:
        totals = given.task.sizes(weights=self.weights if among is None else self.weights * among)
        if emptied := [name for name, total in zip(given.task.classes, totals, strict=True) if total == 0]:
            raise InputError(f"It would leave no training row with the label {listed(emptied)}.")

    def changed_rows(self, given: RemedyInput) -> Array:
        """Whether each row is removed, given a clearly different weight, or edited."""
        edited = self.apply(given.rows).tokens.lengths != given.rows.tokens.lengths
        return (
            edited | ((given.occurrences > 0) & bool(self.edits or self.later_edits)) | (np.abs(self.weights - 1) > 0.1)
        )

    def change(self, given: RemedyInput) -> float:
        """How much of the data changes: the share of tokens that are removed, added or reweighted."""
        tokens, edited = given.rows.tokens, self.apply(given.rows)
        kept = np.count_nonzero(edited.origins >= 0) if edited.origins is not None else len(tokens.ids)
        masked = given.occurrences.sum() * any(edit.action == "mask" for edit in self.edits)
        moved = len(tokens.ids) + len(edited.tokens.ids) - 2 * kept + masked
        moved += sum(len(cell.split()) for cell in self.added.cells)
        return float((moved + np.minimum(np.abs(self.weights - 1), 1) @ tokens.lengths) / max(len(tokens.ids), 1))


class Remedy(Protocol):
    def repair(self, given: RemedyInput) -> Repair: ...


def remedy_named(name: str) -> Remedy:
    return cast(Remedy, import_module(REMEDIES[require_choice(name, REMEDIES, "remedy")].module, __package__))
