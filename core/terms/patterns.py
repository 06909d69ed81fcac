"""Terms that stand for a kind of token, such as <url>, and for capitals."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from despur.core.arrays import Mask, TokenMask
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
    """Any token of one kind: <url>, <mention>, <hashtag> or <number>."""

    name: str

    @classmethod
    def parse(cls, speller: Speller, field: int | None, body: str) -> Self | None:
        """Parse the name of a kind of token in angle brackets."""
        return next((cls(speller, field, name) for name in PATTERN_KINDS if body.lower() == f"<{name}>"), None)

    @property
    def body(self) -> str:
        """The name in angle brackets."""
        return f"<{self.name}>"

    @property
    def invented(self) -> str:
        """A made-up token of this kind."""
        return _INVENTED[self.name]

    def spans(self, rows: Rows) -> Spans:
        """Return every token of this kind."""
        return _in_fields(self, rows.tokens, rows.tokens.vocabulary.kinds == PATTERN_KINDS[self.name])


@dataclass(frozen=True)
class LinkHost(SpanTerm):
    """Any link to one host, such as <url:t.co>."""

    host: str

    @classmethod
    def parse(cls, speller: Speller, field: int | None, body: str) -> Self | None:
        """Parse <url:HOST>, where HOST may also be a whole URL."""
        match = _HOST.fullmatch(body)
        host = host_of(match[1].casefold()) if match else ""
        return cls(speller, field, host) if host else None

    @property
    def body(self) -> str:
        """The spelling <url:HOST>."""
        return f"<url:{self.host}>"

    @property
    def invented(self) -> str:
        """A link to the host's front page."""
        return f"http://{self.host}/"

    def spans(self, rows: Rows) -> Spans:
        """Return every link to the host."""
        host_of_word, hosts = rows.tokens.vocabulary.hosts
        is_link = host_of_word == hosts.index(self.host) if self.host in hosts else np.zeros(len(host_of_word), bool)
        return _in_fields(self, rows.tokens, is_link)


@dataclass(frozen=True)
class Capitals(StyleTerm):
    """Any word that is written in capitals."""

    @classmethod
    def parse(cls, speller: Speller, field: int | None, body: str) -> Self | None:
        """Parse <caps>."""
        return cls(speller, field) if body.lower() == "<caps>" else None

    @property
    def body(self) -> str:
        """The spelling <caps>."""
        return "<caps>"

    @property
    def invented(self) -> str:
        """A neutral word in capitals."""
        return "THE"

    def spans(self, rows: Rows) -> Spans:
        """Return every token that is in capitals."""
        tokens = rows.tokens
        starts = np.flatnonzero(tokens.shapes == Shape.CAPITALS)
        starts = starts[np.isin(tokens.vocabulary.fields[tokens.ids[starts]], self.fields)]
        return Spans(tokens, starts, starts + 1)

    def examples(self, rows: Rows) -> list[Insertion]:
        """Return the words that are most often in capitals, written so."""
        return [replace(example, text=example.text.upper()) for example in super().examples(rows)]

    def plainly(self, text: str) -> str:
        """Return the text in lower case."""
        return text.lower()

    def edited(self, rows: Rows, replacement: str, tidy: bool) -> Rows:
        """Put the words in lower case, whatever the replacement. Their ids stay as they are."""
        tokens = rows.tokens
        spans = self.spans(rows)
        marks = (outside_code(rows, spans) if tidy else spans).covered

        def make_texts() -> Texts:
            cells = np.unique(tokens.cells_of(np.flatnonzero(marks)))
            return rows.texts.replaced({cell: _lowered(rows, cell, marks) for cell in cells.tolist()})

        shapes = np.where(marks, 0, tokens.shapes).astype(np.uint8)
        return Rows(replace(tokens, shapes=shapes), make_texts, rows.origins, rows.column, rows.pairs)


def _lowered(rows: Rows, cell: int, marks: TokenMask) -> str:
    """Return the text of a cell with its marked tokens in lower case."""
    text = rows.texts.cell(cell)
    first, last = rows.tokens.cell_offsets[cell : cell + 2]
    marked_spans = rows.tokens.vocabulary.tokenizer.spans(text)[marks[first:last]]
    # From the end, since a letter's lower case can have another length.
    for start, stop in reversed(marked_spans.tolist()):
        text = text[:start] + text[start:stop].lower() + text[stop:]
    return text


def _in_fields(term: Term, tokens: Tokens, words: Mask) -> Spans:
    """Return the occurrences of the marked words in the term's field, or in any if it has none."""
    if term.field is not None:
        words = words & (tokens.vocabulary.fields == term.field)
    return single_tokens(tokens, words)
