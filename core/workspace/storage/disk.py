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

Decoded = TypeVar("Decoded")

TEMPORARY_SUFFIX = ".partial"
_SCRATCH_PREFIX = "despur-scratch-"
_LOCK_FILE = ".lock"
# A temporary name repeats only so much of the real one, since file systems limit the length of a name.
_NAME_CHARACTERS = 100
# The most bytes of one file that its checksum covers, so that a very large corpus still opens quickly.
_CHECKED_BYTES = 64_000_000
# NumPy's name for each of safetensors' types.
_DTYPES = {"BOOL": "?", "U8": "u1", "U16": "<u2", "I16": "<i2", "I32": "<i4", "I64": "<i8", "F32": "<f4", "F64": "<f8"}
# A safetensors file opens with the length of its JSON header, in so many bytes.
_LENGTH_BYTES = 8


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write a file or a folder at, and rename it to `path` once it is on the disk."""
    temporary = path.with_name(f".{path.name[:_NAME_CHARACTERS]}.{secrets.token_hex(4)}{TEMPORARY_SUFFIX}")
    try:
        yield temporary
        sync(temporary)
        temporary.replace(path)
        sync(path.parent)
    finally:
        if temporary.is_dir():
            shutil.rmtree(temporary)
        else:
            temporary.unlink(missing_ok=True)


def remove_leftovers(path: Path) -> None:
    """Remove what a killed process left of its attempt to write that path."""
    name = glob.escape(path.name[:_NAME_CHARACTERS])
    any_token = "[0-9a-f]" * 8
    for leftover in path.parent.glob(f".{name}.{any_token}{TEMPORARY_SUFFIX}"):
        if leftover.is_dir() and not leftover.is_symlink():
            shutil.rmtree(leftover, ignore_errors=True)
        else:
            leftover.unlink(missing_ok=True)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a private folder for copies of the user's rows. Those of processes that were killed are removed first."""
    _remove_abandoned_scratch_folders()
    with tempfile.TemporaryDirectory(prefix=_SCRATCH_PREFIX) as folder, locked(Path(folder)):
        yield Path(folder)


def _remove_abandoned_scratch_folders() -> None:
    """Remove each scratch folder whose lock no living process holds."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_SCRATCH_PREFIX}*"):
        with suppress(OSError), (folder / _LOCK_FILE).open() as lock:
            # A folder with nothing but its lock may be one whose owner is just about to take it.
            if len(list(folder.iterdir())) > 1:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
                shutil.rmtree(folder)


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold a folder's lock against other processes. The system frees it when its holder dies, so none is stale."""
    with (folder / _LOCK_FILE).open("a") as file:
        take_lock(file)
        yield


def take_lock(file: IO[Any]) -> None:
    """Wait for an exclusive lock on an open file. It lasts until the file is closed."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX)
    except OSError as error:
        raise InputError(
            f"The file system of {Path(file.name).parent} has no locks (flock: {error.strerror}), "
            "and a workspace needs them. Mount it with flock, or name a local ",
            Option("workspace"),
            ".",
        ) from None


def write_json(path: Path, value: Any, indent: int | None = None) -> None:
    """Write a value as JSON, whole or not at all."""
    with atomic_write(path) as temporary:
        temporary.write_text(json.dumps(value, indent=indent, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    """Return the value in a JSON file, or raise `Unusable` if the file is missing or damaged."""
    with _errors_as_unusable(path):
        return json.loads(path.read_bytes())


def as_record(stored: Any, kind: type[Decoded]) -> Decoded:
    """Convert parsed JSON to a type, such as a dataclass, or raise `Unusable` if it has another shape."""
    try:
        return msgspec.convert(stored, kind)
    except msgspec.ValidationError as error:
        raise Unusable(error) from None


def digest(*values: Any) -> str:
    """Return a hash of JSON values as 12 hexadecimal digits. The order of a dictionary's keys does not count."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:12]


def write_arrays(path: Path, arrays: dict[str, Array], facts: dict[str, Any]) -> None:
    """Write named arrays and JSON `facts` about them as one safetensors file, with a checksum of each."""
    from safetensors import SafetensorError
    from safetensors.numpy import save_file

    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    facts_json = json.dumps(facts)
    metadata = {"facts": facts_json, "checksum": _checksum(contiguous), "of facts": digest(facts_json)}
    with atomic_write(path) as temporary:
        temporary.touch()
        usual_mode = temporary.stat().st_mode
        try:
            save_file(contiguous, temporary, metadata)
        except SafetensorError as error:
            raise OSError(str(error)) from None
        # The library makes a file that only its owner can read, and colleagues may share a workspace.
        temporary.chmod(usual_mode)


def read_arrays(path: Path) -> tuple[dict[str, Array], dict[str, Any]]:
    """Return the arrays and the facts that `write_arrays` wrote, or raise `Unusable`.

    The arrays are read-only views of the mapped file. The library's own reader would copy every one.
    """
    with _errors_as_unusable(path):
        content = np.memmap(path, np.uint8, "r").view(np.ndarray)
        header_end = _LENGTH_BYTES + int.from_bytes(content[:_LENGTH_BYTES].tobytes(), "little")
        header = msgspec.json.decode(content[_LENGTH_BYTES:header_end].tobytes(), type=dict[str, dict[str, Any]])
        metadata = as_record(header.pop("__metadata__", None), dict[str, str])
        tensors = as_record(header, dict[str, _Tensor])
        arrays = {name: tensor.view_of(content[header_end:]) for name, tensor in tensors.items()}

        facts_json = metadata.get("facts", "")
        are_arrays_intact = metadata.get("checksum") == _checksum(arrays)
        are_facts_intact = metadata.get("of facts") in (None, digest(facts_json))
        if not (are_arrays_intact and are_facts_intact):
            raise Unusable(f"the checksum of {path} differs")
        return arrays, json.loads(facts_json)


@dataclass(frozen=True)
class _Tensor:
    """One array's entry in the header of a safetensors file."""

    dtype: str
    shape: list[int]
    data_offsets: tuple[int, int]

    def view_of(self, data: Array) -> Array:
        """Return the array as a view of the bytes that follow the header."""
        start, end = self.data_offsets
        return data[start:end].view(_DTYPES.get(self.dtype, "u1")).reshape(self.shape)


@contextmanager
def _errors_as_unusable(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, RecursionError, msgspec.DecodeError) as error:
        raise Unusable(f"{path}: {error}") from None


def _checksum(arrays: dict[str, Array]) -> str:
    """Return a checksum of each array's first bytes, which are all of them unless the corpus is very large."""
    bytes_per_array = _CHECKED_BYTES // max(len(arrays), 8)
    checksums = {}
    for name, array in arrays.items():
        first_bytes = array.reshape(-1).view(np.uint8)[:bytes_per_array]
        checksums[name] = zlib.crc32(first_bytes.data)
    return digest(checksums)
