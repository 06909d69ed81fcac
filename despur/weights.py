"""The remedies that weight, remove or add rows, for any training code."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from despur.core.display import counted
from despur.core.errors import InputError
from despur.core.report.figures import Sheet
from despur.core.workspace.text_filter import Verdicts, remedy_weights, repaired_rows

from .results import Table

# A table of repaired rows prints only so many of them.
_SHOWN_ROWS = 20


def row_weights(
    texts: Iterable[Any], labels: Iterable[object], verdicts: Verdicts, *, language: str = "english"
) -> NDArray[np.float32]:
    """Return one sample weight a text, under which each spurious term is independent of the label.

    `verdicts` is a workspace, a file from `despur filter --export`, or a list of terms.

    >>> weights = row_weights(["patio"] * 4 + ["inside"] * 4, [1, 1, 1, 0, 1, 0, 0, 0], ["patio"])
    >>> round(float(weights[3] / weights[0]), 2)  # one row against three of the other label
    3.0
    """
    return remedy_weights(texts, labels, verdicts, language, "reweight")


def keep_mask(
    texts: Iterable[Any], verdicts: Verdicts, *, rate: float = 1.0, seed: int = 0, language: str = "english"
) -> NDArray[np.bool_]:
    """Return whether to keep each text, under the remedy `drop`, or with a `rate` below 1, `dropout`.

    >>> keep_mask(["on the patio", "inside"], ["patio"]).tolist()
    [False, True]
    """
    if not 0 <= rate <= 1:
        raise InputError("`rate` is a chance from 0 to 1.")
    return remedy_weights(texts, None, verdicts, language, "dropout", seed, rate=rate) > 0


def repair(
    texts: Iterable[Any],
    labels: Iterable[object],
    verdicts: Verdicts,
    remedy: str = "mixed",
    *,
    add: Iterable[Sequence[Any]] = (),
    seed: int = 0,
    language: str = "english",
) -> Table:
    """Return the training rows as any remedy of the data leaves them.

    Each row has its `text`, `label` and `weight`, whether it is `added`, and as its `origin` the number from 0 of the
    row that it came from. `add` is rows of your own, each a text and a label.

    >>> repair(["A woman sang"], ["fine"], ["<set:pair=woman|immigrant>"], "swap")["text"]
    ['A woman sang', 'An immigrant sang']
    """
    rows = repaired_rows(texts, labels, verdicts, language, remedy, seed, add)
    header = list(rows[0]) if rows else [""]
    shown_rows = [list(row.values()) for row in rows[:_SHOWN_ROWS]]
    return Table(rows, [Sheet("", header, shown_rows, counted(len(rows), "row"))])
