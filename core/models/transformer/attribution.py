"""The relevance of each word piece, for any network that embeds them."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor

from despur.core.arrays import Array
from despur.core.models.batches import out_of_memory

from .conservative import conservative

_TOLERANCE = 0.01
# Multiplications a second that a sample is sized by.
_RATES = {"cpu": 4e10, "cuda": 1e13}


def by_piece(
    network: Any, forward: Callable[[], Tensor], score: Callable[[Tensor], Tensor], method: str, rows: int
) -> tuple[Array, Array]:
    """What `forward` gives, and rows × pieces of relevance for its `score`: by `lrp`, `sa`, or gradient × input."""
    inputs: list[Tensor] = []

    def watch(module: Any, ids: Any, vectors: Tensor) -> Tensor:
        # Positions are embedded once for the whole batch, but each row needs a gradient of its own.
        if vectors.dim() > 3 or (inputs and vectors.shape[-2] != inputs[0].shape[-2]):
            return vectors
        own = vectors.expand(rows, *vectors.shape[-2:]) if vectors.shape[:-2] in ((), (1,)) else vectors
        inputs.append(own.detach().contiguous().requires_grad_())
        return inputs[-1].clone()

    # Under the rule, the embeddings of positions and segments are inputs too, and take their share.
    # T5's table of relative positions is none: it biases attention, and its output only looks like a batch.
    tables = [
        it for name, it in network.named_modules() if isinstance(it, torch.nn.Embedding) and "relative" not in name
    ]
    hooks = [
        table.register_forward_hook(watch)
        for table in (tables if method == "lrp" else [network.get_input_embeddings()])
    ]
    try:
        with torch.enable_grad(), conservative(network) if method == "lrp" else nullcontext():
            total = score(outputs := forward()).sum()
    finally:
        for hook in hooks:
            hook.remove()
    parts = (
        gradient * (gradient if method == "sa" else vectors)
        for gradient, vectors in zip(torch.autograd.grad(total, inputs, allow_unused=True), inputs, strict=True)
        if gradient is not None and len(gradient) == rows
    )
    values = torch.stack([part.float().sum(dim=-1) for part in parts]).sum(dim=0)
    return outputs.detach().float().cpu().numpy(), values.detach().float().cpu().numpy()


def methods_for(network: Any, forward: Callable[[], Tensor]) -> tuple[str, ...]:
    """Both, if the rule is found to hold: with its biases at 0, a model's relevance must sum to its output.

    `forward` runs one row, in the precision of the weights.
    """
    biases = {own: own.data for name, own in network.named_parameters() if name.endswith("bias")}
    try:
        for own in biases:
            own.data = torch.zeros_like(own)
        outputs, values = by_piece(network, forward, lambda found: found[:, :1], "lrp", 1)
    except torch.cuda.OutOfMemoryError:
        raise out_of_memory("a single row") from None
    except (RuntimeError, IndexError):
        return ()
    finally:
        for own, data in biases.items():
            own.data = data
    tolerance = max(_TOLERANCE, rounding_of(network))
    holds = abs(values.sum() - outputs[0, 0]) <= tolerance * max(abs(outputs[0, 0]), np.abs(values).sum() / 10)
    return ("lrp", "sa") if holds and values.any() else ()


def rounding_of(network: Any) -> float:
    """Return the relative error that rounding may give a network's outputs, over all of its layers."""
    return 8 * float(torch.finfo(network.dtype).eps)


def tokens_a_second(network: Any, device: str) -> int:
    layers = sum(weight.numel() for weight in network.parameters()) - network.get_input_embeddings().weight.numel()
    return int(min(_RATES[torch.device(device).type] / max(layers, 1), 100_000))
