"""A feature is whatever can be ranked, judged and repaired. Users read the word *term*.

Callers ask what a feature can do, by the classes here, and never which kind it is.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from despur.core.arrays import Array, Mask, Positions, RowNumbers, best_first
from despur.core.corpus.rows import Rows
from despur.core.corpus.tokens import Tokens
from despur.core.corpus.vocabulary import Vocabulary
from despur.ext import counting

from .spans import Insertion, Spans
from .spelling import Speller

Finder = Callable[[Rows], tuple[Array, Positions, Positions]]
"""Gives the occurrences of several features: the place of each one's feature among them, its start and its stop."""

_MOST_EXAMPLES = 20


@dataclass(frozen=True)
class Context:
    """What a workspace knows that a spelling may refer to."""

    training_rows: Callable[[], Rows] | None = None
    sets: Mapping[str, Sequence[str]] = field(default_factory=dict)
    genuine: Container[str] = ()
    """Terms that are thereby taken out of any set."""
    inside: tuple[str, ...] = ()
    """The sets whose members are being bound."""


@dataclass(frozen=True)
class Term(ABC):
    """It is parsed from its spelling and the speller alone, so a text's result never depends on other texts."""

    speller: Speller
    field: int | None
    """None is every field."""

    @classmethod
    @abstractmethod
    def parse(cls, speller: Speller, field: int | None, body: str) -> Self | None:
        """None for a spelling of another kind."""

    @property
    @abstractmethod
    def body(self) -> str:
        """Its spelling without the field."""

    @abstractmethod
    def rows(self, rows: Rows) -> RowNumbers:
        """Those that have it, in order."""

    @property
    def spelling(self) -> str:
        return self.speller.with_field(self.body, self.field)

    @property
    def fields(self) -> Sequence[int]:
        return range(len(self.speller.field_names)) if self.field is None else [self.field]

    def bound(self, context: Context) -> Self:
        """With all that it takes from a workspace written into its spelling, which then stands alone."""
        return self

    def variants(self, rows: Rows) -> dict[str, RowNumbers]:
        """Kinds of its occurrences that may lean to different labels, each with its rows."""
        return {}

    def families(self, vocabulary: Vocabulary) -> tuple[Hashable, ...]:
        """What each of its parts is a form of. Features that agree in this are folded together."""
        return ((self.field, self.body),)


@dataclass(frozen=True)
class SpanTerm(Term):
    """One that stands at places in the text, and so can be shown there, deleted, masked and inserted."""

    is_contiguous: ClassVar[bool] = True
    """Whether one span is a whole occurrence."""

    @abstractmethod
    def spans(self, rows: Rows) -> Spans: ...

    @property
    @abstractmethod
    def invented(self) -> str:
        """An occurrence, for rows that have none."""

    def rows(self, rows: Rows) -> RowNumbers:
        return self.spans(rows).rows

    def examples(self, rows: Rows) -> list[Insertion]:
        """Its real occurrences, the commonest first."""
        spans, words = self.spans(rows), rows.tokens.vocabulary.words
        lengths, found = spans.stops - spans.starts, Counter[tuple[int, ...]]()
        for length in np.unique(lengths).tolist():
            runs, counts = np.unique(
                rows.tokens.ids[spans.starts[lengths == length, None] + np.arange(length)], axis=0, return_counts=True
            )
            found.update({tuple(runs[at].tolist()): int(counts[at]) for at in best_first(counts)[:_MOST_EXAMPLES]})
        texts = [self.speller.join([words[word] for word in run]) for run, _ in found.most_common(_MOST_EXAMPLES)]
        return [Insertion(text, self.field) for text in texts or [self.invented]]

    @classmethod
    def finder(cls, features: Sequence[Any]) -> Finder:
        """For features of this kind. A kind of which a filter may hold thousands finds them all in one pass."""

        def find(rows: Rows) -> tuple[Array, Positions, Positions]:
            found = [feature.spans(rows) for feature in features]
            which = np.repeat(np.arange(len(found)), [len(own) for own in found])
            return which, np.concatenate([own.starts for own in found]), np.concatenate([own.stops for own in found])

        return find


@dataclass(frozen=True)
class SelfEditingTerm(SpanTerm):
    """One that is taken out of a text by other means than removing its tokens."""

    @abstractmethod
    def edited(self, rows: Rows, replacement: str, tidy: bool) -> Rows: ...


@dataclass(frozen=True)
class StyleTerm(SelfEditingTerm):
    """A way of writing words. Deleting or masking it leaves the words, written plainly."""

    @abstractmethod
    def plainly(self, text: str) -> str:
        """An example without the style."""


def single_tokens(tokens: Tokens, words: Mask) -> Spans:
    """The occurrences of the words that a mask over the vocabulary marks."""
    starts = counting.find_sequence(tokens.ids, tokens.offsets, words.view(np.uint8)[None])
    return Spans(tokens, starts, starts + 1)
