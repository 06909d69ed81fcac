"""The distinct tokens of some text. The same word in two fields of a pair has two ids."""

import re
from collections.abc import Collection, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from despur.core.arrays import Array

from .stems import Stems, opening_of, stem_words, stemmer
from .tokenizer import Kind, Tokenizer

_HOST = re.compile(r"(?:https?://)?(?:www\.)?([\w.-]*)")


@dataclass(eq=False)
class Vocabulary:
    """The distinct words of some rows. A word's id is its place here."""

    blob: bytes
    """Every word, each followed by a line feed."""
    kinds: Array
    """Each word's `Kind`."""
    fields: Array
    """Each word's field, by its place in `field_names`."""
    field_names: tuple[str, ...]
    tokenizer: Tokenizer
    known_stems: Stems | None = None
    """The stems, once they have been found or loaded."""

    def __len__(self) -> int:
        return len(self.kinds)

    @property
    def is_paired(self) -> bool:
        """Whether a row has several texts, such as a premise and a hypothesis."""
        return len(self.field_names) > 1

    @cached_property
    def words(self) -> list[str]:
        """The words by id, without their fields."""
        return self.blob.decode().split("\n")[:-1]

    @cached_property
    def spellings(self) -> list[str]:
        """The words as terms: in a pair, each with its field."""
        if not self.is_paired:
            return self.words
        return [self.spell(word, field) for word, field in zip(self.words, self.fields.tolist(), strict=True)]

    @cached_property
    def index(self) -> dict[str, int]:
        """The id of each of the `spellings`."""
        return dict(zip(self.spellings, range(len(self)), strict=True))

    @property
    def stems(self) -> Stems:
        """The stems of the words, which are found on first use."""
        if self.known_stems is None:
            self.known_stems = stem_words(self.words, np.flatnonzero(self.kinds == Kind.WORD), self.tokenizer.language)
        return self.known_stems

    @cached_property
    def hosts(self) -> tuple[Array, list[str]]:
        """Each URL's host by number, -1 for other words, and the hosts."""
        numbers = np.full(len(self), -1, np.int32)
        index: dict[str, int] = {}
        for url in np.flatnonzero(self.kinds == Kind.URL).tolist():
            if host := host_of(self.words[url]):
                numbers[url] = index.setdefault(host, len(index))
        return numbers, list(index)

    def spell(self, word: str, field: int) -> str:
        """Return a word as a term: in a pair, with the name of its field before it."""
        return f"{self.field_names[field]}:{word}" if self.is_paired else word

    def find(self, word: str, field: int = 0) -> int | None:
        """Return the id of a word in a field, or None."""
        return self.index.get(self.spell(word, field))

    def numbered_as(self, numbers: Mapping[str, int]) -> Array:
        """Return, for each word, the number that its spelling has in the mapping, or -1."""
        if len(self) <= len(numbers):
            return np.array([numbers.get(spelling, -1) for spelling in self.spellings], np.int32)
        # The spare last entry takes the spellings that are no word here.
        table = np.full(len(self) + 1, -1, np.int32)
        table[[self.index.get(spelling, -1) for spelling in numbers]] = list(numbers.values())
        return table[:-1]

    def known_stem(self, word: str, field: int = 0) -> str | None:
        """Return the stem that is on record for a word, or None."""
        number = self.find(word, field)
        stem = -1 if number is None else self.stems.of_word[number]
        return self.stems.spellings[stem] if stem >= 0 else None

    def stem_of(self, word: str) -> str:
        """Return the stem of any word. The stemmer is loaded only if none is on record."""
        for field in range(len(self.field_names)):
            if stem := self.known_stem(word, field):
                return stem
        return self.stems.again.get(word) or stemmer(self.tokenizer.language)(word)

    def words_of_stems(self, wanted: Collection[str], openings: Container[str]) -> Iterator[tuple[int, str]]:
        """Yield the id and the stem of each word whose stem is wanted.

        A word with no stem on record is stemmed only if its first letters are among the `openings`.
        """
        stems = self.stems
        if len(stems.index) <= len(wanted):
            numbers = [number for stem, number in stems.index.items() if stem in wanted]
        else:
            numbers = [stems.index[stem] for stem in wanted if stem in stems.index]
        for word in np.flatnonzero(np.isin(stems.of_word, numbers)).tolist():
            yield word, stems.spellings[stems.of_word[word]]
        for word, spelling in self._unstemmed.items():
            if opening_of(spelling) in openings:
                stem = stemmer(self.tokenizer.language)(spelling) if self.kinds[word] == Kind.WORD else spelling
                if stem in wanted:
                    yield word, stem

    @cached_property
    def _unstemmed(self) -> dict[int, str]:
        """The words and numbers that have no stem on record, by id."""
        words = np.flatnonzero((self.stems.of_word < 0) & np.isin(self.kinds, (Kind.WORD, Kind.NUMBER)))
        return {word: self.words[word] for word in words.tolist()}

    def including(self, entries: Sequence[tuple[str, int, int]]) -> Self:
        """Return this vocabulary, or a longer one that also has each (word, kind, field). No id changes."""
        new = [entry for entry in dict.fromkeys(entries) if self.find(entry[0], entry[2]) is None]
        if not new:
            return self
        words, kinds, fields = zip(*new, strict=True)
        stems = self.known_stems
        if stems is not None:
            stems = replace(stems, of_word=np.pad(stems.of_word, (0, len(new)), constant_values=-1))
        return replace(
            self,
            blob=self.blob + "".join(f"{word}\n" for word in words).encode(),
            kinds=np.append(self.kinds, np.array(kinds, np.uint8)),
            fields=np.append(self.fields, np.array(fields, np.uint8)),
            known_stems=stems,
        )


def host_of(url: str) -> str:
    """Return the host of a URL without its www., or an empty string."""
    match = _HOST.match(url)
    return match[1].strip(".") if match else ""
