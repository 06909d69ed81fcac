"""Fenced and inline code, which no edit enters."""

import re
from dataclasses import replace

import numpy as np

from despur.core.arrays import RowNumbers, TokenMask
from despur.core.corpus.rows import Rows
from despur.core.corpus.tokenizer import Kind

from .spans import Spans

CODE_MARKS = "`|~~~"
# Between letters a backtick is an apostrophe, and before a space it opens a quotation.
_CODE = re.compile(
    r"(?s:```.*?(?:```|\Z))|(?ms:^[ \t]*~~~\w*$.*?^[ \t]*~~~$)|(?<![\w`])(``?)[^`\s](?:[^\n]*?[^`])??\1(?!`)"
)


def code_spans(text: str) -> list[tuple[int, int]]:
    return [match.span() for match in _CODE.finditer(text)] if "`" in text or "~~~" in text else []


def in_code(rows: Rows, among: RowNumbers) -> TokenMask:
    """Marks the tokens of code in those rows. Text is looked at only where a row has a backtick or a tilde."""
    tokens, marks = rows.tokens, np.zeros(len(rows.tokens.ids), bool)
    vocabulary, fields = tokens.vocabulary, len(tokens.vocabulary.field_names)
    signs = [
        word for word in np.flatnonzero(vocabulary.kinds == Kind.SIGN).tolist() if vocabulary.words[word][0] in "`~"
    ]
    if not (signs and len(among)):
        return marks
    cells = np.unique(np.searchsorted(tokens.cell_offsets, np.flatnonzero(np.isin(tokens.ids, signs)), "right") - 1)
    for cell in cells[np.isin(cells // fields, among)].tolist():
        if found := code_spans(text := rows.texts.cell(cell)):
            starts = vocabulary.tokenizer.spans(text)[:, 0]
            for first, last in np.searchsorted(starts, found).tolist():
                marks[tokens.cell_offsets[cell] + first : tokens.cell_offsets[cell] + last] = True
    return marks


def outside_code(rows: Rows, spans: Spans) -> Spans:
    code = in_code(rows, spans.rows)
    kept = ~(code[spans.starts] | code[spans.stops - 1])
    return replace(spans, starts=spans.starts[kept], stops=spans.stops[kept])
