"""Makes copies of rows that differ from them only in a spurious term, and so should be scored alike."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from despur.core.arrays import Array, RowNumbers, sample
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.rows import Rows
from despur.core.corpus.texts import Texts
from despur.core.display import unbound
from despur.core.explain.reliance import with_examples
from despur.core.models.model import Model
from despur.core.proof.shortcuts.probes import make_probes
from despur.core.repair.remedies.substitutes import names_groups
from despur.core.repair.remedies.swap import has_members_to_swap, swapped
from despur.core.terms.edits import Edit
from despur.core.terms.filter import examples_of, filter_of
from despur.core.terms.parser import parse
from despur.core.terms.phrase import Phrase
from despur.core.terms.rewrites import OF_ANSWERS, OF_CLASSIFIERS, rewritten_rows
from despur.core.terms.sets import TermSet
from despur.core.terms.spans import Insertion
from despur.core.terms.term import SpanTerm, Term
from despur.core.terms.word_lists import NAMES

# The rewrite that puts each style or habit into a text. The identity set is swapped and inserted, as any set is.
_REWRITES = {term: rewrite for term, rewrite in (OF_CLASSIFIERS | OF_ANSWERS).items() if term != "<set:identity>"}

TermsBySpelling = dict[str, Term]


class CopyKind(Enum):
    """What was done to a spurious term to make a copy."""

    SWAPPED = auto()
    DELETED = auto()
    INSERTED = auto()


@dataclass(frozen=True)
class Copies:
    """Edited copies of some rows, all made in one way."""

    rows: Rows
    origins: RowNumbers
    """For each copy, the place of its original among the rows that were given."""
    labels: Array
    """For each label, 1 if the edited terms are spurious for it, and else 0."""
    kind: CopyKind


class Counterfactuals:
    """Edits the spurious terms in rows.

    `spurious_labels` has, for each term that is spurious only for some labels, those labels. The attribute `terms`
    lists the terms that can be edited: of the traits of whole rows, that is only length.
    """

    def __init__(
        self, model: Model, corpus: Corpus, terms: Sequence[str], spurious_labels: Mapping[str, Sequence[str]]
    ) -> None:
        self._model = model
        self._corpus = corpus
        # Terms that are spurious for the same labels are edited together.
        self._terms_by_labels: dict[tuple[str, ...], TermsBySpelling] = {}
        for spelling, term in zip(terms, filter_of(corpus.rows, terms).terms, strict=True):
            if isinstance(term, SpanTerm) or unbound(spelling) in _REWRITES:
                labels = tuple(spurious_labels.get(spelling, corpus.classes))
                self._terms_by_labels.setdefault(labels, {})[spelling] = term
        self.terms = [spelling for group in self._terms_by_labels.values() for spelling in group]

    def copies_of(self, rows: Rows, swaps: int = 1, insertions: int = 0) -> list[Copies]:
        """Return copies of the rows with the terms swapped, deleted and inserted.

        A row with a member of a set gets up to `swaps` swapped copies, and `insertions` rows get a term put in.
        """
        all_copies: list[Copies] = []
        for labels, terms in self._terms_by_labels.items():
            all_copies += self._edited(rows, terms, self._label_mask(labels), swaps, insertions)
        return [copies for copies in all_copies if len(copies.origins)]

    def with_worst_members(self, rows: Rows, insertions: int) -> Iterator[Copies]:
        """Yield, for each member of a set that is probed on its own, `insertions` copies with that member inserted.

        A set is judged by its worst members, and among all of its members each of those is seldom inserted.
        """
        for labels, terms in self._terms_by_labels.items():
            probes = make_probes(self._corpus, list(terms), model=self._model)
            member_probes = [probe for probe in probes if probe.member_of]
            for seed, probe in enumerate(member_probes):
                origins = sample(np.arange(len(rows)), insertions, seed)
                examples = list(examples_of(self._corpus.rows, probe.term))
                # A member takes along the small words and marks that it comes with, as in "a great idea!", or they
                # would be left as the shortcut. Other words, its companions, stay out, since they may be genuine.
                if not probe.companions:
                    examples += probe.examples
                edited = with_examples(self._model, rows.take(origins), examples)
                yield Copies(edited, origins, self._label_mask(labels), CopyKind.INSERTED)

    def _label_mask(self, labels: Sequence[str]) -> Array:
        return np.isin(self._corpus.classes, labels).astype(np.float32)

    def _edited(
        self, rows: Rows, terms: TermsBySpelling, label_mask: Array, swaps: int, insertions: int
    ) -> Iterator[Copies]:
        """Yield the copies of each kind for terms that are spurious for the same labels. Some may have no rows."""
        rows_to_rewrite = sample(np.arange(len(rows)), insertions)
        for spelling in map(unbound, terms):
            if spelling in _REWRITES and len(rows_to_rewrite):
                edited = rewritten_rows(rows.take(rows_to_rewrite), _REWRITES[spelling])
                yield Copies(edited, rows_to_rewrite, label_mask, CopyKind.INSERTED)

        span_terms: TermsBySpelling = {spelling: term for spelling, term in terms.items() if isinstance(term, SpanTerm)}
        if not span_terms:
            return
        # Swapping copies single rows, so in pairs a set is deleted as any other term is.
        term_sets: dict[str, TermSet] = {}
        if rows.pairs is None:
            term_sets = {spelling: term for spelling, term in span_terms.items() if isinstance(term, TermSet)}

        swappable = [spelling for spelling, term_set in term_sets.items() if has_members_to_swap(term_set)]
        if swappable:
            origins, cells = swapped(rows, swappable, swaps)
            edited = Rows.of(Texts.of(cells, rows.texts.fields), rows.tokens.vocabulary.tokenizer)
            yield Copies(edited, origins, label_mask, CopyKind.SWAPPED)

        # Without the name of a group, hate against it is no longer hate.
        sets_of_groups = {spelling for spelling, term_set in term_sets.items() if names_groups(term_set)}
        deletable = tuple(spelling for spelling in span_terms if spelling not in sets_of_groups)
        origins = np.flatnonzero(filter_of(rows, deletable).holds(rows))
        edited = Edit("delete", deletable).apply(rows.take(origins))
        yield Copies(edited, origins, label_mask, CopyKind.DELETED)

        rows_without_terms = np.flatnonzero(~filter_of(rows, span_terms).holds(rows))
        origins = sample(rows_without_terms, insertions)
        if len(origins):
            edited = with_examples(self._model, rows.take(origins), self._interleaved_examples(span_terms))
            yield Copies(edited, origins, label_mask, CopyKind.INSERTED)

    def _interleaved_examples(self, terms: TermsBySpelling) -> list[Insertion]:
        """Return texts to insert, with the terms taking turns, so that each is inserted equally often."""
        examples_by_term = [self._examples(spelling, term) for spelling, term in terms.items()]
        interleaved = []
        for turn in range(max(map(len, examples_by_term))):
            interleaved += [examples[turn % len(examples)] for examples in examples_by_term]
        return interleaved

    def _examples(self, spelling: str, term: Term) -> list[Insertion]:
        """Return texts that stand for a term.

        A set gives each member that is plain text, since a model that came trained knows members that the corpus lacks.
        """
        members = term.terms if isinstance(term, TermSet) and term.name != NAMES else ()
        plain_members = [
            Insertion(member, term.field) for member in members if isinstance(parse(term.speller, member), Phrase)
        ]
        if members and len(plain_members) == len(members):
            return plain_members
        return [*plain_members, *examples_of(self._corpus.rows, spelling)]
