"""PEFT adapters. One is never merged into its base, so that a change to it can be saved as an adapter again."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from ...display import listed
from ...errors import InputError
from .tensor_files import Slot, Tensors

CONFIG_FILE = "adapter_config.json"
WEIGHTS_FILE = "adapter_model.safetensors"
_KEY_PREFIX = "base_model.model."
_HEAD = re.compile(r"model\.(classifier|score|classification_head)\.(out_proj\.)?weight$")
# What PEFT puts into the name of a tensor in memory, and leaves out of its key in the file.
_IN_MEMORY = re.compile(r"\.(modules_to_save\.)?default(?=\.|$)")
_WRAPPERS = re.compile(r"\.(base_layer|token_adapter)(?=\.)")
_MERGE_IT = "Merge it into its base with merge_and_unload(), and save that."


def head_size(slots: Sequence[Slot]) -> int | None:
    """Return the number of outputs of the adapter's own head, if it has one."""
    heads = sorted((slot.key, slot.shape[0]) for slot in slots if _HEAD.search(slot.key))
    return heads[-1][1] if heads else None


def attach(base: Any, folder: Path, slots: Sequence[Slot], not_loaded: Collection[str], name: str) -> Any:
    """Return the PEFT model. `not_loaded` names the base's tensors that are random, unless the adapter has them."""
    import peft

    if peft.PeftConfig.from_pretrained(str(folder)).is_prompt_learning:
        raise InputError(
            f"{name} is a prompt-tuning adapter, which puts tokens of its own before each text. "
            "Wrap the model in a function, and use py:module:name."
        )
    shapes = {_plain(slot.key): slot.shape for slot in slots}
    embeddings = base.get_input_embeddings().weight
    embeddings_name = next(key for key, weight in base.named_parameters() if weight is embeddings)
    if shapes.get(embeddings_name, embeddings.shape)[0] != len(embeddings):
        base.resize_token_embeddings(shapes[embeddings_name][0], mean_resizing=False)
    if random := sorted(set(not_loaded) - set(shapes)):
        raise InputError(
            f"Neither {name} nor its base has {listed(random, 3)}, so part of its head would be random. "
            "Train it with those layers in modules_to_save, or save the merged model from the run that trained it."
        )
    model = peft.PeftModel.from_pretrained(base, str(folder), torch_device="cpu").eval()
    tensors = model.get_base_model().state_dict()
    needed = {_plain(_IN_MEMORY.sub("", key)) for key in tensors if _IN_MEMORY.search(key)}
    if lacking := sorted(needed - set(shapes)):
        raise InputError(f"The adapter {name} does not fit its base: it lacks {listed(lacking, 3)}. {_MERGE_IT}")
    return model


def as_in_adapter(network: Any, tensors: Tensors) -> Tensors:
    """Give tensors the keys that they would have in an adapter's file."""
    return {_KEY_PREFIX + _IN_MEMORY.sub("", name): tensor for name, tensor in tensors.items()}


def _plain(key: str) -> str:
    """Return the name that a tensor has in a network without an adapter."""
    return _WRAPPERS.sub("", key.removeprefix(_KEY_PREFIX))
