"""Writing whole or not at all, and reading back what may have been damaged."""

import fcntl
import glob
import hashlib
import json
import os
import secrets
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeVar

import msgspec
import numpy as np

from despur.core.arrays import Array
from despur.core.errors import InputError, Option, Unusable

Record = TypeVar("Record")

TEMPORARY = ".partial"
_CHECKED_BYTES = 64_000_000
_TYPES = {"BOOL": "?", "U8": "u1", "U16": "<u2", "I16": "<i2", "I32": "<i4", "I64": "<i8", "F32": "<f4", "F64": "<f8"}
_SCRATCH = "despur-scratch-"


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Gives a temporary name to write under, and renames it once it is on the disk."""
    temporary = path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}{TEMPORARY}")
    try:
        yield temporary
        sync(temporary)
        temporary.replace(path)
        sync(path.parent)
    finally:
        shutil.rmtree(temporary) if temporary.is_dir() else temporary.unlink(missing_ok=True)


def remove_leftovers(path: Path) -> None:
    """Remove what a killed process left of its attempt to write that path."""
    for left in path.parent.glob(f".{glob.escape(path.name[:100])}.{'[0-9a-f]' * 8}{TEMPORARY}"):
        if left.is_dir() and not left.is_symlink():
            shutil.rmtree(left, ignore_errors=True)
        else:
            left.unlink(missing_ok=True)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Give a private folder for copies of the user's rows. Those of processes that were killed are removed first."""
    for left in Path(tempfile.gettempdir()).glob(f"{_SCRATCH}*"):
        with suppress(OSError), (left / ".lock").open() as lock:
            # A folder with nothing but its lock may be one whose owner is just about to take it.
            if len(list(left.iterdir())) > 1:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
                shutil.rmtree(left)
    with tempfile.TemporaryDirectory(prefix=_SCRATCH) as folder, locked(Path(folder)):
        yield Path(folder)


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
        take_lock(file)
        yield


def take_lock(file: IO[Any]) -> None:
    try:
        fcntl.flock(file, fcntl.LOCK_EX)
    except OSError as error:
        raise InputError(
            f"The file system of {Path(file.name).parent} has no locks (flock: {error.strerror}), "
            f"and a workspace needs them. Mount it with flock, or name a local ",
            Option("workspace"),
            ".",
        ) from None


def write_json(path: Path, value: Any, indent: int | None = None) -> None:
    with atomic_write(path) as temporary:
        temporary.write_text(json.dumps(value, indent=indent, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    with _decoding(path):
        return json.loads(path.read_bytes())


def as_record(stored: Any, kind: type[Record]) -> Record:
    try:
        return msgspec.convert(stored, kind)
    except msgspec.ValidationError as error:
        raise Unusable(error) from None


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:12]


def write_arrays(path: Path, arrays: dict[str, Array], facts: dict[str, Any]) -> None:
    from safetensors import SafetensorError
    from safetensors.numpy import save_file

    contiguous, text = {name: np.ascontiguousarray(array) for name, array in arrays.items()}, json.dumps(facts)
    with atomic_write(path) as temporary:
        temporary.touch()
        usual_mode = temporary.stat().st_mode
        try:
            save_file(
                contiguous, temporary, {"facts": text, "checksum": _checksum(contiguous), "of facts": digest(text)}
            )
        except SafetensorError as error:
            raise OSError(str(error)) from None
        # The library makes a file that only its owner can read, and colleagues may share a workspace.
        temporary.chmod(usual_mode)


def read_arrays(path: Path) -> tuple[dict[str, Array], dict[str, Any]]:
    """Maps a safetensors file. The library's own reader would copy every array."""
    with _decoding(path):
        content = np.memmap(path, np.uint8, "r").view(np.ndarray)
        start = 8 + int.from_bytes(content[:8].tobytes(), "little")
        header = msgspec.json.decode(content[8:start].tobytes(), type=dict[str, dict[str, Any]])
        stored = as_record(header.pop("__metadata__", None), dict[str, str])
        arrays = {
            name: content[start:][slice(*own.data_offsets)].view(_TYPES.get(own.dtype, "u1")).reshape(own.shape)
            for name, own in as_record(header, dict[str, _Tensor]).items()
        }
        facts = stored.get("facts", "")
        if stored.get("checksum") != _checksum(arrays) or stored.get("of facts") not in (None, digest(facts)):
            raise Unusable(f"the checksum of {path} differs")
        return arrays, json.loads(facts)


@dataclass(frozen=True)
class _Tensor:
    dtype: str
    shape: list[int]
    data_offsets: tuple[int, int]


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, RecursionError, msgspec.DecodeError) as error:
        raise Unusable(f"{path}: {error}") from None


def _checksum(arrays: dict[str, Array]) -> str:
    """Of each array's start, which is all of it unless the corpus is very large."""
    share = _CHECKED_BYTES // max(len(arrays), 8)
    return digest({name: zlib.crc32(array.reshape(-1).view(np.uint8)[:share].data) for name, array in arrays.items()})
