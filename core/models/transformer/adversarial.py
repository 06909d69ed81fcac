"""Adversarial training by the fast gradient method (Miyato et al., 2017), for any network that embeds its input.

A patch has few rows to learn from. Each is learned again with its embeddings moved a little in the direction that
raises the loss most, so that the patch holds for the rows around it too.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

# The length of a whole row's perturbation, as a share of the length of one piece's embedding. Half of it gains a little
# less, and three times as much does harm.
_PERTURBATION = 0.12


def backward_adversarially(network: Any, compute_loss: Callable[[], Tensor]) -> None:
    """Add the mean of two gradients to the weights': that of the loss, and that of the loss on perturbed embeddings."""
    table = network.get_input_embeddings()
    embedded: list[Tensor] = []

    def watch(_table: Any, _ids: Any, vectors: Tensor) -> Tensor:
        embedded.append(vectors.detach().requires_grad_())
        # Some networks add the positions in place.
        return embedded[-1].clone()

    with table.register_forward_hook(watch):
        (compute_loss() / 2).backward()

    # The table may be called several times, and is called in the same order again.
    perturbations = map(_perturbation_of, embedded)
    with table.register_forward_hook(lambda _table, _ids, vectors: vectors + next(perturbations)):
        (compute_loss() / 2).backward()


@torch.no_grad()
def _perturbation_of(vectors: Tensor) -> Tensor:
    """Return a step along the gradient of rows × pieces × dimensions, of about the same length for each row."""
    if vectors.grad is None:
        return torch.zeros_like(vectors)
    gradient = vectors.grad.float()
    direction = functional.normalize(gradient, dim=(-2, -1), eps=1e-20)  # type: ignore[arg-type]
    # Padding has no gradient.
    is_read = gradient.any(dim=-1, keepdim=True)
    lengths = vectors.float().norm(dim=-1, keepdim=True)
    mean_length = (lengths * is_read).sum(dim=-2, keepdim=True) / is_read.sum(dim=-2, keepdim=True).clamp(min=1)
    return (_PERTURBATION * mean_length * direction).to(vectors.dtype)
