"""Grows a phrase to the longest run that has the same rows, so that a footer or a word without spaces is one term."""

from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.stop_words import is_stop_word
from despur.core.corpus.tokenizer import Kind
from despur.core.corpus.vocabulary import Vocabulary
from despur.core.terms.phrase import Phrase
from despur.core.terms.spans import Spans
from despur.core.terms.spelling import is_unspaced
from despur.core.terms.template import ANY, Template
from despur.core.terms.term import Term

# A phrase in fewer rows is left as it is.
_MIN_ROWS = 5
# The longer run must keep this share of the phrase's rows.
_MIN_SHARE_KEPT = 0.95
# Growth on one side stops at this many tokens.
_MAX_ADDED_TOKENS = 60
# A run gains a slot at its start if it begins after at least one token of its text and at most this many,
_MAX_OPENING_TOKENS = 3
# in this share of its occurrences.
_MIN_OPENING_SHARE = 0.9
# How a slot is written, where all its tokens are of one of these kinds.
_SLOTS = {Kind.NUMBER: "<number>", Kind.URL: "<url>", Kind.MENTION: "<mention>"}


class _Side(Enum):
    """The end of a run at which it grows."""

    LEFT = auto()
    RIGHT = auto()


class _Step(NamedTuple):
    """A word that a run gains, and the longer occurrences that have it."""

    word: str
    spans: Spans


def grow_phrase(phrase: Phrase, spans: Spans) -> Term:
    """Return the longest phrase or template around a phrase's occurrences that nearly all its rows share.

    One token that differs from row to row becomes a slot, if the run goes on after it. A word gains nothing by its
    article or its full stop, and is then left as it is.
    """
    row_count = len(spans.rows)
    if row_count < _MIN_ROWS:
        return phrase
    min_rows = _MIN_SHARE_KEPT * row_count
    left, spans = _extend(spans, _Side.LEFT, min_rows)
    right, spans = _extend(spans, _Side.RIGHT, min_rows)
    if len(phrase.words) == 1 and all(word in ".," or is_stop_word(word) for word in (*left, *right)):
        return phrase

    words = [*reversed(left), *phrase.words, *right]
    if len(words) > 2 and _follows_an_opening(spans) and not is_unspaced(words[0]):
        words.insert(0, ANY)
    if {ANY, *_SLOTS.values()}.isdisjoint(words):
        return replace(phrase, words=tuple(words))
    return Template.parse(phrase.speller, phrase.field, " ".join(words)) or phrase


def _follows_an_opening(spans: Spans) -> bool:
    """Return whether a few words that vary open the text before the run, as the city of a dateline does."""
    offsets = spans.tokens.cell_offsets
    cell_starts = offsets[np.searchsorted(offsets, spans.starts, "right") - 1]
    tokens_before = spans.starts - cell_starts
    is_near_start = (tokens_before > 0) & (tokens_before <= _MAX_OPENING_TOKENS)
    return bool(is_near_start.mean() >= _MIN_OPENING_SHARE)


def _extend(spans: Spans, side: _Side, min_rows: float) -> tuple[list[str], Spans]:
    """Grow a run on one side while `min_rows` agree. Return the words gained, nearest first, and the new spans."""
    words: list[str] = []
    while len(words) < _MAX_ADDED_TOKENS:
        wider, next_ids = _widen(spans, side)
        step = _shared_step(wider, next_ids, min_rows)
        if step is None:
            # The next token varies. It is a slot if the rows agree on the one after it.
            if len(wider.rows) < min_rows:
                break
            step = _shared_step(*_widen(wider, side), min_rows)
            if step is None:
                break
            slot = _slot_for(spans.tokens.vocabulary, next_ids)
            if slot == ANY and _ends_in_frame_word(step.spans, side):
                break
            words.append(slot)
        words.append(step.word)
        spans = step.spans
    return words, spans


def _widen(spans: Spans, side: _Side) -> tuple[Spans, Array]:
    """Widen the spans by one token, dropping those at the edge of their text. Return them and that token's ids."""
    tokens = spans.tokens
    edges = spans.starts if side is _Side.LEFT else spans.stops
    has_room = tokens.cell_offsets[np.searchsorted(tokens.cell_offsets, edges)] != edges
    spans = spans.take(has_room)
    if side is _Side.LEFT:
        return replace(spans, starts=spans.starts - 1), tokens.ids[spans.starts - 1]
    return replace(spans, stops=spans.stops + 1), tokens.ids[spans.stops]


def _shared_step(spans: Spans, ids: Array, min_rows: float) -> _Step | None:
    """Return the commonest of the spans' new tokens, if it is visible and `min_rows` have it."""
    if len(ids) < min_rows:
        return None
    vocabulary = spans.tokens.vocabulary
    distinct_ids, counts = np.unique(ids, return_counts=True)
    commonest = distinct_ids[counts.argmax()]
    agreeing = spans.take(ids == commonest)
    if len(agreeing.rows) < min_rows or vocabulary.kinds[commonest] == Kind.HIDDEN:
        return None
    return _Step(vocabulary.words[commonest], agreeing)


def _slot_for(vocabulary: Vocabulary, ids: Array) -> str:
    """Return the narrowest slot that all the tokens fit."""
    kind_counts = np.bincount(vocabulary.kinds[ids])
    if kind_counts.max() != len(ids):
        return ANY
    return _SLOTS.get(Kind(int(kind_counts.argmax())), ANY)


def _ends_in_frame_word(spans: Spans, side: _Side) -> bool:
    """Return whether the word at the spans' end is part of the frame of most other rows too.

    A slot before such a word would hold the content.
    """
    tokens = spans.tokens
    word = tokens.ids[spans.starts[0] if side is _Side.LEFT else spans.stops[0] - 1]
    other_occurrences = np.count_nonzero(tokens.ids == word) - len(spans)
    other_rows = len(tokens) - len(spans.rows)
    return bool(other_occurrences > other_rows / 2)
