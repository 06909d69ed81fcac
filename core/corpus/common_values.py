"""Turns a further column of a file, such as its source or its date, into categories."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from despur.core.arrays import argsort_descending

from .labels import Categories

RARE = "(rare values)"
"""The name under which the rare values of a column are pooled."""
# A further column keeps at most this many of its values apart.
_MOST_VALUES = 2_000
# A value that occurs less often is rare.
_LEAST_REPEATS = 3
# The values of a longer column are tallied in an evenly spaced sample of about this size.
_TALLIED_ROWS = 500_000


def common_values(column: Any, least: int = _LEAST_REPEATS) -> Categories:
    """Return an Arrow column of strings as categories, with the values of fewer than `least` rows pooled.

    A column of ids or dates is thereby told only by whether it is empty.
    """
    trimmed = pc.utf8_trim_whitespace(column)
    tally = pc.value_counts(trimmed[:: max(1, len(trimmed) // _TALLIED_ROWS)])
    counts = tally.field("counts").to_numpy()
    common = [value for value in argsort_descending(counts)[:_MOST_VALUES].tolist() if counts[value] >= least]
    common_names = tally.field("values").take(pa.array(common, pa.int64())).to_pylist()
    names = list(dict.fromkeys(["", *common_names]))
    codes = pc.fill_null(pc.index_in(trimmed, pa.array(names, pa.large_string())), len(names))
    return Categories(codes.to_numpy().astype(np.uint16), (*names, RARE))
