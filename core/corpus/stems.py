"""Snowball stems of a vocabulary's words.

A stored `word*` must go on matching the same words, so the stems are those of NLTK in every language. PyStemmer 3.1.0
would change what it matches for 1,801 of 47,510 German words (10kGNAD), 47 of 10,991 Danish ones (Angry Tweets) and
1,403 of 6,994 Arabic ones (AJGT). `english_stems` has the figures for English.
"""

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
    """The stems of a vocabulary, numbered."""

    of_word: Array
    """Each word's stem, or -1."""
    blob: bytes
    """Every stem, each followed by a line feed."""
    again: dict[str, str] = field(default_factory=dict)
    """The stem of each stem that several words have. It spares loading the stemmer for a term that is ranked."""

    @cached_property
    def spellings(self) -> list[str]:
        """The stems, by number."""
        return self.blob.decode().split("\n")[:-1]

    @cached_property
    def index(self) -> dict[str, int]:
        """The number of each stem."""
        return {stem: number for number, stem in enumerate(self.spellings)}


def stem_words(words: list[str], chosen: Array, language: str) -> Stems:
    """Stem the words whose ids are `chosen`. The others get no stem."""
    of_word = np.full(len(words), -1, np.int32)
    index: dict[str, int] = {}
    if require_choice(language, LANGUAGES, "language") != "none":
        stem = stemmer(language)
        for word in chosen.tolist():
            of_word[word] = index.setdefault(stem(words[word]), len(index))
    return Stems(of_word, "".join(f"{spelling}\n" for spelling in index).encode())


def with_stems_of_stems(stems: Stems, words: Container[str], language: str) -> Stems:
    """Return the stems with `again` filled in. A stem that is itself one of the words needs no entry."""
    shared = np.flatnonzero(np.bincount(stems.of_word[stems.of_word >= 0]) > 1)
    spellings = (stems.spellings[number] for number in shared.tolist())
    return replace(stems, again={stem: stemmer(language)(stem) for stem in spellings if stem not in words})


@cache
def stemmer(language: str) -> Callable[[str], str]:
    """Return the function that stems a word of the language. A word whose stem would be empty stays as it is."""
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
    """Return a word's first two letters without their accents, which it shares with its stem."""
    return word[:2] if word.isascii() else "".join(unicodedata.normalize("NFD", letter)[0] for letter in word[:2])
