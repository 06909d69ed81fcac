"""Proposes where to cut a column of scores."""

import numpy as np

from despur.core.arrays import Array
from despur.core.errors import Message, Option

# The number of bars in the histogram, and the characters in the longest.
_BARS = 10
_BAR_WIDTH = 30
# The middle of the scale is proposed only if it leaves this share of the rows on each side.
_LEAST_SHARE = 0.05


def threshold_advice(scores: Array) -> Message:
    """Return a message that proposes a threshold, above a histogram of the scores.

    It proposes the middle of the scale. If few rows lie on one side of that, it proposes the median of the scores that
    are above the lowest.
    """
    if not len(scores):
        return ("No row has a score. Check ", Option("label"), ".")
    counts, edges = np.histogram(scores, _BARS)
    low, high = edges[0], edges[-1]
    threshold = 0.5 if 0 <= low <= high <= 1 else (low + high) / 2
    if not _LEAST_SHARE <= np.mean(scores >= threshold) <= 1 - _LEAST_SHARE:
        above_lowest = scores[scores > scores.min()].tolist()
        threshold = np.median(above_lowest or scores)

    lines = [f", which {np.mean(scores >= threshold):.0%} reach:"]
    for edge, count in zip(edges, counts, strict=False):
        bar = "█" * round(_BAR_WIDTH * count / counts.max())
        lines.append(f"  {edge:>8.3g} {bar:<{_BAR_WIDTH}} {count:,}")
    return ("To cut them, add ", Option("threshold", f"{threshold:.3g}"), "\n".join(lines))
