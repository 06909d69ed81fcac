"""Traits: terms of a whole row. They stand at no place in it, so a remedy can only drop or weight their rows."""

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

# A pair's overlap is high if the first text has at least this share of the second's words.
HIGH_OVERLAP = 0.8
# It is low below this share.
LOW_OVERLAP = 0.5


@dataclass(frozen=True)
class Length(Term):
    """The shortest or the longest third of the training rows."""

    side: str
    tokens: int | None
    """The most that a short row has, or the fewest that a long one has."""

    @classmethod
    def parse(cls, speller: Speller, field: int | None, body: str) -> Self | None:
        """Parse <length:short> or <length:long>, with or without a bound such as =20."""
        match = re.fullmatch(r"<length:([^<>=]*)(?:=(\d+))?>", body.lower())
        if not match:
            return None
        side = require_choice(match[1], ("short", "long"), "length")
        return cls(speller, field, side, int(match[2]) if match[2] else None)

    @property
    def body(self) -> str:
        """The spelling <length:SIDE>, with its bound if it has one."""
        bound = "" if self.tokens is None else f"={self.tokens}"
        return f"<length:{self.side}{bound}>"

    def bound(self, context: Context) -> Self:
        """Return the term with its bound in tokens, which is a tercile of the training rows' lengths."""
        if self.tokens is not None or context.training_rows is None:
            return self
        low, high = np.quantile(self._lengths(context.training_rows()), [1 / 3, 2 / 3], method="nearest").tolist()
        if low == high:
            # A third of the rows or more have this length, so each bound moves away from it.
            low = max(low - 1, 0)
            high += 1
        return replace(self, tokens=low if self.side == "short" else high)

    def rows(self, rows: Rows) -> RowNumbers:
        """Return the rows that are so short or so long. Raises if the term has no bound yet."""
        if self.tokens is None:
            raise InputError(
                f"{self.body} needs the rows of an audit. Or give its bound in tokens, as in <length:{self.side}=20>."
            )
        lengths = self._lengths(rows)
        return np.flatnonzero(lengths <= self.tokens if self.side == "short" else lengths >= self.tokens)

    def _lengths(self, rows: Rows) -> Array:
        return field_lengths(rows.tokens)[:, list(self.fields)].sum(axis=1)


@dataclass(frozen=True)
class ColumnValue(Term):
    """One value of a column other than the text and the label."""

    name: str
    value: str

    @classmethod
    def parse(cls, speller: Speller, field: int | None, body: str) -> Self | None:
        """Parse <column:NAME=VALUE>."""
        if not (body.lower().startswith("<column:") and body.endswith(">")):
            return None
        name, equals, value = body[8:-1].partition("=")
        if not equals:
            raise InputError(f"Write {body} with a value, as in <column:{name}=VALUE>.")
        return cls(speller, None, name.strip(), value.strip())

    @property
    def body(self) -> str:
        """The spelling <column:NAME=VALUE>."""
        return f"<column:{self.name}={self.value}>"

    def bound(self, context: Context) -> Self:
        """Return the term as it is. Raises if the training rows lack the column."""
        if context.training_rows and context.training_rows().column(self.name) is None:
            raise InputError(f"{self.body} needs the column '{self.name}', and the rows have none of that name.")
        return self

    def rows(self, rows: Rows) -> RowNumbers:
        """Return the rows that have the value, however it is spelled. Rows without the column have none."""
        column = rows.column(self.name)
        if column is None:
            return np.empty(0, np.int64)
        codes = [code for code, value in enumerate(column.names) if label_key(value) == label_key(self.value)]
        return np.flatnonzero(np.isin(column.codes, codes))


@dataclass(frozen=True)
class Overlap(Term):
    """A high or a low share of words that the second text of a pair repeats from the first."""

    side: str

    @classmethod
    def parse(cls, speller: Speller, field: int | None, body: str) -> Self | None:
        """Parse <overlap:high> or <overlap:low>."""
        side = _pair_argument(speller, "overlap", body)
        if side is None:
            return None
        return cls(speller, None, require_choice(side.lower(), ("high", "low"), "overlap"))

    @property
    def body(self) -> str:
        """The spelling <overlap:SIDE>."""
        return f"<overlap:{self.side}>"

    def rows(self, rows: Rows) -> RowNumbers:
        """Return the rows whose overlap is so high or so low."""
        shares = overlaps(rows.tokens)
        return np.flatnonzero(shares >= HIGH_OVERLAP if self.side == "high" else shares < LOW_OVERLAP)


