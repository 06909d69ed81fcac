"""Every word with one Snowball stem."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from despur.core.arrays import Array, Positions, ranges
from despur.core.corpus.rows import Rows
from despur.core.corpus.stems import opening_of
from despur.core.corpus.vocabulary import Vocabulary

from .spans import Spans
from .spelling import Speller
from .term import Finder, SpanTerm, single_tokens


@dataclass(frozen=True)
class Stem(SpanTerm):
    """A term such as `refill*`: every word whose stem is the term's name, or the stem of that name."""

    name: str
    """The stem, or a whole word that has it: people type explosion*, where Snowball cuts it shorter."""

    @classmethod
    def parse(cls, speller: Speller, field: int | None, body: str) -> Self | None:
        """Parse one word with a star after it. The word is kept as it is, and stemmed only when it is looked for."""
        word = speller.starred_word(body)
        return None if word is None else cls(speller, field, word)

    @property
    def body(self) -> str:
        """The name with a star after it."""
        return f"{self.name}*"

    @property
    def invented(self) -> str:
        """The name itself."""
        return self.name

    def spans(self, rows: Rows) -> Spans:
        """Return every token that has the stem."""
        _, starts, stops = _StemFinder([self]).find(rows)
        return Spans(rows.tokens, starts, stops)

    @classmethod
    def finder(cls, terms: Sequence[Any]) -> Finder:
        """Return a finder that looks for all the stems in one pass."""
        return _StemFinder(terms).find


def shown_words(vocabulary: Vocabulary, counts: Array) -> dict[str, str]:
    """Return, for each stem of several words, the shortest of its common forms: awful for aw.

    `counts` has each word's frequency. A form is common if it has a quarter of that of the stem's commonest.
    """
    stems = vocabulary.stems
    words = np.flatnonzero((stems.of_word >= 0) & (counts > 0))
    word_stems = stems.of_word[words]
    form_counts = np.bincount(word_stems, minlength=len(stems.spellings))
    top_counts = np.zeros(len(stems.spellings))
    np.maximum.at(top_counts, word_stems, counts[words])
    is_common_form = (form_counts[word_stems] > 1) & (counts[words] >= top_counts[word_stems] / 4)
    shortest: dict[str, str] = {}
    for word in words[is_common_form].tolist():
        stem = stems.spellings[stems.of_word[word]]
        spelling = vocabulary.words[word]
        shortest[stem] = min(shortest.get(stem, spelling), spelling, key=lambda form: (len(form), form))
    return shortest


class _StemFinder:
    """Finds the words of several stem terms at once."""

    def __init__(self, terms: Sequence[Stem]) -> None:
        self._terms = terms
        self._terms_by_stem: dict[str, list[int]] = {}
        self._openings: set[str] = set()

    def find(self, rows: Rows) -> tuple[Array, Positions, Positions]:
        """Return the term, the start and the stop of every occurrence. A token occurs once for each of its terms."""
        tokens = rows.tokens
        vocabulary = tokens.vocabulary
        if not self._terms_by_stem:
            self._index_terms(vocabulary)
        matches = sorted(
            (word, number)
            for word, stem in vocabulary.words_of_stems(self._terms_by_stem, self._openings)
            for number in self._terms_by_stem[stem]
            if self._terms[number].field in (None, vocabulary.fields[word])
        )
        words, term_numbers = np.array(matches, np.int64).reshape(-1, 2).T
        terms_per_word = np.bincount(words, minlength=len(vocabulary))
        positions = single_tokens(tokens, terms_per_word > 0).starts
        ids = tokens.ids[positions]
        starts = np.repeat(positions, terms_per_word[ids])
        match_numbers = ranges(np.searchsorted(words, ids), terms_per_word[ids])
        return term_numbers[match_numbers], starts, starts + 1

    def _index_terms(self, vocabulary: Vocabulary) -> None:
        """File each term under its name and the stem of its name.

        The vocabulary only spares loading the stemmer: any other would give the same.
        """
        terms_by_stem: dict[str, list[int]] = {}
        for number, term in enumerate(self._terms):
            for stem in dict.fromkeys((term.name, vocabulary.stem_of(term.name))):
                terms_by_stem.setdefault(stem, []).append(number)
        self._openings = set(map(opening_of, terms_by_stem))
        self._terms_by_stem = terms_by_stem
