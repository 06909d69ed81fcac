"""A file as bytes and as decoded lines, packed or not."""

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

from .packing import DAMAGE, unpacked

DETECTION_SIZE = 8_000_000
_SAMPLE_LINES = 2_000
# What is still written today. Given its whole list, chardet takes English with a few accents for a rare code page.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32", "iso8859-1", "mac-roman", "koi8-r", "cp874"),
    *(f"cp{page}" for page in range(1250, 1259)),
    *("big5hkscs", "cp932", "cp949", "euc_jis_2004", "gb18030"),
)
_WORD_BEYOND_ASCII = re.compile(r"[^\W\d]{0,12}[^\x00-\x7f]+[^\W\d]{0,12}")


def name_encoding(content: bytes, place: str) -> str:
    # What starts as ASCII may leave it further on, and is then most likely UTF-8. UTF-16 has zero bytes.
    if content.isascii() and b"\0" not in content:
        return "utf-8"
    found = chardet.detect(content, max_bytes=DETECTION_SIZE, prefer_superset=True, include_encodings=_ENCODINGS)[
        "encoding"
    ]
    if found is None:
        raise InputError(
            f"{place} is not text, Parquet or a workbook. If it is text, name its ", Option("encoding"), "."
        )
    return found


@contextmanager
def explaining_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"There is no file {path}. Check the path.") from None
    except DAMAGE as error:
        raise InputError(f"{path} is a damaged gzip file or archive ({error}). Fetch or pack it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}. Check the path and its rights.") from None


class InputFile:
    def __init__(self, path: Path, encoding: str | None = None, limited: bool = True) -> None:
        self.path, self.name, self._encoding = path, path.name, encoding
        with explaining_errors(path), unpacked(path) as (_, self.packed):
            pass
        self.size = self._unpacked_size() if self.packed and limited else path.stat().st_size
        with self.binary() as stream:
            self.head = stream.read(DETECTION_SIZE)

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        with explaining_errors(self.path), unpacked(self.path) as (stream, _):
            yield stream

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        with self.binary() as stream:
            yield io.BytesIO(stream.read()) if self.packed else stream

    def encoded(self, text: str) -> bytes:
        """As this file is, with its byte-order mark if it has one."""
        name = codecs.lookup(self.encoding).name
        if name.startswith("utf-16") and self.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return f"\ufeff{text}".encode("utf-16-le" if self.head.startswith(codecs.BOM_UTF16_LE) else "utf-16-be")
        return text.encode(
            "utf-8-sig" if self.head.startswith(codecs.BOM_UTF8) else name.removesuffix("-sig"), "replace"
        )

    @cached_property
    def encoding(self) -> str:
        return checked_encoding(self._encoding) if self._encoding else name_encoding(self.head, self.name)

    @property
    def notes(self) -> list[Message]:
        """A code page can only be guessed, so a word is shown by which a person can tell."""
        guessed = not (self._encoding or self.encoding.lower().startswith("utf"))
        word = guessed and _WORD_BEYOND_ASCII.search(self.opening)
        return (
            [(f"As {self.encoding}, it has '{word[0][:30]}'. If that is garbled, give ", Option("encoding"), ".")]
            if word
            else []
        )

    @cached_property
    def opening(self) -> str:
        return self.head[:200_000].decode(self.encoding, errors="replace").lstrip("\ufeff")

    @cached_property
    def sample(self) -> list[str]:
        lines, size = [], 0
        for line in islice(self.lines(), _SAMPLE_LINES):
            lines.append(line)
            if (size := size + len(line)) > DETECTION_SIZE // 2:
                break
        return lines

    def lines(self, newline: str = "") -> Iterator[str]:
        """With their endings. Only CR and LF end a line, never the likes of U+0085."""
        with self._text(newline) as stream:
            for number, line in enumerate(iter(partial(stream.readline, limits.ROW_SIZE + 3), ""), 1):
                if len(line) > limits.ROW_SIZE + 2:
                    raise limits.row_too_long(f"Line {number:,} of {self.name}")
                yield line.lstrip("\ufeff") if number == 1 else line

    def plain_lines(self) -> list[str]:
        """Without endings. A stray CR stays in its line, unless the file has no other line end."""
        return [line.rstrip("\r\n") for line in self.lines("\n" if "\n" in self.opening else "")]

    def read(self) -> str:
        with self._text("") as stream:
            return stream.read().lstrip("\ufeff")

    @contextmanager
    def _text(self, newline: str) -> Iterator[IO[str]]:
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
        size = 0
        with self.binary() as stream:
            while block := stream.read(1 << 24):
                size += len(block)
                limits.check_unpacked(self.name, self.path.stat().st_size, size)
        return size


def checked_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise InputError(f"There is no encoding '{name}'. Try utf-8, utf-16, cp1252 or latin-1.") from None
    return codecs.lookup(name).name
