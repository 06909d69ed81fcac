"""Fits a linear scikit-learn classifier to any kind of task."""

from typing import Any

import numpy as np

from despur.core.arrays import Array, RowWeights
from despur.core.corpus.task import Task


def fit_linear(estimator: Any, features: Any, task: Task, weights: RowWeights) -> dict[str, Array]:
    """A scikit-learn classifier's `weights`, as features × outputs, and its `bias`."""
    if task.loss == "pairs":
        features = features - features[task.partners(np.arange(len(task)))]
    parts = []
    for view in task.views():
        if np.ptp(view.targets):
            estimator.set_params(fit_intercept=task.loss != "pairs").fit(features, view.targets, weights)
            parts.append((estimator.coef_.copy(), np.broadcast_to(estimator.intercept_, len(estimator.coef_)).copy()))
        else:
            parts.append((np.zeros((1, features.shape[1])), np.array([20.0 * view.targets[0] - 10])))
    slopes, biases = map(np.concatenate, zip(*parts, strict=True))
    return {"weights": np.ascontiguousarray(slopes.T), "bias": biases}
