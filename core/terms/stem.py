"""Every word with one Snowball stem."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from despur.core.arrays import Array, Positions, ranges
from despur.core.corpus.rows import Rows
from despur.core.corpus.stems import opening_of
from despur.core.corpus.vocabulary import Vocabulary

from .spans import Spans
from .spelling import Speller
from .term import Finder, SpanTerm, single_tokens


@dataclass(frozen=True)
class Stem(SpanTerm):
    name: str
    """The stem, or a whole word that has it: people type explosion*, where Snowball cuts it shorter."""

    @classmethod
    def parse(cls, speller: Speller, field: int | None, body: str) -> Self | None:
        word = speller.starred_word(body)
        return None if word is None else cls(speller, field, word)

    @property
    def body(self) -> str:
        return f"{self.name}*"

    @property
    def invented(self) -> str:
        return self.name

    def spans(self, rows: Rows) -> Spans:
        _, starts, stops = _Stems([self]).find(rows)
        return Spans(rows.tokens, starts, stops)

    @classmethod
    def finder(cls, features: Sequence[Any]) -> Finder:
        return _Stems(features).find


def shown_words(vocabulary: Vocabulary, counts: Array) -> dict[str, str]:
    """For each stem of several words, the shortest of its common forms: awful for aw."""
    stems, found = vocabulary.stems, dict[str, str]()
    words = np.flatnonzero((stems.of_word >= 0) & (counts > 0))
    most, forms = np.zeros(len(stems.spellings)), np.bincount(stems.of_word[words], minlength=len(stems.spellings))
    np.maximum.at(most, stems.of_word[words], counts[words])
    own = stems.of_word[words]
    for word in words[(forms[own] > 1) & (counts[words] >= most[own] / 4)].tolist():
        stem, spelling = stems.spellings[stems.of_word[word]], vocabulary.words[word]
        found[stem] = min(found.get(stem, spelling), spelling, key=lambda form: (len(form), form))
    return found


class _Stems:
    """A word belongs to a term if its stem is the term's name, or the stem of that name."""

    def __init__(self, features: Sequence[Stem]) -> None:
        self._features, self._owners = features, dict[str, list[int]]()
        self._openings = set[str]()

    def find(self, rows: Rows) -> tuple[Array, Positions, Positions]:
        tokens, vocabulary = rows.tokens, rows.tokens.vocabulary
        if not self._owners:
            self._learn(vocabulary)
        pairs = sorted(
            (word, number)
            for word, stem in vocabulary.words_of_stems(self._owners, self._openings)
            for number in self._owners[stem]
            if self._features[number].field in (None, vocabulary.fields[word])
        )
        words, numbers = np.array(pairs, np.int64).reshape(-1, 2).T
        counts = np.bincount(words, minlength=len(vocabulary))
        starts = single_tokens(tokens, counts > 0).starts
        ids = tokens.ids[starts]
        starts = np.repeat(starts, counts[ids])
        return numbers[ranges(np.searchsorted(words, ids), counts[ids])], starts, starts + 1

    def _learn(self, vocabulary: Vocabulary) -> None:
        """The vocabulary only spares loading the stemmer: any other would give the same."""
        owners: dict[str, list[int]] = {}
        for number, feature in enumerate(self._features):
            for stem in dict.fromkeys((feature.name, vocabulary.stem_of(feature.name))):
                owners.setdefault(stem, []).append(number)
        self._openings, self._owners = set(map(opening_of, owners)), owners
