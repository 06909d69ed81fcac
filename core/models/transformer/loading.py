"""Loads the network of a checkpoint. No remote code is run, and no pickle is read."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from despur.core.arrays import Array, offsets_of, row_sums
from despur.core.display import listed
from despur.core.errors import InputError, needs_extra, parts_of, warn
from despur.core.models.spec import ModelResources
from despur.core.models.transformer import adapters

from .checkpoint_files import IN_A_FUNCTION, CheckpointFiles
from .origin import Origin
from .placement import placement
from .tensor_files import COMPILED_PREFIX, TensorFiles, as_in_checkpoint, read_slots

with needs_extra("hf", "A Hugging Face model"):
    import transformers


_WORDS_AT_ONCE = 10_000
# Takes out what torch.compile put into the names of the tensors.
_COMPILED = {r"^_orig_mod\.": "", r"\._orig_mod\.": "."}
# What a checkpoint may have or lack, and still be the encoder that it claims to be.
_PRETRAINING = re.compile(
    r"(^|\.)(cls|lm_head|pooler|position_ids|predictions|sop_classifier|vocab_\w+|mask_\w+|lm_\w+|\w+_predictions|masked_bias|rotary_emb|embeddings_project)(\.|$)|^(head|decoder)\.|attn\.bias$"
)


class Checkpoint(CheckpointFiles):
    """A checkpoint that can be loaded as a classifier, an encoder or a language model."""

    @cached_property
    def has_head(self) -> bool:
        """Whether it comes with a trained head that classifies."""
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
        """Refuse a class of the checkpoint's own. transformers would load its own of the same family in its place."""
        auto_map = getattr(self.config, "auto_map", None) or {}
        classes = {str(path).rpartition(".")[2] for path in auto_map.values()}
        if any(name in classes and not hasattr(transformers, name) for name in self.config.architectures or ()):
            raise InputError(*parts_of(self._explain("custom code")))
        if "AutoModelForSequenceClassification" in auto_map:
            warn(f"{self.location} has code of its own, which is not run. It is read as transformers reads it without.")

    def tokenizer(self) -> Any:
        """Return the tokenizer, which must give the characters of each piece."""
        tokenizer = self._load(transformers.AutoTokenizer, self._where_is("tokenizer_config.json"))
        if not getattr(tokenizer, "is_fast", False) or len(tokenizer) <= len(tokenizer.all_special_ids):
            raise InputError(
                f"{self.location} has no fast tokenizer, which despur needs to place word pieces. Save one beside it."
            )
        return tokenizer

    def classifier(self, new_labels: Sequence[str] | None = None, is_trained: bool = False) -> tuple[Any, Origin]:
        """Return the network, and what saving needs to know of its files.

        With new labels, it gets a head for them. `is_trained` says that all of its weights will be trained.
        """
        if self._adapter:
            return self._adapted()
        options: dict[str, Any] = {"is_trained": is_trained}
        if new_labels is not None:
            names = dict(enumerate(new_labels))
            options |= {
                "id2label": names,
                "label2id": {name: output for output, name in names.items()},
                "ignore_mismatched_sizes": True,
            }
        network, report = self._classifier_with_report(**options)
        self._require_whole(report, None if new_labels is None else network.base_model_prefix)
        if new_labels is not None:
            return network, Origin(self.folder, self.weight_files, None)
        tensors = TensorFiles(self._slots, network, partial(as_in_checkpoint, network))
        return network, Origin(self.folder, self.weight_files, tensors, self._cross_encoder_prompt())

    def _classifier_with_report(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        """Return the classifier, and the report of the weights that it lacked or left unused."""
        return self._weights(transformers.AutoModelForSequenceClassification, **options)

    def _adapted(self) -> tuple[Any, Origin]:
        """Return the base's network with the adapter's layers in it."""
        file = self.file(adapters.WEIGHTS_FILE)
        if not file:
            raise InputError(self._without_safetensors())
        with self._explaining_errors():
            slots = read_slots([Path(file)])
        head_size = adapters.head_size(slots)
        if head_size not in (None, self.config.num_labels):
            self.config.num_labels = head_size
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
        """Return what a CrossEncoder puts before its first text."""
        settings = self.read_json("config_sentence_transformers.json") or {}
        if settings.get("model_type") != "CrossEncoder":
            return ""
        if len(self.read_json("modules.json") or ()) > 1:
            raise InputError(f"{self.location} is a CrossEncoder with layers above its transformer. {IN_A_FUNCTION}")
        return (settings.get("prompts") or {}).get(settings.get("default_prompt_name")) or ""

    def _require_whole(self, report: dict[str, Any], body: str | None) -> None:
        """Refuse a network whose files lack weights, which would be random. Those outside a `body` are a new head's."""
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
            lacks = f" lacks {listed(sorted(missing), 3)};" if missing else ""
            has = f" has {listed(sorted(unused), 3)}, which would not be used;" if unused else ""
            raise InputError(
                f"The weights of {self.location} do not fit {self.config.model_type}: "
                f"it{lacks}{has} so it would be another model. {IN_A_FUNCTION}"
            )

    def embeddings(self) -> Array:
        """Return the input embeddings, as pieces × dimensions."""
        return np.asarray(self.encoder().get_input_embeddings().weight.cpu().float().numpy())

    def encoder(self) -> Any:
        """Return the frozen network without any head or decoder."""
        # T5's encoder has a class of its own, which can be saved and loaded without the decoder.
        is_t5 = self.config.model_type in ("t5", "mt5", "umt5")
        model = self._frozen(transformers.AutoModelForTextEncoding if is_t5 else transformers.AutoModel)
        return model.get_encoder() if self.config.is_encoder_decoder and not is_t5 else model

    def language_model(self) -> Any:
        """Return the frozen network with its head for the next piece."""
        is_seq2seq = self.config.is_encoder_decoder
        return self._frozen(transformers.AutoModelForSeq2SeqLM if is_seq2seq else transformers.AutoModelForCausalLM)

    def _frozen(self, kind: Any) -> Any:
        """Return the network of that class, with no weight that needs a gradient."""
        if self._adapter:
            raise InputError(f"{self.location} is an adapter. Merge it into its base, and save that.")
        network, report = self._weights(kind)
        self._require_whole({**report, "unexpected_keys": ()}, "")
        return network.requires_grad_(False)

    def _weights(self, kind: Any, is_trained: bool = False, **options: Any) -> tuple[Any, dict[str, Any]]:
        """Load a network of that class onto its devices, and return it with the report of its loading."""
        options |= placement(self.location, self._slots, self._resources.room, is_trained)
        options |= {"use_safetensors": True, "output_loading_info": True}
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


def piece_vectors(name: str, words: list[str], resources: ModelResources) -> Array:
    """Return for each word the mean of the input embeddings of its pieces."""
    checkpoint = Checkpoint(name, resources.on("cpu"))
    table = checkpoint.embeddings()
    tokenizer = checkpoint.tokenizer()
    parts = [table[:0]]
    for start in range(0, len(words), _WORDS_AT_ONCE):
        # After a space, a word has the pieces that it has inside a text.
        spaced = [f" {word}" for word in words[start : start + _WORDS_AT_ONCE]]
        pieces = tokenizer(spaced, add_special_tokens=False)["input_ids"]
        lengths = np.array([len(ids) for ids in pieces])
        sums = row_sums(table[[piece for ids in pieces for piece in ids]], offsets_of(lengths))
        parts.append((sums / np.maximum(lengths, 1)[:, None]).astype(np.float32))
    return np.concatenate(parts)
