"""Index arithmetic on flat arrays that are cut into rows by offsets."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
"""Of a shape that the name or the docstring beside it gives. The usual shapes have names of their own."""
RowNumbers = NDArray[np.int64]
"""Some rows, by their places."""
Positions = NDArray[np.int64]
"""Some tokens, by their places in the flat array of all."""
Offsets = NDArray[np.int64]
"""Rows + 1: where each row starts in a flat array, and where the last one ends."""
Mask = NDArray[np.bool_]
RowMask = Mask
"""One for each row."""
TokenMask = Mask
"""One for each token."""
TokenIds = NDArray[np.int32]
"""For each token, a word or a term, or -1 for none."""
TokenValues = NDArray[np.floating[Any]]
"""One for each token, such as its relevance."""
RowWeights = NDArray[np.floating[Any]]
"""One for each row. 0 leaves it out."""
Labels = NDArray[np.integer[Any]]
"""For each row, a label by its number."""
ByLabel = NDArray[Any]
"""One count or share for each label that has training rows."""
RowsByLabels = NDArray[np.floating[Any]]
"""Rows × labels of logits or probabilities."""


def offsets_of(lengths: Array) -> Array:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def ranges(starts: Array, lengths: Array) -> Array:
    """The concatenation of arange(start, start + length) for every pair."""
    bounds = offsets_of(lengths)
    return np.repeat(starts - bounds[:-1], lengths) + np.arange(bounds[-1])


def gather(offsets: Array, rows: Array) -> tuple[Array, Array]:
    """The positions of the given rows' elements, and the rows' new offsets."""
    lengths = offsets[rows + 1] - offsets[rows]
    return ranges(offsets[rows], lengths), offsets_of(lengths)


def row_sums(values: Array, offsets: Array) -> Array:
    totals = np.zeros((len(offsets) - 1, *values.shape[1:]), np.result_type(values, np.int64))
    filled = np.flatnonzero(np.diff(offsets))
    if len(filled):
        totals[filled] = np.add.reduceat(values, offsets[filled], axis=0, dtype=totals.dtype)
    return totals


def blocks(offsets: Array, size: int) -> list[slice]:
    """Cuts rows into runs of about `size` elements. An empty row counts as one."""
    load = offsets - offsets[0] + np.arange(len(offsets))
    cuts = sorted({0, *np.searchsorted(load, np.arange(size, load[-1], size)).tolist(), len(offsets) - 1})
    return [slice(start, stop) for start, stop in pairwise(cuts)]


def sample(rows: Array, most: int, seed: int = 0) -> Array:
    """At most `most` of the rows, drawn at random and kept in order."""
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(seed).choice(len(rows), most, replace=False))]


def numbering(kept: Array, size: int) -> Array:
    """For each of `size` things, its place in `kept`, or -1."""
    table = np.full(size, -1, np.int32)
    table[kept] = np.arange(len(kept))
    return table


def best_first(scores: Array) -> Array:
    return np.argsort(-scores, kind="stable")


def mean_of(values: Array) -> float | None:
    return float(values.mean()) if len(values) else None
