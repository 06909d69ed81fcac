"""Grows a phrase to the longest run that has the same rows, so that a footer or a word without spaces is one term."""

from dataclasses import replace

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.stop_words import is_stop_word
from despur.core.corpus.tokenizer import Kind
from despur.core.terms.phrase import Phrase
from despur.core.terms.spans import Spans
from despur.core.terms.spelling import is_unspaced
from despur.core.terms.template import ANY, Template
from despur.core.terms.term import Term

_SAME_ROWS, _LEAST_ROWS, _LONGEST = 0.95, 5, 60
_OPENING, _OPENS = 3, 0.9
_SLOTS = {Kind.NUMBER: "<number>", Kind.URL: "<url>", Kind.MENTION: "<mention>"}


def grown(phrase: Phrase, spans: Spans) -> Term:
    """One token that differs from row to row becomes a slot, if the run goes on after it.

    A word gains nothing by its article or its full stop, and is then left as it is.
    """
    tokens, rows = spans.tokens, len(spans.rows)
    if rows < _LEAST_ROWS:
        return phrase
    left, spans = _extended(spans, -1, _SAME_ROWS * rows)
    right, spans = _extended(spans, 1, _SAME_ROWS * rows)
    if len(phrase.words) == 1 and all(own in ".," or is_stop_word(own) for own in (*left, *right)):
        return phrase
    words = [*left[::-1], *phrase.words, *right]
    places = spans.starts - tokens.cell_offsets[np.searchsorted(tokens.cell_offsets, spans.starts, "right") - 1]
    # As the city of a dateline does, a word that varies opens the text.
    if len(words) > 2 and ((places > 0) & (places <= _OPENING)).mean() >= _OPENS and not is_unspaced(words[0]):
        words.insert(0, ANY)
    if {ANY, *_SLOTS.values()}.isdisjoint(words):
        return replace(phrase, words=tuple(words))
    return Template.parse(phrase.speller, phrase.field, " ".join(words)) or phrase


def _extended(spans: Spans, step: int, least: float) -> tuple[list[str], Spans]:
    vocabulary, words = spans.tokens.vocabulary, list[str]()
    while len(words) < _LONGEST:
        wider, ids = _widened(spans, step)
        if found := _fixed(wider, ids, least):
            words.append(found[0])
        elif len(wider.rows) >= least and (found := _fixed(*_widened(wider, step), least)):
            kinds = np.bincount(vocabulary.kinds[ids])
            slot = _SLOTS.get(Kind(int(kinds.argmax())), ANY) if kinds.max() == len(ids) else ANY
            if slot == ANY and _is_everywhere(found[1], step):
                break
            words += [slot, found[0]]
        else:
            break
        spans = found[1]
    return words, spans


def _is_everywhere(spans: Spans, step: int) -> bool:
    """Whether the word at their end is part of the frame of most rows. A slot before it would hold the content."""
    tokens = spans.tokens
    count = np.count_nonzero(tokens.ids == tokens.ids[spans.starts[0] if step < 0 else spans.stops[0] - 1])
    return bool(count - len(spans) > (len(tokens) - len(spans.rows)) / 2)


def _widened(spans: Spans, step: int) -> tuple[Spans, Array]:
    """By one token, where the text has one, and that token."""
    offsets = spans.tokens.cell_offsets
    edges = spans.starts if step < 0 else spans.stops
    spans = spans.take(offsets[np.searchsorted(offsets, edges)] != edges)
    wider = replace(spans, starts=spans.starts - 1) if step < 0 else replace(spans, stops=spans.stops + 1)
    return wider, spans.tokens.ids[wider.starts if step < 0 else wider.stops - 1]


def _fixed(spans: Spans, ids: Array, least: float) -> tuple[str, Spans] | None:
    if len(ids) < least:
        return None
    words, counts = np.unique(ids, return_counts=True)
    same, vocabulary = spans.take(ids == (word := words[counts.argmax()])), spans.tokens.vocabulary
    return (vocabulary.words[word], same) if len(same.rows) >= least and vocabulary.kinds[word] != Kind.HIDDEN else None
