"""Divides rows between training, validation and test."""

from enum import IntEnum

import numpy as np

from despur.core.arrays import Array, RowMask

from .task import Task

TRAINING_SHARE = 2 / 3
"""The share of all rows that are training rows, where the input has no split."""
VALIDATION_SHARE = 0.1
"""The share of the training rows that are held out for validation."""
SPLITS = ("random", "grouped", "pooled")
"""The first keeps a split that the input has. The others make their own."""


class Role(IntEnum):
    """What a row is used for."""

    FIT = 0
    VALIDATION = 1
    """Training rows that no model is fitted on. They stop the training and choose the remedy."""
    TEST = 2


def assign_roles(task: Task, given_test: RowMask | None, groups: Array | None, seed: int) -> Array:
    """Return each row's role in a stratified split. With `groups`, each group stays on one side."""
    strata = task.strata
    units = task.units(groups)
    is_test = hold_out(strata, units, 1 - TRAINING_SHARE, seed) if given_test is None else given_test
    roles = np.where(is_test, Role.TEST, Role.FIT).astype(np.uint8)
    train = np.flatnonzero(~is_test)
    is_validation = hold_out(strata[train], units[train], VALIDATION_SHARE, seed + 1)
    roles[train[is_validation]] = Role.VALIDATION
    return roles


def hold_out(strata: Array, units: Array, share: float, seed: int) -> Array:
    """Mark at random up to that share of the rows of each stratum. Rows of one unit are marked together.

    A unit belongs to the stratum of its first row.
    """
    _, first_rows, unit_of_row, sizes = np.unique(units, return_index=True, return_inverse=True, return_counts=True)
    # One order for all labels, so that relabelling a few rows leaves the others where they were.
    order = np.random.default_rng(seed).permutation(len(sizes))
    order = order[np.argsort(strata[first_rows[order]].astype(np.int16), kind="stable")]
    held = np.zeros(len(sizes), bool)
    for members in np.split(order, np.cumsum(np.bincount(strata[first_rows]))[:-1]):
        wanted = round(share * sizes[members].sum())
        # A group too large for the held-out side must not block the groups after it.
        members = members[sizes[members] <= wanted]
        held[members[np.cumsum(sizes[members]) <= wanted]] = True
    return held[unit_of_row]
