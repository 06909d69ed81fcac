"""Text as integers: flat ids, cut into rows by offsets."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from despur.core.arrays import Array, gather, offsets_of
from despur.core.threads import parallel, thread_slices
from despur.ext import counting

from .texts import Texts
from .tokenizer import Scan, Tokenizer
from .vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class Tokens:
    """The tokens of some rows in one flat array. Row i has `ids[offsets[i] : offsets[i + 1]]`."""

    ids: Array
    shapes: Array
    """How each token was capitalised, which folding has taken out of its id."""
    offsets: Array
    vocabulary: Vocabulary

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def lengths(self) -> Array:
        """The number of tokens in each row."""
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
        """Return the row of the token at each position."""
        return np.searchsorted(self.offsets, positions, side="right") - 1

    def cells_of(self, positions: Array) -> Array:
        """Return the cell of the token at each position, as row × fields + field."""
        return np.searchsorted(self.cell_offsets, positions, side="right") - 1

    def take(self, rows: Array) -> Self:
        """Return the tokens of some of the rows, in the same vocabulary."""
        positions, offsets = gather(self.offsets, rows)
        return type(self)(self.ids[positions], self.shapes[positions], offsets, self.vocabulary)

    def followed_by(self, others: "Tokens") -> Self:
        """Return these rows and then the others, in this vocabulary extended by their words."""
        other_vocabulary = others.vocabulary
        kinds = other_vocabulary.kinds.tolist()
        entries = list(zip(other_vocabulary.words, kinds, other_vocabulary.fields.tolist(), strict=True))
        vocabulary = self.vocabulary.including(entries)
        new_ids = np.array([vocabulary.find(word, field) for word, _, field in entries], np.int32)
        ids = np.append(self.ids, others.translated(new_ids))
        shapes = np.append(self.shapes, others.shapes)
        return type(self)(ids, shapes, offsets_of(np.append(self.lengths, others.lengths)), vocabulary)

    def translated(self, table: Array) -> Array:
        """Return, for each token, its word's entry in a table over the vocabulary."""
        return translate(self.ids, table)

    def distinct(self, table: Array, rows: Array | None = None) -> tuple[Array, Array]:
        """Return the offsets and the flat array of each row's distinct terms. `table` has each word's term, or -1."""
        rows = np.arange(len(self)) if rows is None else rows
        return counting.distinct_by_row(self.ids, np.ascontiguousarray(table, np.int32), self.offsets, rows)


def translate(ids: Array, table: Array) -> Array:
    """Return `table[ids]`, computed on several threads. The id -1 stays -1."""
    out = np.empty(len(ids), np.int32)
    entries = np.ascontiguousarray(table, np.int32)
    parallel(lambda part: counting.translate(ids[part], entries, out[part]), thread_slices(len(ids), least=1 << 20))
    return out


def tokenize(texts: Texts, tokenizer: Tokenizer, scan: Scan | None = None) -> Tokens:
    """Tokenise texts into a vocabulary of their own. `scan` is given where the scanning was done elsewhere."""
    scan = scan or tokenizer.scan(texts)
    vocabulary = Vocabulary(scan.words, scan.kinds, np.zeros(len(scan.kinds), np.uint8), texts.fields, tokenizer)
    fields = len(texts.fields)
    if fields == 1:
        return Tokens(scan.ids, scan.shapes, scan.offsets, vocabulary)

    # A word gets one id for each field that it occurs in.
    cell_fields = np.tile(np.arange(fields, dtype=np.int32), len(texts))
    keys = scan.ids * fields + np.repeat(cell_fields, np.diff(scan.offsets))
    is_seen = np.bincount(keys, minlength=len(vocabulary) * fields) > 0
    words, word_fields = np.divmod(np.flatnonzero(is_seen), fields)
    blob = "".join(f"{vocabulary.words[word]}\n" for word in words.tolist()).encode()
    by_field = Vocabulary(blob, scan.kinds[words], word_fields.astype(np.uint8), texts.fields, tokenizer)
    ids = translate(keys, np.cumsum(is_seen) - 1)
    return Tokens(ids, scan.shapes, scan.offsets[::fields].copy(), by_field)
