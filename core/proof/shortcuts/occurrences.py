"""Cuts real occurrences of a term out of their rows, each with the companions that it has there."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from despur.core.arrays import Array, Positions, TokenMask, argsort_descending, ranges
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.stop_words import stop_words_among
from despur.core.corpus.tokenizer import Kind
from despur.core.terms.spans import Insertion, Spans

from .companions import Company

LEAST_FIXED = 4
"""A neighbour is fixed only where at least this many of a term's occurrences have it."""
# They must also be this share of all its occurrences.
_FIXED_SHARE = 0.5
# At most so many fixed neighbours are followed on each side of a term.
_LONGEST_RUN = 60
# A companion is usual if it comes with this share of the occurrences.
_USUAL_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Occurrences:
    """Some occurrences of one term, with their companions."""

    corpus: Corpus
    spans: Spans
    company: Company
    positions: list[Positions]
    """For each occurrence, the positions of its own tokens and of its companions."""

    @classmethod
    def of(cls, corpus: Corpus, spans: Spans, company: Company, is_spared: TokenMask) -> Self:
        """Find the companions of each occurrence in its cell. A token that `is_spared` is never one."""
        tokens = spans.tokens
        offsets = tokens.cell_offsets
        cells = np.searchsorted(offsets, spans.starts, side="right") - 1
        cell_starts = offsets[cells]
        cell_stops = offsets[cells + 1]
        run_starts = spans.starts - _fixed_run_lengths(tokens.ids, spans.starts - 1, cell_starts - 1, step=-1)
        run_stops = spans.stops + _fixed_run_lengths(tokens.ids, spans.stops, cell_stops, step=1)

        # From here on, each array has an item for every token of every occurrence's cell.
        lengths = cell_stops - cell_starts
        positions = ranges(cell_starts, lengths)
        owners = np.repeat(np.arange(len(cells)), lengths)
        words = tokens.ids[positions]
        in_term = (spans.starts[owners] <= positions) & (positions < spans.stops[owners])
        in_run = (run_starts[owners] <= positions) & (positions < run_stops[owners])

        is_tied = company.is_tied(words) & (in_run | company.beyond_chance[words])
        is_neighbour = in_run & ~company.leans_elsewhere(words)
        repeats_term = np.isin(words, np.unique(tokens.ids[spans.positions]))
        is_companion = (is_tied | is_neighbour) & ~is_spared[positions] & ~repeats_term
        is_kept = in_term | is_companion
        boundaries = np.flatnonzero(np.diff(owners[is_kept])) + 1
        return cls(corpus, spans, company, np.split(positions[is_kept], boundaries))

    def insertions(self) -> tuple[Insertion, ...]:
        """Return each as it was written, and placed at the start or the end of a text if it stood there."""
        tokens = self.corpus.tokens
        offsets = tokens.cell_offsets
        texts: dict[bytes, str] = {}
        insertions = []
        for positions in self.positions:
            cell = int(np.searchsorted(offsets, positions[0], side="right")) - 1
            key = tokens.ids[positions].tobytes() + tokens.shapes[positions].tobytes()
            if key not in texts:
                texts[key] = self._text_of(cell, positions - offsets[cell])
            place = None
            if positions[-1] + 1 == offsets[cell + 1]:
                place = 1.0
            elif positions[0] == offsets[cell]:
                place = 0.0
            field = cell % len(tokens.vocabulary.field_names)
            insertions.append(Insertion(texts[key], field, place))
        return tuple(insertions)

    def companion_words(self) -> tuple[str, ...]:
        """Return the companions that are no stop words, the commonest first."""
        companions, _ = self._companions()
        return self._spelled(companions[~stop_words_among(self.corpus.tokens.vocabulary, companions)])

    def tied_companions(self, is_of_a_set: bool) -> tuple[str, ...]:
        """Return the words and marks that come with enough of the term to take its place, the commonest first."""
        companions, counts = self._companions()
        is_tied = self.company.is_tied(companions)
        is_usual = counts >= _USUAL_SHARE * len(self.positions)

        # Several rare companions can take turns, as the cities of a dateline do. But a large set has many words of
        # its topic that come only with it, and none of those can stand for the whole set.
        tied_words = set(companions[is_tied].tolist())
        token_ids = self.spans.tokens.ids
        has_tied_word = [not tied_words.isdisjoint(token_ids[positions].tolist()) for positions in self.positions]
        take_turns = np.mean(has_tied_word) >= _FIXED_SHARE and not is_of_a_set
        if not take_turns:
            is_tied &= is_usual

        vocabulary = self.corpus.tokens.vocabulary
        is_content = ~stop_words_among(vocabulary, companions)
        is_mark = ~is_content & (vocabulary.kinds[companions] != Kind.WORD)
        return self._spelled(companions[(is_tied & is_content) | (is_mark & is_usual)])

    def _companions(self) -> tuple[Array, Array]:
        """Return the ids of all the companions, the commonest first, and how often each comes."""
        positions = np.setdiff1d(np.concatenate(self.positions), self.spans.positions)
        words, counts = np.unique(self.spans.tokens.ids[positions], return_counts=True)
        order = argsort_descending(counts)
        return words[order], counts[order]

    def _spelled(self, words: Array) -> tuple[str, ...]:
        spellings = self.corpus.tokens.vocabulary.spellings
        return tuple(spellings[word] for word in words.tolist())

    def _text_of(self, cell: int, places: Array) -> str:
        """Return the text of some tokens of a cell. Neighbours keep what stood between them, and a gap is a space."""
        text = self.corpus.texts.cell(cell)
        character_spans = self.corpus.tokens.vocabulary.tokenizer.spans(text)
        runs = np.split(places, np.flatnonzero(np.diff(places) > 1) + 1)
        return " ".join(text[character_spans[run[0], 0] : character_spans[run[-1], 1]] for run in runs)


def _fixed_run_lengths(token_ids: Array, starts: Array, ends: Array, step: int) -> Array:
    """Return, for each occurrence, how many tokens in a row are the same as beside most of the others.

    Each run goes from its place in `starts` by `step`, and stops short of its place in `ends`.
    """
    lengths = np.zeros(len(starts), np.int64)
    least_count = max(LEAST_FIXED, _FIXED_SHARE * len(starts))
    running = np.arange(len(starts))
    for length in range(_LONGEST_RUN):
        running = running[starts[running] + step * length != ends[running]]
        if not len(running):
            break
        words = token_ids[starts[running] + step * length]
        [(commonest, count)] = Counter(words.tolist()).most_common(1)
        if count < least_count:
            break
        running = running[words == commonest]
        lengths[running] += 1
    return lengths
