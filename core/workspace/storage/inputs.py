"""Remembers the input files, and notices when they move or change."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from pathlib import Path
from typing import Self

from .disk import digest

# How many levels of an input folder count. The limit also ends a cycle of links.
_MAX_DEPTH = 8


class InputFault(StrEnum):
    """Why an input is not as it was audited."""

    MISSING = "is missing"
    CHANGED = "has changed"
    UNREADABLE = "cannot be read"


@dataclass(frozen=True)
class InputProblem:
    """An input that is not as it was audited."""

    name: str
    fault: InputFault

    def __str__(self) -> str:
        return f"The input {self.name} {self.fault}"


@dataclass(frozen=True)
class RememberedFile:
    """An input file or folder: where it was at the audit, and what it held."""

    relative: str
    """Its path from the workspace, so that the two can move together."""
    absolute: str
    stamp: str
    """A digest of sizes and times. While it holds, the content need not be hashed again."""
    content: str
    """A hash of the content."""

    @classmethod
    def of(cls, path: Path, workspace: Path) -> Self:
        """Remember a file or a folder as it is now."""
        absolute = path.resolve()
        relative = os.path.relpath(absolute, workspace.resolve())
        return cls(relative, str(absolute), _stamp(path), content_of(path))

    @property
    def name(self) -> str:
        """The name of the file, without its folder."""
        return Path(self.absolute).name

    def locate(self, workspace: Path) -> Path:
        """Return where to look for the file: at its relative path if something is there, else at its absolute one."""
        moved_along = Path(os.path.normpath(workspace.resolve() / self.relative))
        return moved_along if moved_along.exists() else Path(self.absolute)

    def fault(self, workspace: Path, thorough: bool = False) -> InputFault | None:
        """Return why the file is not as it was, or None if it is.

        Unless `thorough`, a file that has kept its size and its time is taken to be the same.
        """
        path = self.locate(workspace)
        try:
            if not (path.is_file() or path.is_dir()):
                return InputFault.MISSING
            stamp = _stamp(path)
            if stamp == self.stamp and not thorough:
                return None
            content = content_of(path) if thorough else _cached_content(path, stamp)
        except OSError:
            return InputFault.UNREADABLE
        return None if content == self.content else InputFault.CHANGED


def content_of(path: Path) -> str:
    """Return a hash of a file's content, or of the names and contents of the files in a folder."""
    hashed = hashlib.sha256()
    for file_path in _file_paths(path):
        inner_name = file_path[len(str(path)) :]
        with open(file_path, "rb") as file:  # noqa: PTH123
            hashed.update(os.fsencode(inner_name) + hashlib.file_digest(file, "sha256").digest())
    return hashed.hexdigest()[:24]


def stamp_of(location: str | None) -> str | None:
    """Return a digest of the sizes and times of a model's local files, or None if the location is no such path."""
    path = Path(location or "")
    return _stamp(path) if path.is_absolute() and path.exists() else None


@lru_cache(64)
def _cached_content(path: Path, stamp: str) -> str:
    """Return `content_of` the path. The stamp only serves as a key, so that a changed file is hashed again."""
    return content_of(path)


def _stamp(path: Path) -> str:
    return digest([(status.st_size, status.st_mtime_ns) for status in map(os.stat, _file_paths(path))])


def _file_paths(path: Path, depth: int = _MAX_DEPTH) -> Iterator[str]:
    """Yield the path of a file, or those of the files in a folder by name. Hidden ones are left out."""
    if not path.is_dir():
        yield str(path)
        return
    for entry in sorted(os.scandir(path), key=lambda entry: entry.name):
        if entry.name.startswith("."):
            continue
        if entry.is_file():
            yield entry.path
        elif depth > 1 and entry.is_dir():
            yield from _file_paths(Path(entry.path), depth - 1)
