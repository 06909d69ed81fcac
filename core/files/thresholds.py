"""Where to cut a column of scores."""

import numpy as np

from despur.core.arrays import Array
from despur.core.errors import Message, Option

_BARS = 10


def threshold_advice(scores: Array) -> Message:
    """The middle of the scale, unless that leaves under a twentieth of the rows on one side."""
    if not len(scores):
        return ("No row has a score. Check ", Option("label"), ".")
    counts, edges = np.histogram(scores, _BARS)
    middle = 0.5 if 0 <= edges[0] <= edges[-1] <= 1 else (edges[0] + edges[-1]) / 2
    proposed = (
        middle
        if 0.05 <= np.mean(scores >= middle) <= 0.95
        else np.median(scores[scores > scores.min()].tolist() or scores)
    )
    bars = (
        f"  {low:>8.3g} {'█' * round(30 * count / counts.max()):<30} {count:,}"
        for low, count in zip(edges, counts, strict=False)
    )
    return (
        "To cut them, add ",
        Option("threshold", f"{proposed:.3g}"),
        "\n".join([f", which {np.mean(scores >= proposed):.0%} reach:", *bars]),
    )
