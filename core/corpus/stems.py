"""Snowball stems of a vocabulary's words."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Array
from ..errors import InputError, require_choice

LANGUAGES = (
    *("arabic", "danish", "dutch", "english", "finnish", "french", "german", "hungarian", "italian", "norwegian"),
    *("portuguese", "romanian", "russian", "spanish", "swedish", "none"),
)
# Snowball takes some 15 µs a word, so the rarest words of a huge vocabulary go without a stem.
MOST_STEMMED = 100_000


@dataclass(frozen=True, eq=False)
class Stems:
    of_word: Array
    """Each word's stem, or -1."""
    blob: bytes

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
        try:
            from nltk.stem.snowball import SnowballStemmer
        except ImportError as error:
            raise InputError('Stems need NLTK. Run: pip install nltk, or use the language "none".') from error
        stem = SnowballStemmer(language).stem
        for word in chosen.tolist():
            of_word[word] = index.setdefault(stem(words[word]) or words[word], len(index))
    return Stems(of_word, "".join(f"{spelling}\n" for spelling in index).encode())
