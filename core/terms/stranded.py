"""The punctuation that a deletion would leave with nothing to belong to."""

import numpy as np

from despur.core.arrays import Positions, TokenMask
from despur.core.corpus.rows import Rows
from despur.core.corpus.tokenizer import Kind

_ENDS = frozenset(".!?…。")
_PAUSES = frozenset(",;:、")
_STOPS = _ENDS | _PAUSES
# What closes each bracket, quotation mark and mark of emphasis.
_CLOSERS = dict(zip("([{“‘«「\"'*_", ")]}”’»」\"'*_", strict=True))


def with_stranded(rows: Rows, marks: TokenMask, starts: Positions, stops: Positions) -> TokenMask:
    """Return the marks, widened to the brackets that deleting them leaves empty and the stops that then end nothing.

    `starts` and `stops` are those of the runs of marked tokens.
    """
    tokens = rows.tokens
    marks = marks.copy()
    neighbours = np.clip([starts - 1, stops], 0, len(marks) - 1)
    is_beside_sign = (tokens.vocabulary.kinds[tokens.ids[neighbours]] == Kind.SIGN).any(axis=0)
    starts = starts[is_beside_sign]
    stops = stops[is_beside_sign]
    for cell, start, stop in zip(tokens.cells_of(starts).tolist(), starts.tolist(), stops.tolist(), strict=True):
        first, last = _widened(rows, marks, cell, start, stop)
        marks[first:last] = True
    return marks


def _widened(rows: Rows, marks: TokenMask, cell: int, start: int, stop: int) -> tuple[int, int]:
    """Return the start and the stop of one run, with the punctuation that it strands."""
    tokens = rows.tokens
    first, last = tokens.cell_offsets[cell : cell + 2].tolist()

    def word(position: int) -> str:
        return tokens.vocabulary.words[tokens.ids[position]] if first <= position < last else ""

    is_capitalised = bool(tokens.shapes[start])
    while True:
        while start > first and marks[start - 1]:
            start -= 1
        if _CLOSERS.get(word(start - 1)) != word(stop):
            break
        start -= 1
        stop += 1

    before = word(start - 1)
    after = word(stop)
    opens_a_sentence = not before or before in _ENDS or before in "([{“"
    if after in _STOPS and (opens_a_sentence or (is_capitalised and _opens_a_line(rows, cell, start - first))):
        while word(stop) in _STOPS:
            stop += 1
    elif before in _PAUSES and (not after or after in _STOPS or after in ")]"):
        start -= 1
    return start, stop


def _opens_a_line(rows: Rows, cell: int, place: int) -> bool:
    """Return whether a line break stands just before the token at that place in the cell."""
    text = rows.texts.cell(cell)
    spans = rows.tokens.vocabulary.tokenizer.spans(text)
    return "\n" in text[spans[place - 1, 1] : spans[place, 0]]
