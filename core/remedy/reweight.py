"""Weights rows until each term is independent of the label, by iterative proportional fitting."""

import numpy as np

from ..arrays import Array
from ..display import listed
from .repair import RemedyInput, Repair

LEAST_WEIGHT, MOST_WEIGHT = 0.1, 10.0
_ROUNDS, _SETTLED = 100, 1e-4


def repair(given: RemedyInput) -> Repair:
    holders, strata = dict(zip(given.terms, given.features.rows_of_each(given.rows), strict=True)), given.task.strata
    holders |= {text: rows for own in given.features.features for text, rows in own.variants(given.rows).items()}
    one_label = [term for term, rows in holders.items() if len(np.unique(strata[rows])) == 1]
    weights = np.ones(len(strata))
    # No weight can balance a term that has one label only, and a small weight still teaches it.
    for term in one_label:
        weights[holders[term]] = 0
    sizes = np.bincount(strata)
    _fit(weights, strata, [rows[weights[rows] > 0] for rows in holders.values()], sizes / sizes.sum())
    warnings = [f"Rows with a term that has one label only get weight 0: {listed(one_label)}."] if one_label else []
    return Repair(weights.astype(np.float32), warnings=warnings)


def _fit(weights: Array, strata: Array, holders: list[Array], priors: Array) -> None:
    alive = np.flatnonzero(weights)
    for _ in range(_ROUNDS):
        before = weights.copy()
        for rows in holders:
            weights[rows] = np.clip(_balanced(weights[rows], strata[rows], priors), LEAST_WEIGHT, MOST_WEIGHT)
        # Each label keeps its share of the total, and the mean weight stays 1.
        scaled = _balanced(weights[alive], strata[alive], priors)
        weights[alive] = np.clip(scaled * len(alive) / max(scaled.sum(), 1e-12), LEAST_WEIGHT, MOST_WEIGHT)
        if np.abs(weights - before).max() < _SETTLED:
            return


def _balanced(weights: Array, strata: Array, priors: Array) -> Array:
    """The same total weight, divided among the labels that are present as the priors are."""
    totals = np.bincount(strata, weights, len(priors))
    wanted = totals.sum() * priors / max(priors[totals > 0].sum(), 1e-12)
    return weights * wanted[strata] / totals[strata]
