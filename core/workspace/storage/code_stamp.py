"""A hash of despur's own source, so that a derived file is made again once the code has changed."""

import zlib
from functools import cache
from pathlib import Path

from despur import core, ext

from .disk import digest

_SOURCE_SUFFIXES = (".py", ".pyx", ".pxi", ".h")


@cache
def code_stamp() -> str:
    """Return a digest of every source file of the core and the kernels, wherever it lies among their folders."""
    folders = [Path(package.__path__[0]) for package in (core, ext)]
    files = sorted(file for folder in folders for file in folder.rglob("*") if file.suffix in _SOURCE_SUFFIXES)
    return digest([zlib.crc32(file.read_bytes()) for file in files])
