"""From the states of a text's pieces to its one vector, as the checkpoint's sentence-transformers modules say."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from despur.core.errors import InputError

from .loading import Checkpoint

_MODES = {
    "cls": "cls_token",
    "max": "max_tokens",
    "mean": "mean_tokens",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean": "weightedmean_tokens",
    "lasttoken": "lasttoken",
}


class Pooling(torch.nn.Module):
    """The pooling and the dense layers above an encoder. Without such modules, it is the mean of the states."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self._checkpoint = checkpoint
        self.weight_files: list[str] = []
        self.modes = ["mean"]
        self.pools_prompt = True
        self.layers = torch.nn.Sequential()
        modules = self._read("modules.json") or []
        for module in modules:
            self._add_module(module["path"], module["type"].rpartition(".")[2])
        self.has_modules = bool(modules)
        self.most_pieces = self._read("sentence_bert_config.json").get("max_seq_length") if modules else None
        settings = self._read("config_sentence_transformers.json") if modules else {}
        self.prompt: str = (settings.get("prompts") or {}).get(settings.get("default_prompt_name")) or ""

    def _add_module(self, folder: str, kind: str) -> None:
        """Take in one of sentence-transformers' modules."""
        if kind == "Pooling":
            settings = self._read(f"{folder}/config.json")
            # Older releases have a flag for each mode.
            flagged = [mode for mode, key in _MODES.items() if settings.get(f"pooling_mode_{key}")]
            modes = settings.get("pooling_mode") or flagged
            self.modes = [modes] if isinstance(modes, str) else modes
            self.pools_prompt = settings.get("include_prompt", True)
        elif kind == "Dense":
            self.layers += self._dense(folder, self._read(f"{folder}/config.json"))
        elif kind not in ("Transformer", "Normalize"):
            raise InputError(
                f"{self._checkpoint.location} has a {kind} module, which despur lacks. Use py:module:name."
            )

    def forward(self, states: torch.Tensor, mask: torch.Tensor, prompt_pieces: int) -> torch.Tensor:
        """Return one vector a row, from rows × pieces × dimensions. The prompt takes the first so many pieces."""
        last = mask.sum(dim=1) - 1
        places = torch.arange(mask.shape[1], device=mask.device)
        first = 0 if self.pools_prompt else prompt_pieces
        mask = (mask * (places >= first))[..., None]
        sums = (states * mask).sum(dim=1)
        count = mask.sum(dim=1).clamp(min=1)
        weights = mask * (places[:, None] + 1)
        ways = {
            "cls": lambda: states[:, first],
            "max": lambda: states.masked_fill(mask == 0, -1e9).amax(dim=1),
            "mean": lambda: sums / count,
            "mean_sqrt_len_tokens": lambda: sums / count.sqrt(),
            "weightedmean": lambda: (states * weights).sum(dim=1) / weights.sum(dim=1).clamp(min=1),
            "lasttoken": lambda: states[torch.arange(len(states), device=last.device), last],
        }
        return self.layers(torch.cat([ways[mode]() for mode in self.modes], dim=1))

    def _dense(self, folder: str, settings: dict[str, Any]) -> torch.nn.Sequential:
        """Return a dense layer with its activation."""
        path = self._path(f"{folder}/model.safetensors")
        if not path:
            raise InputError(
                f"The dense layer of {self._checkpoint.location} has no safetensors weights. Save it again."
            )
        self.weight_files.append(f"{folder}/model.safetensors")
        linear = torch.nn.Linear(settings["in_features"], settings["out_features"], settings["bias"])
        linear.load_state_dict({key.removeprefix("linear."): values for key, values in load_file(path).items()})
        activation = getattr(torch.nn, settings["activation_function"].rpartition(".")[2])
        return torch.nn.Sequential(linear.requires_grad_(False), activation())

    def _path(self, name: str) -> str | None:
        return None if ".." in Path(name).parts or Path(name).is_absolute() else self._checkpoint.file(name)

    def _read(self, name: str) -> Any:
        return json.loads(Path(path).read_bytes()) if (path := self._path(name)) else {}
