"""Fenced and inline code, which no edit enters."""

import re

import numpy as np

from despur.core.arrays import RowNumbers, TokenMask
from despur.core.corpus.rows import Rows
from despur.core.corpus.tokenizer import Kind

from .spans import Spans

CODE_MARKS = "`|~~~"
"""A regular expression that every text with code matches."""
# Between letters a backtick is an apostrophe, and before a space it opens a quotation.
_CODE = re.compile(
    r"(?s:```.*?(?:```|\Z))|(?ms:^[ \t]*~~~\w*$.*?^[ \t]*~~~$)|(?<![\w`])(``?)[^`\s](?:[^\n]*?[^`])??\1(?!`)"
)


def code_spans(text: str) -> list[tuple[int, int]]:
    """Return the start and the end of each piece of code in a text, in characters."""
    return [match.span() for match in _CODE.finditer(text)] if "`" in text or "~~~" in text else []


def in_code(rows: Rows, row_numbers: RowNumbers) -> TokenMask:
    """Mark the tokens of code in those rows. Text is looked at only where a row has a backtick or a tilde."""
    tokens = rows.tokens
    vocabulary = tokens.vocabulary
    is_code = np.zeros(len(tokens.ids), bool)
    signs = np.flatnonzero(vocabulary.kinds == Kind.SIGN).tolist()
    fences = [word for word in signs if vocabulary.words[word][0] in "`~"]
    if not (fences and len(row_numbers)):
        return is_code
    cells = np.unique(tokens.cells_of(np.flatnonzero(np.isin(tokens.ids, fences))))
    cell_rows = cells // len(vocabulary.field_names)
    for cell in cells[np.isin(cell_rows, row_numbers)].tolist():
        text = rows.texts.cell(cell)
        if code := code_spans(text):
            token_starts = vocabulary.tokenizer.spans(text)[:, 0]
            offset = tokens.cell_offsets[cell]
            for start, stop in np.searchsorted(token_starts, code).tolist():
                is_code[offset + start : offset + stop] = True
    return is_code


def outside_code(rows: Rows, spans: Spans) -> Spans:
    """Return the spans that neither start nor end in code."""
    is_code = in_code(rows, spans.rows)
    return spans.take(~(is_code[spans.starts] | is_code[spans.stops - 1]))
