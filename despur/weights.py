"""The remedies that weight, remove or add rows, for any training code."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from despur.core.display import counted
from despur.core.errors import InputError
from despur.core.report.figures import Sheet
from despur.core.workspace.text_filter import repaired, weights

from .results import Table

Verdicts = str | os.PathLike[str] | Sequence[str]


def row_weights(
    texts: Iterable[Any], labels: Iterable[object], verdicts: Verdicts, *, language: str = "english"
) -> NDArray[np.float32]:
    """One sample weight a text, under which each spurious term is independent of the label.

    `verdicts` is a workspace, a file from `despur filter --export`, or a list of terms.

    >>> weights = row_weights(["patio"] * 4 + ["inside"] * 4, [1, 1, 1, 0, 1, 0, 0, 0], ["patio"])
    >>> round(float(weights[3] / weights[0]), 2)  # one row against three of the other label
    3.0
    """
    return weights(texts, labels, verdicts, language, "reweight")


def keep_mask(
    texts: Iterable[Any], verdicts: Verdicts, *, rate: float = 1.0, seed: int = 0, language: str = "english"
) -> NDArray[np.bool_]:
    """Whether to keep each text: the remedy `drop`, or with a `rate` below 1, `dropout`.

    >>> keep_mask(["on the patio", "inside"], ["patio"]).tolist()
    [False, True]
    """
    if not 0 <= rate <= 1:
        raise InputError("`rate` is a chance from 0 to 1.")
    return weights(texts, None, verdicts, language, "dropout", seed, rate=rate) > 0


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
    """The training rows under any remedy: `text`, `label`, `weight`, whether it is `added`, and its `origin` from 0.

    `add` is rows of your own, each a text and a label.

    >>> repair(["A woman sang"], ["fine"], ["<set:pair=woman|immigrant>"], "swap")["text"]
    ['A woman sang', 'An immigrant sang']
    """
    rows = repaired(texts, labels, verdicts, language, remedy, seed, add)
    shown = Sheet(
        "",
        list(rows[0]) if rows else [""],
        [list(row.values()) for row in rows[:20]],
        counted(len(rows), "row"),
    )
    return Table(rows, [shown])
