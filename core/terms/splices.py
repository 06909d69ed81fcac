"""Replaces runs of tokens, in ids and in text alike. Every edit is made of these."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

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
_LOOKAHEAD = 40
BLANK = "<blank>"
"""A token that keeps its place but has a zero vector and no text. No tokenizer makes it."""


@dataclass(frozen=True)
class Splices:
    """In each cell, the tokens from start to stop give way to one of the replacements. In order, and disjoint."""

    cells: Array
    starts: Array
    stops: Array
    choices: Array
    replacements: Sequence[str]

    @classmethod
    def over(cls, tokens: Tokens, starts: Array, stops: Array, replacement: str) -> "Splices":
        cells = np.searchsorted(tokens.cell_offsets, starts, side="right") - 1
        return cls(cells, starts, stops, np.zeros(len(starts), np.int64), [replacement])

    def take(self, kept: Array) -> "Splices":
        return Splices(self.cells[kept], self.starts[kept], self.stops[kept], self.choices[kept], self.replacements)


def splice(rows: Rows, splices: Splices) -> Rows:
    tokens, origins = _splice_tokens(rows.tokens, splices)
    if rows.origins is not None:
        origins = np.append(rows.origins, -1)[origins]
    return Rows(tokens, lambda: _splice_texts(rows, splices, tokens), origins, rows.column, rows.pairs)


def _splice_tokens(tokens: Tokens, splices: Splices) -> tuple[Tokens, Array]:
    fields = len(tokens.vocabulary.field_names)
    new = _tokenize_replacements(splices.replacements, tokens.vocabulary)
    chosen = splices.choices * fields + splices.cells % fields
    added, removed = new.lengths[chosen], splices.stops - splices.starts
    # The result alternates between kept runs and replacements, drawn from the old tokens followed by the new.
    starts, lengths = np.empty((2, 2 * len(chosen) + 1), np.int64)
    starts[::2] = np.append(0, splices.stops)
    lengths[::2] = np.append(splices.starts, len(tokens.ids)) - starts[::2]
    starts[1::2], lengths[1::2] = len(tokens.ids) + new.offsets[chosen], added
    sources = ranges(starts, lengths)
    growth = np.bincount(splices.cells // fields, added - removed, len(tokens)).astype(np.int64)
    ids, shapes = np.append(tokens.ids, new.ids)[sources], np.append(tokens.shapes, new.shapes)[sources]
    origins = np.where(sources < len(tokens.ids), sources, -1)
    stands_in = (added > 0) & (removed > 0)
    origins[offsets_of(lengths)[1:-1:2][stands_in]] = splices.starts[stands_in]
    return Tokens(ids, shapes, offsets_of(tokens.lengths + growth), new.vocabulary), origins


def _tokenize_replacements(replacements: Sequence[str], vocabulary: Vocabulary) -> Tokens:
    """One row for each replacement and field, in a vocabulary that extends the given one."""
    fields = len(vocabulary.field_names)
    texts = Texts.of("x" if text == BLANK else text for text in replacements for _ in range(fields))
    own = tokenize(texts, replace(vocabulary.tokenizer, drop_header=False))
    entries = [
        (BLANK, Kind.HIDDEN, row % fields)
        if replacements[row // fields] == BLANK
        else (own.vocabulary.words[word], int(own.vocabulary.kinds[word]), row % fields)
        for word, row in zip(own.ids.tolist(), own.rows_of(np.arange(len(own.ids))).tolist(), strict=True)
    ]
    longer = vocabulary.including(entries)
    ids = np.array([longer.find(word, field) for word, _, field in entries], np.int32)
    return Tokens(ids, own.shapes, own.offsets, longer)


def _splice_texts(rows: Rows, splices: Splices, result: Tokens) -> Texts:
    """Spacing is kept tidy, except where that would run two tokens into one."""
    tokenizer, cells = rows.tokens.vocabulary.tokenizer, np.unique(splices.cells).tolist()
    texts = list(map(rows.texts.cell, cells))
    spans, changes = (
        dict(zip(cells, tokenizer.spans_by_cell(texts), strict=True)),
        {cell: list[Change]() for cell in cells},
    )
    firsts, replacements = (
        rows.tokens.cell_offsets[splices.cells],
        [replacement.replace(BLANK, "") for replacement in splices.replacements],
    )
    sizes = dict(zip(cells, map(len, texts), strict=True))
    for cell, start, stop, choice in np.column_stack(
        [splices.cells, splices.starts - firsts, splices.stops - firsts, splices.choices]
    ).tolist():
        changes[cell].append((*_characters(spans[cell], start, stop, sizes[cell]), replacements[choice]))
    tidy = [_rewrite_tidily(text, changes[cell]) for cell, text in zip(cells, texts, strict=True)]
    edited = {
        cell: new if holds else _rewrite_with_spaces(text, changes[cell], spans[cell].tolist())
        for cell, text, new, holds in zip(cells, texts, tidy, _read_back(tidy, cells, result), strict=True)
    }
    return rows.texts.replaced(edited)


def _read_back(texts: Sequence[str], cells: Sequence[int], wanted: Tokens) -> Iterator[bool]:
    """Whether each text has just the tokens of its cell."""
    found, words = tokenize(Texts.of(texts), wanted.vocabulary.tokenizer), wanted.vocabulary.words
    spelled, bounds = [found.vocabulary.words[word] for word in found.ids.tolist()], found.offsets.tolist()
    for cell, start, stop in zip(cells, bounds, bounds[1:], strict=False):
        ids = wanted.ids[wanted.cell_offsets[cell] : wanted.cell_offsets[cell + 1]].tolist()
        yield spelled[start:stop] == [words[word] for word in ids if words[word] != BLANK]


def _characters(spans: Array, start: int, stop: int, size: int) -> tuple[int, int]:
    if stop > start:
        return int(spans[start, 0]), int(spans[stop - 1, 1])
    place = int(spans[start, 0] if start < len(spans) else spans[-1, 1] if len(spans) else size)
    return place, place


def _rewrite_with_spaces(text: str, changes: list[Change], spans: list[list[int]]) -> str:
    for start, stop, replacement in reversed(changes):
        after = text[stop:]
        # An @ inside an e-mail address must not become a mention when it is parted from the word before it.
        if after.startswith("@") and after[1:2].strip() and [stop, stop + 1] in spans:
            after = f"@ {after[1:]}"
        text = f"{text[:start]} {replacement} {after}"
    return text


def _rewrite_tidily(text: str, changes: list[Change]) -> str:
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
    """Without the space, or the empty line, that a deletion between them would leave."""
    if not before.rstrip(" \t") or before.rstrip(" \t").endswith("\n"):
        rest = after.lstrip(" \t")
        if rest[:1] not in "\r\n":
            return before + rest
        before = before.rstrip(" \t")
        is_paragraph = not before or before.replace("\r", "").endswith("\n\n")
        return (
            before + (rest.lstrip("\r\n") if is_paragraph else re.sub(r"\A\r?\n", "", rest))
            if rest
            else before.rstrip("\r\n")
        )
    return before + after.removeprefix(" ") if before[-1] in "([{“" else before.removesuffix(" ") + after


def _gap(neighbour: str, edge: str) -> str:
    return " " if neighbour.strip() and not all(map(is_unspaced, neighbour + edge)) else ""


def rewritten(rows: Rows, cells: dict[int, str]) -> Rows:
    """With new text in some cells, tokenised afresh. A token's origin is the next old one that is spelled as it is."""
    if not cells:
        return rows
    old, texts = rows.tokens, rows.texts.replaced(cells)
    new = tokenize(texts, old.vocabulary.tokenizer)
    origins = ranges(old.cell_offsets[:-1], np.diff(new.cell_offsets))
    before = old.translated(old.vocabulary.numbered_as(new.vocabulary.index))
    for cell in cells:
        first, last = old.cell_offsets[cell : cell + 2].tolist()
        words, at, own = before[first:last].tolist(), 0, slice(*new.cell_offsets[cell : cell + 2])
        found = []
        for word in new.ids[own].tolist():
            ahead = words[at : at + _LOOKAHEAD]
            at += ahead.index(word) + 1 if word in ahead else 0
            found.append(first + at - 1 if word in ahead else -1)
        origins[own] = found
    return Rows(
        new,
        lambda: texts,
        origins if rows.origins is None else np.append(rows.origins, -1)[origins],
        rows.column,
        rows.pairs,
    )
