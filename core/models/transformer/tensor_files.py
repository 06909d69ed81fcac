"""A checkpoint's safetensors files, and how the tensors of a loaded network are stored in them."""

import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open

from despur.core.errors import DespurError

Tensors = Mapping[str, torch.Tensor]
_FLOATS = {"F64": torch.float64, "F32": torch.float32, "F16": torch.float16, "BF16": torch.bfloat16}
COMPILED_PREFIX = "_orig_mod."
"""What torch.compile puts into the names of a model's tensors."""


@dataclass(frozen=True)
class Slot:
    """The place of one tensor in a file."""

    path: Path
    key: str
    dtype: torch.dtype | None
    """None unless it is a float of 16 bits or more."""
    shape: tuple[int, ...]
    start: int
    size: int
    """In bytes."""


def read_slots(paths: Sequence[Path]) -> list[Slot]:
    """Read the files' headers: eight bytes of length, and then JSON."""
    slots = []
    for path in paths:
        # The library checks the header, and that the file is whole.
        with safe_open(path, "pt"), path.open("rb") as file:
            length = int.from_bytes(file.read(8), "little")
            header = json.loads(file.read(length))
        header.pop("__metadata__", None)
        for key, entry in header.items():
            start, end = entry["data_offsets"]
            dtype = _FLOATS.get(entry["dtype"])
            slots.append(Slot(path, key, dtype, tuple(entry["shape"]), 8 + length + start, end - start))
    return slots


def main_dtype(slots: Sequence[Slot]) -> torch.dtype:
    """Return the type of float that most of the bytes have."""
    sizes: Counter[torch.dtype] = Counter()
    for slot in slots:
        if slot.dtype is not None:
            sizes[slot.dtype] += slot.size
    return max(sizes, key=sizes.__getitem__, default=torch.float32)


class TensorFiles:
    """The files that a change to a network is written into. Names are the network's, and keys are the files'."""

    def __init__(self, slots: Sequence[Slot], network: Any, as_stored: Callable[[Tensors], Tensors]) -> None:
        """`as_stored` gives a network's tensors the keys and the layout that they have in the files."""
        self._slots = slots
        self._network = network
        self._as_stored = as_stored

    @cached_property
    def dtypes(self) -> dict[str, torch.dtype]:
        """The parameters that the files hold, which alone may change, each with the type that it is stored in."""
        parameters = self._network.state_dict(keep_vars=True)
        # Empty stand-ins show where each parameter goes. Tied ones share a stand-in.
        stand_ins = {id(weight): torch.empty_like(weight, device="meta") for weight in parameters.values()}
        stored = self._as_stored({name: stand_ins[id(weight)] for name, weight in parameters.items()})
        held = {id(tensor): slot.dtype for slot, tensor in self._placed(stored)}
        # A tensor that is none of the stand-ins was made by splitting or joining some, as for a mixture's experts.
        is_rearranged = not held.keys() <= set(map(id, stand_ins.values()))
        renamed = {id(tensor) for tensor in stored.values()}
        dtypes = {}
        for name, weight in parameters.items():
            stand_in = id(stand_ins[id(weight)])
            dtype = main_dtype(self._slots) if is_rearranged and stand_in not in renamed else held.get(stand_in)
            if dtype is not None and isinstance(weight, torch.nn.Parameter) and weight.is_floating_point():
                dtypes[name] = dtype
        return dtypes

    def rounded(self, name: str, values: torch.Tensor) -> torch.Tensor:
        """Return the values that a parameter would have after it was saved and loaded again."""
        if name not in self.dtypes:
            raise DespurError(f"The model's files have no place for a change to {name}.")
        return values.to(self.dtypes[name]).to(self._network.get_parameter(name).dtype)

    def changes(self, network: Any) -> dict[Slot, torch.Tensor]:
        """Return the tensors of a network, or of a changed copy, that differ from those in the files."""
        changed = {}
        for slot, tensor in self._placed(self._as_stored(network.state_dict())):
            with safe_open(slot.path, "pt") as file:
                original = file.get_tensor(slot.key)
            if not torch.equal(original.to(tensor.dtype), tensor.cpu()):
                changed[slot] = tensor
        return changed

    def _placed(self, stored: Tensors) -> list[tuple[Slot, torch.Tensor]]:
        """Pair each slot with its tensor. transformers takes a key with or without the prefix of the network's body."""
        prefix = f"{self._network.base_model_prefix}."
        pairs = []
        for slot in self._slots:
            key = slot.key.replace(COMPILED_PREFIX, "")
            spellings = [spelling for spelling in (key, prefix + key, key.removeprefix(prefix)) if spelling in stored]
            if spellings and slot.dtype is not None and stored[spellings[0]].shape == slot.shape:
                pairs.append((slot, stored[spellings[0]]))
        return pairs


def as_in_checkpoint(network: Any, tensors: Tensors) -> Tensors:
    """Undo what transformers renamed and rearranged as it loaded the network, as `save_pretrained` does."""
    from transformers.core_model_loading import revert_weight_conversion

    reverted = revert_weight_conversion(network, dict(tensors))
    renamed = {id(tensor) for tensor in reverted.values()}
    # A file may have some keys in the old form and some in the new.
    under_new_names = {name: tensor for name, tensor in tensors.items() if id(tensor) in renamed}
    return under_new_names | {key.replace(COMPILED_PREFIX, ""): tensor for key, tensor in reverted.items()}


def overwrite(path: Path, slot: Slot, tensor: torch.Tensor) -> None:
    """Write a tensor over its slot in a copy of the slot's file, and leave every other byte as it is."""
    content = tensor.detach().to("cpu", slot.dtype).contiguous().reshape(-1).view(torch.uint8)
    with path.open("r+b") as file:
        file.seek(slot.start)
        file.write(content.numpy().data)
