"""Finds a network's blocks and its last layer by their kinds of module, so that no family needs code of its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import torch
from transformers.pytorch_utils import Conv1D


def sharing_weights(network: Any, replacements: dict[int, Any] | None = None) -> Any:
    """Return a copy whose modules can be changed, at no cost in memory. `replacements` are by a tensor's `id`."""
    shared = {id(tensor): tensor for tensor in (*network.parameters(), *network.buffers())}
    return deepcopy(network, shared | (replacements or {}))


def block_names(network: Any) -> list[str]:
    """Return the names of the transformer's blocks, from the input up."""
    stacks: list[str] = []
    for name, module in network.named_modules():
        if isinstance(module, torch.nn.ModuleList) and not (stacks and name.startswith(f"{stacks[-1]}.")):
            stacks.append(name)
    return [f"{stack}.{number}" for stack in stacks for number in range(len(network.get_submodule(stack)))]


def parameters_from(network: Any, block: str) -> list[str]:
    """Return the names of the parameters of a block and of all that follows it, but for tables of embeddings."""
    tables = {
        id(weight)
        for module in network.modules()
        if isinstance(module, torch.nn.Embedding)
        for weight in module.parameters()
    }
    names = [name for name, weight in network.named_parameters() if id(weight) not in tables]
    first = next(place for place, name in enumerate(names) if name.startswith(f"{block}."))
    return names[first:]


def linear_layers(network: Any) -> list[str]:
    """Return the names of the linear layers. One that an adapter has wrapped counts as one layer."""
    names: list[str] = []
    for name, module in network.named_modules():
        is_linear = isinstance(getattr(module, "base_layer", module), torch.nn.Linear | Conv1D)
        is_unused = "original_module" in name.split(".")
        if is_linear and not (is_unused or (names and name.startswith(f"{names[-1]}."))):
            names.append(name)
    return names


def output_layer(network: Any) -> str:
    """Return the name of the layer that gives the network's outputs."""
    return [name for name in linear_layers(network) if not name.startswith(f"{network.base_model_prefix}.")][-1]


@contextmanager
def inputs_to(layer: Any) -> Iterator[list[torch.Tensor]]:
    """Give a list that collects what the layer is called with."""
    seen: list[torch.Tensor] = []
    with layer.register_forward_pre_hook(lambda _, given: seen.append(given[0])):
        yield seen
