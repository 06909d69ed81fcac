"""Opens checkpoints. No remote code is run, no pickle is read, and nothing is fetched unless the user named it."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import Array, offsets_of, row_sums
from ...display import listed
from ...errors import InputError, Message, ModelAbsent, Option, needs_extra, parts_of
from ..spec import Resources

with needs_extra("hf", "A Hugging Face model"):
    import huggingface_hub as hub
    import transformers
    from safetensors import safe_open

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
_IN_A_FUNCTION = "Wrap the model in a function, and use py:module:name."


class Checkpoint:
    def __init__(self, name: str, resources: Resources) -> None:
        self.location, self._offline, self._resources = name.partition(":")[2], name not in resources.named, resources
        self._is_unreachable = False
        adapter = self.file("adapter_config.json") if not self.file(_WEIGHTS[0], fetch=False) else None
        self._adapter = json.loads(Path(adapter).read_bytes()) if adapter else None
        self._base = self._adapter["base_model_name_or_path"] if self._adapter else self.location
        self.config = self._load(
            transformers.AutoConfig, self.location if adapter and self.file("config.json") else self._base
        )

    @property
    def revision(self) -> str | None:
        """The hub's commit, after which its cache names the folder."""
        path = self.file("config.json") or self.file("adapter_config.json")
        return Path(path).parent.name if path and not Path(self.location).is_dir() else None

    @cached_property
    def has_head(self) -> bool:
        if self.file("config_setfit.json", fetch=False) or self.file("model_head.pkl", fetch=False):
            raise InputError(
                f"{self.location} is a SetFit model, whose head is a pickle that despur never reads. {_IN_A_FUNCTION}"
            )
        names = self.config.architectures or ()
        if self._adapter or any(name.endswith("ForSequenceClassification") for name in names):
            return True
        # A subclass under a name of its own has a head if its weights hold one.
        is_custom = any(not hasattr(transformers, name) for name in names)
        return is_custom and not self._classifier_with_report()[1]["missing_keys"]

    def tokenizer(self) -> Any:
        tokenizer = self._load(
            transformers.AutoTokenizer, self.location if self.file("tokenizer_config.json") else self._base
        )
        if not getattr(tokenizer, "is_fast", False) or len(tokenizer) <= len(tokenizer.all_special_ids):
            raise InputError(
                f"{self.location} has no fast tokenizer, which despur needs to place word pieces. Save one beside it."
            )
        if tokenizer.pad_token is None:
            tokenizer.pad_token = tokenizer.eos_token or tokenizer.unk_token
        return tokenizer

    def classifier(self, new_labels: Sequence[str] | None = None) -> Any:
        """With new labels, it gets a new head for them."""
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
        return network

    def _classifier_with_report(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        return self._weights(transformers.AutoModelForSequenceClassification, **options)

    def _adapted(self) -> Any:
        """A LoRA adapter, merged into its base."""
        import peft

        if not (file := self.file("adapter_model.safetensors")):
            raise InputError(
                f"{self.location} has no safetensors weights. Load it yourself, and call save_pretrained(FOLDER)."
            )
        with safe_open(file, "np") as weights:
            heads = sorted(
                key
                for key in list(weights.keys())
                if re.search(r"model\.(classifier|score|classification_head)\.(out_proj\.)?weight$", key)
            )
            if heads and (size := weights.get_slice(heads[-1]).get_shape()[0]) != self.config.num_labels:
                self.config.num_labels = size
        base, report = self._classifier_with_report(config=self.config, ignore_mismatched_sizes=bool(heads))
        self._require_whole(report, base.base_model_prefix if heads else None)
        with self._explaining_errors():
            return peft.PeftModel.from_pretrained(base, str(Path(file).parent)).merge_and_unload().eval()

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
                f"it{lacks}{has} so it would be another model. {_IN_A_FUNCTION}"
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

    def _weights(self, kind: Any, **options: Any) -> tuple[Any, dict[str, Any]]:
        # Asked for safetensors that a repository lacks, transformers has a service convert them and open a pull
        # request.
        if not any(self.file(own, location=self._base) for own in _WEIGHTS):
            raise (ModelAbsent if self._offline else InputError)(
                *parts_of(
                    self._explain(
                        "connect"
                        if self._is_unreachable
                        else "safetensors" * (Path(self._base).is_dir() or not self._offline)
                    )
                )
            )
        options |= {"use_safetensors": True, "dtype": self._dtype(), "output_loading_info": True}
        network, report = self._load(kind, self._base, **options)
        if any("_orig_mod." in key for key in report["unexpected_keys"]):
            network, report = self._load(kind, self._base, key_mapping=_COMPILED, **options)
        return network.eval(), report

    def _dtype(self) -> str:
        """32 bits, unless the model was saved in 16 and fits only so."""
        weights = Path(str(self.file(_WEIGHTS[0], False, self._base) or self.file(_WEIGHTS[1], False, self._base)))
        size = (
            weights.stat().st_size
            if weights.suffix != ".json"
            else json.loads(weights.read_bytes())["metadata"]["total_size"]
        )
        room, is_half = self._resources.memory, "16" in str(getattr(self.config, "dtype", ""))
        if size > room:
            cause = (
                f"{self.location} takes {size / 1e9:.1f} GB, and {self._resources.devices[0]} has {room / 1e9:.1f} GB."
            )
            raise InputError(f"{cause} Choose another ", Option("device"), ", or serve it and give its address.")
        return "bfloat16" if is_half and 2 * size > _WEIGHTS_SHARE * room else "float32"

    def file(self, name: str, fetch: bool = True, location: str | None = None) -> str | None:
        """Its path on this machine, if the checkpoint has it."""
        if (folder := Path(location or self.location)).is_dir():
            return str(folder / name) if (folder / name).is_file() else None
        try:
            return str(hub.hf_hub_download(str(folder), name, local_files_only=self._offline or not fetch))
        except hub.errors.LocalEntryNotFoundError:
            self._is_unreachable |= fetch and not self._offline and name in _WEIGHTS
        except (OSError, ValueError, hub.errors.EntryNotFoundError):
            pass
        except Exception:  # The hub's HTTP library has errors of its own, and changes between releases.
            self._is_unreachable = True
        return None

    def _load(self, kind: Any, location: str, **options: Any) -> Any:
        with self._explaining_errors():
            return kind.from_pretrained(location, trust_remote_code=False, local_files_only=self._offline, **options)

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not (isinstance(error, OSError | ValueError) or self._is_unreachable):
                raise
            cause = "connect" if self._is_unreachable else str(error)
            raise (ModelAbsent if self._offline else InputError)(*parts_of(self._explain(cause))) from None

    def _explain(self, message: str) -> Message:
        if "trust_remote_code" in message or "custom code" in message:
            return (
                f"{self.location} needs its own code, which despur never runs. Wrap it in a function, "
                "and use py:module:name."
            )
        if "sentencepiece" in message.lower() or "tiktoken" in message:
            return f"The tokenizer of {self.location} cannot be read. It needs: pip install sentencepiece protobuf"
        if "safetensors" in message:
            return (
                f"{self.location} has no safetensors weights. Load it yourself, call save_pretrained(FOLDER), "
                "and use hf:FOLDER."
            )
        if Path(self.location).is_dir():
            return (
                f"The folder {self.location} is not a model that can classify text: {message.strip().splitlines()[0]}"
            )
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
        return f"There is no folder or Hugging Face model '{self.location}'. A private model needs HF_TOKEN."


def piece_vectors(name: str, words: list[str], resources: Resources) -> Array:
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
