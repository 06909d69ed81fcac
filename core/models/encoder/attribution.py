"""The relevance of each word piece, for any network that embeds them."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor

from ...arrays import Array
from .conservative import Conservative

# Multiplications a second that a sample is sized by.
_RATES = {"cpu": 4e10, "cuda": 1e13}


def by_piece(
    network: Any, forward: Callable[[], Tensor], score: Callable[[Tensor], Tensor], method: str, rows: int
) -> tuple[Array, Array]:
    """What `forward` gives, and rows × pieces of relevance for its `score`: by `lrp`, `sa`, or gradient × input."""
    inputs: list[Tensor] = []

    def watch(module: Any, ids: Any, vectors: Tensor) -> Tensor:
        # Positions are embedded once for the whole batch, but each row needs a gradient of its own.
        own = vectors.expand(rows, *vectors.shape[-2:]) if vectors.shape[:-2] in ((), (1,)) else vectors
        inputs.append(own.detach().contiguous().requires_grad_())
        return inputs[-1].clone()

    # Under the rule, the embeddings of positions and segments are inputs too, and take their share.
    tables = [module for module in network.modules() if isinstance(module, torch.nn.Embedding)]
    hooks = [
        table.register_forward_hook(watch)
        for table in (tables if method == "lrp" else [network.get_input_embeddings()])
    ]
    try:
        with torch.enable_grad(), Conservative() if method == "lrp" else nullcontext():
            total = score(outputs := forward()).sum()
    finally:
        for hook in hooks:
            hook.remove()
    parts = (
        gradient * (gradient if method == "sa" else vectors)
        for gradient, vectors in zip(torch.autograd.grad(total, inputs, allow_unused=True), inputs, strict=True)
        if gradient is not None
    )
    values = torch.stack([part.sum(dim=-1) for part in parts]).sum(dim=0)
    return outputs.detach().cpu().numpy(), values.detach().cpu().numpy()


def methods_for(network: Any, tokenizer: Any, device: str) -> tuple[str, ...]:
    with Conservative() as rule, torch.no_grad():
        network(**tokenizer(["a"], return_tensors="pt").to(device))
    return ("lrp", "sa") if rule.attentions else ()


def tokens_a_second(network: Any, device: str) -> int:
    layers = sum(weight.numel() for weight in network.parameters()) - network.get_input_embeddings().weight.numel()
    return int(min(_RATES[torch.device(device).type] / max(layers, 1), 100_000))
