"""word2vec, GloVe and fastText files, text or binary. Only the wanted words are kept, so a file may be of any size."""

import re
import struct
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np

from despur.core.arrays import Array
from despur.core.errors import InputError, needs_extra

from .input_file import InputFile

_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")
_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?\s*(\d+) (\d+)\s*\n")
_CONTROL_BYTES = re.compile(rb"[\x00-\x08]")


def read_vectors(path: Path, words: Sequence[str]) -> tuple[list[str], Array]:
    """A word that the file has only in another letter case gets the first such vector."""
    file = InputFile(path, "utf-8", limited=False)
    if file.head.startswith(_FASTTEXT_MAGIC):
        return list(words), _fasttext(path, words)
    wanted, found, size = {word.lower() for word in words}, dict[str, Array](), 0
    for word, size, vector in _entries(file, wanted):  # noqa: B007
        if vector is not None:
            found[word] = vector
            found.setdefault(word.lower(), vector)
    if not size:
        raise InputError(f"{file.name} holds no vectors. Give a word2vec, GloVe or fastText file.")
    covered = [word for word in words if word in found or word.lower() in found]
    return covered, np.array([found.get(word, found[word.lower()]) for word in covered], np.float32).reshape(-1, size)


def has_case(path: Path) -> bool:
    file = InputFile(path, "utf-8", limited=False)
    if file.head.startswith(_FASTTEXT_MAGIC):
        return False
    words = [word for word, _, _ in islice(_entries(file, set()), 2_000)]
    return sum(word.istitle() for word in words) > 0.02 * len(words)


def _entries(file: InputFile, wanted: set[str]) -> Iterator[tuple[str, int, Array | None]]:
    """Each word, the size of its vector, and the vector if the word is wanted."""
    header = _HEADER.match(file.head)
    with file.binary() as stream:
        stream.read(header.end() if header else 0)
        if header and _CONTROL_BYTES.search(file.head, header.end(), 100_000):
            yield from _binary(stream, file.name, int(header[1]), int(header[2]), wanted)
        else:
            yield from _text(stream, file.name, 1 + bool(header), int(header[2]) if header else 0, wanted)


def _text(
    stream: IO[bytes], name: str, first: int, size: int, wanted: set[str]
) -> Iterator[tuple[str, int, Array | None]]:
    for number, line in enumerate(stream, first):
        if not (parts := line.split()):
            continue
        size = size or len(parts) - 1
        # A few of GloVe's words have spaces in them, but a number too many is a fault.
        spaced = len(parts) > size + 1 and not re.fullmatch(rb"-?\d*\.\d+(e-?\d+)?", parts[-size - 1])
        if not size or (len(parts) != size + 1 and not spaced):
            raise InputError(
                f"Line {number:,} of {name} should have a word and {size or 'some'} numbers, "
                f"but has {len(parts) - 1}. Mend or remove it."
            )
        word = b" ".join(parts[:-size]).decode("utf-8-sig", errors="replace")
        vector = (
            _numbers(parts[-size:], f"Line {number:,} of {name}") if word.lower() in wanted or number < 1_000 else None
        )
        yield word, size, vector


def _numbers(parts: list[bytes], place: str) -> Array:
    try:
        vector = np.array(parts, np.float32)
    except ValueError:
        vector = np.array([np.nan])
    if not np.isfinite(vector).all():
        raise InputError(f"{place} has something other than finite numbers after its word. Mend or remove it.")
    return vector


def _binary(
    stream: IO[bytes], name: str, count: int, size: int, wanted: set[str]
) -> Iterator[tuple[str, int, Array | None]]:
    for number in range(1, count + 1):
        spelled = b"".join(islice(iter(lambda: stream.read(1).replace(b" ", b""), b""), 1_000))
        content = stream.read(4 * min(size, 100_000))
        if len(content) < 4 * size:
            raise InputError(f"{name} ends in the middle of word {number:,} of {count:,}. Fetch it again.")
        word = spelled.strip().decode(errors="replace")
        yield word, size, np.nan_to_num(np.frombuffer(content, "<f4")) if word.lower() in wanted else None


def _fasttext(path: Path, words: Sequence[str]) -> Array:
    with needs_extra("vectors", "A binary fastText model"):
        from gensim.models.fasttext import load_facebook_vectors

    try:
        return np.asarray(load_facebook_vectors(str(path.resolve()))[list(words)], np.float32)
    except (AssertionError, ValueError, EOFError, NotImplementedError, struct.error) as error:
        raise InputError(
            f"{path.name} is not a whole fastText model ({error}). Fetch it again, or use its .vec file."
        ) from None
