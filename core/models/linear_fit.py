"""Fits a linear scikit-learn classifier to any kind of task."""

from typing import Any

import numpy as np

from despur.core.arrays import Array, RowWeights
from despur.core.corpus.task import Task

# A label that every row has gets this logit, and one that no row has gets its negation.
_CERTAIN_LOGIT = 10.0


def fit_linear(estimator: Any, features: Any, task: Task, weights: RowWeights) -> dict[str, Array]:
    """Fit a linear scikit-learn classifier, and return its `weights`, as features × outputs, and its `bias`.

    With several labels a row, it is fitted once for each label. With pairs, it is fitted without a bias to the
    difference between each answer and its rival.
    """
    if task.loss == "pairs":
        features = features - features[task.partners(np.arange(len(task)))]
    coefficients = []
    intercepts = []
    for view in task.views():
        if np.ptp(view.targets):
            estimator.set_params(fit_intercept=task.loss != "pairs").fit(features, view.targets, weights)
            coefficients.append(estimator.coef_.copy())
            intercepts.append(np.broadcast_to(estimator.intercept_, len(estimator.coef_)).copy())
        else:
            # scikit-learn refuses rows that are all of one class.
            coefficients.append(np.zeros((1, features.shape[1])))
            intercepts.append(np.array([2 * _CERTAIN_LOGIT * view.targets[0] - _CERTAIN_LOGIT]))
    return {"weights": np.ascontiguousarray(np.concatenate(coefficients).T), "bias": np.concatenate(intercepts)}
