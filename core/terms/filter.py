"""Several features, found together."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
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
    def __init__(self, features: Sequence[Term]) -> None:
        self.features = tuple(features)
        self.self_editing = [feature for feature in features if isinstance(feature, SelfEditingTerm)]
        self.without_spans = [feature for feature in features if not isinstance(feature, SpanTerm)]
        by_kind: dict[type[SpanTerm], list[int]] = {}
        for number, feature in enumerate(features):
            if isinstance(feature, SpanTerm):
                by_kind.setdefault(type(feature), []).append(number)
        self._finders = [(np.array(own), kind.finder([features[at] for at in own])) for kind, own in by_kind.items()]

    @cached_property
    def of_tokens(self) -> "Filter":
        return (
            Filter([feature for feature in self.features if not isinstance(feature, SelfEditingTerm)])
            if self.self_editing
            else self
        )

    def spans(self, rows: Rows) -> Spans:
        """Of all its features."""
        _, starts, stops = self._find(rows)
        order = np.argsort(starts, kind="stable")
        return Spans(rows.tokens, starts[order], stops[order])

    def spans_of_each(self, rows: Rows) -> list[Spans]:
        """A feature of whole rows has none."""
        which, starts, stops = self._find(rows)
        order = np.lexsort((starts, which))
        found, bounds = (
            Spans(rows.tokens, starts[order], stops[order]),
            offsets_of(np.bincount(which, minlength=len(self.features))),
        )
        return [
            replace(found, starts=found.starts[start:stop], stops=found.stops[start:stop])
            for start, stop in pairwise(bounds.tolist())
        ]

    def rows_of_each(self, rows: Rows) -> list[RowNumbers]:
        found = iter(self.of_tokens.spans_of_each(rows))
        spans = [None if isinstance(feature, SelfEditingTerm) else next(found) for feature in self.features]
        return [
            own.rows if own is not None and isinstance(feature, SpanTerm) else feature.rows(rows)
            for feature, own in zip(self.features, spans, strict=True)
        ]

    def occurrences(self, rows: Rows) -> Array:
        """How often each row holds any of the features. Those that start at one token count once."""
        holders = [
            rows.tokens.rows_of(np.unique(self._find(rows)[1])),
            *(span.rows(rows) for span in self.without_spans),
        ]
        return np.bincount(np.concatenate(holders), minlength=len(rows))

    def holds(self, rows: Rows) -> RowMask:
        return self.occurrences(rows) > 0

    def covered(self, rows: Rows) -> TokenMask:
        return Spans(rows.tokens, *self._find(rows)[1:]).covered

    def _find(self, rows: Rows) -> tuple[Array, Positions, Positions]:
        found = [(np.empty(0, np.int64),) * 3]
        for numbers, finder in self._finders:
            which, starts, stops = finder(rows)
            found.append((numbers[which], starts, stops))
        which, starts, stops = map(np.concatenate, zip(*found, strict=True))
        return which, starts, stops


def filter_of(rows: Rows, terms: Iterable[str]) -> Filter:
    """Parsed once for the tokenizer and the fields that the rows were read with."""
    return _filter(Speller.of(rows.tokens.vocabulary), tuple(terms))


@lru_cache(32)
def _filter(speller: Speller, terms: tuple[str, ...]) -> Filter:
    return Filter([parse(speller, term) for term in terms])


def examples_of(rows: Rows, spelling: str) -> list[Insertion]:
    """The commonest first. A feature of whole rows has none."""
    feature = term_of(rows, spelling)
    return feature.examples(rows) if isinstance(feature, SpanTerm) else []
