"""The remedy `balance`: drops the fewest rows, or pairs, that leave each term independent of the label.

Records with the same terms and labels can stand in for one another, and form one *cell*. A linear programme with one
variable a cell says how many records of each to keep, and those are then drawn at random.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from despur.core.arrays import Array, ByLabel, Mask, RowNumbers
from despur.core.corpus.task import Task

from .repair import RemedyInput, Repair

SparseArray = Any
"""One of SciPy's, which has no type stubs."""

# The label shares of this many of the commonest terms are tried as the shares of the result.
_TERMS_TO_TRY = 3
# A sum that should be 0 may be off by this fraction of a row, since rows are whole.
_SLACK = 0.1
# Each term and label gets a random code below this, and the sum of a record's codes identifies its cell.
_CODE_LIMIT = 1 << 40


def repair(inputs: RemedyInput) -> Repair:
    """Give a weight of 0 to the fewest records that leave the terms saying nothing of the label."""
    task = inputs.task
    rows_by_term = [task.telling(rows) for rows in inputs.term_filter.rows_of_each(inputs.rows)]
    incidence = _incidence_matrix(task, rows_by_term)
    labels = np.column_stack([task.has(label) for label in range(len(task.classes))])[:: task.width]

    rng = np.random.default_rng([inputs.seed, 5])
    term_codes = rng.integers(_CODE_LIMIT, size=incidence.shape[1])
    label_codes = rng.integers(_CODE_LIMIT, size=labels.shape[1])
    hashes = incidence @ term_codes + labels @ label_codes
    _, first_records, cells, cell_sizes = np.unique(hashes, return_index=True, return_inverse=True, return_counts=True)

    if task.width > 1:
        # Each term must win as many pairs as it loses.
        kept_counts = _most_records_to_keep(incidence[first_records].T, cell_sizes)
    else:
        is_spurious = np.array([np.isin(task.classes, inputs.labels.get(term, task.classes)) for term in inputs.terms])
        solutions = []
        for shares in _label_shares_to_try(incidence, labels, rows_by_term):
            constraints = _independence_constraints(
                incidence[first_records], labels[first_records], is_spurious, shares
            )
            solutions.append(_most_records_to_keep(constraints, cell_sizes))
        kept_counts = max(solutions, key=np.sum)

    is_kept = _random_ranks(cells, cell_sizes, rng) < kept_counts[cells]
    return Repair(np.repeat(is_kept, task.width).astype(np.float32))


def _incidence_matrix(task: Task, rows_by_term: Sequence[RowNumbers]) -> SparseArray:
    """Return records × terms, with 1 where the record holds the term.

    A pair counts +1 where its chosen answer has the term, and -1 where the other has.
    """
    from scipy import sparse

    rows = np.concatenate(rows_by_term)
    terms = np.repeat(np.arange(len(rows_by_term)), [len(term_rows) for term_rows in rows_by_term])
    signs = 1 - 2 * (rows % task.width)
    records = rows // task.width
    return sparse.csr_array((signs, (records, terms)), shape=(len(task) // task.width, len(rows_by_term)))


def _label_shares_to_try(incidence: SparseArray, labels: Mask, rows_by_term: Sequence[RowNumbers]) -> list[ByLabel]:
    """Return the label shares of the rows without a term, of all rows, and of each of the commonest terms.

    Shares that leave a label without rows are left out, unless they come first, so that there is always one to try.
    """
    rows_without_terms = np.flatnonzero(incidence.sum(axis=1) == 0)
    all_rows = np.arange(len(labels))
    of_commonest_terms = sorted(rows_by_term, key=len, reverse=True)[:_TERMS_TO_TRY]
    subsets = [rows_without_terms, all_rows, *of_commonest_terms]
    first, *others = [labels[rows].mean(axis=0) for rows in subsets if len(rows)]
    return [first, *(shares for shares in others if shares.all())]


def _independence_constraints(incidence: SparseArray, labels: Mask, is_spurious: Mask, shares: ByLabel) -> SparseArray:
    """Return constraints × cells: sums that are 0 if every label has its share among all rows, and among each term's.

    `incidence` is cells × terms, `labels` is cells × labels, and `is_spurious` is terms × labels.
    """
    from scipy import sparse

    excess: Array = labels - shares
    constrained_labels = np.flatnonzero(is_spurious.any(axis=0))
    constraints = [sparse.csr_array(excess[:, constrained_labels].T)]
    for label in constrained_labels:
        terms = np.flatnonzero(is_spurious[:, label])
        constraints.append(incidence[:, terms].multiply(excess[:, [label]]).T)
    return sparse.vstack(constraints)


def _most_records_to_keep(constraints: SparseArray, cell_sizes: Array) -> Array:
    """Return how many records of each cell to keep: the most for which every constraint sums to about 0."""
    from scipy.optimize import Bounds, LinearConstraint, milp

    solution = milp(
        -np.ones(len(cell_sizes)),
        constraints=LinearConstraint(constraints, -_SLACK, _SLACK),
        bounds=Bounds(0, cell_sizes),
    )
    return np.rint(solution.x)


def _random_ranks(cells: Array, cell_sizes: Array, rng: np.random.Generator) -> Array:
    """Return each record's rank, from 0, in a random order of its cell."""
    order = np.lexsort((rng.random(len(cells)), cells))
    cell_starts = np.cumsum(cell_sizes) - cell_sizes
    ranks = np.empty(len(cells), np.int64)
    ranks[order] = np.arange(len(cells)) - np.repeat(cell_starts, cell_sizes)
    return ranks
