"""The conservative rule of Ali et al. 2022, without a copy of any model's code.

Holding three things constant makes a transformer locally linear, and gradient × input then conserves relevance:
LayerNorm's standard deviation, each activation's ratio f(x)/x, and the attention weights.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

_ACTIVATIONS = {functional.gelu, functional.silu, functional.mish, functional.tanh, torch.tanh, Tensor.tanh}


class Conservative(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.attentions = 0
        """If this stays 0, the model computes attention by hand, where the rule does not reach."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        options = kwargs or {}
        if func is functional.layer_norm:
            return _layer_norm(*args, **options)
        if func is functional.scaled_dot_product_attention:
            self.attentions += 1
            return _attention(*args, **options)
        if func in _ACTIVATIONS and args[0].requires_grad:
            return _Ratio.apply(args[0], func(args[0].detach(), *args[1:], **options))  # type: ignore[no-untyped-call]
        return func(*args, **options)


class _Ratio(torch.autograd.Function):
    """The activation's own value forward, and its ratio to the input backward."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, outputs: Tensor) -> Tensor:
        context.save_for_backward((outputs / inputs).nan_to_num_(0.0, 0.0, 0.0))
        return outputs.view_as(outputs)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient * context.saved_tensors[0], None


def _attention(query: Tensor, key: Tensor, value: Tensor, *rest: Any, **options: Any) -> Tensor:
    return functional.scaled_dot_product_attention(query.detach(), key.detach(), value, *rest, **options)


def _layer_norm(
    input: Tensor,
    normalized_shape: tuple[int, ...],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    axes = tuple(range(-len(normalized_shape), 0))
    centred = input.float() - input.float().mean(axes, keepdim=True)
    normal = centred * (centred.detach().square().mean(axes, keepdim=True) + eps).rsqrt()
    scaled = normal if weight is None else normal * weight
    return scaled if bias is None else scaled + bias
