"""A term is whatever can be ranked, judged and repaired.

Callers ask what a term can do, by the classes here, and never which kind it is.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from despur.core.arrays import Array, Mask, Positions, RowNumbers, argsort_descending
from despur.core.corpus.rows import Rows
from despur.core.corpus.tokens import Tokens
from despur.core.corpus.vocabulary import Vocabulary
from despur.ext import counting

from .spans import Insertion, Spans
from .spelling import Speller

Finder = Callable[[Rows], tuple[Array, Positions, Positions]]
"""Gives the occurrences of several terms: the place of each one's term among them, its start and its stop."""

# A term offers at most this many of its forms for insertion.
MOST_EXAMPLES = 20


@dataclass(frozen=True)
class Context:
    """What a workspace knows that a spelling may refer to."""

    training_rows: Callable[[], Rows] | None = None
    sets: Mapping[str, Sequence[str]] = field(default_factory=dict)
    genuine: Container[str] = ()
    """The terms that are marked genuine, and are thereby taken out of any set."""
    inside: tuple[str, ...] = ()
    """The sets whose members are being bound."""


@dataclass(frozen=True)
class Term(ABC):
    """Something that a row has or lacks, such as a word, a style or a length.

    It is parsed from its spelling and the speller alone, so a text's result never depends on other texts.
    """

    speller: Speller
    field: int | None
    """The field that it is looked for in, or None for every field."""

    @classmethod
    @abstractmethod
    def parse(cls, speller: Speller, field: int | None, body: str) -> Self | None:
        """Return the term that a spelling without its field stands for, or None if that is of another kind."""

    @property
    @abstractmethod
    def body(self) -> str:
        """Its spelling without the field."""

    @abstractmethod
    def rows(self, rows: Rows) -> RowNumbers:
        """Return the numbers of the rows that have the term, in order."""

    @property
    def spelling(self) -> str:
        """How the term is stored and shown. Parsing it gives the term back."""
        return self.speller.with_field(self.body, self.field)

    @property
    def fields(self) -> Sequence[int]:
        """The numbers of the fields that it is looked for in."""
        return range(len(self.speller.field_names)) if self.field is None else [self.field]

    def bound(self, context: Context) -> Self:
        """Return the term with all it takes from a workspace written into its spelling, which then stands alone."""
        return self

    def variants(self, rows: Rows) -> dict[str, RowNumbers]:
        """Return the kinds of its occurrences that may lean to different labels, each with its rows."""
        return {}

    def families(self, vocabulary: Vocabulary) -> tuple[Hashable, ...]:
        """Return what each of its parts is a form of. Terms that agree in this are folded together."""
        return ((self.field, self.body),)


@dataclass(frozen=True)
class SpanTerm(Term):
    """A term that stands at places in the text, and so can be shown there, deleted, masked and inserted."""

    is_contiguous: ClassVar[bool] = True
    """Whether one span is a whole occurrence."""

    @abstractmethod
    def spans(self, rows: Rows) -> Spans:
        """Return its occurrences in the rows."""

    @property
    @abstractmethod
    def invented(self) -> str:
        """The text of a made-up occurrence, for where the rows have no real one."""

    def rows(self, rows: Rows) -> RowNumbers:
        """Return the numbers of the rows that have an occurrence."""
        return self.spans(rows).rows

    def examples(self, rows: Rows) -> list[Insertion]:
        """Return its real occurrences, the commonest first, or else the invented one."""
        spans = self.spans(rows)
        lengths = spans.stops - spans.starts
        run_counts: Counter[tuple[int, ...]] = Counter()
        for length in np.unique(lengths).tolist():
            positions = spans.starts[lengths == length, None] + np.arange(length)
            runs, counts = np.unique(rows.tokens.ids[positions], axis=0, return_counts=True)
            for number in argsort_descending(counts)[:MOST_EXAMPLES]:
                run_counts[tuple(runs[number].tolist())] = int(counts[number])
        words = rows.tokens.vocabulary.words
        texts = [self.speller.join([words[word] for word in run]) for run, _ in run_counts.most_common(MOST_EXAMPLES)]
        return [Insertion(text, self.field) for text in texts or [self.invented]]

    @classmethod
    def finder(cls, terms: Sequence[Any]) -> Finder:
        """Return a finder for terms of this kind, which looks for them one by one.

        A kind of which a filter may hold thousands overrides this, to find them all in one pass.
        """

        def find(rows: Rows) -> tuple[Array, Positions, Positions]:
            spans_by_term = [term.spans(rows) for term in terms]
            term_numbers = np.repeat(np.arange(len(terms)), [len(spans) for spans in spans_by_term])
            starts = np.concatenate([spans.starts for spans in spans_by_term])
            stops = np.concatenate([spans.stops for spans in spans_by_term])
            return term_numbers, starts, stops

        return find


@dataclass(frozen=True)
class SelfEditingTerm(SpanTerm):
    """A term that is taken out of a text by other means than removing its tokens."""

    @abstractmethod
    def edited(self, rows: Rows, replacement: str, tidy: bool) -> Rows:
        """Return the rows without the term. `replacement` is the mask, or empty to delete; `tidy` is `Edit.tidy`."""


@dataclass(frozen=True)
class StyleTerm(SelfEditingTerm):
    """A way of writing words. Deleting or masking it leaves the words, written plainly."""

    @abstractmethod
    def plainly(self, text: str) -> str:
        """Return a text without the style."""


def single_tokens(tokens: Tokens, words: Mask) -> Spans:
    """Return the occurrences of the words that a mask over the vocabulary marks."""
    starts = counting.find_sequence(tokens.ids, tokens.offsets, words.view(np.uint8)[None])
    return Spans(tokens, starts, starts + 1)
