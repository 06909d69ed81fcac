"""How a patch to the values of the last attention gets into weights that the model's files can hold."""

from typing import Any

import torch
from transformers.pytorch_utils import Conv1D

from .last_block import Attention
from .model import Encoder


class TunedValues:
    """The layer's own matrix is changed. A patch is values × inputs, and the values are the layer's last outputs."""

    def __init__(self, model: Encoder, name: str, attention: Attention) -> None:
        self._origin = model.origin
        self._name = f"{name}.weight"
        self._layer = model.network.get_submodule(name)
        self._rows = attention.value_heads * attention.head_size
        whole_layer = model.network.get_submodule(attention.values)
        values = matrix_of(getattr(whole_layer, "base_layer", whole_layer))[-self._rows :]
        self.inputs = values.shape[1]
        self.weight_size = float(values.float().square().mean().sqrt())

    def effect(self, patches: torch.Tensor) -> torch.Tensor:
        """Return the change that each patch makes to the values' matrix."""
        return patches

    def weights(self, patch: torch.Tensor) -> dict[str, torch.Tensor]:
        matrix = self._changed(patch)
        return {self._name: (matrix.T if isinstance(self._layer, Conv1D) else matrix).contiguous()}

    def as_saved(self, patch: torch.Tensor) -> torch.Tensor:
        """Return the patch that is left once the weights have been rounded."""
        return self._patch_for(self._changed(patch).float() - matrix_of(self._layer))

    def _changed(self, patch: torch.Tensor) -> torch.Tensor:
        change = self._change_for(patch)
        matrix = matrix_of(self._layer).float().clone()
        matrix[-len(change) :] += change
        return self._origin.rounded(self._name, matrix)

    def _change_for(self, patch: torch.Tensor) -> torch.Tensor:
        return patch

    def _patch_for(self, change: torch.Tensor) -> torch.Tensor:
        return change[-self._rows :]


class LoraValues(TunedValues):
    """LoRA adds B·A to the layer. A is changed, which can read any input but write only through B."""

    def __init__(self, model: Encoder, name: str, attention: Attention) -> None:
        super().__init__(model, name, attention)
        layer = model.network.get_submodule(attention.values)
        self._b = layer.scaling["default"] * matrix_of(layer.lora_B["default"]).float()[-self._rows :]
        self._inverse_of_b = torch.linalg.pinv(self._b, rtol=1e-3)
        # Only the part of a step that B can write has any effect, so this makes steps as long as they are without it.
        self._gain = (self._b.shape[0] / self._b.shape[1]) ** 0.5

    def effect(self, patches: torch.Tensor) -> torch.Tensor:
        return self._b @ self._change_for(patches)

    def _change_for(self, patch: torch.Tensor) -> torch.Tensor:
        return self._gain * self._inverse_of_b @ patch

    def _patch_for(self, change: torch.Tensor) -> torch.Tensor:
        return self._b @ change / self._gain


def tuned_values(model: Encoder, attention: Attention) -> TunedValues:
    """Raises LookupError where the files hold neither the layer's matrix nor a LoRA for it."""
    for kind, name in ((TunedValues, attention.values), (LoraValues, f"{attention.values}.lora_A.default")):
        if f"{name}.weight" in model.tunable:
            return kind(model, name, attention)
    raise LookupError(attention.values)


def matrix_of(layer: Any) -> torch.Tensor:
    """Outputs × inputs. GPT-2 stores it the other way round."""
    return (layer.weight.T if isinstance(layer, Conv1D) else layer.weight).detach()
