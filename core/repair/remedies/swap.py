"""Adds copies of each row with a set's member, with another member in its place. They share the row's weight."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from despur.core.arrays import RowNumbers
from despur.core.corpus.rows import Rows
from despur.core.errors import Command, InputError, Option
from despur.core.terms.code import outside_code
from despur.core.terms.filter import filter_of
from despur.core.terms.sets import TermSet
from despur.core.terms.word_lists import NAMES

from .repair import Added, RemedyInput, Repair
from .substitutes import Substitutes, cased, with_articles

COPIES = 3
# A noncharacter, which stands before each substitute until the articles are mended.
_ARTICLE_MARK = "\ufdd0"


def repair(given: RemedyInput) -> Repair:
    origins, cells = swapped(given.rows, given.terms, COPIES)
    weights = given.ones() / (1 + np.bincount(origins, minlength=len(given.task))).astype(np.float32)
    return Repair(weights, added=Added(cells, origins.tolist()))


def swapped(rows: Rows, terms: Sequence[str], copies: int) -> tuple[RowNumbers, list[str]]:
    """Each copy's row, and the copies' cells. Every seed gets the same ones, so that they are encoded once."""
    places: dict[int, list[tuple[int, int, Substitutes]]] = {}
    for members in swappable_sets(rows, terms):
        spans, substitutes = outside_code(rows, members.spans(rows)), Substitutes(members, rows)
        for row, start, stop in zip(spans.occurrence_rows.tolist(), spans.starts, spans.stops, strict=True):
            places.setdefault(row, []).append((start, stop, substitutes))
    rng, origins, cells = random.Random(0), list[int](), list[str]()
    for row in sorted(places):
        original, slots = rows.texts.take(np.array([row])).cells(), list(_slots(rows, places[row]))
        for copy in dict.fromkeys(_copy(original, slots, rng) for _ in range(copies)):
            if list(copy) != original:
                origins.append(row)
                cells += copy
    return np.array(origins, np.int64), cells


def swappable_sets(rows: Rows, terms: Sequence[str]) -> list[TermSet]:
    sets = [feature for feature in filter_of(rows, terms).features if isinstance(feature, TermSet)]
    if rows.pairs:
        raise InputError("swap copies single rows, and these come in pairs. Use another ", Option("remedy"), ".")
    if not sets:
        raise InputError(
            "swap needs a set among the spurious terms, such as <set:identity>. To make one, ",
            Command("set", "NAME TERM..."),
        )
    if not (usable := [own for own in sets if own.name == NAMES or len(own.terms) > 1]):
        raise InputError(
            f"{sets[0].spelling} has one member, and swap needs another to put for it. Add one to the set."
        )
    return usable


class _Slot(NamedTuple):
    field: int
    start: int
    stop: int
    """In characters."""
    choices: Sequence[str]


def _slots(rows: Rows, places: list[tuple[int, int, Substitutes]]) -> Iterator[_Slot]:
    tokens, words, taken = rows.tokens, rows.tokens.vocabulary.words, 0
    for start, stop, substitutes in sorted(places, key=lambda own: (own[0], -own[1])):
        cell = int(np.searchsorted(tokens.cell_offsets, start, "right")) - 1
        first, last = tokens.cell_offsets[cell : cell + 2]
        member = " ".join(words[word] for word in tokens.ids[start:stop].tolist())
        length, choices = substitutes.of(member, words[tokens.ids[stop]] if stop < last else "")
        if choices and start >= taken:
            spans, taken = tokens.vocabulary.tokenizer.spans(rows.texts.cell(cell)), stop + length
            yield _Slot(cell % len(rows.texts.fields), spans[start - first, 0], spans[taken - first - 1, 1], choices)


def _copy(original: Sequence[str], slots: Sequence[_Slot], rng: random.Random) -> tuple[str, ...]:
    """A member that stands twice gets the same substitute both times."""
    cells, chosen = list(original), dict[str, str]()
    for field, start, stop, choices in reversed(slots):
        text = cells[field]
        new = chosen.setdefault(text[start:stop].casefold(), rng.choice(choices))
        cells[field] = text[:start] + _ARTICLE_MARK + cased(new, text, start, stop) + text[stop:]
    return tuple(with_articles(cell, _ARTICLE_MARK) for cell in cells)
