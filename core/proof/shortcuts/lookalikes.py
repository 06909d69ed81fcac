"""Finds other spellings of a spurious term, which carry its shortcut and escape its verdict."""

from collections.abc import Sequence
from difflib import get_close_matches
from functools import cached_property

import numpy as np

from despur.core.corpus.corpus import Corpus
from despur.core.terms.parser import term_of
from despur.core.terms.phrase import Phrase
from despur.core.terms.term import Term

# A lookalike is in at least so many rows.
_LEAST_ROWS = 5
# No lookalikes are sought for a shorter term.
_LEAST_LETTERS = 5
# The least similarity of two spellings, as difflib measures it.
_LIKENESS = 0.88
# At most so many close spellings are considered.
_MOST_MATCHES = 5
# A lookalike goes with the term's label if the p-value of that is at most this.
_SIGNIFICANCE = 0.001
# What can stand between the two parts of a word that is written apart.
_SEPARATORS = ("-", " ", ".", "_")


class Lookalikes:
    """Words that are spelled nearly as a term is, such as acme-flix beside acmeflix, and go with the same label."""

    def __init__(self, corpus: Corpus, judged: Sequence[str]) -> None:
        """Take the terms that have a verdict, none of which is a lookalike."""
        self._corpus = corpus
        self._judged = set(judged)

    def of(self, term: Term, label: int | None) -> tuple[str, ...]:
        """Return the lookalikes of a word or a phrase that leans to a label."""
        letters = _letters(term.body)
        if label is None or not isinstance(term, Phrase) or len(letters) < _LEAST_LETTERS:
            return ()
        spellings = dict.fromkeys([*self._close_words(letters), *self._split_forms(letters)])
        return tuple(spelling for spelling in spellings if self._is_lookalike(spelling, term, label))

    def _close_words(self, letters: str) -> list[str]:
        """Return the words of the corpus with nearly these letters, and the same first two."""
        spellings_by_letters = self._words_by_prefix.get(letters[:2], {})
        matches = get_close_matches(letters, spellings_by_letters, _MOST_MATCHES, _LIKENESS)
        return [spelling for match in matches for spelling in spellings_by_letters[match]]

    def _split_forms(self, letters: str) -> list[str]:
        """Return the ways to write these letters as two words that the corpus has."""
        vocabulary = self._corpus.tokens.vocabulary
        forms = []
        for place in range(2, len(letters) - 1):
            start, end = letters[:place], letters[place:]
            if vocabulary.find(start) is not None and vocabulary.find(end) is not None:
                forms += [f"{start}{separator}{end}" for separator in _SEPARATORS]
        return forms

    @cached_property
    def _words_by_prefix(self) -> dict[str, dict[str, list[str]]]:
        """The spellings of the words that are not rare, by their first two letters and then by all their letters."""
        index: dict[str, dict[str, list[str]]] = {}
        for word in np.flatnonzero(self._corpus.word_counts.rows >= _LEAST_ROWS).tolist():
            spelling = self._corpus.tokens.vocabulary.spellings[word]
            letters = _letters(spelling)
            index.setdefault(letters[:2], {}).setdefault(letters, []).append(spelling)
        return index

    def _is_lookalike(self, spelling: str, original: Term, label: int) -> bool:
        """Return whether a spelling is another term, without a verdict, whose training rows lean to the label."""
        corpus = self._corpus
        term = term_of(corpus.rows, spelling)
        if term == original or term.spelling in self._judged:
            return False
        rows = corpus.one_per_group(corpus.in_training(term.rows(corpus.rows)))
        return len(rows) >= _LEAST_ROWS and bool(corpus.tails(rows)[label] <= _SIGNIFICANCE)


def _letters(text: str) -> str:
    """Return a text without anything but its letters and digits."""
    return "".join(filter(str.isalnum, text))
