"""Compressed files, and archives of one file."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from despur.core.display import counted, listed
from despur.core.errors import InputError
from despur.core.files import limits


def _by_arrow(codec: str) -> Callable[[Any, str], Any]:
    def opened(file: Any, mode: str) -> Any:
        import pyarrow as pa

        return pa.CompressedInputStream(file, codec) if mode == "rb" else pa.CompressedOutputStream(file, codec)

    return opened


# By the end of a name: how such a file starts, and what opens it. Brotli has no mark of its own.
_CODECS: dict[str, tuple[bytes, Callable[[Any, str], Any]]] = {
    ".gz": (rb"\x1f\x8b", gzip.open),
    ".bz2": (rb"BZh[1-9]1AY", bz2.open),
    ".xz": (rb"\xfd7zXZ", lzma.open),
    ".lzma": (rb"\]\x00\x00..\xff{8}", partial(lzma.open, format=lzma.FORMAT_ALONE)),
    ".zst": (rb"\x28\xb5\x2f\xfd", _by_arrow("zstd")),
    ".lz4": (rb"\x04\x22\x4d\x18", _by_arrow("lz4")),
    ".br": (rb"(?!)", _by_arrow("brotli")),
}
DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
_WORKBOOK_PARTS = ("[Content_Types].xml", "mimetype", "xl/")
_NOT_DATA = re.compile(r"(^|/)(\.[^/.]|__MACOSX|(readme|licen[cs]e|copying|citation)[^/]*$)", re.IGNORECASE)


def bare_name(name: str) -> str:
    """Without the ending of its compression."""
    return name.rpartition(".")[0] if Path(name).suffix.lower() in _CODECS else name


@contextmanager
def unpacked(path: Path) -> Iterator[tuple[IO[bytes], bool]]:
    """Its content, and whether that was packed."""
    with ExitStack() as stack:
        stream: Any = (file := stack.enter_context(path.open("rb")))
        start = file.peek(16)
        codecs = (
            opener
            for end, (mark, opener) in _CODECS.items()
            if re.match(mark, start, re.DOTALL) or end == ".br" == path.suffix
        )
        if opener := next(codecs, None):
            stream = stack.enter_context(io.BufferedReader(opener(file, "rb"), 1 << 16))
        elif start.startswith(b"PK\x03\x04") and zipfile.is_zipfile(path):
            archive = stack.enter_context(zipfile.ZipFile(path))
            if not any(name.startswith(_WORKBOOK_PARTS) for name in archive.namelist()):
                stream = stack.enter_context(_zip_member(path, archive))
        if stream.peek(262)[257:262] == b"ustar":
            stream = _tar_member(path, stack.enter_context(tarfile.open(path)))
        yield stream, stream is not file


@contextmanager
def packed_as(name: str, path: Path) -> Iterator[IO[bytes]]:
    """A stream into `path`, compressed as the name says."""
    with path.open("wb") as file:
        if codec := _CODECS.get(Path(name).suffix.lower()):
            with codec[1](file, "wb") as stream:
                yield stream
        else:
            yield file


def _zip_member(path: Path, archive: zipfile.ZipFile) -> IO[bytes]:
    try:
        return archive.open(_only(path, [own.filename for own in archive.infolist() if not own.is_dir()]))
    except (RuntimeError, NotImplementedError) as error:
        raise InputError(f"Cannot open {path.name} ({error}). Unpack it first.") from None


def _tar_member(path: Path, archive: tarfile.TarFile) -> IO[bytes] | None:
    files = []
    for member in archive:
        limits.check_unpacked(path.name, path.stat().st_size, member.offset_data + member.size)
        files += [member.name] * member.isfile()
    return archive.extractfile(_only(path, files))


def _only(path: Path, names: list[str]) -> str:
    if len(tables := [name for name in names if not _NOT_DATA.search(name)]) != 1:
        raise InputError(
            f"{path.name} is an archive of {counted(len(tables), 'file')} ({listed(tables, 4)}), "
            "and not of one table. Unpack it, and name the files or their folder."
        )
    return tables[0]
