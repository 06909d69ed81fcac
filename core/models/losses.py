"""What each kind of task asks of a model's outputs. For pairs, the rows of a batch stand two by two."""

from typing import Any

import numpy as np

from ..arrays import Array, RowWeights
from ..corpus.task import Loss, Task


def output_count(task: Task) -> int:
    return len(task.classes) if task.loss == "each" or len(task.classes) > 2 else 1


def errors(logits: Array, targets: Array, loss: Loss) -> Array:
    """Probabilities less targets, which is the gradient of the cross-entropy."""
    if loss == "pairs":
        logits = logits - logits.reshape(-1, 2)[:, ::-1].reshape(-1, 1)
    if loss == "each" or logits.shape[1] == 1:
        found = 0.5 * np.tanh(0.5 * logits) + 0.5
        found -= targets.reshape(len(found), -1)
        return found
    found = np.exp(logits - logits.max(axis=1, keepdims=True))
    found /= found.sum(axis=1, keepdims=True)
    found[np.arange(len(found)), targets] -= 1
    return found


def torch_losses(logits: Any, targets: Any, loss: Loss) -> Any:
    """One a row."""
    from torch.nn import functional

    if loss == "pairs":
        logits = logits - logits.view(-1, 2).flip(1).view(-1, 1)
    if loss == "each" or logits.shape[1] == 1:
        return functional.binary_cross_entropy_with_logits(
            logits, targets.view(len(logits), -1).float(), reduction="none"
        ).sum(dim=1)
    return functional.cross_entropy(logits, targets, reduction="none")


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
