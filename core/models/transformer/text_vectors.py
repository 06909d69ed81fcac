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
    """Return the vectors of an encoder. A process keeps the last encoder that it opened."""
    folder = Path(name.partition(":")[2])
    version: object
    if folder.is_dir():
        version = [(path.name, path.stat().st_mtime_ns) for path in sorted(folder.iterdir())]
    else:
        version = revision_of(ModelSpec(name), resources)
    digest = key_of(repr((name, version, "pooled"))).hex()[:12]
    key = (digest, resources.store, resources.devices[0], name in resources.named)
    if key not in _OPEN:
        _OPEN.clear()
        _OPEN[key] = TextVectors(name, resources, resources.store and resources.store / f"vectors-{digest}")
    return _OPEN[key]


class TextVectors:
    """The vectors of one encoder, which is loaded only for a text that is not stored yet."""

    def __init__(self, name: str, resources: ModelResources, folder: Path | None) -> None:
        self._name = name
        self._resources = resources
        self._store = VectorStore(folder)

    @cached_property
    def embedder(self) -> "Embedder":
        """The encoder itself."""
        from .embedding import Embedder
        from .loading import Checkpoint

        return Embedder(Checkpoint(self._name, self._resources))

    def of(self, texts: Sequence[str], progress: Progress = silent) -> Array:
        """Return texts × dimensions."""

        def compute(missing: RowNumbers) -> Iterator[tuple[RowNumbers, Array]]:
            # Of like length within a part, and the same parts wherever they are encoded.
            ordered = missing[np.argsort([len(texts[number]) for number in missing], kind="stable")]
            parts = np.split(ordered, np.arange(_MOST_AT_ONCE, len(ordered), _MOST_AT_ONCE))
            encoder = self._name, self._resources.for_workers()
            encoded = self._resources.spread(_encoded, encoder, [[texts[number] for number in part] for part in parts])
            for number, vectors in enumerate(encoded):
                progress("Encoding", (number + 1) / len(parts))
                yield parts[number], vectors

        return self._store.of(texts, compute).astype(np.float32)


def _encoded(encoder: tuple[str, ModelResources], texts: Sequence[str]) -> Array:
    return text_vectors(*encoder).embedder.embed(texts, silent).astype(np.float16)
