"""Finds and fetches a checkpoint's files, and says why one cannot be loaded. Nothing is fetched unless it was named."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from despur.core.display import listed, shortened
from despur.core.errors import DespurError, InputError, Message, ModelAbsent, Option, needs_extra, parts_of
from despur.core.models.batches import out_of_memory
from despur.core.models.spec import ModelResources
from despur.core.models.transformer import adapters

from .copying import stale_among
from .tensor_files import Slot, read_slots

with needs_extra("hf", "A Hugging Face model"):
    import huggingface_hub as hub
    import transformers

os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

# The file of a model's weights, and the index of one that is in shards.
_WEIGHTS = ("model.safetensors", "model.safetensors.index.json")
# A larger file of a repository that the model does not load, such as a data set, is not fetched.
_LARGEST_SIDE_FILE = 100_000_000
IN_A_FUNCTION = "Wrap the model in a function, and use py:module:name."


class CheckpointFiles:
    """The files of a model or an adapter, in a folder or on the hub. An adapter also has those of its base."""

    def __init__(self, name: str, resources: ModelResources) -> None:
        self.location = name.partition(":")[2]
        self._offline = name not in resources.named
        self._resources = resources
        self._is_unreachable = False
        self._base = self.location
        self._base_revision: str | None = None
        self._adapter = self.read_json(adapters.CONFIG_FILE)
        # As in transformers, an adapter beside a whole model goes onto that model.
        if self._adapter and not any(self.file(weights, fetch=False) for weights in _WEIGHTS):
            self._base = self._adapter.get("base_model_name_or_path")
            self._base_revision = self._adapter.get("revision")
        if not self._base:
            raise InputError(f"{self.location} is an adapter that names no base. Set its base_model_name_or_path.")
        self.config = self._load(transformers.AutoConfig, self._where_is("config.json"))

    @property
    def device(self) -> str:
        """The device that a network of it takes its inputs on."""
        return self._resources.devices[0]

    @property
    def folder(self) -> Path:
        """Where its files are on this machine."""
        return Path(self.file("config.json") or self.file(adapters.CONFIG_FILE) or "").parent

    @property
    def revision(self) -> str | None:
        """The hub's commit, after which its cache names the folder."""
        return None if Path(self.location).is_dir() else self.folder.name or None

    def download_size(self) -> int | None:
        """Return the bytes to fetch: 0 if its weights are on this machine, and None if the hub does not say."""
        if Path(self.location).is_dir() or any(self.file(name, fetch=False) for name in _WEIGHTS):
            return 0
        with suppress(Exception):
            return hub.get_hf_file_metadata(hub.hf_hub_url(self.location, _WEIGHTS[0])).size
        return None

    def fetch_side_files(self) -> list[str] | None:
        """Fetch the rest of a repository, such as its card and licence, so that saving needs no network.

        Returns the files that stay behind: other copies of the weights, and large files. None if the hub was not asked.
        """
        if self._offline or Path(self.location).is_dir():
            return None
        try:
            entries = list(hub.list_repo_tree(self.location, recursive=True, revision=self.revision))
        except Exception:  # The audit can do without, and the hub's HTTP library has errors of its own.
            return None
        sizes = {entry.path: entry.size for entry in entries if isinstance(entry, hub.RepoFile)}
        stale = stale_among(sizes, ())
        left_behind = []
        for name, size in sizes.items():
            is_wanted = name not in stale and size < _LARGEST_SIDE_FILE
            if not self.file(name, fetch=is_wanted):
                left_behind.append(name)
        return left_behind

    @cached_property
    def weight_files(self) -> tuple[str, ...]:
        """The safetensors files of the model, or of an adapter's base, with their index."""
        if self.file(_WEIGHTS[0], location=self._base):
            return _WEIGHTS[:1]
        if index := self.file(_WEIGHTS[1], location=self._base):
            with self._explaining_errors():
                return (_WEIGHTS[1], *sorted(set(json.loads(Path(index).read_bytes())["weight_map"].values())))
        # Asked for safetensors that a repository lacks, transformers has a service convert them and open a pull
        # request.
        is_known_to_lack_them = Path(self._base).is_dir() or not self._offline
        if is_known_to_lack_them and not self._is_unreachable:
            raise self._error(self._without_safetensors())
        raise self._refusal("")

    @cached_property
    def _slots(self) -> list[Slot]:
        """The place of each tensor in the weight files."""
        shards = [name for name in self.weight_files if name != _WEIGHTS[1]]
        if any(".." in Path(name).parts or Path(name).is_absolute() for name in shards):
            raise InputError(f"The index of {self._base} names weights outside its folder. Save the model again.")
        paths = {name: self.file(name, location=self._base) for name in shards}
        if lacking := [name for name, path in paths.items() if path is None]:
            raise self._refusal(f"it lacks {listed(lacking, 3)}")
        with self._explaining_errors():
            return read_slots([Path(path) for path in paths.values() if path])

    def read_json(self, name: str) -> Any:
        """Return the content of one of its files, or None if it has no such file."""
        if not (path := self.file(name)):
            return None
        try:
            return json.loads(Path(path).read_bytes())
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read {name} of {self.location} ({error}). Save the model again.") from None

    def _where_is(self, name: str) -> str:
        """Return the location that has a file: an adapter's own if it has it, and else its base's."""
        return self.location if self._base == self.location or self.file(name) else self._base

    def file(self, name: str, fetch: bool = True, location: str | None = None) -> str | None:
        """Return a file's path on this machine, if the checkpoint has it."""
        folder = Path(location or self.location)
        if folder.is_dir():
            return str(folder / name) if (folder / name).is_file() else None
        revision = self._base_revision if location == self._base else None
        is_local = self._offline or not fetch
        try:
            return str(hub.hf_hub_download(str(folder), name, revision=revision, local_files_only=is_local))
        except hub.errors.LocalEntryNotFoundError:
            self._is_unreachable |= fetch and not self._offline and name in _WEIGHTS
        except (OSError, ValueError, hub.errors.EntryNotFoundError):
            pass
        except Exception:  # The hub's HTTP library has errors of its own, and changes between releases.
            self._is_unreachable = True
        return None

    def _load(self, kind: Any, location: str, **options: Any) -> Any:
        """Call a class's `from_pretrained`, without remote code."""
        if location == self._base and self._base_revision:
            options["revision"] = self._base_revision
        with self._explaining_errors():
            return kind.from_pretrained(location, trust_remote_code=False, local_files_only=self._offline, **options)

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        """Turn any error into a refusal. The libraries raise every kind for a checkpoint that they cannot load."""
        try:
            yield
        except (DespurError, MemoryError):
            raise
        except torch.cuda.OutOfMemoryError:
            raise out_of_memory("the model's weights") from None
        except Exception as error:
            raise self._refusal(str(error) or type(error).__name__) from error

    def _refusal(self, message: str) -> InputError:
        """Return the error to raise for a library's message."""
        return self._error(self._explain("connect" if self._is_unreachable else message))

    def _error(self, explanation: Message) -> InputError:
        """Return an error with that explanation. A model that may not be fetched is absent, which some callers bear."""
        return (ModelAbsent if self._offline else InputError)(*parts_of(explanation))

    def _without_safetensors(self) -> str:
        """Return what to tell a user whose weights are in another format."""
        return (
            f"{self.location} has no safetensors weights. Load it yourself, call save_pretrained(FOLDER), "
            "and use hf:FOLDER."
        )

    def _explain(self, message: str) -> Message:
        """Return the likely cause of a library's message, with the way out."""
        cause = shortened(" ".join(message.split()), 200).rstrip(".")
        config = getattr(self, "config", None)
        if "trust_remote_code" in message or "custom code" in message:
            return f"{self.location} needs its own code, which despur never runs. {IN_A_FUNCTION}"
        if "sentencepiece" in message.lower() or "tiktoken" in message:
            return f"The tokenizer of {self.location} cannot be read. It needs: pip install sentencepiece protobuf"
        if getattr(config, "quantization_config", None):
            return (
                f"{self.location} is quantised, and cannot be loaded here ({cause}). Give the model as it was "
                "before it was quantised, or serve it and give its address."
            )
        if self._base != self.location and config is None:
            return (
                f"Cannot load {self._base}, the base of the adapter {self.location}. Fetch it, or correct "
                f"base_model_name_or_path in {adapters.CONFIG_FILE}."
            )
        if Path(self.location).is_dir():
            return f"The folder {self.location} is not a model that can classify text: {cause}. {IN_A_FUNCTION}"
        if Path(self.location).is_absolute():
            return f"There is no folder {self.location}. Put the model back there, or audit again with its new place."
        if self._offline:
            return (
                f"{self.location} is not on this machine. To fetch it, name it: ",
                Option("model", f"hf:{self.location}"),
            )
        if "connect" in message.lower() or "offline" in message.lower():
            return (
                f"Cannot fetch {self.location} from huggingface.co. Check the name and the network, "
                "or use hf:FOLDER with a local copy."
            )
        if config is not None:
            return f"{self.location} cannot be loaded: {cause}. {IN_A_FUNCTION}"
        return f"There is no folder or Hugging Face model '{self.location}'. A private model needs HF_TOKEN."
