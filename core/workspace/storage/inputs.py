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
class Remembered:
    relative: str
    """To the workspace, so that the two can move together."""
    absolute: str
    stamp: str
    """Of sizes and times: while it holds, the content need not be hashed again."""
    content: str

    @classmethod
    def of(cls, path: Path, workspace: Path) -> Self:
        absolute = path.resolve()
        return cls(os.path.relpath(absolute, workspace.resolve()), str(absolute), _stamp(path), content_of(path))

    @property
    def name(self) -> str:
        return Path(self.absolute).name

    def locate(self, workspace: Path) -> Path:
        beside = Path(os.path.normpath(workspace.resolve() / self.relative))
        return beside if beside.exists() else Path(self.absolute)

    def fault(self, workspace: Path, thorough: bool = False) -> InputFault | None:
        """Return why the file is not as it was. Unless `thorough`, one that has kept its size and its time is."""
        path = self.locate(workspace)
        try:
            if not (path.is_file() or path.is_dir()):
                return InputFault.MISSING
            stamp = _stamp(path)
            if stamp == self.stamp and not thorough:
                return None
            content = content_of(path) if thorough else _content_at(path, stamp)
        except OSError:
            return InputFault.UNREADABLE
        return None if content == self.content else InputFault.CHANGED


def content_of(path: Path) -> str:
    hashed = hashlib.sha256()
    for name in _files(path):
        with open(name, "rb") as file:  # noqa: PTH123
            hashed.update(os.fsencode(name[len(str(path)) :]) + hashlib.file_digest(file, "sha256").digest())
    return hashed.hexdigest()[:24]


def stamp_of(location: str | None) -> str | None:
    """Of a local file or folder that a model is made from. None for any other location."""
    path = Path(location or "")
    return _stamp(path) if path.is_absolute() and path.exists() else None


@lru_cache(64)
def _content_at(path: Path, stamp: str) -> str:
    return content_of(path)


def _stamp(path: Path) -> str:
    return digest([(status.st_size, status.st_mtime_ns) for status in map(os.stat, _files(path))])


def _files(path: Path, depth: int = 8) -> Iterator[str]:
    if not path.is_dir():
        yield str(path)
        return
    for entry in sorted(os.scandir(path), key=lambda entry: entry.name):
        if not entry.name.startswith("."):
            yield from (
                [entry.path]
                if entry.is_file()
                else _files(Path(entry.path), depth - 1)
                if depth > 1 and entry.is_dir()
                else []
            )
