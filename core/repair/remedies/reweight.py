"""Weights rows until each term is independent of the label, by iterative proportional fitting."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from despur.core.arrays import Array, RowNumbers
from despur.core.corpus.task import Task
from despur.core.display import listed

from .repair import RemedyInput, Repair

LEAST_WEIGHT, MOST_WEIGHT = 0.1, 10.0
_ROUNDS, _SETTLED = 100, 1e-4


def repair(given: RemedyInput) -> Repair:
    task, weights, margins, one_label = given.task, np.ones(len(given.task)), list[_Margin](), []
    views = task.views()
    for term, feature, rows in zip(
        given.terms, given.features.features, given.features.rows_of_each(given.rows), strict=True
    ):
        for name, found in ({term: rows} | feature.variants(given.rows)).items():
            holders = task.telling(found)
            own = [_Margin(holders, view.strata) for view in _views(task, views, given.labels.get(term), holders)]
            margins += own
            # No weight can balance a term that has one label only, and a small weight still teaches it.
            if any(len(np.unique(margin.strata[holders])) == 1 for margin in own):
                weights[holders] = weights[task.partners(holders)] = 0
                one_label.append(name)
    _fit(weights, task, [margin._replace(rows=margin.rows[weights[margin.rows] > 0]) for margin in margins])
    warnings = [f"Rows with a term that has one label only get weight 0: {listed(dict.fromkeys(one_label))}."] * bool(
        one_label
    )
    return Repair(weights.astype(np.float32), warnings=warnings)


class _Margin(NamedTuple):
    """Some rows, whose labels must come to be mixed as those of all rows are."""

    rows: RowNumbers
    strata: Array


def _views(task: Task, views: Sequence[Task], labels: Sequence[str] | None, rows: RowNumbers) -> Sequence[Task]:
    """Of several labels a row, those that the verdict names or the rows have too often. None can be added by weight."""
    if len(views) == 1:
        return views
    leans = task.leans(task.sizes(rows), len(rows), task.sizes() / len(task))
    return [
        view
        for name, view, lean in zip(task.classes, views, leans, strict=True)
        if lean > 1 and (labels is None or name in labels)
    ]


def _fit(weights: Array, task: Task, margins: Sequence[_Margin]) -> None:
    alive, strata = np.flatnonzero(weights), {id(margin.strata): margin.strata for margin in margins}
    priors = {key: np.bincount(own) / len(own) for key, own in strata.items()}
    for _ in range(_ROUNDS):
        before = weights.copy()
        for rows, own in margins:
            weights[rows] = weights[task.partners(rows)] = np.clip(
                _balanced(weights[rows], own[rows], priors[id(own)]), LEAST_WEIGHT, MOST_WEIGHT
            )
        # Each label keeps its share of the total, and the mean weight stays 1.
        for key, own in strata.items():
            scaled = _balanced(weights[alive], own[alive], priors[key])
            weights[alive] = np.clip(scaled * len(alive) / max(scaled.sum(), 1e-12), LEAST_WEIGHT, MOST_WEIGHT)
        if np.abs(weights - before).max() < _SETTLED:
            return


def _balanced(weights: Array, strata: Array, priors: Array) -> Array:
    """The same total weight, divided among the labels that are present as the priors are."""
    totals = np.bincount(strata, weights, len(priors))
    wanted = totals.sum() * priors / max(priors[totals > 0].sum(), 1e-12)
    return weights * wanted[strata] / totals[strata]
