"""Reads what a transformer makes of a row some way below its top, where it is less fitted to its training data."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .layers import block_names

# The share of the blocks that a row passes before it is read. Of MiniLM's six, the fourth ranks new traffic best.
_DEPTH = 2 / 3


@contextmanager
def inner_outputs(network: Any) -> Iterator[list[Tensor]]:
    """Give a list that collects the states of the pieces, each time that they leave the block at that depth."""
    blocks = block_names(network)
    block = network.get_submodule(blocks[max(int(_DEPTH * len(blocks)) - 1, 0)])
    outputs: list[Tensor] = []

    def collect(_block: Any, _inputs: Any, output: Any) -> None:
        outputs.append(output if isinstance(output, Tensor) else output[0])

    with block.register_forward_hook(collect):
        yield outputs


def mean_state(states: Tensor, lengths: Tensor) -> Tensor:
    """Return one vector a row, from rows × pieces × dimensions that are padded on the right.

    Each piece is normalised first. In a decoder, the first one's state is otherwise many times the size of the others.
    """
    normalised = functional.layer_norm(states.float(), states.shape[-1:])
    lengths = lengths.to(states.device)
    is_piece = torch.arange(states.shape[1], device=states.device) < lengths[:, None]
    return (normalised * is_piece[..., None]).sum(dim=1) / lengths[:, None].clamp(min=1)
