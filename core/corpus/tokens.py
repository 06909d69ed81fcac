"""Text as integers: flat ids, cut into rows by offsets."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from despur.core.arrays import Array, gather, offsets_of
from despur.core.threads import parallel, shares
from despur.ext import counting

from .texts import Texts
from .tokenizer import Scan, Tokenizer
from .vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class Tokens:
    ids: Array
    shapes: Array
    """How each token was capitalised, which folding has taken out of its id."""
    offsets: Array
    vocabulary: Vocabulary

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def lengths(self) -> Array:
        return np.diff(self.offsets)

    @cached_property
    def cell_offsets(self) -> Array:
        """Offsets that also cut at the boundaries between fields."""
        fields = len(self.vocabulary.field_names)
        if fields == 1:
            return self.offsets
        cells = np.repeat(np.arange(len(self)) * fields, self.lengths) + self.vocabulary.fields[self.ids]
        return offsets_of(np.bincount(cells, minlength=len(self) * fields))

    def rows_of(self, positions: Array) -> Array:
        return np.searchsorted(self.offsets, positions, side="right") - 1

    def take(self, rows: Array) -> Self:
        positions, offsets = gather(self.offsets, rows)
        return type(self)(self.ids[positions], self.shapes[positions], offsets, self.vocabulary)

    def followed_by(self, others: "Tokens") -> Self:
        own = others.vocabulary
        entries = list(zip(own.words, own.kinds.tolist(), own.fields.tolist(), strict=True))
        vocabulary = self.vocabulary.including(entries)
        table = np.array([vocabulary.find(word, field) for word, _, field in entries], np.int32)
        ids, shapes = np.append(self.ids, others.translated(table)), np.append(self.shapes, others.shapes)
        return type(self)(ids, shapes, offsets_of(np.append(self.lengths, others.lengths)), vocabulary)

    def translated(self, table: Array) -> Array:
        return translate(self.ids, table)

    def distinct(self, table: Array, rows: Array | None = None) -> tuple[Array, Array]:
        """Each row's distinct terms, with their offsets first. `table` gives each word's term, or -1."""
        rows = np.arange(len(self)) if rows is None else rows
        return counting.distinct_by_row(self.ids, np.ascontiguousarray(table, np.int32), self.offsets, rows)


def translate(ids: Array, table: Array) -> Array:
    """table[ids]. The id -1 stays -1."""
    out = np.empty(len(ids), np.int32)
    entries = np.ascontiguousarray(table, np.int32)
    parallel(lambda part: counting.translate(ids[part], entries, out[part]), shares(len(ids), least=1 << 20))
    return out


def tokenize(texts: Texts, tokenizer: Tokenizer, scan: Scan | None = None) -> Tokens:
    """`scan` is given where the scanning was done elsewhere."""
    scan = scan or tokenizer.scan(texts)
    vocabulary = Vocabulary(scan.words, scan.kinds, np.zeros(len(scan.kinds), np.uint8), texts.fields, tokenizer)
    fields = len(texts.fields)
    if fields == 1:
        return Tokens(scan.ids, scan.shapes, scan.offsets, vocabulary)
    token_fields = np.repeat(np.tile(np.arange(fields, dtype=np.int32), len(texts)), np.diff(scan.offsets))
    keys = scan.ids * fields + token_fields
    seen = np.bincount(keys, minlength=len(vocabulary) * fields) > 0
    words, word_fields = np.divmod(np.flatnonzero(seen), fields)
    blob = "".join(f"{vocabulary.words[word]}\n" for word in words.tolist()).encode()
    by_field = Vocabulary(blob, scan.kinds[words], word_fields.astype(np.uint8), texts.fields, tokenizer)
    return Tokens(translate(keys, np.cumsum(seen) - 1), scan.shapes, scan.offsets[::fields].copy(), by_field)
