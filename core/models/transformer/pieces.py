"""Rows as word pieces, and the way back from pieces to despur's tokens."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
import torch

from despur.core.arrays import Array
from despur.core.corpus.tokenizer import Tokenizer
from despur.core.errors import InputError, Option

# Where neither the model nor its tokenizer states a limit.
_USUAL_PIECES, _NO_LIMIT = 512, 1_000_000
SENTENCES = (
    "The soup was cold, but we liked the bread and the view.",
    "no",
    "It is a fine day.",
    "Why not? Nobody knows",
)
"""To try a model on, as it is loaded."""


class Pieces:
    def __init__(
        self,
        columns: Sequence[list[str]],
        tokenizer: Any,
        most: int,
        marked: bool = True,
        keeps_end: bool = False,
        prompt: str = "",
    ) -> None:
        """`marked` adds the special pieces, such as [CLS]. An answer is at the end, so there the start is cut.

        `prompt` goes before the first text.
        """
        if len(columns) > 2:
            raise InputError("A Hugging Face model reads one text or a pair. Give ", Option("text"), " at most twice.")
        self.columns, self._tokenizer, self._most = columns, tokenizer, most
        self._marked, self._keeps_end, self._prompt = marked, keeps_end, prompt
        self._encoded = self._encode(columns)
        self.ids: list[list[int]] = self._encoded["input_ids"]
        self.lengths = np.array([len(ids) for ids in self.ids])

    @classmethod
    def joined(cls, parts: Sequence["Pieces"]) -> "Pieces":
        """Return the rows of all parts, to make batches of. They cannot be mapped back to tokens."""
        whole = copy(parts[0])
        whole._encoded = {name: [row for part in parts for row in part._encoded[name]] for name in parts[0]._encoded}
        whole.ids = whole._encoded["input_ids"]
        whole.lengths = np.concatenate([part.lengths for part in parts])
        return whole

    def _encode(self, columns: Sequence[list[str]], **options: Any) -> Any:
        tokenizer, side = self._tokenizer, self._tokenizer.truncation_side
        first = [self._prompt + text for text in columns[0]]
        options |= {"truncation": True, "max_length": self._most, "add_special_tokens": self._marked}
        try:
            if self._keeps_end:
                tokenizer.truncation_side = "left"
            return tokenizer(first, *columns[1:], **options)
        finally:
            tokenizer.truncation_side = side

    def alone(self, row: int, device: str) -> Any:
        """Return one row as the tokenizer itself gives it to a model, without padding."""
        return self._encode([[column[row]] for column in self.columns], return_tensors="pt").to(device)

    def batch(self, rows: Sequence[int] | Array, device: str, pad: int | None = None) -> dict[str, torch.Tensor]:
        """Padded on the right, whatever the tokenizer prefers, so that a piece keeps its place."""
        filler = (self._tokenizer.pad_token_id or 0) if pad is None else pad
        longest, tensors = max(int(self.lengths[rows].max()), 1), {}
        for name, values in self._encoded.items():
            padded = np.full((len(rows), longest), filler if name == "input_ids" else 0, np.int64)
            for at, row in enumerate(rows):
                padded[at, : len(values[row])] = values[row]
            tensors[name] = torch.from_numpy(padded).to(device)
        return tensors

    def onto_tokens(
        self, row: int, values: Array, tokenizer: Tokenizer, within: slice | None = None
    ) -> tuple[Array, Array]:
        """Each piece's value goes to the tokens that it overlaps, by their share of its characters.

        Also says which tokens were read. What falls on special pieces, such as [CLS], belongs to no token.
        With `within`, only those characters of the last text are the row's: the rest is its prompt.
        """
        encoding = self._encoded.encodings[row]
        spans, owners = np.array(encoding.offsets).reshape(-1, 2), np.array(encoding.sequence_ids, object)
        spans[owners == 0] = np.maximum(spans[owners == 0] - len(self._prompt), 0)
        sums, reads = [], []
        for field, column in list(enumerate(self.columns))[-1 if within else 0 :]:
            own = np.flatnonzero(owners == field)
            tokens = tokenizer.spans(column[row][within]) + within.start if within else tokenizer.spans(column[row])
            end = spans[own, 1].max(initial=0)
            near = tokens[tokens[:, 0] < end]
            overlaps = np.maximum(np.minimum(near[:, 1:], spans[own, 1]) - np.maximum(near[:, :1], spans[own, 0]), 0)
            sums.append(
                np.pad(overlaps @ (values[own] / np.maximum(overlaps.sum(axis=0), 1)), (0, len(tokens) - len(near)))
            )
            reads.append(
                ((tokens[:, 0] < end) & (tokens[:, 1] > spans[own, 0].min(initial=end)))
                | (self.lengths[row] < self._most)
            )
        return np.concatenate(sums), np.concatenate(reads)


def most_pieces(network: Any, tokenizer: Any) -> int:
    """RoBERTa's positions start at 2, and XLNet says -1 for no limit."""
    positions = getattr(network.config.get_text_config(), "max_position_embeddings", -1)
    limits = [tokenizer.model_max_length, positions - 2 * (positions % 8 == 2)]
    return int(min((limit for limit in limits if 0 < limit < _NO_LIMIT), default=_USUAL_PIECES))
