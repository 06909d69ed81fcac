"""The terms of a patch's loss in torch, so that a step never has to bring its logits to the host."""

import numpy as np
from torch import Tensor
from torch.nn import functional

from despur.core.arrays import Array
from despur.core.models.batches import to_device
from despur.core.models.heads import Head
from despur.core.models.pretrained_heads import OpenHead
from despur.core.models.tuning import LossKind, LossTerm


def loss_of(term: LossTerm, head: Head, logits: Tensor) -> Tensor:
    """Return the loss whose gradient is that of `LossTerm.value_and_gradient`, from the logits of the term's sides."""

    def on_device(array: Array) -> Tensor:
        return to_device(array.astype(np.float32), logits.device)

    if term.against is not None:
        scores = logits[: len(term)] - logits[len(term) :]
    elif any(head.shifts):
        scores = logits + on_device(np.array(head.shifts))
    else:
        scores = logits
    scores = scores * term.sharpness
    targets = on_device(term.targets)
    weights = on_device(term.weights)
    if term.kind == LossKind.CROSS_ENTROPY:
        return _cross_entropy(head, scores, targets) @ weights

    # `log_odds` is linear, so its matrix is what it makes of the identity.
    to_log_odds = on_device(head.log_odds(np.eye(scores.shape[1])))
    is_consistency = term.kind == LossKind.CONSISTENCY
    errors = scores @ to_log_odds * targets if is_consistency else (scores - targets) @ to_log_odds
    return errors.square().sum(dim=1) @ weights


def _cross_entropy(head: Head, scores: Tensor, targets: Tensor) -> Tensor:
    """Return each row's loss against probabilities."""
    if head.loss == "each":
        return functional.binary_cross_entropy_with_logits(scores, targets, reduction="none").sum(dim=1)
    if isinstance(head, OpenHead):
        # The strongest of the labels that the corpus lacks has the logit 0.
        return functional.pad(scores, (0, 1)).logsumexp(dim=1) - (targets * scores).sum(dim=1)
    scores = scores * head.scale
    return scores.logsumexp(dim=1) - (targets * scores).sum(dim=1)
