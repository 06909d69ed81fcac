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

_LEAST_SHARD = 100
# Sixteen bits halve the store, and will do for vectors of unit length.
_PRECISION = np.float16

Compute = Callable[[RowNumbers], Iterable[tuple[RowNumbers, Array]]]
"""Given the places of some texts, yields their vectors a part at a time, each part with its places."""


class VectorStore:
    def __init__(self, folder: Path | None) -> None:
        self._folder, self._lock = folder, Lock()
        self._known, self._unsaved, self._read = dict[bytes, Array](), list[bytes](), set[str]()

    def of(self, texts: Sequence[str], compute: Compute) -> Array:
        """Fresh vectors are rounded as stored ones are, so that no result depends on the store."""
        keys = list(map(key_of, texts))
        with self._lock:
            self._catch_up()
            missing = np.array(list({key: at for at, key in enumerate(keys) if key not in self._known}.values()))
            for places, vectors in compute(missing) if len(missing) else ():
                new = [keys[at] for at in places.tolist()]
                self._known.update(zip(new, vectors.astype(_PRECISION), strict=True))
                self._unsaved += new
                self._save()
            self._save()
            return np.array([self._known[key] for key in keys], _PRECISION)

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


def key_of(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=16).digest()
