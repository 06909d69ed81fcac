"""Terms that stand for a kind of token, such as <url>, and for capitals."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from despur.core.arrays import Mask
from despur.core.corpus.rows import Rows
from despur.core.corpus.texts import Texts
from despur.core.corpus.tokenizer import Kind, Shape
from despur.core.corpus.tokens import Tokens
from despur.core.corpus.vocabulary import host_of

from .code import outside_code
from .spans import Insertion, Spans
from .spelling import Speller
from .term import SpanTerm, StyleTerm, Term, single_tokens

PATTERN_KINDS = {"url": Kind.URL, "mention": Kind.MENTION, "hashtag": Kind.HASHTAG, "number": Kind.NUMBER}
_INVENTED = {"url": "http://example.com", "mention": "@user", "hashtag": "#topic", "number": "12"}
_HOST = re.compile(r"<url:([^\s<>]+)>", re.IGNORECASE)


@dataclass(frozen=True)
class Pattern(SpanTerm):
    name: str

    @classmethod
    def parse(cls, speller: Speller, field: int | None, body: str) -> Self | None:
        return next((cls(speller, field, name) for name in PATTERN_KINDS if body.lower() == f"<{name}>"), None)

    @property
    def body(self) -> str:
        return f"<{self.name}>"

    @property
    def invented(self) -> str:
        return _INVENTED[self.name]

    def spans(self, rows: Rows) -> Spans:
        return _in_fields(self, rows.tokens, rows.tokens.vocabulary.kinds == PATTERN_KINDS[self.name])


@dataclass(frozen=True)
class LinkHost(SpanTerm):
    host: str

    @classmethod
    def parse(cls, speller: Speller, field: int | None, body: str) -> Self | None:
        host = host_of(match[1].casefold()) if (match := _HOST.fullmatch(body)) else ""
        return cls(speller, field, host) if host else None

    @property
    def body(self) -> str:
        return f"<url:{self.host}>"

    @property
    def invented(self) -> str:
        return f"http://{self.host}/"

    def spans(self, rows: Rows) -> Spans:
        numbers, hosts = rows.tokens.vocabulary.hosts
        return _in_fields(self, rows.tokens, numbers == (hosts.index(self.host) if self.host in hosts else -2))


@dataclass(frozen=True)
class Capitals(StyleTerm):
    @classmethod
    def parse(cls, speller: Speller, field: int | None, body: str) -> Self | None:
        return cls(speller, field) if body.lower() == "<caps>" else None

    @property
    def body(self) -> str:
        return "<caps>"

    @property
    def invented(self) -> str:
        return "THE"

    def spans(self, rows: Rows) -> Spans:
        tokens = rows.tokens
        starts = np.flatnonzero(tokens.shapes == Shape.CAPITALS)
        starts = starts[np.isin(tokens.vocabulary.fields[tokens.ids[starts]], self.fields)]
        return Spans(tokens, starts, starts + 1)

    def examples(self, rows: Rows) -> list[Insertion]:
        return [replace(example, text=example.text.upper()) for example in super().examples(rows)]

    def plainly(self, text: str) -> str:
        return text.lower()

    def edited(self, rows: Rows, replacement: str, spares_code: bool) -> Rows:
        tokens, marks = rows.tokens, (outside_code(rows, self.spans(rows)) if spares_code else self.spans(rows)).covered

        def make_texts() -> Texts:
            cells = np.unique(np.searchsorted(tokens.cell_offsets, np.flatnonzero(marks), side="right") - 1)
            return rows.texts.replaced({cell: lowered(cell) for cell in cells.tolist()})

        def lowered(cell: int) -> str:
            text = rows.texts.cell(cell)
            spans = tokens.vocabulary.tokenizer.spans(text)
            for start, stop in spans[marks[tokens.cell_offsets[cell] : tokens.cell_offsets[cell + 1]]][::-1].tolist():
                text = text[:start] + text[start:stop].lower() + text[stop:]
            return text

        return Rows(
            replace(tokens, shapes=np.where(marks, 0, tokens.shapes).astype(np.uint8)),
            make_texts,
            rows.origins,
            rows.column,
            rows.pairs,
        )


def _in_fields(feature: Term, tokens: Tokens, words: Mask) -> Spans:
    return single_tokens(
        tokens, words if feature.field is None else words & (tokens.vocabulary.fields == feature.field)
    )
