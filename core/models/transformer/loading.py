"""Opens checkpoints. No remote code is run, no pickle is read, and nothing is fetched unless the user named it."""

import json
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from despur.core import quotas
from despur.core.arrays import Array, offsets_of, row_sums
from despur.core.display import listed, shortened
from despur.core.errors import DespurError, InputError, Message, ModelAbsent, Option, needs_extra, parts_of, warn
from despur.core.models.spec import ModelResources
from despur.core.models.transformer import adapters

from .copying import stale_among
from .origin import Origin
from .tensor_files import COMPILED_PREFIX, Slot, TensorFiles, as_in_checkpoint, main_dtype, read_slots

with needs_extra("hf", "A Hugging Face model"):
    import huggingface_hub as hub
    import transformers

os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


_WEIGHTS = ("model.safetensors", "model.safetensors.index.json")
_COMPILED = {r"^_orig_mod\.": "", r"\._orig_mod\.": "."}
# What a checkpoint may have or lack, and still be the encoder that it claims to be.
_PRETRAINING = re.compile(
    r"(^|\.)(cls|lm_head|pooler|position_ids|predictions|sop_classifier|vocab_\w+|mask_\w+|lm_\w+|\w+_predictions|masked_bias|rotary_emb|embeddings_project)(\.|$)|^(head|decoder)\.|attn\.bias$"
)
# The rest of the memory is for activations and gradients.
_WEIGHTS_SHARE = 0.6
# A larger file of a repository that the model does not load, such as a data set, is not fetched.
_LARGEST_SIDE_FILE = 100_000_000
IN_A_FUNCTION = "Wrap the model in a function, and use py:module:name."


