"""PEFT adapters. One is never merged into its base, so that a change to it can be saved as an adapter again."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from despur.core.display import listed
from despur.core.errors import InputError

from .tensor_files import Slot, Tensors

CONFIG_FILE = "adapter_config.json"
WEIGHTS_FILE = "adapter_model.safetensors"
_KEY_PREFIX = "base_model.model."
_HEAD = re.compile(r"model\.(classifier|score|classification_head)\.(out_proj\.)?weight$")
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
    needed = peft.get_peft_model_state_dict(model, save_embedding_layers=False)
    if lacking := sorted(set(map(_plain, needed)) - set(shapes)):
        raise InputError(f"The adapter {name} does not fit its base: it lacks {listed(lacking, 3)}. {_MERGE_IT}")
    return model


def as_in_adapter(model: Any, tensors: Tensors) -> Tensors:
    """Return those of a PEFT model's tensors that its file may hold, under their keys there."""
    import peft

    prefixed = {_KEY_PREFIX + name: tensor for name, tensor in tensors.items()}
    return peft.get_peft_model_state_dict(model, prefixed, save_embedding_layers=True)


def _plain(key: str) -> str:
    """Return the name that a tensor has in a network without an adapter."""
    return _WRAPPERS.sub("", key.removeprefix(_KEY_PREFIX))
