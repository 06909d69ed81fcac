"""The interface of a remedy: it takes a `RemedyInput`, and returns a `Repair` that says how to change the rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import import_module
from typing import Protocol, Self, cast

import numpy as np

from despur.core.arrays import Array, RowMask, RowNumbers, RowWeights
from despur.core.corpus.rows import Rows
from despur.core.corpus.task import Record, Task
from despur.core.corpus.texts import Texts
from despur.core.display import listed
from despur.core.errors import InputError, require_choice
from despur.core.terms.edits import Edit, apply_edits
from despur.core.terms.filter import Filter, filter_of

from .registry import REMEDIES

NO_ORIGIN = -1
"""The origin of an added row that is no copy of a training row, since the user gave it."""
# A row counts as changed if its weight is further than this from 1.
_CLEAR_CHANGE_OF_WEIGHT = 0.1


@dataclass(frozen=True)
class RemedyInput:
    """What a remedy works on: the training rows, their labels and the spurious terms."""

    rows: Rows
    task: Task
    terms: tuple[str, ...]
    seed: int = 0
    options: Mapping[str, float] = field(default_factory=dict)
    """The values that the user gave for the options in the remedy's registry entry."""
    new_rows: Sequence[Record] = ()
    """The user's own labelled rows, for a remedy that adds them."""
    plan: Mapping[str, str] = field(default_factory=dict)
    """The name of each term's own remedy, where the user has set one."""
    labels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each term that is spurious only for some labels, those labels."""

    @property
    def term_filter(self) -> Filter:
        """The terms, parsed so that they can be looked for in the rows."""
        return filter_of(self.rows, self.terms)

    @cached_property
    def occurrences(self) -> Array:
        """How often the terms occur in each row, all together."""
        return self.term_filter.occurrences(self.rows)

    def unit_weights(self) -> Array:
        """Return a new array with a weight of 1 for each row."""
        return np.ones(len(self.task), np.float32)


@dataclass(frozen=True)
class Added:
    """The rows that a remedy adds: copies of training rows first, and then the user's own."""

    cells: Sequence[str] = ()
    """The text of every field, row after row."""
    origins: Sequence[int] = ()
    """For each added row, the training row that it is a copy of, or NO_ORIGIN."""
    task: Task | None = None
    """The labels of the rows that are no copies."""


@dataclass(frozen=True)
class Repaired:
    """The training data after a repair: the input's rows, edited and weighted, and then the added ones."""

    rows: Rows
    task: Task
    weights: RowWeights
    origins: RowNumbers
    """For each row, the row of the input that it comes from, or NO_ORIGIN for one of the user's."""


