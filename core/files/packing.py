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
from typing import IO, Any, NamedTuple

from despur.core.display import counted, listed
from despur.core.errors import InputError
from despur.core.files import limits


class _Codec(NamedTuple):
    """One kind of compression."""

    signature: bytes | None
    """A pattern for the first bytes of such a file. Without one, it is told by its name."""
    open: Callable[[Any, str], Any]
    """Wraps a binary file, in the mode `rb` or `wb`."""


def _open_with_arrow(file: Any, mode: str, codec: str) -> Any:
    import pyarrow as pa

    return pa.CompressedInputStream(file, codec) if mode == "rb" else pa.CompressedOutputStream(file, codec)


_CODECS = {
    ".gz": _Codec(rb"\x1f\x8b", gzip.open),
    ".bz2": _Codec(rb"BZh[1-9]1AY", bz2.open),
    ".xz": _Codec(rb"\xfd7zXZ", lzma.open),
    ".lzma": _Codec(rb"\]\x00\x00..\xff{8}", partial(lzma.open, format=lzma.FORMAT_ALONE)),
    ".zst": _Codec(rb"\x28\xb5\x2f\xfd", partial(_open_with_arrow, codec="zstd")),
    ".lz4": _Codec(rb"\x04\x22\x4d\x18", partial(_open_with_arrow, codec="lz4")),
    ".br": _Codec(None, partial(_open_with_arrow, codec="brotli")),
}
DAMAGE_ERRORS = (EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
"""What reading a damaged compressed file or archive raises."""
ZIP_SIGNATURE = b"PK\x03\x04"
# A workbook is a zip archive too. These members tell it from an archive of a table.
_WORKBOOK_MEMBERS = ("[Content_Types].xml", "mimetype", "xl/")
_NOT_DATA = re.compile(r"(^|/)(\.[^/.]|__MACOSX|(readme|licen[cs]e|copying|citation)[^/]*$)", re.IGNORECASE)


def bare_name(name: str) -> str:
    """Return a file's name without the ending of its compression: `a.csv.gz` gives `a.csv`."""
    return name.rpartition(".")[0] if Path(name).suffix.lower() in _CODECS else name


@contextmanager
def unpacked(path: Path) -> Iterator[tuple[IO[bytes], bool]]:
    """Open a file's content, and say whether it was compressed or in an archive."""
    with ExitStack() as stack:
        file = stack.enter_context(path.open("rb"))
        stream: Any = file
        start = file.peek(16)
        if codec := _codec_of(path, start):
            stream = stack.enter_context(io.BufferedReader(codec.open(file, "rb"), 1 << 16))
        elif start.startswith(ZIP_SIGNATURE) and zipfile.is_zipfile(path):
            archive = stack.enter_context(zipfile.ZipFile(path))
            if not any(name.startswith(_WORKBOOK_MEMBERS) for name in archive.namelist()):
                stream = stack.enter_context(_open_zip_member(path, archive))
        is_tar = stream.peek(262)[257:262] == b"ustar"
        if is_tar:
            stream = _open_tar_member(path, stack.enter_context(tarfile.open(path)))
        yield stream, stream is not file


@contextmanager
def packed_as(name: str, path: Path) -> Iterator[IO[bytes]]:
    """Open `path` for writing, with the compression that the ending of `name` asks for."""
    with path.open("wb") as file:
        if codec := _CODECS.get(Path(name).suffix.lower()):
            with codec.open(file, "wb") as stream:
                yield stream
        else:
            yield file


def _codec_of(path: Path, start: bytes) -> _Codec | None:
    """Return the compression that a file's first bytes or its name show, if any."""
    for suffix, codec in _CODECS.items():
        matches = re.match(codec.signature, start, re.DOTALL) if codec.signature else path.suffix == suffix
        if matches:
            return codec
    return None


def _open_zip_member(path: Path, archive: zipfile.ZipFile) -> IO[bytes]:
    names = [member.filename for member in archive.infolist() if not member.is_dir()]
    try:
        return archive.open(_only_table(path, names))
    except (RuntimeError, NotImplementedError) as error:
        raise InputError(f"Cannot open {path.name} ({error}). Unpack it first.") from None


def _open_tar_member(path: Path, archive: tarfile.TarFile) -> IO[bytes] | None:
    """Open the one table in a tar archive. Listing the members unpacks them, so the size is checked on the way."""
    names = []
    for member in archive:
        limits.check_unpacked(path.name, path.stat().st_size, member.offset_data + member.size)
        if member.isfile():
            names.append(member.name)
    return archive.extractfile(_only_table(path, names))


def _only_table(path: Path, names: list[str]) -> str:
    """Return the one member of an archive that holds data. Raise if there are several, or none."""
    tables = [name for name in names if not _NOT_DATA.search(name)]
    if len(tables) != 1:
        raise InputError(
            f"{path.name} is an archive of {counted(len(tables), 'file')} ({listed(tables, 4)}), "
            "and not of one table. Unpack it, and name the files or their folder."
        )
    return tables[0]
