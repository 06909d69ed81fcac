"""The remedy `reweight`: makes each term independent of the label, by iterative proportional fitting of weights."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from despur.core.arrays import Array, RowNumbers
from despur.core.corpus.task import Task
from despur.core.display import listed

from .repair import RemedyInput, Repair

# Weights are clipped to this range, so that a few rows cannot outweigh the others.
LEAST_WEIGHT = 0.1
MOST_WEIGHT = 10.0
# The fitting stops after this many passes over the terms, if it has not converged.
_MOST_ITERATIONS = 100
# It has converged once no weight moves by this much in a pass.
_CONVERGENCE = 1e-4
# Keeps a divisor above 0.
_EPSILON = 1e-12


class _Margin(NamedTuple):
    """The rows of one term, whose weighted label shares must come to equal those of all rows."""

    rows: RowNumbers
    strata: Array
    """The label of every row of the input."""


def repair(inputs: RemedyInput) -> Repair:
    """Weight the rows so that those of each term, and of each of its variants, have the label shares of all rows."""
    task = inputs.task
    views = task.views()
    weights = np.ones(len(task))
    margins: list[_Margin] = []
    one_label_terms = []
    rows_by_term = inputs.term_filter.rows_of_each(inputs.rows)
    for spelling, term, term_rows in zip(inputs.terms, inputs.term_filter.terms, rows_by_term, strict=True):
        rows_by_variant = {spelling: term_rows} | term.variants(inputs.rows)
        for variant, variant_rows in rows_by_variant.items():
            rows = task.telling(variant_rows)
            unbalanced_views = _views_to_balance(task, views, inputs.labels.get(spelling), rows)
            variant_margins = [_Margin(rows, view.strata) for view in unbalanced_views]
            margins += variant_margins
            # No weight can balance a term that has one label only, and a small weight still teaches it.
            if any(len(np.unique(margin.strata[rows])) == 1 for margin in variant_margins):
                weights[rows] = 0
                weights[task.partners(rows)] = 0
                one_label_terms.append(variant)

    margins = [_Margin(rows[weights[rows] > 0], strata) for rows, strata in margins]
    _fit_weights(weights, task, margins)
    warnings = []
    if one_label_terms:
        names = listed(dict.fromkeys(one_label_terms))
        warnings.append(f"Rows with a term that has one label only get weight 0: {names}.")
    return Repair(weights.astype(np.float32), warnings=warnings)


def _views_to_balance(
    task: Task, views: Sequence[Task], spurious_labels: Sequence[str] | None, rows: RowNumbers
) -> Sequence[Task]:
    """Return the single-label views of the task in which a term's rows must be balanced.

    With one label a row there is only one view. With several, a label's view counts if the term is spurious for the
    label and its rows have it too often. A label that they lack is left alone, since no weight can add it.
    """
    if len(views) == 1:
        return views
    z_scores = task.leans(task.sizes(rows), len(rows), task.sizes() / len(task))
    return [
        view
        for label, view, z_score in zip(task.classes, views, z_scores, strict=True)
        if z_score > 1 and (spurious_labels is None or label in spurious_labels)
    ]


def _fit_weights(weights: Array, task: Task, margins: Sequence[_Margin]) -> None:
    """Rescale the weights in place, one margin after another, until they converge."""
    kept_rows = np.flatnonzero(weights)
    # The margins of one view share one array of strata, whose identity therefore stands for the view.
    strata_by_view = {id(margin.strata): margin.strata for margin in margins}
    priors_by_view = {view: np.bincount(strata) / len(strata) for view, strata in strata_by_view.items()}
    for _ in range(_MOST_ITERATIONS):
        previous_weights = weights.copy()
        for rows, strata in margins:
            balanced = _balanced(weights[rows], strata[rows], priors_by_view[id(strata)])
            clipped = np.clip(balanced, LEAST_WEIGHT, MOST_WEIGHT)
            weights[rows] = clipped
            weights[task.partners(rows)] = clipped
        # Each label keeps its share of the total, and the mean weight stays 1.
        for view, strata in strata_by_view.items():
            balanced = _balanced(weights[kept_rows], strata[kept_rows], priors_by_view[view])
            normalised = balanced * len(kept_rows) / max(balanced.sum(), _EPSILON)
            weights[kept_rows] = np.clip(normalised, LEAST_WEIGHT, MOST_WEIGHT)
        if np.abs(weights - previous_weights).max() < _CONVERGENCE:
            return


def _balanced(weights: Array, strata: Array, priors: Array) -> Array:
    """Return weights with the same total, divided among the labels that are present in proportion to their priors."""
    totals = np.bincount(strata, weights, len(priors))
    target_totals = totals.sum() * priors / max(priors[totals > 0].sum(), _EPSILON)
    return weights * target_totals[strata] / totals[strata]
