"""A frozen encoder's vectors by text. Each text is encoded once, whichever model, arm or command asks for it."""

import hashlib
import secrets
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

import numpy as np

from ...arrays import Array
from ...progress import Progress, silent
from ..spec import Resources

if TYPE_CHECKING:
    from .embedding import Embedder

_LEAST_SHARD, _MOST_AT_ONCE = 100, 2_000
_OPEN: dict[tuple[Any, ...], "TextVectors"] = {}


def text_vectors(name: str, resources: Resources) -> "TextVectors":
    folder = Path(name.partition(":")[2])
    stamp = [(own.name, own.stat().st_mtime_ns) for own in sorted(folder.iterdir())] if folder.is_dir() else []
    key = _key(repr((name, stamp))).hex()[:12], resources.store, resources.devices[0], name in resources.named
    if key not in _OPEN:
        _OPEN.clear()
    return _OPEN.setdefault(
        key, TextVectors(name, resources, resources.store and resources.store / f"vectors-{key[0]}")
    )


class TextVectors:
    def __init__(self, name: str, resources: Resources, folder: Path | None) -> None:
        self._name, self._resources, self._folder = name, resources, folder
        self._known, self._unsaved, self._read, self._lock = dict[bytes, Array](), list[bytes](), set[str](), Lock()

    @cached_property
    def embedder(self) -> "Embedder":
        from .embedding import Embedder
        from .loading import Checkpoint

        return Embedder(Checkpoint(self._name, self._resources), self._resources.devices[0])

    def of(self, texts: Sequence[str], progress: Progress = silent) -> Array:
        keys = list(map(_key, texts))
        with self._lock:
            self._catch_up()
            missing = list({key: text for key, text in zip(keys, texts, strict=True) if key not in self._known}.items())
            # Of like length within a piece, and the same pieces wherever they are encoded.
            missing.sort(key=lambda own: len(own[1]))
            pieces = [dict(missing[at : at + _MOST_AT_ONCE]) for at in range(0, len(missing), _MOST_AT_ONCE)]
            given = self._name, self._resources.for_workers()
            texts_by_piece = [list(own.values()) for own in pieces]
            for at, vectors in enumerate(self._resources.spread(_encoded, given, texts_by_piece) if pieces else ()):
                progress("Encoding", (at + 1) / len(pieces))
                self._known.update(zip(pieces[at], vectors, strict=True))
                self._unsaved += pieces[at]
                self._save()
            self._save()
            return np.array([self._known[key] for key in keys], np.float32)

    def _catch_up(self) -> None:
        for path in self._folder.glob("*.npz") if self._folder else ():
            if path.name not in self._read:
                self._read.add(path.name)
                with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile), np.load(path) as shard:
                    self._known.update(zip(map(bytes, shard["keys"]), shard["vectors"], strict=True))

    def _save(self) -> None:
        """Not before the audit has made its folder. A damaged shard fails its checksum, and is passed over."""
        if self._folder and len(self._unsaved) >= _LEAST_SHARD:
            with suppress(OSError):
                self._folder.mkdir(exist_ok=True)
                self._read.add(name := f"{secrets.token_hex(6)}.npz")
                keys = np.frombuffer(b"".join(self._unsaved), np.uint8).reshape(len(self._unsaved), -1)
                np.savez(self._folder / name, keys=keys, vectors=np.array([self._known[key] for key in self._unsaved]))
                self._unsaved = []


def _encoded(given: tuple[str, Resources], texts: Sequence[str]) -> Array:
    """Sixteen bits halve the store. Fresh vectors are rounded too, so that no result depends on it."""
    return text_vectors(*given).embedder.embed(texts, silent).astype(np.float16)


def _key(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=16).digest()
