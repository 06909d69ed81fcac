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
_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?P<count>\d+) (?P<dimension>\d+)\s*\n")
_DECIMAL = re.compile(rb"-?\d*\.\d+(e-?\d+)?")
# A file is binary if one of these bytes comes within its first so many.
_CONTROL_BYTES = re.compile(rb"[\x00-\x08]")
_SEARCHED_BYTES = 100_000
# The numbers before this line are parsed even for words that are not wanted, so that a wrong file is refused.
_CHECKED_LINES = 1_000
# The most that is read for one word and for one vector of a binary file, whose header may be wrong.
_LONGEST_WORD = 1_000
_LARGEST_DIMENSION = 100_000
_FLOAT_SIZE = 4
# A file is cased if more than this share of its first so many words are capitalised.
_CAPITALISED_SHARE = 0.02
_SAMPLED_WORDS = 2_000

_Entry = tuple[str, int, Array | None]
"""A word, the dimension of its vector, and the vector if it was parsed."""


def read_vectors(path: Path, words: Sequence[str]) -> tuple[list[str], Array]:
    """Return those of the words that the file has, and their vectors, of shape (words, dimension).

    A word that the file has only in another letter case gets the first such vector.
    """
    file = InputFile(path, "utf-8", limited=False)
    if file.head.startswith(_FASTTEXT_MAGIC):
        return list(words), _read_fasttext_model(path, words)
    vectors: dict[str, Array] = {}
    dimension = 0
    for word, entry_dimension, vector in _entries(file, {word.lower() for word in words}):
        dimension = entry_dimension
        if vector is not None:
            vectors[word] = vector
            vectors.setdefault(word.lower(), vector)
    if not dimension:
        raise InputError(f"{file.name} holds no vectors. Give a word2vec, GloVe or fastText file.")
    covered = [word for word in words if word in vectors or word.lower() in vectors]
    rows = [vectors[word] if word in vectors else vectors[word.lower()] for word in covered]
    return covered, np.array(rows, np.float32).reshape(-1, dimension)


def has_case(path: Path) -> bool:
    """Return whether a file's vocabulary has capitalised words. A binary fastText model is taken to have none."""
    file = InputFile(path, "utf-8", limited=False)
    if file.head.startswith(_FASTTEXT_MAGIC):
        return False
    words = [word for word, _, _ in islice(_entries(file, set()), _SAMPLED_WORDS)]
    return sum(word.istitle() for word in words) > _CAPITALISED_SHARE * len(words)


def _entries(file: InputFile, wanted: set[str]) -> Iterator[_Entry]:
    """Yield the entries of a text or a binary file. Each word whose lower case is `wanted` has its vector."""
    header = _HEADER.match(file.head)
    with file.binary() as stream:
        if header is None:
            yield from _text_entries(stream, file.name, wanted, first_line=1, dimension=0)
            return
        stream.read(header.end())
        dimension = int(header["dimension"])
        if _CONTROL_BYTES.search(file.head, header.end(), _SEARCHED_BYTES):
            yield from _binary_entries(stream, file.name, wanted, int(header["count"]), dimension)
        else:
            yield from _text_entries(stream, file.name, wanted, first_line=2, dimension=dimension)


def _text_entries(stream: IO[bytes], name: str, wanted: set[str], first_line: int, dimension: int) -> Iterator[_Entry]:
    """Yield an entry for each line. If `dimension` is 0, the first line gives it."""
    for number, line in enumerate(stream, first_line):
        fields = line.split()
        if not fields:
            continue
        dimension = dimension or len(fields) - 1
        word_length = len(fields) - dimension
        # A few of GloVe's words have spaces in them, but a number too many is a fault.
        has_extra_number = word_length > 1 and _DECIMAL.fullmatch(fields[word_length - 1])
        if not dimension or word_length < 1 or has_extra_number:
            raise InputError(
                f"Line {number:,} of {name} should have a word and {dimension or 'some'} numbers, "
                f"but has {len(fields) - 1}. Mend or remove it."
            )
        word = b" ".join(fields[:word_length]).decode("utf-8-sig", errors="replace")
        vector = None
        if word.lower() in wanted or number < _CHECKED_LINES:
            vector = _parse_vector(fields[word_length:], f"Line {number:,} of {name}")
        yield word, dimension, vector


def _parse_vector(fields: list[bytes], place: str) -> Array:
    """Return the numbers of one line, or raise an error that names the place."""
    try:
        vector = np.array(fields, np.float32)
    except ValueError:
        vector = None
    if vector is None or not np.isfinite(vector).all():
        raise InputError(f"{place} has something other than finite numbers after its word. Mend or remove it.")
    return vector


def _binary_entries(stream: IO[bytes], name: str, wanted: set[str], count: int, dimension: int) -> Iterator[_Entry]:
    """Yield the entries of word2vec's binary format, in which each word is followed by a space and its floats."""
    for number in range(1, count + 1):
        word = _read_word(stream)
        content = stream.read(_FLOAT_SIZE * min(dimension, _LARGEST_DIMENSION))
        if len(content) < _FLOAT_SIZE * dimension:
            raise InputError(f"{name} ends in the middle of word {number:,} of {count:,}. Fetch it again.")
        vector = np.nan_to_num(np.frombuffer(content, "<f4")) if word.lower() in wanted else None
        yield word, dimension, vector


def _read_word(stream: IO[bytes]) -> str:
    """Read up to the next space."""
    word = b""
    while len(word) < _LONGEST_WORD:
        byte = stream.read(1)
        if byte in (b" ", b""):
            break
        word += byte
    return word.strip().decode(errors="replace")


def _read_fasttext_model(path: Path, words: Sequence[str]) -> Array:
    """Return a vector for every word from a binary fastText model, which makes them from subwords."""
    with needs_extra("vectors", "A binary fastText model"):
        from gensim.models.fasttext import load_facebook_vectors

    try:
        return np.asarray(load_facebook_vectors(str(path.resolve()))[list(words)], np.float32)
    except (AssertionError, ValueError, EOFError, NotImplementedError, struct.error) as error:
        raise InputError(
            f"{path.name} is not a whole fastText model ({error}). Fetch it again, or use its .vec file."
        ) from None
