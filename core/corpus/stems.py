"""Snowball stems of a vocabulary's words."""

import unicodedata
from collections.abc import Callable, Container
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus import english_stems
from despur.core.errors import InputError, Option, require_choice

LANGUAGES = (
    *("arabic", "danish", "dutch", "english", "finnish", "french", "german", "hungarian", "italian", "norwegian"),
    *("portuguese", "romanian", "russian", "spanish", "swedish", "none"),
)
# Snowball takes some microseconds a word, so the rarest words of a huge vocabulary go without a stem.
MOST_STEMMED = 100_000


@dataclass(frozen=True, eq=False)
class Stems:
    of_word: Array
    """Each word's stem, or -1."""
    blob: bytes
    again: dict[str, str] = field(default_factory=dict)
    """The stem of each stem that several words have. It spares loading the stemmer for a term that is ranked."""

    @cached_property
    def spellings(self) -> list[str]:
        return self.blob.decode().split("\n")[:-1]

    @cached_property
    def index(self) -> dict[str, int]:
        return {stem: number for number, stem in enumerate(self.spellings)}


def stem_words(words: list[str], chosen: Array, language: str) -> Stems:
    of_word = np.full(len(words), -1, np.int32)
    index: dict[str, int] = {}
    if require_choice(language, LANGUAGES, "language") != "none":
        stem = stemmer(language)
        for word in chosen.tolist():
            of_word[word] = index.setdefault(stem(words[word]), len(index))
    return Stems(of_word, "".join(f"{spelling}\n" for spelling in index).encode())


def with_stems_of_stems(stems: Stems, words: Container[str], language: str) -> Stems:
    shared = np.flatnonzero(np.bincount(stems.of_word[stems.of_word >= 0]) > 1)
    names = (stems.spellings[at] for at in shared.tolist())
    return replace(stems, again={name: stemmer(language)(name) for name in names if name not in words})


@cache
def stemmer(language: str) -> Callable[[str], str]:
    if language == "none":
        return str
    if language == "english":
        return lambda word: english_stems.stem(word) or word
    try:
        from nltk.stem.snowball import SnowballStemmer
    except ImportError as error:
        raise InputError(
            "Stems of that language need NLTK. Run: pip install nltk, or give ", Option("language", "none"), "."
        ) from error
    stem = SnowballStemmer(language).stem
    return lambda word: stem(word) or word


def opening_of(word: str) -> str:
    """Two letters without their accents, which a word shares with its stem."""
    return word[:2] if word.isascii() else "".join(unicodedata.normalize("NFD", letter)[0] for letter in word[:2])
