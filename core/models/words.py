"""A model's own vocabulary, and the map into it from any other."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np

from despur.core.arrays import Array, offsets_of, ranges, row_sums
from despur.core.corpus.counts import count_words
from despur.core.corpus.tokens import Tokens
from despur.core.corpus.vocabulary import Vocabulary
from despur.core.terms.splices import BLANK
from despur.ext import counting


@dataclass(frozen=True)
class WordRule:
    least: int
    most: int
    has_unknown: bool
    """Whether other words become <unk>, or are dropped."""
    length: int


WORD_RULES = {
    None: WordRule(least=2, most=50_000, has_unknown=True, length=2_000),
    "thesis": WordRule(least=1, most=4_999, has_unknown=False, length=75),
    "arras": WordRule(least=1, most=2**31, has_unknown=False, length=400),
}


def choose_words(tokens: Tokens, rows: Array, rule: WordRule) -> Array:
    """The ids of the commonest words in the rows, ties by first sight."""
    size = len(tokens.vocabulary)
    counts = count_words(tokens.ids, size, tokens.offsets, rows).occurrences
    words = np.flatnonzero(counts >= rule.least)
    firsts = counting.first_positions(tokens.ids, tokens.offsets, rows, size)
    return words[np.lexsort((firsts[words], -counts[words]))][: rule.most]


def smoothed_idf(rows_with_word: Array, rows: int) -> Array:
    return np.log((1 + rows) / (1 + rows_with_word))


@dataclass(frozen=True)
class Encoded:
    """Rows in a model's ids."""

    ids: Array
    offsets: Array
    positions: Array | None = None
    """Where each token stood before some were dropped."""

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def scattered(self, values: Array, size: int) -> Array:
        if self.positions is None:
            return values
        spread = np.zeros(size, values.dtype)
        spread[self.positions] = values
        return spread


@dataclass(eq=False)
class WordIds:
    """Id 0 is the margin, and 1 is <unk> where the rule has it."""

    spellings: list[str]
    rule: WordRule
    _tables: WeakKeyDictionary[Vocabulary, Array] = field(default_factory=WeakKeyDictionary, repr=False)

    @classmethod
    def of(cls, tokens: Tokens, rows: Array, rule: WordRule) -> Self:
        spellings = tokens.vocabulary.spellings
        return cls([spellings[word] for word in choose_words(tokens, rows, rule).tolist()], rule)

    @classmethod
    def from_array(cls, blob: Array, rule: WordRule) -> Self:
        return cls(blob.tobytes().decode().split("\n")[:-1], rule)

    def to_array(self) -> Array:
        return np.frombuffer("".join(f"{word}\n" for word in self.spellings).encode(), np.uint8)

    def __len__(self) -> int:
        return self.first + len(self.spellings)

    @property
    def first(self) -> int:
        return 1 + self.rule.has_unknown

    def table(self, vocabulary: Vocabulary) -> Array:
        """The model's id for each id of the vocabulary, or -1 for a word that is dropped."""
        if vocabulary not in self._tables:
            other = 1 if self.rule.has_unknown else -1
            table = np.fromiter((self._index.get(word, other) for word in vocabulary.spellings), np.int32)
            for last in range(max(len(table) - len(vocabulary.field_names), 0), len(table)):
                table[last] = 0 if vocabulary.words[last] == BLANK else table[last]
            self._tables[vocabulary] = table
        return self._tables[vocabulary]

    def encode(self, tokens: Tokens) -> Encoded:
        ids, offsets, positions = tokens.translated(self.table(tokens.vocabulary)), tokens.offsets, None
        if not self.rule.has_unknown:
            positions, offsets = np.flatnonzero(ids >= 0), offsets_of(row_sums(ids >= 0, offsets))
        if (lengths := np.diff(offsets)).max(initial=0) > self.rule.length:
            lengths = np.minimum(lengths, self.rule.length)
            kept, offsets = ranges(offsets[:-1], lengths), offsets_of(lengths)
            positions = kept if positions is None else positions[kept]
        return Encoded(ids if positions is None else ids[positions], offsets, positions)

    def rows_cut(self, tokens: Tokens) -> int:
        known = row_sums(tokens.translated(self.table(tokens.vocabulary)) >= 0, tokens.offsets)
        return int((known > self.rule.length).sum())

    @cached_property
    def _index(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.spellings, self.first)}
