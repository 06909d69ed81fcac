"""The punctuation that a deletion would leave with nothing to belong to."""

import numpy as np

from despur.core.arrays import Positions, TokenMask
from despur.core.corpus.rows import Rows
from despur.core.corpus.tokenizer import Kind

_ENDS, _PAUSES = frozenset(".!?…。"), frozenset(",;:、")
_CLOSERS = dict(zip("([{“‘«「\"'*_", ")]}”’»」\"'*_", strict=True))


def with_stranded(rows: Rows, marks: TokenMask, starts: Positions, stops: Positions) -> TokenMask:
    """The marks, and beside each of their runs the brackets that it leaves empty and the stops that end nothing."""
    tokens, marks = rows.tokens, marks.copy()
    is_sign = tokens.vocabulary.kinds[tokens.ids[np.clip([starts - 1, stops], 0, len(marks) - 1)]] == Kind.SIGN
    starts, stops = starts[is_sign.any(axis=0)], stops[is_sign.any(axis=0)]
    cells = np.searchsorted(tokens.cell_offsets, starts, "right") - 1
    for cell, start, stop in zip(cells.tolist(), starts.tolist(), stops.tolist(), strict=True):
        first, last = _widened(rows, marks, cell, start, stop)
        marks[first:last] = True
    return marks


def _widened(rows: Rows, marks: TokenMask, cell: int, start: int, stop: int) -> tuple[int, int]:
    tokens, (first, last) = rows.tokens, rows.tokens.cell_offsets[cell : cell + 2].tolist()

    def word(at: int) -> str:
        return tokens.vocabulary.words[tokens.ids[at]] if first <= at < last else ""

    is_capitalised = bool(tokens.shapes[start])
    while True:
        while start > first and marks[start - 1]:
            start -= 1
        if _CLOSERS.get(word(start - 1)) != word(stop):
            break
        start, stop = start - 1, stop + 1
    before, after = word(start - 1), word(stop)
    if after in _ENDS | _PAUSES and (
        not before
        or before in _ENDS
        or before in "([{“"
        or (is_capitalised and _opens_a_line(rows, cell, start - first))
    ):
        while word(stop) in _ENDS | _PAUSES:
            stop += 1
        return start, stop
    return start - (before in _PAUSES and (not after or after in _ENDS | _PAUSES or after in ")]")), stop


def _opens_a_line(rows: Rows, cell: int, place: int) -> bool:
    spans = rows.tokens.vocabulary.tokenizer.spans(text := rows.texts.cell(cell))
    return "\n" in text[spans[place - 1, 1] : spans[place, 0]]
