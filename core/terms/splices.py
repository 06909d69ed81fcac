"""Replaces runs of tokens, in ids and in text alike. Every edit is made of these."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from despur.core.arrays import Array, offsets_of, ranges
from despur.core.corpus.rows import Rows
from despur.core.corpus.texts import Texts
from despur.core.corpus.tokenizer import Kind
from despur.core.corpus.tokens import Tokens, tokenize
from despur.core.corpus.vocabulary import Vocabulary

from .spelling import is_unspaced

Change = tuple[int, int, str]
"""From which character to which, and what to put there."""
# After a rewrite, a token's origin is looked for among this many of the old tokens ahead.
_LOOKAHEAD = 40
BLANK = "<blank>"
"""A token that keeps its place but has a zero vector and no text. No tokenizer makes it."""


@dataclass(frozen=True)
class Splices:
    """In each cell, the tokens from start to stop give way to one of the replacements. In order, and disjoint."""

    cells: Array
    starts: Array
    """Positions among all tokens. A splice whose stop equals its start is an insertion."""
    stops: Array
    choices: Array
    """Each splice's place in `replacements`."""
    replacements: Sequence[str]

    @classmethod
    def over(cls, tokens: Tokens, starts: Array, stops: Array, replacement: str) -> Self:
        """Return the splices that put one replacement in the place of each run of tokens."""
        return cls(tokens.cells_of(starts), starts, stops, np.zeros(len(starts), np.int64), [replacement])

    def take(self, kept: Array) -> "Splices":
        """Return some of the splices, by their numbers or by a mask."""
        return Splices(self.cells[kept], self.starts[kept], self.stops[kept], self.choices[kept], self.replacements)


def splice(rows: Rows, splices: Splices) -> Rows:
    """Return the rows with the splices made. Their ids change at once, and their text only if it is asked for."""
    tokens, origins = _splice_tokens(rows.tokens, splices)
    return Rows(tokens, lambda: _splice_texts(rows, splices, tokens), _traced(rows, origins), rows.column, rows.pairs)


def _traced(rows: Rows, positions: Array) -> Array:
    """Trace positions in the rows back to those before any edit. -1 stays -1."""
    return positions if rows.origins is None else np.append(rows.origins, -1)[positions]


