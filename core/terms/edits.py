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
    """An insertion, deletion or masking of some terms, given by their spellings."""

    action: Literal["insert", "delete", "mask"]
    terms: tuple[str, ...]
    shares: tuple[float, ...] = ()
    """For insert: the share of rows, drawn at random, that gets each term."""
    seed: int = 0
    tidy: bool = True
    """Whether it spares code, and takes along the punctuation that it strands. Those of earlier releases did not."""

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        """Read an edit as it is stored. One that lacks `tidy` is not tidy."""
        return cls(
            fields["action"], tuple(fields["terms"]), tuple(fields["shares"]), fields["seed"], fields.get("tidy", False)
        )

    def apply(self, rows: Rows, examples_from: Rows | None = None) -> Rows:
        """Return the edited rows. What is inserted is a term's commonest form in `examples_from`, or in the rows."""
        if self.action == "insert":
            return self._insert(rows, rows if examples_from is None else examples_from)
        term_filter = filter_of(rows, self.terms)
        replacement = MASK if self.action == "mask" else ""
        for term in term_filter.self_editing:
            rows = term.edited(rows, replacement, self.tidy)
        if self.action == "delete":
            return _delete(rows, term_filter.of_tokens, self.tidy)
        return _mask(rows, term_filter.of_tokens, self.tidy)

    def _insert(self, rows: Rows, source: Rows) -> Rows:
        """Put each term into its share of the rows, except where its random place falls inside code."""
        rng = np.random.default_rng(self.seed)
        targets_by_term = [rng.choice(len(rows), round(share * len(rows)), replace=False) for share in self.shares]
        choices = np.repeat(np.arange(len(targets_by_term)), [len(chosen) for chosen in targets_by_term])
        examples = [examples_of(source, term)[0] for term in self.terms]
        targets = np.concatenate(targets_by_term)
        splices = insertions(rows, examples, targets, choices, self.seed)
        is_code = np.append(in_code(rows, targets), False)
        is_inside_code = is_code[splices.starts] & is_code[splices.starts - 1]
        return splice(rows, splices.take(~is_inside_code))


def apply_edits(rows: Rows, edits: Iterable[Edit]) -> Rows:
    """Apply the edits in order. An insertion takes its example from the rows as they were before any edit."""
    original = rows
    for edit in edits:
        rows = edit.apply(rows, original)
    return rows


def insert(
    rows: Rows, examples: Sequence[Insertion], targets: Array, choices: Array, seed: int, reach: int | None = None
) -> Rows:
    """Put `examples[choices[i]]` at a random place in row `targets[i]`, among its first `reach` tokens.

    The places depend on the seed and the rows alone, so two sets of examples can be compared.
    """
    return splice(rows, insertions(rows, examples, targets, choices, seed, reach))


def spliced_copies(rows: Rows, probes: Sequence[Splices]) -> Rows:
    """Return one edited copy of the rows for each of the probes, end to end, so that they all take one pass."""
    copy_numbers = np.repeat(np.arange(len(probes)), [len(probe.cells) for probe in probes])
    cell_shift = copy_numbers * (len(rows.tokens.cell_offsets) - 1)
    token_shift = copy_numbers * len(rows.tokens.ids)
    choice_shift = offsets_of(np.array([len(probe.replacements) for probe in probes]))[copy_numbers]
    joined = Splices(
        cells=np.concatenate([probe.cells for probe in probes]) + cell_shift,
        starts=np.concatenate([probe.starts for probe in probes]) + token_shift,
        stops=np.concatenate([probe.stops for probe in probes]) + token_shift,
        choices=np.concatenate([probe.choices for probe in probes]) + choice_shift,
        replacements=[text for probe in probes for text in probe.replacements],
    )
    copies = rows.take(np.tile(np.arange(len(rows)), len(probes)))
    return splice(copies, joined)


def insertions(
    rows: Rows, examples: Sequence[Insertion], targets: Array, choices: Array, seed: int, reach: int | None = None
) -> Splices:
    """Return the splices that `insert` makes. An example's field and place are drawn at random unless it has them."""
    rng = np.random.default_rng([seed, 1])
    field_count = len(rows.tokens.vocabulary.field_names)
    offsets = rows.tokens.cell_offsets

    given_fields = np.array([-1 if example.field is None else example.field for example in examples])[choices]
    random_fields = rng.integers(field_count, size=len(targets))
    cells = targets * field_count + np.where(given_fields < 0, random_fields, given_fields)

    lengths = offsets[cells + 1] - offsets[cells]
    reachable = lengths if reach is None else np.minimum(lengths, reach)
    random_places = rng.integers(reachable + 1)
    given_places = np.array([-1 if example.place is None else example.place for example in examples])[choices]
    starts = offsets[cells] + np.where(given_places < 0, random_places, given_places * lengths).astype(np.int64)

    order = np.lexsort((starts, cells))
    texts: dict[str, int] = {}
    text_numbers = np.array([texts.setdefault(example.text, len(texts)) for example in examples])
    return Splices(cells[order], starts[order], starts[order], text_numbers[choices[order]], list(texts))


def replace_tokens(rows: Rows, positions: Array, replacement: str = "") -> Rows:
    """Replace the token at each position with a text, or by default delete it."""
    return splice(rows, Splices.over(rows.tokens, positions, positions + 1, replacement))


def _spans(rows: Rows, term_filter: Filter, spares_code: bool) -> Spans:
    spans = term_filter.spans(rows)
    return outside_code(rows, spans) if spares_code else spans


def _delete(rows: Rows, term_filter: Filter, tidy: bool) -> Rows:
    """Delete the terms until none is left, since closing a gap can bring the words of a phrase together."""
    while True:
        marks = _spans(rows, term_filter, tidy).covered
        if not marks.any():
            return rows
        if tidy:
            marks = with_stranded(rows, marks, *_runs(rows.tokens, marks))
        starts, stops = _runs(rows.tokens, marks)
        rows = splice(rows, Splices.over(rows.tokens, starts, stops, ""))


def _mask(rows: Rows, term_filter: Filter, tidy: bool) -> Rows:
    """Replace each occurrence with one mask token. Those that overlap share one."""
    spans = _spans(rows, term_filter, tidy)
    marks = spans.covered
    if not marks.any():
        return rows
    continues_a_span = replace(spans, starts=spans.starts + 1).covered
    starts, stops = _runs(rows.tokens, marks, breaks=~continues_a_span)
    return splice(rows, Splices.over(rows.tokens, starts, stops, MASK))


def _runs(tokens: Tokens, marks: Array, breaks: Array | None = None) -> tuple[Array, Array]:
    """Return the starts and stops of runs of marked tokens. A run also ends before a break, and with its cell."""
    is_cut_before = ~marks | ~np.roll(marks, 1)
    if breaks is not None:
        is_cut_before |= breaks
    is_cut_before = np.append(is_cut_before, True)
    is_cut_before[tokens.cell_offsets] = True
    return np.flatnonzero(marks & is_cut_before[:-1]), np.flatnonzero(marks & is_cut_before[1:]) + 1
