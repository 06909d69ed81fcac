"""A file as bytes and as decoded lines, compressed or not."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import IO

import chardet

from despur.core.errors import InputError, Message, Option
from despur.core.files import limits

from .packing import DAMAGE_ERRORS, unpacked

# The bytes at the start of a file from which its format and its encoding are told.
_HEAD_SIZE = 8_000_000
# The bytes of those that are decoded, to tell one format of text from another.
_OPENING_SIZE = 200_000
# The dialect and the layout of a table are told from this many lines, or from fewer if they are long.
SAMPLE_LINES = 2_000
_SAMPLE_SIZE = 4_000_000
# What is still written today. Given its whole list, chardet takes English with a few accents for a rare code page.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32", "iso8859-1", "mac-roman", "koi8-r", "cp874"),
    *(f"cp{page}" for page in range(1250, 1259)),
    *("big5hkscs", "cp932", "cp949", "euc_jis_2004", "gb18030"),
)
_WORD_BEYOND_ASCII = re.compile(r"[^\W\d]{0,12}[^\x00-\x7f]+[^\W\d]{0,12}")
_BYTE_ORDER_MARK = "\ufeff"


class InputFile:
    """One file to read. `size` is its length in bytes and `head` its first bytes, both after unpacking."""

    def __init__(self, path: Path, encoding: str | None = None, limited: bool = True) -> None:
        """Read the start of the file. Unless it is `limited`, it may unpack to any size, and `size` is that on disk."""
        self.path = path
        self.name = path.name
        self._given_encoding = encoding
        with explaining_errors(path), unpacked(path) as (_, is_packed):
            self.is_packed = is_packed
        self.size = self._unpacked_size() if self.is_packed and limited else path.stat().st_size
        with self.binary() as stream:
            self.head = stream.read(_HEAD_SIZE)

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        """Open the unpacked content."""
        with explaining_errors(self.path), unpacked(self.path) as (stream, _):
            yield stream

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """Open the unpacked content for random access. A packed file is read into memory for that."""
        with self.binary() as stream:
            yield io.BytesIO(stream.read()) if self.is_packed else stream

    def encoded(self, text: str) -> bytes:
        """Encode a text as this file is encoded, with its byte-order mark if it has one."""
        codec = codecs.lookup(self.encoding).name
        if codec.startswith("utf-16") and self.head.startswith(codecs.BOM_UTF16_LE):
            return (_BYTE_ORDER_MARK + text).encode("utf-16-le")
        if codec.startswith("utf-16") and self.head.startswith(codecs.BOM_UTF16_BE):
            return (_BYTE_ORDER_MARK + text).encode("utf-16-be")
        if self.head.startswith(codecs.BOM_UTF8):
            return text.encode("utf-8-sig", "replace")
        return text.encode(codec.removesuffix("-sig"), "replace")

    @cached_property
    def encoding(self) -> str:
        """The encoding that the user gave, or else the one that the content shows."""
        if self._given_encoding:
            return checked_encoding(self._given_encoding)
        return detect_encoding(self.head, self.name)

    @property
    def notes(self) -> list[Message]:
        """Where a code page had to be guessed: a note that shows a word by which a person can check the guess."""
        if self._given_encoding or self.encoding.lower().startswith("utf"):
            return []
        word = _WORD_BEYOND_ASCII.search(self.opening)
        if word is None:
            return []
        return [(f"As {self.encoding}, it has '{word[0][:30]}'. If that is garbled, give ", Option("encoding"), ".")]

    @cached_property
    def opening(self) -> str:
        """The start of the file as text. It may end in the middle of a line."""
        return self.head[:_OPENING_SIZE].decode(self.encoding, errors="replace").lstrip(_BYTE_ORDER_MARK)

    @property
    def line_end(self) -> str:
        """The line end with which a copy of the file is written."""
        return "\r\n" if "\r\n" in self.opening else "\n"

    @cached_property
    def sample(self) -> list[str]:
        """The first lines, with their endings."""
        lines = []
        size = 0
        for line in islice(self.lines(), SAMPLE_LINES):
            lines.append(line)
            size += len(line)
            if size > _SAMPLE_SIZE:
                break
        return lines

    def lines(self, newline: str = "") -> Iterator[str]:
        """Yield the lines with their endings. Only CR and LF end a line, never the likes of U+0085."""
        longest = limits.ROW_SIZE + len("\r\n")
        with self._text(newline) as stream:
            read_line = partial(stream.readline, longest + 1)
            for number, line in enumerate(iter(read_line, ""), 1):
                if len(line) > longest:
                    raise limits.row_too_long(f"Line {number:,} of {self.name}")
                yield line.lstrip(_BYTE_ORDER_MARK) if number == 1 else line

    def plain_lines(self) -> list[str]:
        """Return the lines without their endings. A stray CR stays in its line, unless the file has no LF."""
        newline = "\n" if "\n" in self.opening else ""
        return [line.rstrip("\r\n") for line in self.lines(newline)]

    def read(self) -> str:
        """Return the whole file as text."""
        with self._text("") as stream:
            return stream.read().lstrip(_BYTE_ORDER_MARK)

    @contextmanager
    def _text(self, newline: str) -> Iterator[IO[str]]:
        """Open the content as text. Bytes that cannot be decoded raise an error that names their line."""
        with self.binary() as stream, io.TextIOWrapper(stream, self.encoding, newline=newline) as text:
            try:
                yield text
            except UnicodeError:
                raise InputError(
                    f"Line {self._undecodable_line():,} of {self.name} is not {self.encoding}. "
                    "Name the file's encoding, for example ",
                    Option("encoding", "cp1252"),
                    ".",
                ) from None

    def _undecodable_line(self) -> int:
        with self.binary() as stream, io.TextIOWrapper(stream, self.encoding, errors="replace") as text:
            return next((number for number, line in enumerate(text, 1) if "\ufffd" in line), 1)

    def _unpacked_size(self) -> int:
        """Count the unpacked bytes, and raise as soon as they pass the limit."""
        size = 0
        with self.binary() as stream:
            while block := stream.read(1 << 24):
                size += len(block)
                limits.check_unpacked(self.name, self.path.stat().st_size, size)
        return size


def detect_encoding(content: bytes, name: str) -> str:
    """Return the encoding of some bytes from the named file. Raise if they are not text."""
    # What starts as ASCII may leave it further on, and is then most likely UTF-8. UTF-16 has zero bytes.
    if content.isascii() and b"\0" not in content:
        return "utf-8"
    guess = chardet.detect(content, max_bytes=_HEAD_SIZE, prefer_superset=True, include_encodings=_ENCODINGS)
    if guess["encoding"] is None:
        raise InputError(
            f"{name} is not text, Parquet or a workbook. If it is text, name its ", Option("encoding"), "."
        )
    return guess["encoding"]


def checked_encoding(name: str) -> str:
    """Return Python's name for an encoding that the user gave. Raise if there is no such encoding of text."""
    try:
        "a".encode(name)
    except LookupError:
        raise InputError(f"There is no encoding '{name}'. Try utf-8, utf-16, cp1252 or latin-1.") from None
    return codecs.lookup(name).name


@contextmanager
def explaining_errors(path: Path) -> Iterator[None]:
    """Turn the errors of opening or unpacking a path into an `InputError` that says what to do."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"There is no file {path}. Check the path.") from None
    except DAMAGE_ERRORS as error:
        raise InputError(f"{path} is a damaged gzip file or archive ({error}). Fetch or pack it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}. Check the path and its rights.") from None
