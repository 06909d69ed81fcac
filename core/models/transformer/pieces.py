"""Rows as word pieces, and the way back from pieces to despur's tokens."""

from collections.abc import Iterable, Sequence
from copy import copy
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from despur.core.arrays import Array, gather, offsets_of, row_sums
from despur.core.corpus.tokenizer import Tokenizer
from despur.core.errors import InputError, Option
from despur.core.models.batches import to_device
from despur.ext.pieces import share_among_tokens

# Where neither the model nor its tokenizer states a limit, it reads the usual number. A huge limit means none.
_USUAL_PIECES = 512
_NO_LIMIT = 1_000_000
NOT_FOUND = -1
"""In place of where a text starts, if the model's input does not hold it in one piece."""
SENTENCES = (
    "The soup was cold, but we liked the bread and the view.",
    "no",
    "It is a fine day.",
    "Why not? Nobody knows",
)
"""To try a model on, as it is loaded."""


class Pieces:
    """Rows that are tokenised once, in parallel, and kept end to end. Batches are cut from them without a loop."""

    def __init__(
        self,
        columns: Sequence[list[str]],
        tokenizer: Any,
        most: int,
        marked: bool = True,
        keeps_end: bool = False,
        prompt: str = "",
    ) -> None:
        """Tokenise one or two columns of texts, to at most so many pieces a row.

        `marked` adds the special pieces, such as [CLS]. With `keeps_end`, a long row is cut at its start, since an
        answer is at the end. `prompt` goes before the first text.
        """
        if len(columns) > 2:
            raise InputError("A Hugging Face model reads one text or a pair. Give ", Option("text"), " at most twice.")
        self.columns = columns
        self._tokenizer = tokenizer
        self._most = most
        self._marked = marked
        self._keeps_end = keeps_end
        self._prompt = prompt

        encoded = self._encode(columns)
        self._encodings = encoded.encodings
        self.lengths = np.fromiter(map(len, encoded["input_ids"]), np.int64)
        self.offsets = offsets_of(self.lengths)
        self._inputs = {name: _end_to_end(rows) for name, rows in encoded.items()}

    @classmethod
    def joined(cls, parts: Sequence["Pieces"]) -> "Pieces":
        """Return the rows of all parts, to make batches of. They cannot be mapped back to tokens."""
        whole = copy(parts[0])
        whole._inputs = {name: np.concatenate([part._inputs[name] for part in parts]) for name in parts[0]._inputs}
        whole.lengths = np.concatenate([part.lengths for part in parts])
        whole.offsets = offsets_of(whole.lengths)
        return whole

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def ids(self) -> Array:
        """The pieces of all rows. `offsets` says where each row starts."""
        return self._inputs["input_ids"]

    def ids_of(self, row: int) -> Array:
        """Return the pieces of one row."""
        return self.ids[self.offsets[row] : self.offsets[row + 1]]

    def count_by_row(self, piece: int | None) -> Array:
        """Return how often each row has a piece."""
        return row_sums(self.ids == piece, self.offsets)

    def alone(self, row: int, device: str) -> Any:
        """Return one row as the tokenizer itself gives it to a model, without padding."""
        return self._encode([[column[row]] for column in self.columns], return_tensors="pt").to(device)

    def batch(self, rows: Array, device: str, pad: int | None = None) -> dict[str, Tensor]:
        """Return a model's inputs, padded on the right whatever the tokenizer prefers, so pieces keep their places."""
        if pad is None:
            pad = self._tokenizer.pad_token_id or 0
        is_piece = self._is_piece(rows)
        positions, _ = gather(self.offsets, rows)
        padded = np.zeros((len(self._inputs), *is_piece.shape), np.int64)
        for layer, (name, values) in zip(padded, self._inputs.items(), strict=True):
            if name == "input_ids":
                layer.fill(pad)
            layer[is_piece] = values[positions]
        return dict(zip(self._inputs, to_device(padded, device), strict=True))

    def unpadded(self, results: Iterable[tuple[Array, Tensor]]) -> Array:
        """Bring batches of rows × pieces to the host in one copy, and return one value for each of the `ids`."""
        batches, tensors = zip(*results, strict=True)
        padded = torch.cat([tensor.flatten() for tensor in tensors]).cpu().numpy()
        is_piece = np.concatenate([self._is_piece(batch).ravel() for batch in batches])
        values = np.zeros(len(self.ids), np.float32)
        values[gather(self.offsets, np.concatenate(batches))[0]] = padded[is_piece]
        return values

    def onto_tokens(
        self, values: Array, tokenizer: Tokenizer, answers: tuple[list[str], Array] | None = None
    ) -> tuple[Array, Array]:
        """Share each piece's value among the tokens that it overlaps. Return the tokens' sums, and which were read.

        What falls on special pieces, such as [CLS], belongs to no token. With `answers`, a row's tokens are only
        those of its answer, given with the character of the last column at which it starts; the rest is its prompt.
        """
        piece_spans, piece_fields = self._spans_and_fields()
        piece_rows = np.repeat(np.arange(len(self)), self.lengths)
        is_whole = self.lengths < self._most
        if answers is None:
            cells = list(chain.from_iterable(zip(*self.columns, strict=True)))
            piece_cells = np.where(piece_fields < 0, -1, piece_rows * len(self.columns) + piece_fields)
            is_whole = np.repeat(is_whole, len(self.columns))
        else:
            cells, starts = answers
            is_found = starts != NOT_FOUND
            piece_cells = np.where((piece_fields == len(self.columns) - 1) & is_found[piece_rows], piece_rows, -1)
            piece_spans -= starts[piece_rows, None]
            is_whole |= ~is_found

        spans_by_cell = tokenizer.spans_by_cell(cells)
        token_counts = np.fromiter(map(len, spans_by_cell), np.int64)
        token_spans = np.concatenate(spans_by_cell, dtype=np.int64)
        sums, is_covered = share_among_tokens(piece_spans, piece_cells, values, token_spans, offsets_of(token_counts))
        return sums, is_covered | np.repeat(is_whole, token_counts)

    def _spans_and_fields(self) -> tuple[Array, Array]:
        """Return each piece's characters in its own text, and the column that it is of, or -1 for a special piece."""
        pairs = chain.from_iterable(encoding.offsets for encoding in self._encodings)
        spans = _end_to_end(pairs).reshape(-1, 2)
        # The tokenizer gives None for a special piece, which becomes NaN.
        fields = np.array(list(chain.from_iterable(encoding.sequence_ids for encoding in self._encodings)), np.float32)
        fields = np.nan_to_num(fields, nan=-1).astype(np.int64)
        if self._prompt:
            spans[fields == 0] = np.maximum(spans[fields == 0] - len(self._prompt), 0)
        return spans, fields

    def _is_piece(self, rows: Array) -> Array:
        """Mark the places of a padded batch that are no padding."""
        lengths = self.lengths[rows]
        return np.arange(max(int(lengths.max()), 1)) < lengths[:, None]

    def _encode(self, columns: Sequence[list[str]], **options: Any) -> Any:
        """Call the tokenizer."""
        tokenizer = self._tokenizer
        usual_side = tokenizer.truncation_side
        first_column = [self._prompt + text for text in columns[0]]
        options |= {"truncation": True, "max_length": self._most, "add_special_tokens": self._marked}
        try:
            if self._keeps_end:
                tokenizer.truncation_side = "left"
            return tokenizer(first_column, *columns[1:], **options)
        finally:
            tokenizer.truncation_side = usual_side


def _end_to_end(rows: Iterable[Iterable[int]]) -> Array:
    return np.fromiter(chain.from_iterable(rows), np.int64)


def most_pieces(network: Any, tokenizer: Any) -> int:
    """Return how many pieces of a row a network reads. RoBERTa's positions start at 2, and XLNet says -1 for any."""
    positions = getattr(network.config.get_text_config(), "max_position_embeddings", -1)
    if positions % 8 == 2:
        positions -= 2
    limits = [limit for limit in (tokenizer.model_max_length, positions) if 0 < limit < _NO_LIMIT]
    return int(min(limits, default=_USUAL_PIECES))
