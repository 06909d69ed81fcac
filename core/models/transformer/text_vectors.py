"""A frozen encoder's vectors by text. Each text is encoded once, whichever model, arm or command asks for it."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from despur.core.arrays import Array, RowNumbers
from despur.core.models.families import revision_of
from despur.core.models.spec import ModelResources, ModelSpec
from despur.core.models.vector_store import VectorStore, key_of
from despur.core.progress import Progress, silent

if TYPE_CHECKING:
    from .embedding import Embedder

_MOST_AT_ONCE = 2_000
_OPEN: dict[tuple[Any, ...], "TextVectors"] = {}


def text_vectors(name: str, resources: ModelResources) -> "TextVectors":
    folder = Path(name.partition(":")[2])
    stamp = (
        [(own.name, own.stat().st_mtime_ns) for own in sorted(folder.iterdir())]
        if folder.is_dir()
        else revision_of(ModelSpec(name), resources)
    )
    key = (
        key_of(repr((name, stamp, "pooled"))).hex()[:12],
        resources.store,
        resources.devices[0],
        name in resources.named,
    )
    if key not in _OPEN:
        _OPEN.clear()
    return _OPEN.setdefault(
        key, TextVectors(name, resources, resources.store and resources.store / f"vectors-{key[0]}")
    )


class TextVectors:
    def __init__(self, name: str, resources: ModelResources, folder: Path | None) -> None:
        self._name, self._resources, self._store = name, resources, VectorStore(folder)

    @cached_property
    def embedder(self) -> "Embedder":
        from .embedding import Embedder
        from .loading import Checkpoint

        return Embedder(Checkpoint(self._name, self._resources), self._resources.devices[0])

    def of(self, texts: Sequence[str], progress: Progress = silent) -> Array:
        def compute(missing: RowNumbers) -> Iterator[tuple[RowNumbers, Array]]:
            # Of like length within a part, and the same parts wherever they are encoded.
            ordered = missing[np.argsort([len(texts[at]) for at in missing], kind="stable")]
            parts = np.split(ordered, np.arange(_MOST_AT_ONCE, len(ordered), _MOST_AT_ONCE))
            given = self._name, self._resources.for_workers()
            encoded = self._resources.spread(_encoded, given, [[texts[at] for at in part] for part in parts])
            for number, vectors in enumerate(encoded):
                progress("Encoding", (number + 1) / len(parts))
                yield parts[number], vectors

        return self._store.of(texts, compute).astype(np.float32)


def _encoded(given: tuple[str, ModelResources], texts: Sequence[str]) -> Array:
    return text_vectors(*given).embedder.embed(texts, silent).astype(np.float16)
