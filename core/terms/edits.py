"""The one storable edit: insert, delete or mask terms. It applies to ids and to text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from despur.core.arrays import Array, offsets_of
from despur.core.corpus.rows import Rows
from despur.core.corpus.tokens import Tokens

from .code import in_code, outside_code
from .filter import Filter, examples_of, filter_of
from .spans import Insertion, Spans
from .splices import Splices, splice
from .stranded import with_stranded

MASK = "xxmask"
"""One token under every tokenizer, and a word in no language."""


@dataclass(frozen=True)
class Edit:
    action: Literal["insert", "delete", "mask"]
    terms: tuple[str, ...]
    shares: tuple[float, ...] = ()
    """For insert: the share of rows, drawn at random, that gets each term."""
    seed: int = 0
    tidy: bool = True
    """Whether it spares code, and takes along the punctuation that it strands. Those of earlier releases did not."""

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return cls(
            fields["action"], tuple(fields["terms"]), tuple(fields["shares"]), fields["seed"], fields.get("tidy", False)
        )

    def apply(self, rows: Rows, examples_from: Rows | None = None) -> Rows:
        if self.action == "insert":
            return self._insert(rows, rows if examples_from is None else examples_from)
        features = filter_of(rows, self.terms)
        for feature in features.self_editing:
            rows = feature.edited(rows, MASK * (self.action == "mask"), self.tidy)
        return (_delete if self.action == "delete" else _mask)(rows, features.of_tokens, self.tidy)

    def _insert(self, rows: Rows, source: Rows) -> Rows:
        rng = np.random.default_rng(self.seed)
        targets = [rng.choice(len(rows), round(share * len(rows)), replace=False) for share in self.shares]
        choices = np.repeat(np.arange(len(targets)), [len(chosen) for chosen in targets])
        examples = [examples_of(source, term)[0] for term in self.terms]
        splices = insertions(rows, examples, chosen := np.concatenate(targets), choices, self.seed)
        code = np.append(in_code(rows, chosen), False)
        return splice(rows, splices.take(~(code[splices.starts] & code[splices.starts - 1])))


def apply_edits(rows: Rows, edits: Iterable[Edit]) -> Rows:
    original = rows
    for edit in edits:
        rows = edit.apply(rows, original)
    return rows


def insert(
    rows: Rows, examples: Sequence[Insertion], targets: Array, choices: Array, seed: int, reach: int | None = None
) -> Rows:
    """Puts examples[choices[i]] at a random place in row targets[i], among its first `reach` tokens.

    The places depend on the seed and the rows alone, so two sets of examples can be compared.
    """
    return splice(rows, insertions(rows, examples, targets, choices, seed, reach))


def spliced_copies(rows: Rows, each: Sequence[Splices]) -> Rows:
    """One copy of the rows for each of the splices, so that many probes take one pass."""
    copies = np.repeat(np.arange(len(each)), [len(own.cells) for own in each])
    cells, starts, stops, choices = (
        np.concatenate([getattr(own, name) for own in each]) for name in ("cells", "starts", "stops", "choices")
    )
    shift, firsts = copies * len(rows.tokens.ids), offsets_of(np.array([len(own.replacements) for own in each]))
    cells += copies * (len(rows.tokens.cell_offsets) - 1)
    texts = [text for own in each for text in own.replacements]
    joined = Splices(cells, starts + shift, stops + shift, choices + firsts[copies], texts)
    return splice(rows.take(np.tile(np.arange(len(rows)), len(each))), joined)


def insertions(
    rows: Rows, examples: Sequence[Insertion], targets: Array, choices: Array, seed: int, reach: int | None = None
) -> Splices:
    rng = np.random.default_rng([seed, 1])
    fields, offsets = len(rows.tokens.vocabulary.field_names), rows.tokens.cell_offsets
    wanted = np.array([-1 if example.field is None else example.field for example in examples])[choices]
    cells = targets * fields + np.where(wanted < 0, rng.integers(fields, size=len(targets)), wanted)
    lengths = offsets[cells + 1] - offsets[cells]
    anywhere = rng.integers((lengths if reach is None else np.minimum(lengths, reach)) + 1)
    places = np.array([-1 if example.place is None else example.place for example in examples])[choices]
    starts = offsets[cells] + np.where(places < 0, anywhere, places * lengths).astype(np.int64)
    order = np.lexsort((starts, cells))
    numbers: dict[str, int] = {}
    texts = np.array([numbers.setdefault(example.text, len(numbers)) for example in examples])
    return Splices(cells[order], starts[order], starts[order], texts[choices[order]], list(numbers))


def replace_tokens(rows: Rows, positions: Array, replacement: str = "") -> Rows:
    return splice(rows, Splices.over(rows.tokens, positions, positions + 1, replacement))


def _spans(rows: Rows, features: Filter, spares_code: bool) -> Spans:
    spans = features.spans(rows)
    return outside_code(rows, spans) if spares_code else spans


def _delete(rows: Rows, features: Filter, tidy: bool) -> Rows:
    # Closing the gap can bring the words of a phrase together, so look again until nothing is left.
    while (marks := _spans(rows, features, tidy).covered).any():
        marks = with_stranded(rows, marks, *_runs(rows.tokens, marks, marks & False)) if tidy else marks
        rows = splice(rows, Splices.over(rows.tokens, *_runs(rows.tokens, marks, marks & False), ""))
    return rows


def _mask(rows: Rows, features: Filter, tidy: bool) -> Rows:
    spans = _spans(rows, features, tidy)
    marks, inner = spans.covered, replace(spans, starts=spans.starts + 1).covered
    return splice(rows, Splices.over(rows.tokens, *_runs(rows.tokens, marks, ~inner), MASK)) if marks.any() else rows


def _runs(tokens: Tokens, marks: Array, breaks: Array) -> tuple[Array, Array]:
    """The starts and stops of runs of marked tokens. A run also ends before a break, and with its cell."""
    cut = np.append(breaks | ~marks | ~np.roll(marks, 1), True)
    cut[tokens.cell_offsets] = True
    return np.flatnonzero(marks & cut[:-1]), np.flatnonzero(marks & cut[1:]) + 1
