"""The conservative rule of Ali et al. 2022, without a copy of any model's code.

Holding some things constant makes a transformer locally linear, and gradient × input then conserves relevance: each
norm's scale, each activation's ratio f(x)/x, and the attention weights. The two factors of a gate get half each.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

_ACTIVATIONS = {functional.gelu, functional.silu, functional.mish, functional.tanh, torch.tanh, Tensor.tanh}
_CONSTANT = {torch.rsqrt, Tensor.rsqrt, functional.softmax, torch.softmax, Tensor.softmax}
_PRODUCTS = {torch.mul, Tensor.mul, Tensor.__mul__}


@contextmanager
def conservative(network: torch.nn.Module) -> Iterator[None]:
    """Apply the rule to every forward pass of the network within the context."""
    # An activation that is written out by hand is known by its class, which is in transformers.activations.
    activations = [module for module in network.modules() if type(module).__module__.endswith(".activations")]
    hooks = [
        module.register_forward_hook(lambda _, inputs, output: _by_ratio(inputs[0], output)) for module in activations
    ]
    try:
        with _Rules():
            yield
    finally:
        for hook in hooks:
            hook.remove()


class _Rules(TorchFunctionMode):
    """Puts a version with the rule's gradient in place of each torch function that needs one."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        options = kwargs or {}
        if func in _REPLACED:
            return _REPLACED[func](*args, **options)
        if func in _CONSTANT:
            return func(*args, **options).detach()
        if func in _ACTIVATIONS:
            return _by_ratio(args[0], func(args[0].detach(), *args[1:], **options))
        if func in _PRODUCTS and all(isinstance(arg, Tensor) and arg.requires_grad for arg in args):
            return (args[0] * args[1].detach() + args[0].detach() * args[1]) / 2
        return func(*args, **options)


def _by_ratio(inputs: Tensor, outputs: Tensor) -> Tensor:
    return _Ratio.apply(inputs, outputs.detach()) if inputs.requires_grad else outputs  # type: ignore[no-untyped-call]


class _Ratio(torch.autograd.Function):
    """The activation's own value forward, and its ratio to the input backward."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, outputs: Tensor) -> Tensor:
        """Return the outputs, and keep the ratio."""
        context.save_for_backward((outputs / inputs).nan_to_num_(0.0, 0.0, 0.0))
        return outputs.view_as(outputs)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        """Multiply the gradient by the ratio."""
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
    """Normalise as `functional.layer_norm` does, with the scale held constant."""
    axes = tuple(range(-len(normalized_shape), 0))
    centred = input.float() - input.float().mean(axes, keepdim=True)
    normal = centred * (centred.detach().square().mean(axes, keepdim=True) + eps).rsqrt()
    scaled = normal if weight is None else normal * weight
    return (scaled if bias is None else scaled + bias).to(input.dtype)


def _rms_norm(
    input: Tensor, normalized_shape: tuple[int, ...], weight: Tensor | None = None, eps: float | None = None
) -> Tensor:
    """Normalise as `functional.rms_norm` does, with the scale held constant."""
    squares = input.detach().float().square().mean(tuple(range(-len(normalized_shape), 0)), keepdim=True)
    normal = input * (squares + (eps or torch.finfo(input.dtype).eps)).rsqrt()
    return (normal if weight is None else normal * weight).to(input.dtype)


_REPLACED: dict[Callable[..., Any], Callable[..., Tensor]] = {
    functional.layer_norm: _layer_norm,
    functional.rms_norm: _rms_norm,
    functional.scaled_dot_product_attention: _attention,
}
