"""The remedies that weight or remove rows, for any training code."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from despur import core

from .filter_source import Verdicts, rows_of, spurious_terms, tokenizer_for


def row_weights(
    texts: Iterable[Any], labels: Iterable[object], verdicts: Verdicts, *, language: str = "english"
) -> NDArray[np.float32]:
    """One sample weight a text, under which each spurious term is independent of the label.

    `verdicts` is a workspace, a file from `despur filter --export`, or a list of terms.

    >>> weights = row_weights(["patio"] * 4 + ["inside"] * 4, [1, 1, 1, 0, 1, 0, 0, 0], ["patio"])
    >>> round(float(weights[3] / weights[0]), 2)  # one row against three of the other label
    3.0
    """
    rows, merged = (
        rows_of(texts, tokenizer_for(verdicts, language)),
        core.merge_spellings(core.Categories.of(labels))[0],
    )
    if len(merged.codes) != len(rows) or (merged.codes < 0).any():
        raise core.InputError(f"Give one label for each of the {len(rows):,} texts, and leave none empty.")
    repair = core.remedy_named("reweight").repair(core.Case(rows, merged.codes, merged.names, spurious_terms(verdicts)))
    for message in repair.warnings:
        core.warn(message)
    return repair.weights


def keep_mask(
    texts: Iterable[Any], verdicts: Verdicts, *, rate: float = 1.0, seed: int = 0, language: str = "english"
) -> NDArray[np.bool_]:
    """Whether to keep each text: the remedy `drop`, or with a `rate` below 1, `dropout`.

    >>> keep_mask(["on the patio", "inside"], ["patio"]).tolist()
    [False, True]
    """
    if not 0 <= rate <= 1:
        raise core.InputError("`rate` is a chance from 0 to 1.")
    rows = rows_of(texts, tokenizer_for(verdicts, language))
    case = core.Case(rows, np.zeros(len(rows), np.int32), ("",), spurious_terms(verdicts), seed, rate)
    return core.remedy_named("dropout").repair(case).weights > 0
