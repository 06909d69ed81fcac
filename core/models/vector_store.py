"""Vectors by text, in memory and on the disk, so that a network reads each text once."""

import hashlib
import secrets
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Lock
from zipfile import BadZipFile

import numpy as np

from despur.core.arrays import Array, RowNumbers

# New vectors are written only once there are so many, so that the folder does not fill with tiny files.
_MIN_SHARD_SIZE = 100
# Sixteen bits halve the store, and will do for vectors of unit length.
_PRECISION = np.float16

Compute = Callable[[RowNumbers], Iterable[tuple[RowNumbers, Array]]]
"""Given the indices of some texts, yields their vectors a batch at a time, each batch with its indices."""


class VectorStore:
    """A cache of vectors by a hash of their text. On the disk it is a folder of shards, which processes can share."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._lock = Lock()
        self._vectors: dict[bytes, Array] = {}
        self._unsaved_keys: list[bytes] = []
        self._seen_shards: set[str] = set()

    def of(self, texts: Sequence[str], compute: Compute) -> Array:
        """Return a vector for each text, computing only those that are not cached.

        Fresh vectors are rounded as stored ones are, so that no result depends on the store.
        """
        keys = list(map(key_of, texts))
        with self._lock:
            self._load_new_shards()
            # A text that is repeated is computed once.
            missing = {key: index for index, key in enumerate(keys) if key not in self._vectors}
            if missing:
                for indices, vectors in compute(np.array(list(missing.values()))):
                    new_keys = [keys[index] for index in indices.tolist()]
                    self._vectors.update(zip(new_keys, vectors.astype(_PRECISION), strict=True))
                    self._unsaved_keys += new_keys
                    self._save_shard()
            self._save_shard()
            return np.array([self._vectors[key] for key in keys], _PRECISION)

    def _load_new_shards(self) -> None:
        """Read the shards that are new to this store. A damaged one fails its checksum, and is passed over."""
        if not self._folder:
            return
        for path in self._folder.glob("*.npz"):
            if path.name not in self._seen_shards:
                self._seen_shards.add(path.name)
                with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile), np.load(path) as shard:
                    self._vectors.update(zip(map(bytes, shard["keys"]), shard["vectors"], strict=True))

    def _save_shard(self) -> None:
        """Write the unsaved vectors if there are enough. They wait until the audit has made the parent folder."""
        if not self._folder or len(self._unsaved_keys) < _MIN_SHARD_SIZE:
            return
        with suppress(OSError):
            self._folder.mkdir(exist_ok=True)
            name = f"{secrets.token_hex(6)}.npz"
            self._seen_shards.add(name)
            keys = np.frombuffer(b"".join(self._unsaved_keys), np.uint8).reshape(len(self._unsaved_keys), -1)
            vectors = np.array([self._vectors[key] for key in self._unsaved_keys])
            np.savez(self._folder / name, keys=keys, vectors=vectors)
            self._unsaved_keys = []


def key_of(text: str) -> bytes:
    """Return a 16-byte hash of a text."""
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=16).digest()
