"""Opens checkpoints. No remote code is run, no pickle is read, and nothing is fetched unless the user named it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import Array, offsets_of, row_sums
from ...errors import InputError, Message, ModelAbsent, Option, needs_extra, parts_of
from ..spec import Resources

with needs_extra("hf", "A Hugging Face model"):
    import huggingface_hub as hub
    import transformers

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


class Checkpoint:
    def __init__(self, name: str, resources: Resources) -> None:
        self.location, self._offline = name.partition(":")[2], name not in resources.named
        self.config = self._load(transformers.AutoConfig)

    @property
    def has_head(self) -> bool:
        return any(name.endswith("ForSequenceClassification") for name in self.config.architectures or ())

    def tokenizer(self) -> Any:
        tokenizer = self._load(transformers.AutoTokenizer)
        if not getattr(tokenizer, "is_fast", False) or len(tokenizer) <= len(tokenizer.all_special_ids):
            raise InputError(
                f"{self.location} has no fast tokenizer, which despur needs to place word pieces. Save one beside it."
            )
        if tokenizer.pad_token is None:
            tokenizer.pad_token = tokenizer.eos_token
        return tokenizer

    def classifier(self, new_labels: Sequence[str] | None = None) -> Any:
        """With new labels, it gets a new head for them."""
        options: dict[str, Any] = {"use_safetensors": True, "dtype": "float32"}
        if new_labels is not None:
            names = dict(enumerate(new_labels))
            options |= {
                "id2label": names,
                "label2id": {name: number for number, name in names.items()},
                "ignore_mismatched_sizes": True,
            }
        return self._load(transformers.AutoModelForSequenceClassification, **options).eval()

    def embeddings(self) -> Array:
        return np.asarray(self.encoder().get_input_embeddings().weight.numpy())

    def encoder(self) -> Any:
        model = self._frozen(transformers.AutoModel)
        return model.get_encoder() if self.config.is_encoder_decoder else model

    def language_model(self) -> Any:
        is_seq2seq = self.config.is_encoder_decoder
        return self._frozen(transformers.AutoModelForSeq2SeqLM if is_seq2seq else transformers.AutoModelForCausalLM)

    def download_size(self) -> int | None:
        """In bytes: 0 if its weights are on this machine, and None if the hub does not say."""
        files = ("model.safetensors", "model.safetensors.index.json")
        if Path(self.location).is_dir() or any(
            isinstance(hub.try_to_load_from_cache(self.location, own), str) for own in files
        ):
            return 0
        with suppress(OSError, hub.errors.EntryNotFoundError):
            return hub.get_hf_file_metadata(hub.hf_hub_url(self.location, files[0])).size
        return None

    def _frozen(self, kind: Any) -> Any:
        return self._load(kind, use_safetensors=True, dtype="float32").eval().requires_grad_(False)

    def _load(self, kind: Any, **options: Any) -> Any:
        with self._explaining_errors():
            return kind.from_pretrained(
                self.location, trust_remote_code=False, local_files_only=self._offline, **options
            )

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            raise (ModelAbsent if self._offline else InputError)(*parts_of(self._explain(str(error)))) from None

    def _explain(self, message: str) -> Message:
        if "trust_remote_code" in message or "custom code" in message:
            return (
                f"{self.location} needs its own code, which despur never runs. Wrap it in a function, "
                "and use py:module:name."
            )
        if "safetensors" in message:
            return (
                f"{self.location} has no safetensors weights. Load it yourself, call save_pretrained(FOLDER), "
                "and use hf:FOLDER."
            )
        if Path(self.location).is_dir():
            return (
                f"The folder {self.location} is not a model that can classify text: {message.strip().splitlines()[0]}"
            )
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
