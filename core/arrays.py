"""Index arithmetic on flat arrays that are cut into rows by offsets."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
"""Any array. The name or the docstring beside it gives its shape, and the usual shapes have aliases below."""
RowNumbers = NDArray[np.int64]
"""The indices of some rows."""
Positions = NDArray[np.int64]
"""The indices of some tokens in the flat array of all tokens."""
Offsets = NDArray[np.int64]
"""Rows + 1: where each row starts in a flat array, and where the last one ends."""
Mask = NDArray[np.bool_]
RowMask = Mask
"""One boolean for each row."""
TokenMask = Mask
"""One boolean for each token."""
TokenIds = NDArray[np.int32]
"""For each token, the id of a word or a term, or -1 for none."""
TokenValues = NDArray[np.floating[Any]]
"""One number for each token, such as its relevance."""
RowWeights = NDArray[np.floating[Any]]
"""One weight for each row. A weight of 0 leaves the row out."""
Labels = NDArray[np.integer[Any]]
"""For each row, a label by its number."""
ByLabel = NDArray[Any]
"""One count or share for each label that has training rows."""
RowsByLabels = NDArray[np.floating[Any]]
"""Rows × labels of logits or probabilities."""


def offsets_of(lengths: Array) -> Array:
    """Return the offsets of rows that have these lengths."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def ranges(starts: Array, lengths: Array) -> Array:
    """Return the concatenation of `arange(start, start + length)` for every start and length."""
    bounds = offsets_of(lengths)
    return np.repeat(starts - bounds[:-1], lengths) + np.arange(bounds[-1])


def gather(offsets: Array, rows: Array) -> tuple[Array, Array]:
    """Return the flat positions of the elements of some rows, and the offsets of those rows once gathered."""
    lengths = offsets[rows + 1] - offsets[rows]
    return ranges(offsets[rows], lengths), offsets_of(lengths)


def row_sums(values: Array, offsets: Array) -> Array:
    """Sum the values of each row along the first axis, in 64 bits. An empty row sums to 0."""
    totals = np.zeros((len(offsets) - 1, *values.shape[1:]), np.result_type(values, np.int64))
    # For an empty row, reduceat would give the next row's first value.
    nonempty = np.flatnonzero(np.diff(offsets))
    if len(nonempty):
        totals[nonempty] = np.add.reduceat(values, offsets[nonempty], axis=0, dtype=totals.dtype)
    return totals


def blocks(offsets: Array, size: int) -> list[slice]:
    """Cut the rows into consecutive blocks of about `size` elements.

    Each row counts as one element more than it has, so that a block of empty rows is bounded too.
    """
    cumulative_sizes = offsets - offsets[0] + np.arange(len(offsets))
    inner_cuts = np.searchsorted(cumulative_sizes, np.arange(size, cumulative_sizes[-1], size))
    cuts = sorted({0, *inner_cuts.tolist(), len(offsets) - 1})
    return [slice(start, stop) for start, stop in pairwise(cuts)]


def sample(rows: Array, most: int, seed: int = 0) -> Array:
    """Return at most `most` of the rows, drawn at random and kept in their order."""
    if len(rows) <= most:
        return rows
    drawn = np.random.default_rng(seed).choice(len(rows), most, replace=False)
    return rows[np.sort(drawn)]


def inverse_index(kept: Array, size: int) -> Array:
    """Return, for each index below `size`, its position in `kept`, or -1 if it is not there."""
    table = np.full(size, -1, np.int32)
    table[kept] = np.arange(len(kept))
    return table


def argsort_descending(scores: Array) -> Array:
    """Return the indices that sort the scores from highest to lowest. Ties keep their order."""
    return np.argsort(-scores, kind="stable")


def mean_of(values: Array) -> float | None:
    """Return the mean, or None if there are no values."""
    return float(values.mean()) if len(values) else None
