"""The two models behind `suggest`. Their answers are stored, so that neither is loaded to say the same again."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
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
MayFetch = Callable[[str], bool]
"""Is told what would be downloaded."""
ENCODERS = {
    True: "hf:sentence-transformers/all-MiniLM-L6-v2",
    False: "hf:sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}
"""By whether the corpus is in English."""


def download_notice() -> str | None:
    """For the app, which must ask before its job starts, and cannot load transformers to find out."""
    if find_spec("huggingface_hub") is None:
        return None
    from huggingface_hub import try_to_load_from_cache

    names = (name.removeprefix("hf:") for name in (LANGUAGE_MODEL, ENCODERS[True]))
    missing = [name for name in names if not isinstance(try_to_load_from_cache(name, "model.safetensors"), str)]
    return f"This needs {listed(missing)} from huggingface.co, up to 1.1 GB." if missing else None


def embeddings(models: ModelStore, name: str, may_fetch: MayFetch, texts: Sequence[str]) -> Array:
    def embed(missing: Sequence[str]) -> Array:
        from despur.core.models.transformer.embedding import Embedder

        return Embedder(_fetched(models, name, may_fetch)).embed(missing, models.workspace.progress)

    return _remembered(models, name, texts, embed)


def answers(models: ModelStore, name: str, may_fetch: MayFetch) -> Callable[[Sequence[str]], Array]:
    @cache
    def answerer() -> Any:
        from despur.core.models.transformer.answering import Answerer

        return Answerer(_fetched(models, name, may_fetch))

    return lambda questions: _remembered(
        models, name, questions, lambda own: answerer().ask(own, models.workspace.progress)
    )


def _fetched(models: ModelStore, name: str, may_fetch: MayFetch) -> Any:
    from despur.core.models.transformer.loading import Checkpoint

    # What is on this machine is used without asking the hub, which may be out of reach.
    with suppress(ModelAbsent):
        if (checkpoint := Checkpoint(name, Resources())).download_size() == 0:
            return checkpoint
    checkpoint = Checkpoint(name, models.resources.naming(name))
    size = f"{count / 1e6:,.0f} MB" if (count := checkpoint.download_size()) else "its size is not given"
    if not may_fetch(
        f"Fetching {checkpoint.location} from huggingface.co ({size}), once. No text leaves this machine."
    ):
        raise InputError(f"{checkpoint.location} was not fetched.")
    return checkpoint


def _remembered(
    models: ModelStore, name: str, texts: Sequence[str], compute: Callable[[Sequence[str]], Array]
) -> Array:
    cache, file = (
        models.workspace.cache,
        f"said-{digest(name, stamp_of(name.partition(':')[2]), code_stamp())}.safetensors",
    )
    known, values = list[str](), None
    with suppress(Unusable):
        arrays, facts = read_arrays(cache.folder / file)
        known, values = facts["texts"], arrays["values"]
    if missing := sorted(set(texts).difference(known)):
        new = compute(missing).astype(np.float32)
        known, values = known + missing, new if values is None else np.concatenate([values, new])
        cache.keep(file, values, lambda path, own: write_arrays(path, {"values": own}, {"texts": known}))
    assert values is not None
    places = {text: at for at, text in enumerate(known)}
    return values[[places[text] for text in texts]]
