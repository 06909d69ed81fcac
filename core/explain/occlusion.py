"""Relevance for any model: how far the logit falls when a token is removed."""

import numpy as np

from despur.core.arrays import Array, blocks, offsets_of, ranges
from despur.core.corpus.rows import Rows
from despur.core.models.heads import SILENCE
from despur.core.models.model import Explanation, Model
from despur.core.terms.edits import replace_tokens

_TOKENS_AT_ONCE = 1_000_000
MOST_OCCLUDED = 2_000
"""Tokens of a row that are tried, since the work grows with the square of its length."""


def occlude(model: Model, rows: Rows, targets: Array | None) -> Explanation:
    logits, tokens = model.logits(rows), rows.tokens
    if targets is None:
        targets = logits.argmax(axis=1) if rows.pairs is None else np.ones(len(rows), np.int64)
    read = np.zeros(len(tokens.ids), bool)
    read[ranges(tokens.offsets[:-1], np.minimum(tokens.lengths, MOST_OCCLUDED))] = True
    if not model.edits:
        read &= model.read_tokens(rows)
    positions = np.flatnonzero(read)
    owners = tokens.rows_of(positions)
    relevance = np.zeros(len(tokens.ids), np.float32)
    for part in blocks(offsets_of(tokens.lengths[owners]), _TOKENS_AT_ONCE):
        own, copies = owners[part], rows.take(owners[part])
        without = replace_tokens(copies, copies.tokens.offsets[:-1] + positions[part] - tokens.offsets[own])
        relevance[positions[part]] = (
            logits[own, targets[own]] - model.logits(without)[np.arange(len(own)), targets[own]]
        )
    relevance[np.abs(relevance) > -SILENCE / 2] = 0
    return Explanation(logits, targets, relevance, read)
