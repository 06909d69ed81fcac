"""Relevance for any model: how far the logit falls when a token is removed."""

import numpy as np

from despur.core.arrays import Array, blocks, offsets_of, ranges
from despur.core.corpus.rows import Rows
from despur.core.models.heads import NO_ANSWER_LOGIT
from despur.core.models.model import Explanation, Model
from despur.core.terms.edits import replace_tokens

# About how many tokens the copies of rows hold at one time.
_TOKENS_AT_ONCE = 1_000_000
# Only a row's first so many tokens are tried, since the work grows with the square of its length.
_MAX_OCCLUDED = 2_000


def occlude(model: Model, rows: Rows, targets: Array | None) -> Explanation:
    """Explain rows by running the model on one copy of a row for each of its tokens, without that token.

    The default target is the likeliest label, or for the answers of a pair being chosen.
    """
    tokens = rows.tokens
    logits = model.logits(rows)
    if targets is None:
        targets = logits.argmax(axis=1) if rows.pairs is None else np.ones(len(rows), np.int64)
    read = np.zeros(len(tokens.ids), bool)
    read[ranges(tokens.offsets[:-1], np.minimum(tokens.lengths, _MAX_OCCLUDED))] = True
    if not model.edits:
        read &= model.read_tokens(rows)

    read_positions = np.flatnonzero(read)
    token_rows = tokens.rows_of(read_positions)
    relevance = np.zeros(len(tokens.ids), np.float32)
    for block in blocks(offsets_of(tokens.lengths[token_rows]), _TOKENS_AT_ONCE):
        positions = read_positions[block]
        source_rows = token_rows[block]
        copies = rows.take(source_rows)
        positions_in_copies = copies.tokens.offsets[:-1] + positions - tokens.offsets[source_rows]
        occluded_logits = model.logits(replace_tokens(copies, positions_in_copies))
        labels = targets[source_rows]
        relevance[positions] = logits[source_rows, labels] - occluded_logits[np.arange(len(labels)), labels]
    # A difference this large means that a served model gave no answer for the row or for its copy.
    relevance[np.abs(relevance) > -NO_ANSWER_LOGIT / 2] = 0
    return Explanation(logits, targets, relevance, read)