class Checkpoint:
    def __init__(self, name: str, resources: ModelResources) -> None:
        self.location = name.partition(":")[2]
        self._offline = name not in resources.named
        self._resources = resources
        self._is_unreachable = False
        self._base, self._base_revision = self.location, None
        self._adapter = self.read_json(adapters.CONFIG_FILE)
        # As in transformers, an adapter beside a whole model goes onto that model.
        if self._adapter and not any(self.file(weights, fetch=False) for weights in _WEIGHTS):
            self._base = self._adapter.get("base_model_name_or_path")
            self._base_revision = self._adapter.get("revision")
        if not self._base:
            raise InputError(f"{self.location} is an adapter that names no base. Set its base_model_name_or_path.")
        self.config = self._load(transformers.AutoConfig, self._where_is("config.json"))

    @property
    def folder(self) -> Path:
        """Where its files are on this machine."""
        return Path(self.file("config.json") or self.file(adapters.CONFIG_FILE) or "").parent

    @property
    def revision(self) -> str | None:
        """The hub's commit, after which its cache names the folder."""
        return None if Path(self.location).is_dir() else self.folder.name or None

    @cached_property
    def has_head(self) -> bool:
        if self.file("config_setfit.json", fetch=False) or self.file("model_head.pkl", fetch=False):
            raise InputError(
                f"{self.location} is a SetFit model, whose head is a pickle that despur never reads. {IN_A_FUNCTION}"
            )
        self._require_no_code()
        names = self.config.architectures or ()
        if self._adapter or any(name.endswith("ForSequenceClassification") for name in names):
            return True
        # A subclass under a name of its own has a head if its weights hold one.
        is_custom = any(not hasattr(transformers, name) for name in names)
        return is_custom and not self._classifier_with_report()[1]["missing_keys"]

    def _require_no_code(self) -> None:
        """transformers would load its own class of the same family in place of the checkpoint's."""
        auto_map = getattr(self.config, "auto_map", None) or {}
        classes = {str(path).rpartition(".")[2] for path in auto_map.values()}
        if any(name in classes and not hasattr(transformers, name) for name in self.config.architectures or ()):
            raise InputError(*parts_of(self._explain("custom code")))
        if "AutoModelForSequenceClassification" in auto_map:
            warn(f"{self.location} has code of its own, which is not run. It is read as transformers reads it without.")

    def tokenizer(self) -> Any:
        tokenizer = self._load(transformers.AutoTokenizer, self._where_is("tokenizer_config.json"))
        if not getattr(tokenizer, "is_fast", False) or len(tokenizer) <= len(tokenizer.all_special_ids):
            raise InputError(
                f"{self.location} has no fast tokenizer, which despur needs to place word pieces. Save one beside it."
            )
        return tokenizer

    def classifier(self, new_labels: Sequence[str] | None = None) -> tuple[Any, Origin]:
        """Return the network, and what saving needs to know of its files. With new labels, it gets a head for them."""
        if self._adapter:
            return self._adapted()
        options: dict[str, Any] = {}
        if new_labels is not None:
            names = dict(enumerate(new_labels))
            options = {
                "id2label": names,
                "label2id": {name: at for at, name in names.items()},
                "ignore_mismatched_sizes": True,
            }
        network, report = self._classifier_with_report(**options)
        self._require_whole(report, None if new_labels is None else network.base_model_prefix)
        if new_labels is not None:
            return network, Origin(self.folder, self.weight_files, None)
        tensors = TensorFiles(self._slots, network, partial(as_in_checkpoint, network))
        return network, Origin(self.folder, self.weight_files, tensors, self._cross_encoder_prompt())

    def _classifier_with_report(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        return self._weights(transformers.AutoModelForSequenceClassification, **options)

    def _adapted(self) -> tuple[Any, Origin]:
        """The network has the adapter's layers in it."""
        if not (file := self.file(adapters.WEIGHTS_FILE)):
            raise InputError(*parts_of(self._explain("no safetensors")))
        with self._explaining_errors():
            slots = read_slots([Path(file)])
        if (size := adapters.head_size(slots)) not in (None, self.config.num_labels):
            self.config.num_labels = size
        base, report = self._classifier_with_report(config=self.config, ignore_mismatched_sizes=True)
        self._require_whole(report, base.base_model_prefix)
        not_loaded = {*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])}
        with self._explaining_errors():
            adapted = adapters.attach(base, self.folder, slots, not_loaded, self.location)
        network = adapted.get_base_model()
        files = (adapters.WEIGHTS_FILE, *(self.weight_files if self._base == self.location else ()))
        tensors = TensorFiles(slots, network, partial(adapters.as_in_adapter, adapted))
        return network, Origin(self.folder, files, tensors, self._cross_encoder_prompt(), adapted)

    def _cross_encoder_prompt(self) -> str:
        settings = self.read_json("config_sentence_transformers.json") or {}
        if settings.get("model_type") != "CrossEncoder":
            return ""
        if len(self.read_json("modules.json") or ()) > 1:
            raise InputError(f"{self.location} is a CrossEncoder with layers above its transformer. {IN_A_FUNCTION}")
        return (settings.get("prompts") or {}).get(settings.get("default_prompt_name")) or ""

    def _require_whole(self, report: dict[str, Any], body: str | None) -> None:
        """Weights that the file lacks would be random. With a `body`, those outside it are a new head's."""
        missing = [
            key for key in report["missing_keys"] if body is None or (key.startswith(body) and "pooler" not in key)
        ]
        is_custom = any(not hasattr(transformers, name) for name in self.config.architectures or ())
        unused = [
            key
            for key in report["unexpected_keys"]
            if not _PRETRAINING.search(key) or (is_custom and key.startswith("head"))
        ]
        if missing or (unused and (body is None or is_custom)):
            lacks, has = (
                f" lacks {listed(sorted(missing), 3)};" * bool(missing),
                f" has {listed(sorted(unused), 3)}, which would not be used;" * bool(unused),
            )
            raise InputError(
                f"The weights of {self.location} do not fit {self.config.model_type}: "
                f"it{lacks}{has} so it would be another model. {IN_A_FUNCTION}"
            )

    def embeddings(self) -> Array:
        return np.asarray(self.encoder().get_input_embeddings().weight.float().numpy())

    def encoder(self) -> Any:
        # T5's encoder has a class of its own, which can be saved and loaded without the decoder.
        is_t5 = self.config.model_type in ("t5", "mt5", "umt5")
        model = self._frozen(transformers.AutoModelForTextEncoding if is_t5 else transformers.AutoModel)
        return model.get_encoder() if self.config.is_encoder_decoder and not is_t5 else model

    def language_model(self) -> Any:
        is_seq2seq = self.config.is_encoder_decoder
        return self._frozen(transformers.AutoModelForSeq2SeqLM if is_seq2seq else transformers.AutoModelForCausalLM)

    def download_size(self) -> int | None:
        """In bytes: 0 if its weights are on this machine, and None if the hub does not say."""
        if Path(self.location).is_dir() or any(self.file(own, fetch=False) for own in _WEIGHTS):
            return 0
        with suppress(Exception):
            return hub.get_hf_file_metadata(hub.hf_hub_url(self.location, _WEIGHTS[0])).size
        return None

    def _frozen(self, kind: Any) -> Any:
        if self._adapter:
            raise InputError(f"{self.location} is an adapter. Merge it into its base, and save that.")
        network, report = self._weights(kind)
        self._require_whole({**report, "unexpected_keys": ()}, "")
        return network.requires_grad_(False)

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
        return [
            name
            for name, size in sizes.items()
            if not self.file(name, fetch=name not in stale and size < _LARGEST_SIDE_FILE)
        ]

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
        is_lacking = Path(self._base).is_dir() or not self._offline
        raise self._refusal("no safetensors" if is_lacking else "")

    @cached_property
    def _slots(self) -> list[Slot]:
        shards = [name for name in self.weight_files if name != _WEIGHTS[1]]
        if any(".." in Path(name).parts or Path(name).is_absolute() for name in shards):
            raise InputError(f"The index of {self._base} names weights outside its folder. Save the model again.")
        paths = {name: self.file(name, location=self._base) for name in shards}
        if lacking := [name for name, path in paths.items() if path is None]:
            raise self._refusal(f"it lacks {listed(lacking, 3)}")
        with self._explaining_errors():
            return read_slots([Path(path) for path in paths.values() if path])

    def _weights(self, kind: Any, **options: Any) -> tuple[Any, dict[str, Any]]:
        options |= {"use_safetensors": True, "dtype": self._dtype(), "output_loading_info": True}
        if any(COMPILED_PREFIX in slot.key for slot in self._slots):
            options["key_mapping"] = _COMPILED
        with self._base_alone() as location:
            network, report = self._load(kind, location, **options)
        return network.eval(), report

    @contextmanager
    def _base_alone(self) -> Iterator[str]:
        """Yield the location of the base. transformers would attach an adapter that it found beside the weights."""
        if not (self._adapter and self._base == self.location):
            yield self._base
            return
        with tempfile.TemporaryDirectory() as links:
            for name in self.weight_files:
                (Path(links) / name).symlink_to((self.folder / name).resolve())
            yield links

    def _dtype(self) -> torch.dtype:
        """32 bits, unless the model was saved in 16 and fits only so. It passes through the host's memory."""
        size, stored = sum(slot.size for slot in self._slots), main_dtype(self._slots)
        room = self._resources.memory
        if size > room:
            cause = (
                f"{self.location} takes {size / 1e9:.1f} GB, and {self._resources.devices[0]} has {room / 1e9:.1f} GB."
            )
            raise InputError(f"{cause} Choose another ", Option("device"), ", or serve it and give its address.")
        is_tight = 2 * size > _WEIGHTS_SHARE * min(room, quotas.memory())
        return stored if stored.itemsize == 2 and is_tight else torch.float32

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
        """Its path on this machine, if the checkpoint has it."""
        if (folder := Path(location or self.location)).is_dir():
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
        if location == self._base and self._base_revision:
            options["revision"] = self._base_revision
        with self._explaining_errors():
            return kind.from_pretrained(location, trust_remote_code=False, local_files_only=self._offline, **options)

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        """The libraries raise errors of every kind for a checkpoint that they cannot load."""
        try:
            yield
        except (DespurError, MemoryError):
            raise
        except Exception as error:
            raise self._refusal(str(error) or type(error).__name__) from error

    def _refusal(self, message: str) -> InputError:
        explanation = self._explain("connect" if self._is_unreachable else message)
        return (ModelAbsent if self._offline else InputError)(*parts_of(explanation))

    def _explain(self, message: str) -> Message:
        cause = shortened(" ".join(message.split()), 200).rstrip(".")
        config = getattr(self, "config", None)
        if "trust_remote_code" in message or "custom code" in message:
            return f"{self.location} needs its own code, which despur never runs. {IN_A_FUNCTION}"
        if "sentencepiece" in message.lower() or "tiktoken" in message:
            return f"The tokenizer of {self.location} cannot be read. It needs: pip install sentencepiece protobuf"
        if message == "no safetensors":
            return (
                f"{self.location} has no safetensors weights. Load it yourself, call save_pretrained(FOLDER), "
                "and use hf:FOLDER."
            )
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


def piece_vectors(name: str, words: list[str], resources: ModelResources) -> Array:
    """The mean of the input embeddings of each word's pieces."""
    checkpoint = Checkpoint(name, resources)
    table, tokenizer = checkpoint.embeddings(), checkpoint.tokenizer()
    parts = [table[:0]]
    for start in range(0, len(words), 10_000):
        pieces = tokenizer([f" {word}" for word in words[start : start + 10_000]], add_special_tokens=False)[
            "input_ids"
        ]
        lengths = np.array([len(ids) for ids in pieces])
        sums = row_sums(table[[piece for ids in pieces for piece in ids]], offsets_of(lengths))
        parts.append((sums / np.maximum(lengths, 1)[:, None]).astype(np.float32))
    return np.concatenate(parts)
