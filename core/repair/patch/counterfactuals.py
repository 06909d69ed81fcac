"""Copies of rows that differ only in a spurious term, and so should be scored alike."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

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
from despur.core.repair.remedies.swap import swapped
from despur.core.terms.edits import Edit
from despur.core.terms.filter import examples_of, filter_of
from despur.core.terms.rewrites import OF_ANSWERS, OF_CLASSIFIERS, rewritten_rows
from despur.core.terms.sets import TermSet
from despur.core.terms.spans import Insertion
from despur.core.terms.term import SpanTerm, Term
from despur.core.terms.word_lists import NAMES

# Members of the identity set are swapped and inserted, as those of any set are.
_REWRITES = {term: it for term, it in (OF_CLASSIFIERS | OF_ANSWERS).items() if term != "<set:identity>"}
Kind = Literal["swapped", "deleted", "inserted"]


@dataclass(frozen=True)
class Copies:
    rows: Rows
    origins: RowNumbers
    labels: Array
    """1 for each label that the terms are spurious for."""
    kind: Kind


class Counterfactuals:
    def __init__(self, model: Model, corpus: Corpus, terms: Sequence[str], labels: Mapping[str, Sequence[str]]) -> None:
        """`labels` are those that some of the terms are spurious for. Of the traits, only length can be edited."""
        self._model, self._corpus = model, corpus
        self._by_labels: dict[tuple[str, ...], dict[str, Term]] = {}
        for term, feature in zip(terms, filter_of(corpus.rows, terms).features, strict=True):
            if isinstance(feature, SpanTerm) or unbound(term) in _REWRITES:
                self._by_labels.setdefault(tuple(labels.get(term, corpus.classes)), {})[term] = feature
        self.terms = [term for features in self._by_labels.values() for term in features]

    def of(self, rows: Rows, swaps: int = 1, insertions: int = 0) -> list[Copies]:
        """So many swaps of each row that has a member of a set, and a term inserted into so many other rows."""
        return [
            Copies(edited, origins, np.isin(self._corpus.classes, labels).astype(np.float32), kind)
            for labels, features in self._by_labels.items()
            for edited, origins, kind in self._edited(rows, features, swaps, insertions)
            if len(origins)
        ]

    def of_worst_members(self, rows: Rows, insertions: int) -> Iterator[Copies]:
        """A set is judged by its worst members, and among all of its members each of those is seldom inserted.

        A member takes along the small words and marks that it comes with, as in "a great idea!", or they would be left
        as the shortcut. Other words stay out, since they may be genuine.
        """
        for labels, features in self._by_labels.items():
            members = (it for it in make_probes(self._corpus, list(features), model=self._model) if it.member_of)
            for seed, member in enumerate(members):
                origins = sample(np.arange(len(rows)), insertions, seed)
                examples = [*examples_of(self._corpus.rows, member.term), *member.examples * (not member.companions)]
                edited = with_examples(self._model, rows.take(origins), examples)
                yield Copies(edited, origins, np.isin(self._corpus.classes, labels).astype(np.float32), "inserted")

    def _edited(
        self, rows: Rows, features: dict[str, Term], swaps: int, insertions: int
    ) -> Iterator[tuple[Rows, RowNumbers, Kind]]:
        plain = sample(np.arange(len(rows)), insertions)
        for term in (term for term in map(unbound, features) if term in _REWRITES and len(plain)):
            yield rewritten_rows(rows.take(plain), _REWRITES[term]), plain, "inserted"
        if not (features := {term: it for term, it in features.items() if isinstance(it, SpanTerm)}):
            return
        sets = {term: it for term, it in features.items() if isinstance(it, TermSet) and rows.pairs is None}
        if swappable := [term for term, it in sets.items() if it.name == NAMES or len(it.terms) > 1]:
            origins, cells = swapped(rows, swappable, swaps)
            yield Rows.of(Texts.of(cells, rows.texts.fields), rows.tokens.vocabulary.tokenizer), origins, "swapped"
        # Without the name of a group, hate against it is no longer hate.
        deleted = tuple(term for term in features if not (term in sets and names_groups(sets[term])))
        holders = np.flatnonzero(filter_of(rows, deleted).holds(rows))
        yield Edit("delete", deleted).apply(rows.take(holders)), holders, "deleted"
        if len(others := sample(np.flatnonzero(~filter_of(rows, features).holds(rows)), insertions)):
            each = [self._examples(term, feature) for term, feature in features.items()]
            examples = [found[turn % len(found)] for turn in range(max(map(len, each))) for found in each]
            yield with_examples(self._model, rows.take(others), examples), others, "inserted"

    def _examples(self, term: str, feature: Term) -> list[Insertion]:
        """A model that came trained knows members that the corpus lacks."""
        members = feature.terms if isinstance(feature, TermSet) and feature.name != NAMES else ()
        plain = [Insertion(member, feature.field) for member in members if "<" not in member and "*" not in member]
        return plain if members and len(plain) == len(members) else [*plain, *examples_of(self._corpus.rows, term)]
