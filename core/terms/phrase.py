"""A word, a symbol, or several in a row."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from despur.core.arrays import Array, Positions, ranges
from despur.core.corpus.rows import Rows
from despur.core.corpus.vocabulary import Vocabulary
from despur.ext import counting

from .spans import Insertion, Spans
from .spelling import INVISIBLE, Speller
from .term import Finder, SpanTerm

# For so few, a pass of the kernel each is quicker than one pass through a trie.
_FEW = 4


@dataclass(frozen=True)
class Phrase(SpanTerm):
    words: tuple[str, ...]

    @classmethod
    def parse(cls, speller: Speller, field: int | None, body: str) -> Self:
        # What this tokenizer drops, such as ! under the thesis's, is still a term: one that is in no row.
        return cls(speller, field, tuple(speller.words(body) or body.split()))

    @property
    def body(self) -> str:
        return self.speller.join(self.words)

    @property
    def invented(self) -> str:
        return self.body.replace(INVISIBLE, "\u200b")

    def examples(self, rows: Rows) -> list[Insertion]:
        return [Insertion(self.invented, self.field)]

    def spans(self, rows: Rows) -> Spans:
        tokens, vocabulary, found = rows.tokens, rows.tokens.vocabulary, [np.empty(0, np.int64)]
        for field in self.fields:
            if None not in (ids := [vocabulary.find(word, field) for word in self.words]):
                allowed = np.zeros((len(ids), len(vocabulary)), np.uint8)
                allowed[np.arange(len(ids)), np.array(ids)] = 1
                found.append(counting.find_sequence(tokens.ids, tokens.offsets, allowed))
        starts = found[-1] if len(found) < 3 else np.sort(np.concatenate(found))
        return Spans(tokens, starts, starts + len(self.words))

    def families(self, vocabulary: Vocabulary) -> tuple[Hashable, ...]:
        """Each word's stem, or else the word."""
        stems = (vocabulary.known_stem(word, self.field or 0) for word in self.words)
        return tuple((self.field, f"{stem}*" if stem else word) for word, stem in zip(self.words, stems, strict=True))

    @classmethod
    def finder(cls, features: Sequence[Any]) -> Finder:
        return super().finder(features) if len(features) <= _FEW else _Trie(features).find


class _Trie:
    """Every token walks down it at once, a level at a time. An edge is numbered node × words + word."""

    def __init__(self, phrases: Sequence[Phrase]) -> None:
        paths = [
            (number, [phrase.speller.with_field(word, field) for word in phrase.words])
            for number, phrase in enumerate(phrases)
            for field in phrase.fields
        ]
        self._words = {word: at for at, word in enumerate(dict.fromkeys(word for _, path in paths for word in path))}
        children, ends = dict[int, int](), []
        for number, path in paths:
            node = 0
            for word in path:
                node = children.setdefault(node * len(self._words) + self._words[word], len(children) + 1)
            ends.append((node, number))
        self._edges, self._children = np.array(sorted(children.items())).T.copy()
        self._ends, self._phrases = np.array(sorted(ends)).T.copy()

    def find(self, rows: Rows) -> tuple[Array, Positions, Positions]:
        tokens = rows.tokens
        words = tokens.translated(tokens.vocabulary.numbered_as(self._words))
        starts = np.flatnonzero(words >= 0)
        nodes, stops, limits = starts * 0, starts, tokens.offsets[tokens.rows_of(starts) + 1]
        found: list[tuple[Array, Positions, Positions]] = []
        while not found or len(starts):
            edges = nodes * len(self._words) + words[stops]
            at = np.minimum(np.searchsorted(self._edges, edges), len(self._edges) - 1)
            alive = (self._edges[at] == edges) & (words[stops] >= 0)
            nodes, starts, stops, limits = self._children[at[alive]], starts[alive], stops[alive] + 1, limits[alive]
            first = np.searchsorted(self._ends, nodes)
            counts = np.searchsorted(self._ends, nodes, side="right") - first
            found.append((self._phrases[ranges(first, counts)], np.repeat(starts, counts), np.repeat(stops, counts)))
            nodes, starts, stops, limits = (own[stops < limits] for own in (nodes, starts, stops, limits))
        which, starts, stops = map(np.concatenate, zip(*found, strict=True))
        return which, starts, stops
