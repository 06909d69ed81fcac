"""Writing whole or not at all, and reading back what may have been damaged."""

import fcntl
import hashlib
import json
import os
import secrets
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from ..arrays import Array

Record = TypeVar("Record")

DAMAGED = (OSError, msgspec.MsgspecError, ValueError, LookupError, TypeError, AttributeError, RecursionError)
"""What reading a missing, cut or garbled file can raise."""
TEMPORARY = ".partial"
_CHECKED_BYTES = 64_000_000
_TYPES = {"BOOL": "?", "U8": "u1", "U16": "<u2", "I16": "<i2", "I32": "<i4", "I64": "<i8", "F32": "<f4", "F64": "<f8"}


@contextmanager
def whole(path: Path) -> Iterator[Path]:
    """Gives a temporary name to write under, and renames it once it is on the disk."""
    temporary = path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}{TEMPORARY}")
    try:
        yield temporary
        sync(temporary)
        temporary.replace(path)
        sync(path.parent)
    finally:
        shutil.rmtree(temporary) if temporary.is_dir() else temporary.unlink(missing_ok=True)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system lets go of the lock when its holder dies, so none is ever stale."""
    with (folder / ".lock").open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def write_json(path: Path, value: Any, indent: int | None = None) -> None:
    with whole(path) as temporary:
        temporary.write_text(json.dumps(value, indent=indent, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_record(path: Path, record: Any) -> None:
    """Of a dataclass."""
    write_json(path, msgspec.to_builtins(record), indent=1)


def read_record(path: Path, kind: type[Record]) -> Record:
    return msgspec.json.decode(path.read_bytes(), type=kind)


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:12]


def write_arrays(path: Path, arrays: dict[str, Array], facts: dict[str, Any]) -> None:
    from safetensors import SafetensorError
    from safetensors.numpy import save_file

    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    with whole(path) as temporary:
        temporary.touch()
        usual_mode = temporary.stat().st_mode
        try:
            save_file(contiguous, temporary, {"facts": json.dumps(facts), "checksum": _checksum(contiguous)})
        except SafetensorError as error:
            raise OSError(str(error)) from None
        # The library makes a file that only its owner can read, and colleagues may share a workspace.
        temporary.chmod(usual_mode)


def read_arrays(path: Path) -> tuple[dict[str, Array], dict[str, Any]]:
    """Maps a safetensors file. The library's own reader would copy every array."""
    content = np.memmap(path, np.uint8, "r").view(np.ndarray)
    start = 8 + int.from_bytes(content[:8].tobytes(), "little")
    header = json.loads(content[8:start].tobytes())
    stored = header.pop("__metadata__")
    arrays = {
        name: content[start:][slice(*entry["data_offsets"])].view(_TYPES[entry["dtype"]]).reshape(entry["shape"])
        for name, entry in header.items()
    }
    if stored["checksum"] != _checksum(arrays):
        raise ValueError("the checksum differs")
    return arrays, json.loads(stored["facts"])


def _checksum(arrays: dict[str, Array]) -> str:
    """Of each array's start, which is all of it unless the corpus is very large."""
    share = _CHECKED_BYTES // max(len(arrays), 8)
    return digest({name: zlib.crc32(array.reshape(-1).view(np.uint8)[:share].data) for name, array in arrays.items()})
