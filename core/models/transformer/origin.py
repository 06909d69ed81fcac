"""The checkpoint that a classifier was loaded from, which saving copies."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import torch

from despur.core.models.transformer import adapters

from .copying import copy_files, files_in, stale_among, summarised
from .tensor_files import TensorFiles, overwrite

# What a new head changes in config.json. All else keeps the spelling of the release of transformers that wrote it.
_OF_THE_HEAD = ("architectures", "id2label", "label2id", "problem_type", "pad_token_id")
_OF_AN_EMBEDDING_MODEL = ("modules.json", "config_sentence_transformers.json")


@dataclass(frozen=True)
class Origin:
    """The files of a loaded network, and how a change to it is written into a copy of them."""

    folder: Path
    weight_files: tuple[str, ...]
    """Those that the network is loaded from, with their index."""
    tensors: TensorFiles | None
    """None where the network does not fit the files, as when it has a new head. It is then saved whole."""
    prompt: str = ""
    """What a CrossEncoder puts before its first text."""
    adapted: Any = None
    """The PEFT model around the network, if it has an adapter."""

    @property
    def is_from_the_hub(self) -> bool:
        """Whether the folder is in the hub's cache."""
        return self.folder.parent.name == "snapshots"

    def merged(self) -> Self:
        """Merge the network's adapter into its weights."""
        self.adapted.merge_and_unload()
        return replace(self, tensors=None, adapted=None)

    def tunable(self, network: Any) -> list[str]:
        """Return the names of the parameters whose change can be saved."""
        return [name for name, _ in network.named_parameters() if self.tensors is None or name in self.tensors.dtypes]

    def rounded(self, name: str, values: torch.Tensor) -> torch.Tensor:
        """Return the values that a parameter would have after it was saved and loaded again."""
        return values if self.tensors is None else self.tensors.rounded(name, values)

    def save(self, network: Any, tokenizer: Any, folder: Path) -> None:
        """Copy the checkpoint, and write over the tensors in which the network differs from it."""
        copy_files(self.folder, folder, self._copied(network))
        if self.tensors is None:
            self._save_whole(network, tokenizer, folder)
            return
        for slot, tensor in self.tensors.changes(network).items():
            overwrite(folder / slot.path.relative_to(self.folder), slot, tensor)

    def left_out(self, network: Any) -> list[str]:
        """Return the files and subfolders that `save` leaves out."""
        copied = self._copied(network)
        replaced = self.weight_files if self.tensors is None else ()
        return summarised(set(self._files).difference(copied, replaced), copied)

    @cached_property
    def _files(self) -> list[str]:
        return list(files_in(self.folder))

    def _copied(self, network: Any) -> list[str]:
        """Return the files that are still true of the network."""
        if self.tensors is None:
            stale = stale_among(self._files, ()) | {adapters.CONFIG_FILE, *_OF_AN_EMBEDDING_MODEL}
        else:
            stale = stale_among(self._files, self.weight_files)
            if stale and not self.tensors.changes(network):
                stale = set()
        return [name for name in self._files if name not in stale]

    def _save_whole(self, network: Any, tokenizer: Any, folder: Path) -> None:
        """Write all weights anew, and change only what the head needs in the original's configuration."""
        config_file = folder / "config.json"
        original = json.loads(config_file.read_bytes()) if config_file.exists() else None
        network.save_pretrained(folder)
        if original is not None:
            saved = json.loads(config_file.read_bytes())
            original |= {key: saved[key] for key in _OF_THE_HEAD if key in saved}
            original |= {key: saved["dtype"] for key in ("dtype", "torch_dtype") if key in original}
            config_file.write_text(json.dumps(original, indent=2) + "\n")
        if not (folder / "tokenizer_config.json").exists():
            tokenizer.save_pretrained(folder)
