"""Terms that can hide behind a verdict: one member of a set, or another spelling of a word."""

from collections.abc import Sequence
from difflib import get_close_matches
from functools import cached_property

import numpy as np

from despur.core.arrays import best_first, sample
from despur.core.corpus.corpus import Corpus
from despur.core.explain.reliance import with_examples
from despur.core.models.model import Model
from despur.core.terms.filter import filter_of
from despur.core.terms.parser import term_of
from despur.core.terms.phrase import Phrase
from despur.core.terms.sets import TermSet
from despur.core.terms.spans import Insertion
from despur.core.terms.term import Term
from despur.core.terms.word_lists import NAMES

_BY_DATA, _BY_MODEL, _SCREENED_ROWS, _MOST_SCREENED = 5, 3, 6, 300
_LEAST_ROWS, _LEAST_LETTERS, _LIKENESS, _BY_CHANCE = 5, 5, 0.88, 0.001


def suspect_members(corpus: Corpus, term: str, model: Model | None) -> list[str]:
    """A set's reliance is the mean of its members', and one strong member among many would not show in it."""
    feature = term_of(corpus.rows, term)
    if not isinstance(feature, TermSet) or feature.name == NAMES or len(feature.terms) < 2:
        return []
    members = [feature.speller.with_field(member, feature.field) for member in feature.terms]
    holders = [corpus.in_training(rows) for rows in filter_of(corpus.rows, members).rows_of_each(corpus.rows)]
    tails = np.array([corpus.tails(corpus.one_a_group(rows)).min() if len(rows) else 1 for rows in holders])
    found = [members[at] for at in np.argsort(tails, kind="stable")[:_BY_DATA] if tails[at] < 0.05]
    if model is not None and model.pretrained:
        found += _moving(corpus, [member for member in members if "<" not in member][:_MOST_SCREENED], model)
    return list(dict.fromkeys(found))


def _moving(corpus: Corpus, members: Sequence[str], model: Model) -> list[str]:
    """A model that came trained has biases that these rows never taught. Each member is tried in a few of them."""
    rows = corpus.rows.take(
        sample(corpus.train[corpus.tokens.lengths[corpus.train] <= np.median(corpus.tokens.lengths)], _SCREENED_ROWS)
    )
    examples = [Insertion(feature.invented, feature.field) for feature in filter_of(rows, members).features]  # type: ignore[attr-defined]
    if not (examples and len(rows)):
        return []
    means = np.array([model.logits(with_examples(model, rows, [example])).mean(axis=0) for example in examples])
    return [members[at] for at in best_first(np.abs(means - np.median(means, axis=0)).max(axis=1))[:_BY_MODEL]]


class Lookalikes:
    """Words that are spelled nearly as a term is, such as acme-flix beside acmeflix, and go with the same label."""

    def __init__(self, corpus: Corpus, judged: Sequence[str]) -> None:
        self._corpus, self._judged = corpus, set(judged)

    def of(self, feature: Term, label: int | None) -> tuple[str, ...]:
        letters = _letters(feature.body)
        if label is None or not isinstance(feature, Phrase) or len(letters) < _LEAST_LETTERS:
            return ()
        close = get_close_matches(letters, self._words.get(letters[:2], {}), 5, _LIKENESS)
        found = [word for key in close for word in self._words[letters[:2]][key]]
        halves = ((letters[:at], letters[at:]) for at in range(2, len(letters) - 1))
        vocabulary = self._corpus.tokens.vocabulary
        found += [
            gap.join(two) for two in halves if None not in map(vocabulary.find, two) for gap in ("-", " ", ".", "_")
        ]
        return tuple(term for term in dict.fromkeys(found) if self._goes_with(term, feature, label))

    @cached_property
    def _words(self) -> dict[str, dict[str, list[str]]]:
        """By their first two letters, and then by all."""
        found: dict[str, dict[str, list[str]]] = {}
        for word in np.flatnonzero(self._corpus.word_counts.rows >= _LEAST_ROWS).tolist():
            letters = _letters(spelling := self._corpus.tokens.vocabulary.spellings[word])
            found.setdefault(letters[:2], {}).setdefault(letters, []).append(spelling)
        return found

    def _goes_with(self, term: str, original: Term, label: int) -> bool:
        corpus, feature = self._corpus, term_of(self._corpus.rows, term)
        if feature == original or feature.spelling in self._judged:
            return False
        rows = corpus.one_a_group(corpus.in_training(feature.rows(corpus.rows)))
        return len(rows) >= _LEAST_ROWS and bool(corpus.tails(rows)[label] <= _BY_CHANCE)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))
