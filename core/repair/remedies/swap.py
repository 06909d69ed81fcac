"""The remedy `swap`: adds copies of each row that has a member of a set, with another member in its place."""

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
from .substitutes import Substitutes, with_articles, with_matching_case

# How many copies of a row are drawn. Those that come out alike count once.
COPIES = 3
# A noncharacter, which stands before each substitute until the articles are mended.
_ARTICLE_MARK = "\ufdd0"


class _Occurrence(NamedTuple):
    """A member of a set in a row. Its start and stop are positions among the tokens of all rows."""

    start: int
    stop: int
    substitutes: Substitutes


class _Slot(NamedTuple):
    """A stretch of one field's text, in characters, and the texts that may replace it."""

    field: int
    start: int
    stop: int
    choices: Sequence[str]


def repair(inputs: RemedyInput) -> Repair:
    """Add the swapped copies. A row and its copies share the row's weight."""
    origins, cells = swapped(inputs.rows, inputs.terms, COPIES)
    copy_counts = np.bincount(origins, minlength=len(inputs.task))
    weights = inputs.unit_weights() / (1 + copy_counts).astype(np.float32)
    return Repair(weights, added=Added(cells, origins.tolist()))


def swapped(rows: Rows, terms: Sequence[str], copies_a_row: int) -> tuple[RowNumbers, list[str]]:
    """Copy rows with the members of the sets swapped. Return the row that each copy is of, and the copies' cells.

    Every seed of a trial gets the same copies, so that they are encoded only once.
    """
    occurrences_by_row = _occurrences_by_row(rows, terms)
    rng = random.Random(0)
    origins: list[int] = []
    cells: list[str] = []
    for row in sorted(occurrences_by_row):
        original = rows.texts.take(np.array([row])).cells()
        slots = list(_slots(rows, occurrences_by_row[row]))
        copies = [_random_copy(original, slots, rng) for _ in range(copies_a_row)]
        for copy in dict.fromkeys(copies):
            if list(copy) != original:
                origins.append(row)
                cells += copy
    return np.array(origins, np.int64), cells


def swappable_sets(rows: Rows, terms: Sequence[str]) -> list[TermSet]:
    """Return those of the terms that are sets with members to swap. Raise, with the reason, if there are none."""
    term_sets = [term for term in filter_of(rows, terms).terms if isinstance(term, TermSet)]
    if rows.pairs:
        raise InputError("swap copies single rows, and these come in pairs. Use another ", Option("remedy"), ".")
    if not term_sets:
        raise InputError(
            "swap needs a set among the spurious terms, such as <set:identity>. To make one, ",
            Command("set", "NAME TERM..."),
        )
    swappable = [term_set for term_set in term_sets if has_members_to_swap(term_set)]
    if not swappable:
        raise InputError(
            f"{term_sets[0].spelling} has one member, and swap needs another to put for it. Add one to the set."
        )
    return swappable


def has_members_to_swap(term_set: TermSet) -> bool:
    """Return whether a set has several members. The set of names always counts, since it takes them from the rows."""
    return term_set.name == NAMES or len(term_set.terms) > 1


def _occurrences_by_row(rows: Rows, terms: Sequence[str]) -> dict[int, list[_Occurrence]]:
    """Find the members of the swappable sets, outside any code."""
    occurrences: dict[int, list[_Occurrence]] = {}
    for term_set in swappable_sets(rows, terms):
        spans = outside_code(rows, term_set.spans(rows))
        substitutes = Substitutes(term_set, rows)
        for row, start, stop in zip(spans.occurrence_rows.tolist(), spans.starts, spans.stops, strict=True):
            occurrences.setdefault(row, []).append(_Occurrence(start, stop, substitutes))
    return occurrences


def _slots(rows: Rows, occurrences: Sequence[_Occurrence]) -> Iterator[_Slot]:
    """Yield a slot for each of one row's occurrences that has a substitute, from left to right.

    Where occurrences overlap, the one that starts first wins, and then the longest.
    """
    tokens = rows.tokens
    words = tokens.vocabulary.words
    replaced_until = 0
    for start, stop, substitutes in sorted(occurrences, key=lambda occurrence: (occurrence.start, -occurrence.stop)):
        cell = int(np.searchsorted(tokens.cell_offsets, start, "right")) - 1
        cell_start, cell_stop = tokens.cell_offsets[cell : cell + 2]
        member = " ".join(words[token] for token in tokens.ids[start:stop].tolist())
        next_word = words[tokens.ids[stop]] if stop < cell_stop else ""
        further_tokens, choices = substitutes.for_member(member, next_word)
        if not choices or start < replaced_until:
            continue
        replaced_until = stop + further_tokens
        character_spans = tokens.vocabulary.tokenizer.spans(rows.texts.cell(cell))
        yield _Slot(
            field=cell % len(rows.texts.fields),
            start=character_spans[start - cell_start, 0],
            stop=character_spans[replaced_until - cell_start - 1, 1],
            choices=choices,
        )


def _random_copy(original: Sequence[str], slots: Sequence[_Slot], rng: random.Random) -> tuple[str, ...]:
    """Return a row's cells with a random substitute in each slot. A member that stands twice gets the same one."""
    cells = list(original)
    substitute_by_member: dict[str, str] = {}
    # Going from the right leaves the offsets of the remaining slots valid.
    for field, start, stop, choices in reversed(slots):
        text = cells[field]
        member = text[start:stop].casefold()
        substitute = substitute_by_member.setdefault(member, rng.choice(choices))
        cells[field] = text[:start] + _ARTICLE_MARK + with_matching_case(substitute, text, start, stop) + text[stop:]
    return tuple(with_articles(cell, _ARTICLE_MARK) for cell in cells)
