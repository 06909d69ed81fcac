"""Finds the attention of a transformer's last block by watching it work, since every family names it otherwise."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from transformers.pytorch_utils import Conv1D

from .attribution import rounding_of

_SOFTMAXES = {torch.nn.functional.softmax, torch.softmax, torch.Tensor.softmax}
Seen = dict[str, tuple[torch.Tensor, Any]]
"""The input and the output of some modules, by their names."""


@dataclass(frozen=True)
class Attention:
    """Modules by their names in the network."""

    block: str
    values: str
    """The layer whose last outputs are the values. Some families compute queries and keys in it too."""
    output: str
    """The layer that takes the heads' results."""
    heads: int
    value_heads: int
    """Fewer than `heads`, where several share their values."""
    head_size: int


def linear_layers(network: Any, inside: str = "") -> list[str]:
    """Return the names of the linear layers. One that an adapter has wrapped counts as one layer."""
    names: list[str] = []
    for name, module in network.named_modules():
        is_linear = isinstance(getattr(module, "base_layer", module), torch.nn.Linear | Conv1D)
        is_unused = "original_module" in name.split(".")
        if name.startswith(inside) and is_linear and not (is_unused or (names and name.startswith(f"{names[-1]}."))):
            names.append(name)
    return names


class LastAttention(TorchFunctionMode):
    """Keeps the weights of the last attention that is computed eagerly, for one place of each row."""

    def __init__(self, places: Any) -> None:
        super().__init__()
        self._places = places
        self.weights = torch.empty(0)
        """Rows × heads × pieces."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        result = func(*args, **kwargs or {})
        if func in _SOFTMAXES and result.ndim == 4:
            self.weights = result[torch.arange(len(result)), :, self._places]
        return result


@contextmanager
def watching(network: Any, names: list[str]) -> Iterator[Seen]:
    seen: Seen = {}
    with ExitStack() as hooks:
        for name in names:

            def note(_: Any, given: tuple[Any, ...], named: Mapping[str, Any], output: Any, name: str = name) -> None:
                seen[name] = next(iter([*given, *named.values()])), output

            hooks.enter_context(network.get_submodule(name).register_forward_hook(note, with_kwargs=True))
        yield seen


def find_attention(network: Any, inputs: Mapping[str, torch.Tensor]) -> Attention | None:
    """The two layers for which the second's input is the first's output, weighted by the attention.

    `inputs` are of one text, and the network must compute its attention eagerly.
    """
    config = network.config.get_text_config()
    count = config.num_hidden_layers
    stacks = [name for name, it in network.named_modules() if isinstance(it, torch.nn.ModuleList) and len(it) == count]
    block = f"{stacks[-1]}.{count - 1}"
    with watching(network, linear_layers(network, f"{block}.")) as seen:
        weights = network(**inputs, output_attentions=True).attentions[-1][0]
    heads = len(weights)
    tolerance = max(2e-3, rounding_of(network))
    value_heads = getattr(config, "num_key_value_heads", None) or heads
    for values, output in combinations(seen, 2):
        computed, wanted = seen[values][1][0], seen[output][0][0]
        size = wanted.shape[-1] // heads
        # DeBERTa also runs its projections on the relative positions, which are not one a piece.
        is_by_piece = computed.ndim == wanted.ndim == 2 and len(computed) == len(wanted) == weights.shape[-1]
        if is_by_piece and wanted.shape[-1] % heads == 0 and computed.shape[-1] >= value_heads * size:
            by_head = computed[:, -value_heads * size :].unflatten(1, (value_heads, size))
            mixed = torch.einsum("hqt,thd->qhd", weights, by_head.repeat_interleave(heads // value_heads, dim=1))
            if (mixed.flatten(1) - wanted).abs().max() <= tolerance * wanted.abs().max():
                return Attention(block, values, output, heads, value_heads, size)
    return None
