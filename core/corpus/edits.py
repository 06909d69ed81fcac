"""The one storable edit: insert, delete or mask terms. It applies to ids and to text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from ..arrays import Array
from .matching import Example, covered, example_of, find, is_capitals, speller_of
from .rows import Rows
from .splices import Splices, splice
from .texts import Texts
from .tokenizer import Shape
from .tokens import Tokens

MASK = "xxmask"
"""One token under every tokenizer, and a word in no language."""


@dataclass(frozen=True)
class Edit:
    action: Literal["insert", "delete", "mask"]
    terms: tuple[str, ...]
    shares: tuple[float, ...] = ()
    """For insert: the share of rows, drawn at random, that gets each term."""
    seed: int = 0

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return cls(fields["action"], tuple(fields["terms"]), tuple(fields["shares"]), fields["seed"])

    def apply(self, rows: Rows, examples_from: Tokens | None = None) -> Rows:
        if self.action == "insert":
            return self._insert(rows, examples_from or rows.tokens)
        speller = speller_of(rows.tokens.vocabulary)
        capitals = [term for term in self.terms if is_capitals(speller.parse(term))]
        others = [term for term in self.terms if term not in capitals]
        # Capitals are a way of writing words. Taking them out leaves the words.
        if capitals:
            rows = _lower(rows, covered(rows.tokens, capitals))
        return _delete(rows, others) if self.action == "delete" else _mask(rows, others)

    def _insert(self, rows: Rows, source: Tokens) -> Rows:
        rng = np.random.default_rng(self.seed)
        targets = [rng.choice(len(rows), round(share * len(rows)), replace=False) for share in self.shares]
        choices = np.repeat(np.arange(len(targets)), [len(chosen) for chosen in targets])
        return insert(
            rows, [example_of(source, term) for term in self.terms], np.concatenate(targets), choices, self.seed
        )


def apply_edits(rows: Rows, edits: Iterable[Edit]) -> Rows:
    original = rows.tokens
    for edit in edits:
        rows = edit.apply(rows, original)
    return rows


def insert(
    rows: Rows, examples: Sequence[Example], targets: Array, choices: Array, seed: int, reach: int | None = None
) -> Rows:
    """Puts examples[choices[i]] at a random place in row targets[i], among its first `reach` tokens.

    The places depend on the seed and the rows alone, so two sets of examples can be compared.
    """
    rng = np.random.default_rng([seed, 1])
    fields, offsets = len(rows.tokens.vocabulary.field_names), rows.tokens.cell_offsets
    wanted = np.array([-1 if example.field is None else example.field for example in examples])[choices]
    cells = targets * fields + np.where(wanted < 0, rng.integers(fields, size=len(targets)), wanted)
    lengths = offsets[cells + 1] - offsets[cells]
    anywhere = rng.integers((lengths if reach is None else np.minimum(lengths, reach)) + 1)
    places = np.array([-1 if example.place is None else example.place for example in examples])[choices]
    starts = offsets[cells] + np.where(places < 0, anywhere, places * lengths).astype(np.int64)
    order = np.lexsort((starts, cells))
    texts = [example.text for example in examples]
    return splice(rows, Splices(cells[order], starts[order], starts[order], choices[order], texts))


def replace_tokens(rows: Rows, positions: Array, replacement: str = "") -> Rows:
    return splice(rows, Splices.over(rows.tokens, positions, positions + 1, replacement))


def _delete(rows: Rows, terms: Sequence[str]) -> Rows:
    # Closing the gap can bring the words of a phrase together, so look again until nothing is left.
    while (marks := covered(rows.tokens, terms)).any():
        rows = splice(rows, Splices.over(rows.tokens, *_runs(rows.tokens, marks, marks & False), ""))
    return rows


def _mask(rows: Rows, terms: Sequence[str]) -> Rows:
    marks, inner = np.zeros((2, len(rows.tokens.ids)), bool)
    for term in terms:
        matches = find(rows.tokens, term)
        marks[matches.positions] = True
        for step in range(1, matches.length):
            inner[matches.starts + step] = True
    return splice(rows, Splices.over(rows.tokens, *_runs(rows.tokens, marks, ~inner), MASK)) if marks.any() else rows


def _runs(tokens: Tokens, marks: Array, breaks: Array) -> tuple[Array, Array]:
    """The starts and stops of runs of marked tokens. A run also ends before a break, and with its cell."""
    cut = np.append(breaks | ~marks | ~np.roll(marks, 1), True)
    cut[tokens.cell_offsets] = True
    return np.flatnonzero(marks & cut[:-1]), np.flatnonzero(marks & cut[1:]) + 1


def _lower(rows: Rows, marks: Array) -> Rows:
    tokens = rows.tokens

    def make_texts() -> Texts:
        cells = np.unique(np.searchsorted(tokens.cell_offsets, np.flatnonzero(marks), side="right") - 1)
        return rows.texts.replaced({cell: lowered(cell) for cell in cells.tolist()})

    def lowered(cell: int) -> str:
        text = rows.texts.cell(cell)
        spans = tokens.vocabulary.tokenizer.spans(text)
        for start, stop in spans[marks[tokens.cell_offsets[cell] : tokens.cell_offsets[cell + 1]]][::-1].tolist():
            text = text[:start] + text[start:stop].lower() + text[stop:]
        return text

    shapes = np.where(marks & (tokens.shapes == Shape.CAPITALS), 0, tokens.shapes).astype(np.uint8)
    return Rows(replace(tokens, shapes=shapes), make_texts, rows.origins)