def _splice_tokens(tokens: Tokens, splices: Splices) -> tuple[Tokens, Array]:
    """Return the spliced tokens, and the old position of each, or -1."""
    field_count = len(tokens.vocabulary.field_names)
    replacements = _tokenize_replacements(splices.replacements, tokens.vocabulary)
    chosen = splices.choices * field_count + splices.cells % field_count
    added = replacements.lengths[chosen]
    removed = splices.stops - splices.starts

    # The result alternates between kept runs and replacements, drawn from the old tokens followed by the new.
    starts, lengths = np.empty((2, 2 * len(chosen) + 1), np.int64)
    starts[::2] = np.append(0, splices.stops)
    lengths[::2] = np.append(splices.starts, len(tokens.ids)) - starts[::2]
    starts[1::2] = len(tokens.ids) + replacements.offsets[chosen]
    lengths[1::2] = added
    sources = ranges(starts, lengths)
    ids = np.append(tokens.ids, replacements.ids)[sources]
    shapes = np.append(tokens.shapes, replacements.shapes)[sources]
    growth = np.bincount(splices.cells // field_count, added - removed, len(tokens)).astype(np.int64)

    # The first token of a replacement takes the origin of the first token that it replaces.
    origins = np.where(sources < len(tokens.ids), sources, -1)
    replacement_starts = offsets_of(lengths)[1:-1:2]
    stands_in = (added > 0) & (removed > 0)
    origins[replacement_starts[stands_in]] = splices.starts[stands_in]
    return Tokens(ids, shapes, offsets_of(tokens.lengths + growth), replacements.vocabulary), origins


def _tokenize_replacements(replacements: Sequence[str], vocabulary: Vocabulary) -> Tokens:
    """Return one row for each replacement and field, in a vocabulary that extends the given one."""
    field_count = len(vocabulary.field_names)
    # Any one word holds the place of a blank.
    texts = Texts.of("x" if text == BLANK else text for text in replacements for _ in range(field_count))
    tokens = tokenize(texts, replace(vocabulary.tokenizer, drop_header=False))
    token_rows = tokens.rows_of(np.arange(len(tokens.ids)))
    entries: list[tuple[str, int, int]] = []
    for word_id, row in zip(tokens.ids.tolist(), token_rows.tolist(), strict=True):
        choice, field = divmod(row, field_count)
        if replacements[choice] == BLANK:
            entries.append((BLANK, Kind.HIDDEN, field))
        else:
            entries.append((tokens.vocabulary.words[word_id], int(tokens.vocabulary.kinds[word_id]), field))
    extended = vocabulary.including(entries)
    ids = np.array([extended.find(word, field) for word, _, field in entries], np.int32)
    return Tokens(ids, tokens.shapes, tokens.offsets, extended)


def _splice_texts(rows: Rows, splices: Splices, result: Tokens) -> Texts:
    """Return the text of the spliced rows. Spacing is kept tidy, except where that would run two tokens into one."""
    cells = np.unique(splices.cells).tolist()
    texts = {cell: rows.texts.cell(cell) for cell in cells}
    spans = dict(zip(cells, rows.tokens.vocabulary.tokenizer.spans_by_cell(list(texts.values())), strict=True))
    replacements = [replacement.replace(BLANK, "") for replacement in splices.replacements]

    changes: dict[int, list[Change]] = {cell: [] for cell in cells}
    cell_starts = rows.tokens.cell_offsets[splices.cells]
    in_cells = [splices.cells, splices.starts - cell_starts, splices.stops - cell_starts, splices.choices]
    for cell, start, stop, choice in np.column_stack(in_cells).tolist():
        first, last = _characters(spans[cell], start, stop, len(texts[cell]))
        changes[cell].append((first, last, replacements[choice]))

    tidy_texts = [_rewrite_tidily(texts[cell], changes[cell]) for cell in cells]
    edited = {}
    for cell, tidy_text, reads_back in zip(cells, tidy_texts, _read_back(tidy_texts, cells, result), strict=True):
        if reads_back:
            edited[cell] = tidy_text
        else:
            edited[cell] = _rewrite_with_spaces(texts[cell], changes[cell], spans[cell].tolist())
    return rows.texts.replaced(edited)


def _read_back(texts: Sequence[str], cells: Sequence[int], wanted: Tokens) -> Iterator[bool]:
    """Yield whether each text, tokenised afresh, has just the wanted tokens of its cell."""
    tokens = tokenize(Texts.of(texts), wanted.vocabulary.tokenizer)
    words = [tokens.vocabulary.words[word] for word in tokens.ids.tolist()]
    bounds = tokens.offsets.tolist()
    spellings = wanted.vocabulary.words
    for cell, start, stop in zip(cells, bounds, bounds[1:], strict=False):
        wanted_ids = wanted.ids[wanted.cell_offsets[cell] : wanted.cell_offsets[cell + 1]].tolist()
        yield words[start:stop] == [spellings[word] for word in wanted_ids if spellings[word] != BLANK]


def _characters(spans: Array, start: int, stop: int, text_length: int) -> tuple[int, int]:
    """Return the range of characters of a run of tokens. For an empty run, it is the place of an insertion."""
    if stop > start:
        return int(spans[start, 0]), int(spans[stop - 1, 1])
    if start < len(spans):
        place = int(spans[start, 0])
    elif len(spans):
        place = int(spans[-1, 1])
    else:
        place = text_length
    return place, place


def _rewrite_with_spaces(text: str, changes: list[Change], spans: list[list[int]]) -> str:
    """Make the changes with a space on each side, so that no tokens run together."""
    for start, stop, replacement in reversed(changes):
        after = text[stop:]
        # An @ inside an e-mail address must not become a mention when it is parted from the word before it.
        if after.startswith("@") and after[1:2].strip() and [stop, stop + 1] in spans:
            after = f"@ {after[1:]}"
        text = f"{text[:start]} {replacement} {after}"
    return text


def _rewrite_tidily(text: str, changes: list[Change]) -> str:
    """Make the changes with the spacing that a person would use."""
    for start, stop, replacement in reversed(changes):
        before, after = text[:start], text[stop:]
        if start == stop:
            text = before + _gap(before[-1:], replacement[:1]) + replacement + _gap(after[:1], replacement[-1:]) + after
        elif replacement:
            text = before + replacement + after
        else:
            text = _closed_up(before, after)
    return text


def _closed_up(before: str, after: str) -> str:
    """Join the text on either side of a deletion, without the space or the empty line that it would leave."""
    trimmed_before = before.rstrip(" \t")
    opens_a_line = not trimmed_before or trimmed_before.endswith("\n")
    if not opens_a_line:
        if before[-1] in "([{“":
            return before + after.removeprefix(" ")
        return before.removesuffix(" ") + after

    rest = after.lstrip(" \t")
    if not rest:
        return trimmed_before.rstrip("\r\n")
    if rest[0] not in "\r\n":
        return before + rest
    # The deletion was a whole line.
    opens_a_paragraph = not trimmed_before or trimmed_before.replace("\r", "").endswith("\n\n")
    return trimmed_before + (rest.lstrip("\r\n") if opens_a_paragraph else re.sub(r"\A\r?\n", "", rest))


def _gap(neighbour: str, edge: str) -> str:
    """Return the space, if one is needed, between the character at an insertion's edge and its neighbour."""
    return " " if neighbour.strip() and not all(map(is_unspaced, neighbour + edge)) else ""


def rewritten(rows: Rows, cells: dict[int, str]) -> Rows:
    """Return the rows with new text in some cells, tokenised afresh."""
    if not cells:
        return rows
    texts = rows.texts.replaced(cells)
    old = rows.tokens
    new = tokenize(texts, old.vocabulary.tokenizer)
    origins = ranges(old.cell_offsets[:-1], np.diff(new.cell_offsets))
    old_ids = old.translated(old.vocabulary.numbered_as(new.vocabulary.index))
    for cell in cells:
        first, last = old.cell_offsets[cell : cell + 2].tolist()
        new_cell = slice(*new.cell_offsets[cell : cell + 2])
        origins[new_cell] = _aligned(old_ids[first:last].tolist(), new.ids[new_cell].tolist(), first)
    return Rows(new, lambda: texts, _traced(rows, origins), rows.column, rows.pairs)


def _aligned(old_ids: list[int], new_ids: list[int], offset: int) -> list[int]:
    """Return each new token's origin: `offset` plus the place of the next old one with its id, or else -1."""
    origins = []
    passed = 0
    for word in new_ids:
        ahead = old_ids[passed : passed + _LOOKAHEAD]
        if word in ahead:
            place = passed + ahead.index(word)
            origins.append(offset + place)
            passed = place + 1
        else:
            origins.append(-1)
    return origins
