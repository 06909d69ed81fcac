"""Threaded counting and pooling over the sparse token matrix."""

from dataclasses import dataclass

import numpy as np

from despur.core.arrays import Array
from despur.core.threads import parallel, thread_slices
from despur.ext import counting

# Rows are shared among threads in parts of about this size or more.
_ROWS_A_THREAD = 20_000
# Each thread has its own table, so a large table is filled by fewer threads.
_CELLS_IN_ALL = 40_000_000


@dataclass(frozen=True)
class Counts:
    """How often terms occur: in all, in how many rows, and in how many groups. Each is terms × labels."""

    occurrences: Array
    rows: Array
    groups: Array
    totals: tuple[Array, Array] | None = None
    """Each term's rows and groups, where a row may count for several labels or for none."""

    @property
    def total_rows(self) -> Array:
        """The number of rows that hold each term."""
        return self.totals[0] if self.totals else self.rows.sum(axis=1)

    @property
    def total_groups(self) -> Array:
        """The number of groups of near-duplicates that hold each term."""
        return self.totals[1] if self.totals else self.groups.sum(axis=1)


def count_terms(
    terms: Array,
    term_count: int,
    offsets: Array,
    rows: Array,
    labels: Array,
    label_count: int,
    groups: Array | None = None,
) -> Counts:
    """Count the terms of some rows by label.

    `terms` is aligned with the tokens; `labels` and `groups` with `rows`. A group counts once for a term, under the
    label of the first of `rows` that holds it.
    """
    if groups is None:
        groups = np.arange(len(rows), dtype=np.int32)
    else:
        order = np.argsort(groups, kind="stable")
        rows = rows[order]
        labels = labels[order]
        groups = groups[order]
    parts = _parts(len(rows), term_count * label_count)
    # Each cut moves back to the start of its group, so that no two threads count the same group.
    cuts = [0, *(int(np.searchsorted(groups, groups[part.start])) for part in parts[1:]), len(rows)]

    def count(part: slice) -> Array:
        return counting.count_by_label(terms, offsets, rows[part], labels[part], groups[part], term_count, label_count)

    total, *others = parallel(count, map(slice, cuts, cuts[1:]))
    for other in others:
        total += other
    return Counts(total[..., 0], total[..., 1], total[..., 2])


def count_words(terms: Array, term_count: int, offsets: Array, rows: Array) -> Counts:
    """Count the terms of some rows regardless of label, so that each count is a vector."""
    counts = count_terms(terms, term_count, offsets, rows, np.zeros(len(rows), np.int32), 1)
    return Counts(counts.occurrences[:, 0], counts.rows[:, 0], counts.groups[:, 0])


def pool(
    terms: Array, term_count: int, offsets: Array, rows: Array, cells: Array, cell_count: int, values: Array
) -> Array:
    """Sum one value a token into a table of cells × terms. `cells` has the cell of each of `rows`.

    The parts do not depend on the number of threads, so neither do the sums.
    """
    cells = cells.astype(np.int32)
    size = max(_ROWS_A_THREAD, len(rows) * term_count * cell_count // _CELLS_IN_ALL + 1)

    def add(start: int) -> Array:
        part = slice(start, start + size)
        return counting.pool_by_cell(terms, offsets, rows[part], cells[part], values, term_count, cell_count)

    return np.sum(parallel(add, range(0, max(len(rows), 1), size)), axis=0)


def _parts(rows: int, cells: int) -> list[slice]:
    """Share rows among threads, each of which fills a table of so many cells."""
    return thread_slices(rows, least=max(_ROWS_A_THREAD // 2, rows * cells // _CELLS_IN_ALL))