@dataclass(frozen=True)
class Longer(Term):
    """One field being longer than the row's others, or an answer being longer than its rival."""

    longer: int | None
    """A field, or None for the longer answer of a preference."""

    @classmethod
    def parse(cls, speller: Speller, field: int | None, body: str) -> Self | None:
        """Parse <longer:FIELD>, or <longer> where a row has one text."""
        if body.lower() == "<longer>" and len(speller.field_names) == 1:
            return cls(speller, None, None)
        field_name = _pair_argument(speller, "longer", body)
        if field_name is None:
            return None
        names = [name.lower() for name in speller.field_names]
        return cls(speller, None, names.index(require_choice(field_name.lower(), names, "field")))

    @property
    def body(self) -> str:
        """The spelling <longer> or <longer:FIELD>."""
        return "<longer>" if self.longer is None else f"<longer:{self.speller.field_names[self.longer]}>"

    def bound(self, context: Context) -> Self:
        """Return the term as it is. Raises if the training rows have nothing to compare."""
        if context.training_rows:
            self.rows(context.training_rows())
        return self

    def rows(self, rows: Rows) -> RowNumbers:
        """Return the answers with more bytes than their rivals, or the rows in which the field has the most tokens."""
        if self.longer is None:
            return np.flatnonzero(length_ratios(rows) > 0)
        lengths = field_lengths(rows.tokens)
        longest_other = np.delete(lengths, self.longer, axis=1).max(axis=1)
        return np.flatnonzero(lengths[:, self.longer] > longest_other)


def length_ratios(rows: Rows) -> Array:
    """Return the log of each answer's bytes over its rival's."""
    if rows.pairs is None:
        raise InputError("<longer> is a trait of a pair of texts, and these rows have one text each.")
    rivals = np.diff(rows.pairs.answers.texts.offsets)[rows.pairs.rival_numbers]
    return np.log((np.diff(rows.texts.offsets) + 1) / (rivals + 1))


def field_lengths(tokens: Tokens) -> Array:
    """Return the number of tokens in each cell, as rows × fields."""
    return np.diff(tokens.cell_offsets).reshape(-1, len(tokens.vocabulary.field_names))


def overlaps(tokens: Tokens) -> Array:
    """Return, for each row, the share of the second field's distinct words that the first has too."""
    vocabulary = tokens.vocabulary
    is_counted = (vocabulary.fields == 1) & np.isin(vocabulary.kinds, (Kind.WORD, Kind.NUMBER))
    # Both tables give a word the id that it has in the second field, or -1.
    in_second = np.where(is_counted, np.arange(len(vocabulary)), -1)
    in_first = np.full(len(vocabulary), -1)
    for second_id in np.flatnonzero(is_counted).tolist():
        first_id = vocabulary.find(vocabulary.words[second_id], 0)
        if first_id is not None:
            in_first[first_id] = second_id

    def distinct_words(table: Array) -> Array:
        offsets, _ = tokens.distinct(table)
        return np.diff(offsets)

    second_sizes = distinct_words(in_second)
    shared = distinct_words(in_first) + second_sizes - distinct_words(np.maximum(in_first, in_second))
    return shared / np.maximum(second_sizes, 1)


def _pair_argument(speller: Speller, kind: str, body: str) -> str | None:
    """Return the argument of <kind:ARGUMENT>, or None for another spelling. Raises unless rows have several texts."""
    match = re.fullmatch(rf"<{kind}(?::([^<>]*))?>", body, re.IGNORECASE)
    if not match:
        return None
    if len(speller.field_names) < 2:
        raise InputError(f"{body} is a trait of a pair of texts, and these rows have one text each.")
    return (match[1] or "").strip()
