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
    """Without such modules, it is the mean."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self._checkpoint = checkpoint
        self.weight_files: list[str] = []
        self.modes, self.pools_prompt, self.layers = ["mean"], True, torch.nn.Sequential()
        modules = self._read("modules.json") or []
        for folder, kind in ((module["path"], module["type"].rpartition(".")[2]) for module in modules):
            settings = self._read(f"{folder}/config.json") if kind in ("Pooling", "Dense") else {}
            if kind == "Pooling":
                named = settings.get("pooling_mode") or [
                    mode for mode, key in _MODES.items() if settings.get(f"pooling_mode_{key}")
                ]
                self.modes, self.pools_prompt = (
                    [named] if isinstance(named, str) else named,
                    settings.get("include_prompt", True),
                )
            elif kind == "Dense":
                self.layers += self._dense(folder, settings)
            elif kind not in ("Transformer", "Normalize"):
                raise InputError(f"{checkpoint.location} has a {kind} module, which despur lacks. Use py:module:name.")
        self.most_pieces = self._read("sentence_bert_config.json").get("max_seq_length") if modules else None
        self.has_modules, whole = bool(modules), self._read("config_sentence_transformers.json") if modules else {}
        self.prompt: str = (whole.get("prompts") or {}).get(whole.get("default_prompt_name")) or ""

    def forward(self, states: torch.Tensor, mask: torch.Tensor, prompt_pieces: int) -> torch.Tensor:
        last, places = mask.sum(dim=1) - 1, torch.arange(mask.shape[1], device=mask.device)
        first = 0 if self.pools_prompt else prompt_pieces
        mask = (mask * (places >= first))[..., None]
        sums, count, weights = (states * mask).sum(dim=1), mask.sum(dim=1).clamp(min=1), mask * (places[:, None] + 1)
        ways = {
            "cls": lambda: states[:, first],
            "max": lambda: states.masked_fill(mask == 0, -1e9).amax(dim=1),
            "mean": lambda: sums / count,
            "mean_sqrt_len_tokens": lambda: sums / count.sqrt(),
            "weightedmean": lambda: (states * weights).sum(dim=1) / weights.sum(dim=1).clamp(min=1),
            "lasttoken": lambda: states[torch.arange(len(states)), last],
        }
        return self.layers(torch.cat([ways[mode]() for mode in self.modes], dim=1))

    def _dense(self, folder: str, settings: dict[str, Any]) -> torch.nn.Sequential:
        if not (path := self._path(f"{folder}/model.safetensors")):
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
