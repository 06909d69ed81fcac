"""The two models behind `suggest`. Their answers are stored, so that neither is loaded to say the same again."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from despur.core.arrays import Array
from despur.core.compute.resources import Resources
from despur.core.display import listed
from despur.core.errors import InputError, ModelAbsent, Unusable
from despur.core.workspace.models.store import ModelStore
from despur.core.workspace.storage.code_stamp import code_stamp
from despur.core.workspace.storage.disk import digest, read_arrays, write_arrays
from despur.core.workspace.storage.inputs import stamp_of

LANGUAGE_MODEL = "hf:google/flan-t5-base"
ENGLISH_ENCODER = "hf:sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "hf:sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

MayFetch = Callable[[str], bool]
"""Is told what would be downloaded, and says whether it may be."""


def download_notice() -> str | None:
    """Return a sentence on the default models that are yet to be downloaded, or None if there is none.

    It is for the app, which must ask before its job starts, and cannot load transformers to find out.
    """
    if find_spec("huggingface_hub") is None:
        return None
    from huggingface_hub import try_to_load_from_cache

    names = (name.removeprefix("hf:") for name in (LANGUAGE_MODEL, ENGLISH_ENCODER))
    missing = [name for name in names if not isinstance(try_to_load_from_cache(name, "model.safetensors"), str)]
    return f"This needs {listed(missing)} from huggingface.co, up to 1.1 GB." if missing else None


def embeddings(models: ModelStore, name: str, may_fetch: MayFetch, texts: Sequence[str]) -> Array:
    """Return an encoder's vectors, as texts × dimensions."""

    def embed(new_texts: Sequence[str]) -> Array:
        from despur.core.models.transformer.embedding import Embedder

        embedder = Embedder(_checkpoint(models, name, may_fetch))
        return embedder.embed(new_texts, models.workspace.progress)

    return _cached(models, name, embed, texts)


def answers(models: ModelStore, name: str, may_fetch: MayFetch) -> Callable[[Sequence[str]], Array]:
    """Return a function that puts questions to a language model. The model is loaded for the first new question."""

    @cache
    def answerer() -> Any:
        from despur.core.models.transformer.answering import Answerer

        return Answerer(_checkpoint(models, name, may_fetch))

    def ask(new_questions: Sequence[str]) -> Array:
        return answerer().ask(new_questions, models.workspace.progress)

    return partial(_cached, models, name, ask)


def _checkpoint(models: ModelStore, name: str, may_fetch: MayFetch) -> Any:
    """Return a model's checkpoint. If it is not on this machine, the user must allow the download."""
    from despur.core.models.transformer.loading import Checkpoint

    # What is on this machine is used without asking the hub, which may be out of reach.
    with suppress(ModelAbsent):
        local = Checkpoint(name, Resources())
        if local.download_size() == 0:
            return local
    checkpoint = Checkpoint(name, models.resources.naming(name))
    byte_count = checkpoint.download_size()
    size = f"{byte_count / 1e6:,.0f} MB" if byte_count else "its size is not given"
    notice = f"Fetching {checkpoint.location} from huggingface.co ({size}), once. No text leaves this machine."
    if not may_fetch(notice):
        raise InputError(f"{checkpoint.location} was not fetched.")
    return checkpoint


def _cached(models: ModelStore, name: str, compute: Callable[[Sequence[str]], Array], texts: Sequence[str]) -> Array:
    """Return a model's output for each text. `compute` is called only for texts that the workspace's cache lacks."""
    file_cache = models.workspace.cache
    location = name.partition(":")[2]
    file_name = f"said-{digest(name, stamp_of(location), code_stamp())}.safetensors"
    known_texts: list[str] = []
    values = None
    with suppress(Unusable):
        arrays, facts = read_arrays(file_cache.folder / file_name)
        known_texts, values = facts["texts"], arrays["values"]

    if new_texts := sorted(set(texts).difference(known_texts)):
        new_values = compute(new_texts).astype(np.float32)
        known_texts = known_texts + new_texts
        values = new_values if values is None else np.concatenate([values, new_values])
        file_cache.keep(
            file_name, values, lambda path, kept: write_arrays(path, {"values": kept}, {"texts": known_texts})
        )
    assert values is not None
    index_of = {text: index for index, text in enumerate(known_texts)}
    return values[[index_of[text] for text in texts]]
