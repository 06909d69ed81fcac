"""Decides on which devices a checkpoint is loaded, and in which precision."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from despur.core.errors import InputError, Option

from .tensor_files import Slot, main_dtype

LARGE_MODEL = 400_000_000
"""A model with more weights is patched through LoRA, since Adam would need 12 more bytes for each."""
# The rest of a device's memory is for activations and gradients.
_WEIGHTS_SHARE = 0.6


def placement(name: str, slots: Sequence[Slot], room: Mapping[str, int], is_trained: bool) -> dict[str, Any]:
    """Return the options of `from_pretrained` that load a checkpoint straight onto its devices.

    `room` has the free bytes of each device, the best first. `is_trained` says that every weight will be trained.
    """
    size = sum(slot.size for slot in slots)
    first, *others = room
    if size > sum(room.values()):
        devices = f"the {len(room)} GPUs have" if others else f"{first} has"
        cause = f"{name} takes {size / 1e9:.1f} GB, and {devices} {sum(room.values()) / 1e9:.1f} GB."
        raise InputError(f"{cause} Choose another ", Option("device"), ", or serve it and give its address.")

    dtype = _precision(main_dtype(slots), size, first, room[first], is_trained)
    if first == "cpu":
        return {"dtype": dtype}
    cards = _cards_for(size, room)
    if len(cards) == 1:
        return {"dtype": dtype, "device_map": first}
    # accelerate shares the layers out among just these cards, and moves the activations from one to the next.
    return {
        "dtype": dtype,
        "device_map": "balanced",
        "max_memory": {torch.device(card).index: room[card] for card in cards},
    }


def _precision(stored: torch.dtype, size: int, device: str, room: int, is_trained: bool) -> torch.dtype:
    """Return the checkpoint's own 16 bits if it is large, and else 32.

    A step of training is lost in 16 bits, and most CPUs are slow in them. So there, a checkpoint keeps its 16 bits only
    if it fits no other way. A small one is widened on a GPU too, so that a patch can tune all of its weights.
    """
    if stored.itemsize != 2:
        return torch.float32
    is_tight = 2 * size > _WEIGHTS_SHARE * room
    is_large = size // stored.itemsize > LARGE_MODEL
    return stored if is_tight or (is_large and device != "cpu" and not is_trained) else torch.float32


def _cards_for(size: int, room: Mapping[str, int]) -> list[str]:
    """Return the fewest of the best cards that hold so many bytes with room to work in, or else all of them."""
    cards: list[str] = []
    for card in room:
        cards.append(card)
        if size <= _WEIGHTS_SHARE * sum(room[taken] for taken in cards):
            break
    return cards
