"""Rows as word pieces, and the way back from pieces to despur's tokens."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ...arrays import Array
from ...corpus.rows import Rows
from ...errors import InputError, Option


class Pieces:
    def __init__(self, rows: Rows, tokenizer: Any, most: int) -> None:
        columns = rows.texts.columns()
        if len(columns) > 2:
            raise InputError("A Hugging Face model reads one text or a pair. Give ", Option("text"), " at most twice.")
        self._rows, self._tokenizer, self._most = rows, tokenizer, most
        self._encoded = tokenizer(*columns, truncation=True, max_length=most)
        self.lengths = np.array([len(ids) for ids in self._encoded["input_ids"]])

    def batch(self, rows: Sequence[int] | Array, device: str) -> dict[str, torch.Tensor]:
        """Padded on the right, whatever the tokenizer prefers, so that a piece keeps its place."""
        longest, tensors = max(int(self.lengths[rows].max()), 1), {}
        for name, values in self._encoded.items():
            padded = np.full((len(rows), longest), self._tokenizer.pad_token_id if name == "input_ids" else 0, np.int64)
            for at, row in enumerate(rows):
                padded[at, : len(values[row])] = values[row]
            tensors[name] = torch.from_numpy(padded).to(device)
        return tensors

    def onto_tokens(self, row: int, values: Array) -> tuple[Array, Array]:
        """Each piece's value goes to the tokens that it overlaps, by their share of its characters.

        Also says which tokens were read. What falls on special pieces, such as [CLS], belongs to no token.
        """
        texts, encoding = self._rows.texts, self._encoded.encodings[row]
        spans, owners = np.array(encoding.offsets).reshape(-1, 2), np.array(encoding.sequence_ids, object)
        sums, reads = [], []
        for field in range(len(texts.fields)):
            own = np.flatnonzero(owners == field)
            tokens = self._rows.tokens.vocabulary.tokenizer.spans(texts.cell(row * len(texts.fields) + field))
            end = spans[own, 1].max(initial=0)
            near = tokens[tokens[:, 0] < end]
            overlaps = np.maximum(np.minimum(near[:, 1:], spans[own, 1]) - np.maximum(near[:, :1], spans[own, 0]), 0)
            sums.append(
                np.pad(overlaps @ (values[own] / np.maximum(overlaps.sum(axis=0), 1)), (0, len(tokens) - len(near)))
            )
            reads.append((tokens[:, 0] < end) | (self.lengths[row] < self._most))
        return np.concatenate(sums), np.concatenate(reads)
