"""A phrase with slots, such as <number> / 10; and two terms anywhere in one row, such as cheap <and> pills."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import reduce
from typing import ClassVar, Self, cast

import numpy as np

from despur.core.arrays import RowNumbers, ranges
from despur.core.corpus.rows import Rows
from despur.core.corpus.vocabulary import Vocabulary
from despur.core.errors import InputError

from .filter import Filter
from .parser import parse
from .phrase import Phrase
from .spans import Insertion, Spans
from .spelling import Speller
from .term import Context, SpanTerm

ANY = "<any>"
AND = " <and> "
_SLOT = re.compile(r"(<(?:any|url|mention|hashtag|number|caps|url:[^\s<>]+|set:[^<>]*)>)", re.IGNORECASE)
# A filling of a template that is in fewer rows is not tested apart from it.
_LEAST_VARIANT_ROWS = 3


@dataclass(frozen=True)
class Template(SpanTerm):
    """Words and slots that follow one another directly, such as <number> / 10."""

    parts: tuple[SpanTerm | None, ...]
    """Its phrases and slots in order. None is any one token."""

    @classmethod
    def parse(cls, speller: Speller, field: int | None, body: str) -> Self | None:
        """Parse a spelling that has a slot and at least one more part."""
        pieces = [piece.strip() for piece in _SLOT.split(body) if piece.strip()]
        if pieces and all(piece.lower() == ANY for piece in pieces):
            raise InputError(f"{ANY} is any one token, and needs words beside it, as in '{ANY} ( reuters )'.")
        if len(pieces) < 2:
            return None
        return cls(speller, field, tuple(_parse_part(speller, piece) for piece in pieces))

    @property
    def body(self) -> str:
        """The spellings of its parts, with spaces between them."""
        return " ".join(part.body if part else ANY for part in self.parts)

    @property
    def invented(self) -> str:
        """The template with each slot filled in."""
        return " ".join(part.invented if part else "the" for part in self.parts)

    def bound(self, context: Context) -> Self:
        """Return the template with each part bound."""
        return replace(self, parts=tuple(part and part.bound(context) for part in self.parts))

    def spans(self, rows: Rows) -> Spans:
        """Return every run of tokens, within one cell, that matches the parts in order."""
        tokens = rows.tokens
        anchor = next(number for number, part in enumerate(self.parts) if part)
        anchor_spans = cast(SpanTerm, self.parts[anchor]).spans(rows)
        # Each part before the anchor is any one token.
        starts = anchor_spans.starts - anchor
        stops = anchor_spans.stops
        for part in self.parts[anchor + 1 :]:
            if part is None:
                stops = stops + 1
                continue
            # Each match so far goes on with every occurrence of the part that starts where it stops.
            following = part.spans(rows)
            first = np.searchsorted(following.starts, stops, "left")
            counts = np.searchsorted(following.starts, stops, "right") - first
            starts = np.repeat(starts, counts)
            stops = following.stops[ranges(first, counts)]
        cells = tokens.cells_of(starts)
        is_in_one_cell = cells == tokens.cells_of(stops - 1)
        is_in_field = np.isin(cells % len(self.speller.field_names), self.fields)
        return Spans(tokens, starts, stops).take(is_in_one_cell & is_in_field)

    def variants(self, rows: Rows) -> dict[str, RowNumbers]:
        """Return the rows of each common filling.

        2 / 10 and 9 / 10 give the label away, though ratings as a whole lean to neither.
        """
        spans = self.spans(rows)
        words = rows.tokens.vocabulary.words
        rows_by_text: dict[str, list[int]] = {}
        for row, start, stop in zip(spans.occurrence_rows.tolist(), spans.starts, spans.stops, strict=True):
            text = " ".join(words[word] for word in rows.tokens.ids[start:stop].tolist())
            rows_by_text.setdefault(text, []).append(row)
        return {
            text: np.unique(holders)
            for text, holders in rows_by_text.items()
            if len(set(holders)) >= _LEAST_VARIANT_ROWS
        }

    def families(self, vocabulary: Vocabulary) -> tuple[Hashable, ...]:
        """Return the families of its parts in order, each in the template's field."""
        families: list[Hashable] = []
        for part in self.parts:
            families += replace(part, field=self.field).families(vocabulary) if part else [ANY]
        return tuple(families)


def _parse_part(speller: Speller, piece: str) -> SpanTerm | None:
    """Parse one slot of a template, or the words between two."""
    if piece.lower() == ANY:
        return None
    if _SLOT.fullmatch(piece):
        return cast(SpanTerm, parse(speller, piece))
    return Phrase.parse(speller, None, piece)


@dataclass(frozen=True)
class Conjunction(SpanTerm):
    """Several terms that are all in one row, at any places."""

    is_contiguous: ClassVar[bool] = False
    parts: tuple[SpanTerm, ...]

    @classmethod
    def parse(cls, speller: Speller, field: int | None, body: str) -> Self | None:
        """Parse terms with <and> between them. They are sorted, and each has its own field."""
        if AND not in body:
            return None
        parts = [parse(speller, side) for side in speller.with_field(body, field).split(AND)]
        if not all(isinstance(part, SpanTerm) for part in parts):
            raise InputError(f"Each side of{AND}must be something in the text, such as a word.")
        return cls(speller, None, tuple(sorted(cast(list[SpanTerm], parts), key=lambda part: part.spelling)))

    @property
    def body(self) -> str:
        """The spellings of its parts, with <and> between them."""
        return AND.join(part.spelling for part in self.parts)

    @property
    def invented(self) -> str:
        """An occurrence of each part, side by side."""
        return " ".join(part.invented for part in self.parts)

    def bound(self, context: Context) -> Self:
        """Return the conjunction with each part bound."""
        return replace(self, parts=tuple(part.bound(context) for part in self.parts))

    def examples(self, rows: Rows) -> list[Insertion]:
        """Return the invented occurrence, since a real one is scattered over its row."""
        return [Insertion(self.invented)]

    def spans(self, rows: Rows) -> Spans:
        """Return the occurrences of each part, in the rows that hold them all."""
        spans = Filter(self.parts).spans(rows)
        rows_with_all = reduce(np.intersect1d, (part.rows(rows) for part in self.parts))
        return spans.take(np.isin(spans.occurrence_rows, rows_with_all))

    def families(self, vocabulary: Vocabulary) -> tuple[Hashable, ...]:
        """Return the families of its parts, and a mark that tells it from a phrase of them."""
        return (*(family for part in self.parts for family in part.families(vocabulary)), AND)
