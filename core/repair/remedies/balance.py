"""Drops the fewest rows, or pairs, that leave each term independent of the label. It is a linear programme."""

from typing import Any

import numpy as np

from despur.core.arrays import Array, ByLabel, Mask

from .repair import RemedyInput, Repair

# The label shares that the result may have are those of all rows, of the rows without a term, or of a common term's.
_TERMS_TO_TRY = 3


def repair(given: RemedyInput) -> Repair:
    from scipy import sparse

    task, each = given.task, [given.task.telling(rows) for rows in given.features.rows_of_each(given.rows)]
    rows, terms = np.concatenate(each), np.repeat(np.arange(len(each)), list(map(len, each)))
    # A pair counts +1 where its chosen answer has the term, and -1 where the other has.
    holds = sparse.csr_array(
        (1 - 2 * (rows % task.width), (rows // task.width, terms)), (len(task) // task.width, len(each))
    )
    labels = np.column_stack([task.has(label) for label in range(len(task.classes))])[:: task.width]
    # Records that are alike in their terms and labels can stand in for one another, so each kind is one variable.
    rng = np.random.default_rng([given.seed, 5])
    hashes = holds @ rng.integers(1 << 40, size=holds.shape[1]) + labels @ rng.integers(1 << 40, size=labels.shape[1])
    _, firsts, kinds, sizes = np.unique(hashes, return_index=True, return_inverse=True, return_counts=True)
    if task.width > 1:
        kept = _most(holds[firsts].T, sizes)
    else:
        applies = np.array([np.isin(task.classes, given.labels.get(term, task.classes)) for term in given.terms])
        plain, commonest = holds.sum(axis=1) == 0, sorted(each, key=len, reverse=True)[:_TERMS_TO_TRY]
        shares = [
            labels[some].mean(axis=0)
            for some in (np.flatnonzero(plain), np.arange(len(labels)), *commonest)
            if len(labels[some])
        ]
        tried = (
            _most(_conditions(holds[firsts], labels[firsts], applies, it), sizes)
            for it in shares
            if it.all() or it is shares[0]
        )
        kept = max(tried, key=np.sum)
    order = np.lexsort((rng.random(len(kinds)), kinds))
    places = np.empty(len(kinds), np.int64)
    places[order] = np.arange(len(kinds)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return Repair(np.repeat(places < kept[kinds], task.width).astype(np.float32))


def _conditions(holds: Any, labels: Mask, applies: Mask, shares: ByLabel) -> Any:
    """Sums that must be 0: among all rows, and among those of each term, every label has its share."""
    from scipy import sparse

    excess: Array = labels - shares
    used = np.flatnonzero(applies.any(axis=0))
    of_terms = [holds[:, np.flatnonzero(applies[:, label])].multiply(excess[:, [label]]).T for label in used]
    return sparse.vstack([sparse.csr_array(excess[:, used].T), *of_terms])


def _most(conditions: Any, sizes: Array) -> Array:
    """How many of each kind can stay. A sum may be off by a fraction of a row, since rows are whole."""
    from scipy.optimize import Bounds, LinearConstraint, milp

    found = milp(-np.ones(len(sizes)), constraints=LinearConstraint(conditions, -0.1, 0.1), bounds=Bounds(0, sizes))
    return np.rint(found.x)
