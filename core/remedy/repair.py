"""What a remedy is given, and what it does about it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..arrays import Array
from ..corpus.edits import Edit, apply_edits
from ..corpus.matching import occurrences
from ..corpus.rows import Rows
from ..errors import InputError, listed

DEFAULT_RATE = 0.8


@dataclass(frozen=True)
class Case:
    """Training rows, and the filter's terms."""

    rows: Rows
    labels: Array
    classes: tuple[str, ...]
    terms: tuple[str, ...]
    seed: int = 0
    rate: float | None = None
    keep: float | None = None

    @cached_property
    def occurrences(self) -> Array:
        return occurrences(self.rows.tokens, self.terms)

    def ones(self) -> Array:
        return np.ones(len(self.labels), np.float32)


@dataclass(frozen=True)
class Repair:
    weights: Array
    """One for each row; 0 removes it."""
    edits: tuple[Edit, ...] = ()
    edits_input: bool = False
    """Whether the same edits must be made to all text before prediction."""
    warnings: list[str] = field(default_factory=list)

    @property
    def is_weighted(self) -> bool:
        return bool(((self.weights != 0) & (self.weights != 1)).any())

    def apply(self, rows: Rows) -> Rows:
        return apply_edits(rows, self.edits)

    def at_random(self, case: Case, keep_balance: bool) -> Self:
        """The control: the same weights on random rows, of the same labels if the change in balance is to be kept."""
        rng, weights = np.random.default_rng([case.seed, 3]), self.weights.copy()
        strata = [np.flatnonzero(case.labels == label) for label in range(len(case.classes))]
        for rows in strata if keep_balance else [np.arange(len(weights))]:
            weights[rows] = rng.permutation(weights[rows])
        return replace(self, weights=weights, warnings=[])

    def require_every_label(self, case: Case, among: Array | None = None) -> None:
        totals = np.bincount(case.labels, self.weights if among is None else self.weights * among, len(case.classes))
        if emptied := [name for name, total in zip(case.classes, totals, strict=True) if total == 0]:
            raise InputError(f"It would leave no training row with the label {listed(emptied)}.")

    def changed_rows(self, case: Case) -> Array:
        """Whether each row is removed, given a clearly different weight, or edited."""
        edited = self.apply(case.rows).tokens.lengths != case.rows.tokens.lengths
        return edited | ((case.occurrences > 0) & bool(self.edits)) | (np.abs(self.weights - 1) > 0.1)

    def change(self, case: Case) -> float:
        """How much of the data changes: the share of tokens that are removed, added or reweighted."""
        tokens, edited = case.rows.tokens, self.apply(case.rows)
        kept = np.count_nonzero(edited.origins >= 0) if edited.origins is not None else len(tokens.ids)
        masked = case.occurrences.sum() * any(edit.action == "mask" for edit in self.edits)
        moved = len(tokens.ids) + len(edited.tokens.ids) - 2 * kept + masked
        return float((moved + np.minimum(np.abs(self.weights - 1), 1) @ tokens.lengths) / max(len(tokens.ids), 1))
