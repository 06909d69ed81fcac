"""Features of a whole row. They stand at no place in it, so a remedy can only drop or weight their rows."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from despur.core.arrays import Array, RowNumbers
from despur.core.corpus.rows import Rows
from despur.core.corpus.tokenizer import Kind
from despur.core.corpus.tokens import Tokens
from despur.core.errors import InputError, require_choice
from despur.core.files.cells import label_key

from .spelling import Speller
from .term import Context, Term

HIGH_OVERLAP, LOW_OVERLAP = 0.8, 0.5


@dataclass(frozen=True)
class Length(Term):
    """The shortest or the longest third of the training rows."""

    side: str
    tokens: int | None
    """The most that a short row has, or the fewest that a long one has."""

    @classmethod
    def parse(cls, speller: Speller, field: int | None, body: str) -> Self | None:
        if not (match := re.fullmatch(r"<length:([^<>=]*)(?:=(\d+))?>", body.lower())):
            return None
        return cls(
            speller, field, require_choice(match[1], ("short", "long"), "length"), int(match[2]) if match[2] else None
        )

    @property
    def body(self) -> str:
        return f"<length:{self.side}{'' if self.tokens is None else f'={self.tokens}'}>"

    def bound(self, context: Context) -> Self:
        if self.tokens is not None or context.training_rows is None:
            return self
        low, high = np.quantile(self._lengths(context.training_rows()), [1 / 3, 2 / 3], method="nearest").tolist()
        return replace(self, tokens=max(low - (low == high), 0) if self.side == "short" else high + (low == high))

    def rows(self, rows: Rows) -> RowNumbers:
        if self.tokens is None:
            raise InputError(
                f"{self.body} needs the rows of an audit. Or give its bound in tokens, as in <length:{self.side}=20>."
            )
        return np.flatnonzero(
            self._lengths(rows) <= self.tokens if self.side == "short" else self._lengths(rows) >= self.tokens
        )

    def _lengths(self, rows: Rows) -> Array:
        return field_lengths(rows.tokens)[:, list(self.fields)].sum(axis=1)


@dataclass(frozen=True)
class ColumnValue(Term):
    name: str
    value: str

    @classmethod
    def parse(cls, speller: Speller, field: int | None, body: str) -> Self | None:
        if not (body.lower().startswith("<column:") and body.endswith(">")):
            return None
        name, equals, value = body[8:-1].partition("=")
        if not equals:
            raise InputError(f"Write {body} with a value, as in <column:{name}=VALUE>.")
        return cls(speller, None, name.strip(), value.strip())

    @property
    def body(self) -> str:
        return f"<column:{self.name}={self.value}>"

    def bound(self, context: Context) -> Self:
        if context.training_rows and context.training_rows().column(self.name) is None:
            raise InputError(f"{self.body} needs the column '{self.name}', and the rows have none of that name.")
        return self

    def rows(self, rows: Rows) -> RowNumbers:
        if (column := rows.column(self.name)) is None:
            return np.empty(0, np.int64)
        return np.flatnonzero(
            np.isin(
                column.codes, [at for at, own in enumerate(column.names) if label_key(own) == label_key(self.value)]
            )
        )


@dataclass(frozen=True)
class Overlap(Term):
    side: str

    @classmethod
    def parse(cls, speller: Speller, field: int | None, body: str) -> Self | None:
        match = _of_a_pair(speller, "overlap", body)
        return None if match is None else cls(speller, None, require_choice(match.lower(), ("high", "low"), "overlap"))

    @property
    def body(self) -> str:
        return f"<overlap:{self.side}>"

    def rows(self, rows: Rows) -> RowNumbers:
        found = overlaps(rows.tokens)
        return np.flatnonzero(found >= HIGH_OVERLAP if self.side == "high" else found < LOW_OVERLAP)


@dataclass(frozen=True)
class Longer(Term):
    longer: int | None
    """A field, or None for the longer answer of a preference."""

    @classmethod
    def parse(cls, speller: Speller, field: int | None, body: str) -> Self | None:
        if body.lower() == "<longer>" and len(speller.field_names) == 1:
            return cls(speller, None, None)
        names, match = [name.lower() for name in speller.field_names], _of_a_pair(speller, "longer", body)
        return None if match is None else cls(speller, None, names.index(require_choice(match.lower(), names, "field")))

    @property
    def body(self) -> str:
        return "<longer>" if self.longer is None else f"<longer:{self.speller.field_names[self.longer]}>"

    def bound(self, context: Context) -> Self:
        if context.training_rows:
            self.rows(context.training_rows())
        return self

    def rows(self, rows: Rows) -> RowNumbers:
        if self.longer is None:
            return np.flatnonzero(length_ratios(rows) > 0)
        lengths = field_lengths(rows.tokens)
        return np.flatnonzero(lengths[:, self.longer] > np.delete(lengths, self.longer, axis=1).max(axis=1))


def length_ratios(rows: Rows) -> Array:
    """The log of each answer's bytes over its rival's."""
    if rows.pairs is None:
        raise InputError("<longer> is a trait of a pair of texts, and these rows have one text each.")
    rivals = np.diff(rows.pairs.answers.texts.offsets)[rows.pairs.rival_numbers]
    return np.log((np.diff(rows.texts.offsets) + 1) / (rivals + 1))


def field_lengths(tokens: Tokens) -> Array:
    """Rows × fields."""
    return np.diff(tokens.cell_offsets).reshape(-1, len(tokens.vocabulary.field_names))


def overlaps(tokens: Tokens) -> Array:
    """For each row, the share of the second field's distinct words that the first has too."""
    vocabulary = tokens.vocabulary
    is_counted = (vocabulary.fields == 1) & np.isin(vocabulary.kinds, (Kind.WORD, Kind.NUMBER))
    seconds = np.where(is_counted, np.arange(len(vocabulary)), -1)
    firsts = np.full(len(vocabulary) + 1, -1)
    firsts[
        [
            -1 if (own := vocabulary.find(vocabulary.words[word])) is None else own
            for word in seconds[is_counted].tolist()
        ]
    ] = seconds[is_counted]
    first, second, either = (
        np.diff(tokens.distinct(table)[0]) for table in (firsts[:-1], seconds, np.maximum(firsts[:-1], seconds))
    )
    return (first + second - either) / np.maximum(second, 1)


def _of_a_pair(speller: Speller, kind: str, body: str) -> str | None:
    if not (match := re.fullmatch(rf"<{kind}(?::([^<>]*))?>", body, re.IGNORECASE)):
        return None
    if len(speller.field_names) < 2:
        raise InputError(f"{body} is a trait of a pair of texts, and these rows have one text each.")
    return (match[1] or "").strip()