@dataclass(frozen=True)
class Repair:
    """What a remedy does to the training rows: their weights, edits of their text, and rows to add."""

    weights: Array
    """One for each row of the input. A weight of 0 removes the row."""
    edits: tuple[Edit, ...] = ()
    edits_input: bool = False
    """Whether `edits` must also be made to all text before prediction."""
    warnings: list[str] = field(default_factory=list)
    added: Added = Added()
    """The rows to append. A copy has the weight of its origin, and a row of the user's has 1."""
    later_edits: tuple[Edit, ...] = ()
    """Edits that are made after `edits`, and only in training."""

    @property
    def is_weighted(self) -> bool:
        """Whether any weight is neither 0 nor 1, so that dropping rows cannot express the repair."""
        return bool(((self.weights != 0) & (self.weights != 1)).any())

    def apply(self, rows: Rows) -> Rows:
        """Return the rows with every edit made to their text."""
        return apply_edits(rows, (*self.edits, *self.later_edits))

    def result(self, inputs: RemedyInput) -> Repaired:
        """Return the repaired training data. A removed row is still in it, with a weight of 0."""
        origins = np.arange(len(inputs.task))
        if not self.added.origins:
            return Repaired(self.apply(inputs.rows), inputs.task, self.weights, origins)

        origins = np.append(origins, self.added.origins)
        task = inputs.task.take(origins[origins != NO_ORIGIN])
        if self.added.task is not None:
            task = task.followed_by(self.added.task)
        added_texts = Texts.of(self.added.cells, inputs.rows.texts.fields)
        rows = task.attached(inputs.rows.followed_by(added_texts))
        # As an index, NO_ORIGIN picks the 1 that is appended.
        weights = np.append(self.weights, np.float32(1))[origins]
        return Repaired(self.apply(rows), task, weights, origins)

    def of_whole_records(self, task: Task) -> Self:
        """Return the repair with both answers of a pair removed wherever one of them is."""
        partners = task.partners(np.arange(len(task)))
        is_partner_kept = self.weights[partners] > 0
        return replace(self, weights=self.weights * is_partner_kept)

    def at_random(self, inputs: RemedyInput, keep_balance: bool) -> Self:
        """Return this repair's control, which puts the same weights on random rows.

        With `keep_balance` the weights move only within each label, so the label balance changes as in the repair.
        """
        task = inputs.task
        if keep_balance:
            pools = [np.flatnonzero(task.strata == stratum) for stratum in np.unique(task.strata)]
        else:
            pools = [np.arange(len(self.weights))]

        rng = np.random.default_rng([inputs.seed, 3])
        weights = self.weights.copy()
        for rows in pools:
            weights[rows] = rng.permutation(weights[rows])
        # Both answers of a pair must have one weight.
        first_rows = np.arange(0, len(weights), task.width)
        weights[task.partners(first_rows)] = weights[first_rows]
        return replace(self, weights=weights, warnings=[])

    def require_every_label(self, inputs: RemedyInput, is_counted: RowMask | None = None) -> None:
        """Raise if some label would have no weight left, among all rows or among those that are counted."""
        weights = self.weights if is_counted is None else self.weights * is_counted
        totals = inputs.task.sizes(weights=weights)
        emptied = [label for label, total in zip(inputs.task.classes, totals, strict=True) if total == 0]
        if emptied:
            raise InputError(f"It would leave no training row with the label {listed(emptied)}.")

    def changed_rows(self, inputs: RemedyInput) -> Array:
        """Return whether each row is removed, given a clearly different weight, or edited."""
        is_edited = self.apply(inputs.rows).tokens.lengths != inputs.rows.tokens.lengths
        if self.edits or self.later_edits:
            # An edit may leave a row as long as it was, as a mask does.
            is_edited |= inputs.occurrences > 0
        is_reweighted = np.abs(self.weights - 1) > _CLEAR_CHANGE_OF_WEIGHT
        return is_edited | is_reweighted

    def changed_token_share(self, inputs: RemedyInput) -> float:
        """Return the tokens that are removed, inserted, masked, added or reweighted, as a share of the input's."""
        tokens = inputs.rows.tokens
        edited = self.apply(inputs.rows)
        kept = len(tokens.ids) if edited.origins is None else int(np.count_nonzero(edited.origins >= 0))
        removed = len(tokens.ids) - kept
        inserted = len(edited.tokens.ids) - kept
        is_masking = any(edit.action == "mask" for edit in self.edits)
        masked = int(inputs.occurrences.sum()) if is_masking else 0
        added = sum(len(cell.split()) for cell in self.added.cells)
        # A row's tokens count by how far its weight moves, and at most in full.
        reweighted = np.minimum(np.abs(self.weights - 1), 1) @ tokens.lengths
        return float((removed + inserted + masked + added + reweighted) / max(len(tokens.ids), 1))


class Remedy(Protocol):
    """What the module of a remedy provides."""

    def repair(self, inputs: RemedyInput) -> Repair:
        """Return the changes to make to the training rows."""


def remedy_named(name: str) -> Remedy:
    """Import the module of a remedy. An unknown name raises an error that lists the known ones."""
    entry = REMEDIES[require_choice(name, REMEDIES, "remedy")]
    return cast(Remedy, import_module(entry.module, __package__))
