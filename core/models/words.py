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
    """Which words a model knows, and how much of a row it reads."""

    min_count: int
    """How often a word must occur in the training rows."""
    max_words: int
    """The size of the vocabulary, at most."""
    has_unknown: bool
    """Whether other words become <unk>, or are dropped."""
    length: int
    """The most tokens of a row that are read."""


WORD_RULES = {
    None: WordRule(min_count=2, max_words=50_000, has_unknown=True, length=2_000),
    "thesis": WordRule(min_count=1, max_words=4_999, has_unknown=False, length=75),
    "arras": WordRule(min_count=1, max_words=2**31, has_unknown=False, length=400),
}
"""The rule of each preset. None is the default."""


def choose_words(tokens: Tokens, rows: Array, rule: WordRule) -> Array:
    """Return the ids of the commonest words in the rows, commonest first. Ties go to the word that is seen first."""
    size = len(tokens.vocabulary)
    counts = count_words(tokens.ids, size, tokens.offsets, rows).occurrences
    words = np.flatnonzero(counts >= rule.min_count)
    first_positions = counting.first_positions(tokens.ids, tokens.offsets, rows, size)
    order = np.lexsort((first_positions[words], -counts[words]))
    return words[order][: rule.max_words]


def smoothed_idf(rows_with_word: Array, rows: int) -> Array:
    """Return each word's inverse document frequency, as if one more row held every word."""
    return np.log((1 + rows) / (1 + rows_with_word))


@dataclass(frozen=True)
class Encoded:
    """Rows as a flat array of a model's word ids, cut by offsets."""

    ids: Array
    offsets: Array
    positions: Array | None = None
    """Where each token stood before some were dropped, or None if none were."""

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def scattered(self, values: Array, size: int) -> Array:
        """Align one value for each encoded token with the `size` original tokens. A dropped token gets 0."""
        if self.positions is None:
            return values
        aligned = np.zeros(size, values.dtype)
        aligned[self.positions] = values
        return aligned


@dataclass(eq=False)
class WordIds:
    """A model's vocabulary. Id 0 is for padding, 1 is <unk> where the rule has it, and the words follow."""

    spellings: list[str]
    rule: WordRule
    _tables: WeakKeyDictionary[Vocabulary, Array] = field(default_factory=WeakKeyDictionary, repr=False)

    @classmethod
    def of(cls, tokens: Tokens, rows: Array, rule: WordRule) -> Self:
        """Choose a vocabulary from some rows."""
        spellings = tokens.vocabulary.spellings
        return cls([spellings[word] for word in choose_words(tokens, rows, rule).tolist()], rule)

    @classmethod
    def from_array(cls, blob: Array, rule: WordRule) -> Self:
        """Read the vocabulary that `to_array` wrote."""
        return cls(blob.tobytes().decode().split("\n")[:-1], rule)

    def to_array(self) -> Array:
        """Return the words as an array of UTF-8 bytes, one word a line."""
        return np.frombuffer("".join(f"{word}\n" for word in self.spellings).encode(), np.uint8)

    def __len__(self) -> int:
        return self.first + len(self.spellings)

    @property
    def first(self) -> int:
        """The id of the first real word."""
        return 2 if self.rule.has_unknown else 1

    def table(self, vocabulary: Vocabulary) -> Array:
        """Return the model's id for each id of another vocabulary, or -1 for a word that is dropped."""
        if vocabulary not in self._tables:
            unknown_id = 1 if self.rule.has_unknown else -1
            table = np.fromiter((self._id_by_word.get(word, unknown_id) for word in vocabulary.spellings), np.int32)
            # A blanked token reads as padding. An edit adds its words last, so a blank is looked for only there.
            for word_id in range(max(len(table) - len(vocabulary.field_names), 0), len(table)):
                if vocabulary.words[word_id] == BLANK:
                    table[word_id] = 0
            self._tables[vocabulary] = table
        return self._tables[vocabulary]

    def encode(self, tokens: Tokens) -> Encoded:
        """Translate tokens into the model's ids. Unknown words are dropped and long rows are cut, as the rule says."""
        ids = tokens.translated(self.table(tokens.vocabulary))
        offsets = tokens.offsets
        positions = None
        if not self.rule.has_unknown:
            is_known = ids >= 0
            positions = np.flatnonzero(is_known)
            offsets = offsets_of(row_sums(is_known, offsets))
        lengths = np.diff(offsets)
        if lengths.max(initial=0) > self.rule.length:
            lengths = np.minimum(lengths, self.rule.length)
            kept = ranges(offsets[:-1], lengths)
            offsets = offsets_of(lengths)
            positions = kept if positions is None else positions[kept]
        return Encoded(ids if positions is None else ids[positions], offsets, positions)

    def rows_cut(self, tokens: Tokens) -> int:
        """Count the rows that are too long for the model to read in full."""
        ids = tokens.translated(self.table(tokens.vocabulary))
        lengths = row_sums(ids >= 0, tokens.offsets)
        return int((lengths > self.rule.length).sum())

    @cached_property
    def _id_by_word(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.spellings, self.first)}
