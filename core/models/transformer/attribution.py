"""The relevance of each word piece, for any network that embeds them."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor

from despur.core.models.batches import out_of_memory

from .conservative import conservative

# By so much may the sum of a row's relevance miss its output, in 32 bits.
_TOLERANCE = 0.01
# Multiplications a second that a sample is sized by, and the most tokens a second that the host can prepare.
_RATES = {"cpu": 4e10, "cuda": 1e13}
_MOST_TOKENS_A_SECOND = 100_000


def by_piece(
    network: Any, forward: Callable[[], Tensor], score: Callable[[Tensor], Tensor], method: str, rows: int
) -> tuple[Tensor, Tensor]:
    """Return what `forward` gives for so many rows, and rows × pieces of relevance for its `score`.

    The method is `lrp`, `sa`, or else plain gradient × input. Both results stay on the device.
    """
    inputs: list[Tensor] = []

    def watch(module: Any, ids: Any, vectors: Tensor) -> Tensor:
        if vectors.dim() > 3 or (inputs and vectors.shape[-2] != inputs[0].shape[-2]):
            return vectors
        # Positions are embedded once for the whole batch, but each row needs a gradient of its own.
        if vectors.shape[:-2] in ((), (1,)):
            vectors = vectors.expand(rows, *vectors.shape[-2:])
        inputs.append(vectors.detach().contiguous().requires_grad_())
        return inputs[-1].clone()

    tables = _tables_of_inputs(network) if method == "lrp" else [network.get_input_embeddings()]
    hooks = [table.register_forward_hook(watch) for table in tables]
    try:
        with torch.enable_grad(), conservative(network) if method == "lrp" else nullcontext():
            outputs = forward()
            total = score(outputs).sum()
    finally:
        for hook in hooks:
            hook.remove()

    by_table = []
    for gradient, vectors in zip(torch.autograd.grad(total, inputs, allow_unused=True), inputs, strict=True):
        if gradient is not None and len(gradient) == rows:
            products = gradient.float() * (gradient if method == "sa" else vectors.detach())
            by_table.append(products.sum(dim=-1).to(outputs.device))
    return outputs.detach().float(), torch.stack(by_table).sum(dim=0)


def _tables_of_inputs(network: Any) -> list[torch.nn.Embedding]:
    """Return the embeddings of pieces, positions and segments. Under the rule, each takes its share.

    T5's table of relative positions is no input: it biases attention, and its output only looks like a batch.
    """
    modules = network.named_modules()
    return [module for name, module in modules if isinstance(module, torch.nn.Embedding) and "relative" not in name]


def methods_for(network: Any, forward: Callable[[], Tensor]) -> tuple[str, ...]:
    """Return `lrp` and `sa` if the rule holds for a network: with its biases at 0, relevance must sum to the output.

    `forward` runs one row, in the precision of the weights.
    """
    biases = {weight: weight.data for name, weight in network.named_parameters() if name.endswith("bias")}
    try:
        for bias in biases:
            bias.data = torch.zeros_like(bias)
        outputs, relevance = by_piece(network, forward, lambda outputs: outputs[:, :1], "lrp", 1)
    except torch.cuda.OutOfMemoryError:
        raise out_of_memory("a single row") from None
    except (RuntimeError, IndexError):
        return ()
    finally:
        for bias, values in biases.items():
            bias.data = values
    output = float(outputs[0, 0])
    # An output near 0 may be the difference of large amounts.
    scale = max(abs(output), float(relevance.abs().sum()) / 10)
    holds = abs(float(relevance.sum()) - output) <= max(_TOLERANCE, rounding_of(network)) * scale
    return ("lrp", "sa") if holds and relevance.any() else ()


def rounding_of(network: Any) -> float:
    """Return the relative error that rounding may give a network's outputs, over all of its layers."""
    return 8 * float(torch.finfo(network.dtype).eps)


def tokens_a_second(network: Any, device: str) -> int:
    """Return a rough and fixed figure for a network's speed, from which the size of a sample follows."""
    weights = sum(weight.numel() for weight in network.parameters()) - network.get_input_embeddings().weight.numel()
    return int(min(_RATES[torch.device(device).type] / max(weights, 1), _MOST_TOKENS_A_SECOND))
