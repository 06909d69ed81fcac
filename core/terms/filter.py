"""Several terms, found together."""

from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np

from despur.core.arrays import Array, Positions, RowMask, RowNumbers, TokenMask, offsets_of
from despur.core.corpus.rows import Rows

from .parser import parse, term_of
from .spans import Insertion, Spans
from .spelling import Speller
from .term import SelfEditingTerm, SpanTerm, Term


class Filter:
    """Some terms, with one finder for all those of each kind."""

    def __init__(self, terms: Sequence[Term]) -> None:
        self.terms = tuple(terms)
        self.self_editing = [term for term in terms if isinstance(term, SelfEditingTerm)]
        self.without_spans = [term for term in terms if not isinstance(term, SpanTerm)]
        numbers_by_kind: dict[type[SpanTerm], list[int]] = {}
        for number, term in enumerate(terms):
            if isinstance(term, SpanTerm):
                numbers_by_kind.setdefault(type(term), []).append(number)
        self._finders = [
            (np.array(numbers), kind.finder([terms[number] for number in numbers]))
            for kind, numbers in numbers_by_kind.items()
        ]

    @cached_property
    def of_tokens(self) -> "Filter":
        """The filter without its self-editing terms."""
        if not self.self_editing:
            return self
        return Filter([term for term in self.terms if not isinstance(term, SelfEditingTerm)])

    def spans(self, rows: Rows) -> Spans:
        """Return the occurrences of all the terms together."""
        _, starts, stops = self._find(rows)
        order = np.argsort(starts, kind="stable")
        return Spans(rows.tokens, starts[order], stops[order])

    def spans_of_each(self, rows: Rows) -> list[Spans]:
        """Return the occurrences of each term. A trait of whole rows has none."""
        term_numbers, starts, stops = self._find(rows)
        order = np.lexsort((starts, term_numbers))
        starts = starts[order]
        stops = stops[order]
        bounds = offsets_of(np.bincount(term_numbers, minlength=len(self.terms)))
        return [Spans(rows.tokens, starts[first:last], stops[first:last]) for first, last in pairwise(bounds.tolist())]

    def rows_of_each(self, rows: Rows) -> list[RowNumbers]:
        """Return the rows that hold each term."""
        token_spans = iter(self.of_tokens.spans_of_each(rows))
        rows_by_term = []
        for term in self.terms:
            if isinstance(term, SelfEditingTerm):
                rows_by_term.append(term.rows(rows))
                continue
            spans = next(token_spans)
            rows_by_term.append(spans.rows if isinstance(term, SpanTerm) else term.rows(rows))
        return rows_by_term

    def occurrences(self, rows: Rows) -> Array:
        """Return how often each row holds any of the terms. Those that start at one token count once."""
        _, starts, _ = self._find(rows)
        span_rows = rows.tokens.rows_of(np.unique(starts))
        trait_rows = [term.rows(rows) for term in self.without_spans]
        return np.bincount(np.concatenate([span_rows, *trait_rows]), minlength=len(rows))

    def holds(self, rows: Rows) -> RowMask:
        """Return whether each row holds any of the terms."""
        return self.occurrences(rows) > 0

    def covered(self, rows: Rows) -> TokenMask:
        """Return whether each token is part of an occurrence of any of the terms."""
        _, starts, stops = self._find(rows)
        return Spans(rows.tokens, starts, stops).covered

    def _find(self, rows: Rows) -> tuple[Array, Positions, Positions]:
        """Return the term, the start and the stop of every occurrence, in no particular order."""
        empty = np.empty(0, np.int64)
        occurrences = [(empty, empty, empty)]
        for numbers, finder in self._finders:
            numbers_in_kind, starts, stops = finder(rows)
            occurrences.append((numbers[numbers_in_kind], starts, stops))
        term_numbers, starts, stops = map(np.concatenate, zip(*occurrences, strict=True))
        return term_numbers, starts, stops


def filter_of(rows: Rows, terms: Iterable[str]) -> Filter:
    """Return the filter of some spellings, parsed once for the tokenizer and the fields of the rows."""
    return _filter(Speller.of(rows.tokens.vocabulary), tuple(terms))


@lru_cache(32)
def _filter(speller: Speller, terms: tuple[str, ...]) -> Filter:
    return Filter([parse(speller, term) for term in terms])


def examples_of(rows: Rows, spelling: str) -> list[Insertion]:
    """Return the forms that a term takes in the rows, the commonest first. A trait of whole rows has none."""
    term = term_of(rows, spelling)
    return term.examples(rows) if isinstance(term, SpanTerm) else []
