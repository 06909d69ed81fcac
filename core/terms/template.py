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

ANY, AND = "<any>", " <and> "
_SLOT = re.compile(r"(<(?:any|url|mention|hashtag|number|caps|url:[^\s<>]+|set:[^<>]*)>)", re.IGNORECASE)
_LEAST_VARIANT_ROWS = 3


@dataclass(frozen=True)
class Template(SpanTerm):
    parts: tuple[SpanTerm | None, ...]
    """None is any one token."""

    @classmethod
    def parse(cls, speller: Speller, field: int | None, body: str) -> Self | None:
        pieces = [own.strip() for own in _SLOT.split(body) if own.strip()]
        if pieces and all(piece.lower() == ANY for piece in pieces):
            raise InputError(f"{ANY} is any one token, and needs words beside it, as in '{ANY} ( reuters )'.")
        if len(pieces) < 2:
            return None
        parts = (
            None
            if piece.lower() == ANY
            else parse(speller, piece)
            if _SLOT.fullmatch(piece)
            else Phrase.parse(speller, None, piece)
            for piece in pieces
        )
        return cls(speller, field, tuple(cast(SpanTerm | None, part) for part in parts))

    @property
    def body(self) -> str:
        return " ".join(part.body if part else ANY for part in self.parts)

    @property
    def invented(self) -> str:
        return " ".join(part.invented if part else "the" for part in self.parts)

    def bound(self, context: Context) -> Self:
        return replace(self, parts=tuple(part and part.bound(context) for part in self.parts))

    def spans(self, rows: Rows) -> Spans:
        tokens, first = rows.tokens, next(at for at, own in enumerate(self.parts) if own)
        found = cast(SpanTerm, self.parts[first]).spans(rows)
        starts, stops = found.starts - first, found.stops
        for part in self.parts[first + 1 :]:
            if part is None:
                stops = stops + 1
                continue
            following = part.spans(rows)
            low, high = (np.searchsorted(following.starts, stops, side) for side in ("left", "right"))
            starts, stops = np.repeat(starts, high - low), following.stops[ranges(low, high - low)]
        cells, ends = (np.searchsorted(tokens.cell_offsets, own, "right") - 1 for own in (starts, stops - 1))
        return Spans(tokens, starts, stops).take(
            (cells == ends) & np.isin(cells % len(self.speller.field_names), self.fields)
        )

    def variants(self, rows: Rows) -> dict[str, RowNumbers]:
        """2 / 10 and 9 / 10 give the label away, though ratings as a whole lean to neither."""
        spans, words, found = self.spans(rows), rows.tokens.vocabulary.words, dict[str, list[int]]()
        for row, start, stop in zip(spans.occurrence_rows.tolist(), spans.starts, spans.stops, strict=True):
            found.setdefault(" ".join(words[word] for word in rows.tokens.ids[start:stop].tolist()), []).append(row)
        return {text: np.unique(own) for text, own in found.items() if len(set(own)) >= _LEAST_VARIANT_ROWS}

    def families(self, vocabulary: Vocabulary) -> tuple[Hashable, ...]:
        parts = (part and replace(part, field=self.field) for part in self.parts)
        return tuple(family for part in parts for family in (part.families(vocabulary) if part else [ANY]))


@dataclass(frozen=True)
class Conjunction(SpanTerm):
    is_contiguous: ClassVar[bool] = False
    parts: tuple[SpanTerm, ...]

    @classmethod
    def parse(cls, speller: Speller, field: int | None, body: str) -> Self | None:
        if AND not in body:
            return None
        parts = [parse(speller, own) for own in speller.with_field(body, field).split(AND)]
        if not all(isinstance(part, SpanTerm) for part in parts):
            raise InputError(f"Each side of{AND}must be something in the text, such as a word.")
        return cls(speller, None, tuple(sorted(cast(list[SpanTerm], parts), key=lambda own: own.spelling)))

    @property
    def body(self) -> str:
        return AND.join(part.spelling for part in self.parts)

    @property
    def invented(self) -> str:
        return " ".join(part.invented for part in self.parts)

    def bound(self, context: Context) -> Self:
        return replace(self, parts=tuple(part.bound(context) for part in self.parts))

    def examples(self, rows: Rows) -> list[Insertion]:
        return [Insertion(self.invented)]

    def spans(self, rows: Rows) -> Spans:
        found = Filter(self.parts).spans(rows)
        return found.take(
            np.isin(found.occurrence_rows, reduce(np.intersect1d, (part.rows(rows) for part in self.parts)))
        )

    def families(self, vocabulary: Vocabulary) -> tuple[Hashable, ...]:
        return (*(family for part in self.parts for family in part.families(vocabulary)), AND)
