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
    """A fixed sequence of one or more tokens."""

    words: tuple[str, ...]

    @classmethod
    def parse(cls, speller: Speller, field: int | None, body: str) -> Self:
        """Parse any text as its tokens."""
        # What this tokenizer drops, such as ! under the thesis's, is still a term: one that is in no row.
        return cls(speller, field, tuple(speller.words(body) or body.split()))

    @property
    def body(self) -> str:
        """The words, joined as their script joins them."""
        return self.speller.join(self.words)

    @property
    def invented(self) -> str:
        """The phrase itself, as text."""
        return self.body.replace(INVISIBLE, "\u200b")

    def examples(self, rows: Rows) -> list[Insertion]:
        """Return the phrase itself, which has only one form."""
        return [Insertion(self.invented, self.field)]

    def spans(self, rows: Rows) -> Spans:
        """Return every place where the words stand in a row, within one field."""
        tokens = rows.tokens
        starts_by_field = [np.empty(0, np.int64)]
        for field in self.fields:
            ids = [tokens.vocabulary.find(word, field) for word in self.words]
            if None in ids:
                continue
            allowed = np.zeros((len(ids), len(tokens.vocabulary)), np.uint8)
            allowed[np.arange(len(ids)), np.array(ids)] = 1
            starts_by_field.append(counting.find_sequence(tokens.ids, tokens.offsets, allowed))
        is_in_several_fields = len(starts_by_field) > 2
        starts = np.sort(np.concatenate(starts_by_field)) if is_in_several_fields else starts_by_field[-1]
        return Spans(tokens, starts, starts + len(self.words))

    def families(self, vocabulary: Vocabulary) -> tuple[Hashable, ...]:
        """Return each word's stem, or else the word."""
        stems = (vocabulary.known_stem(word, self.field or 0) for word in self.words)
        return tuple((self.field, f"{stem}*" if stem else word) for word, stem in zip(self.words, stems, strict=True))

    @classmethod
    def finder(cls, terms: Sequence[Any]) -> Finder:
        """Return a finder that looks for a few phrases one by one, and for many through a trie."""
        return super().finder(terms) if len(terms) <= _FEW else _Trie(terms).find


class _Trie:
    """A trie of phrases, in sorted arrays. Every token walks down it at once, a level at a time.

    The root is node 0, and the edge from a node by a word is numbered node × words + word.
    """

    def __init__(self, phrases: Sequence[Phrase]) -> None:
        paths = [
            (number, [phrase.speller.with_field(word, field) for word in phrase.words])
            for number, phrase in enumerate(phrases)
            for field in phrase.fields
        ]
        distinct_words = dict.fromkeys(word for _, path in paths for word in path)
        self._words = {word: number for number, word in enumerate(distinct_words)}
        child_by_edge: dict[int, int] = {}
        ends = []
        for number, path in paths:
            node = 0
            for word in path:
                edge = node * len(self._words) + self._words[word]
                node = child_by_edge.setdefault(edge, len(child_by_edge) + 1)
            ends.append((node, number))
        self._edges, self._children = np.array(sorted(child_by_edge.items())).T.copy()
        self._end_nodes, self._end_phrases = np.array(sorted(ends)).T.copy()

    def find(self, rows: Rows) -> tuple[Array, Positions, Positions]:
        """Return the phrase, the start and the stop of every occurrence."""
        tokens = rows.tokens
        words = tokens.translated(tokens.vocabulary.numbered_as(self._words))
        # A walk starts at every token that is in any phrase. It has read the tokens from its start to its stop.
        starts = np.flatnonzero(words >= 0)
        stops = starts
        nodes = np.zeros_like(starts)
        row_ends = tokens.offsets[tokens.rows_of(starts) + 1]
        occurrences = []
        while True:
            nodes, has_edge = self._step(nodes, words[stops])
            starts = starts[has_edge]
            stops = stops[has_edge] + 1
            row_ends = row_ends[has_edge]
            occurrences.append(self._ending_at(nodes, starts, stops))
            goes_on = stops < row_ends
            if not goes_on.any():
                break
            nodes, starts, stops, row_ends = (array[goes_on] for array in (nodes, starts, stops, row_ends))
        phrase_numbers, starts, stops = map(np.concatenate, zip(*occurrences, strict=True))
        return phrase_numbers, starts, stops

    def _step(self, nodes: Array, words: Array) -> tuple[Array, Array]:
        """Follow each node's edge by its word. Return the children that are reached, and which nodes had an edge."""
        edges = nodes * len(self._words) + words
        places = np.minimum(np.searchsorted(self._edges, edges), len(self._edges) - 1)
        has_edge = (self._edges[places] == edges) & (words >= 0)
        return self._children[places[has_edge]], has_edge

    def _ending_at(self, nodes: Array, starts: Positions, stops: Positions) -> tuple[Array, Positions, Positions]:
        """Return an occurrence for each phrase that ends at the node of each walk."""
        first = np.searchsorted(self._end_nodes, nodes)
        counts = np.searchsorted(self._end_nodes, nodes, side="right") - first
        return self._end_phrases[ranges(first, counts)], np.repeat(starts, counts), np.repeat(stops, counts)
