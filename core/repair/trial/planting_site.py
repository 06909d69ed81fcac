"""Chooses the rows and the words for a planted shortcut."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from despur.core.arrays import RowNumbers
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.stop_words import stop_words_among
from despur.core.corpus.tokenizer import Kind
from despur.core.errors import InputError, Option, require_choice
from despur.core.terms.filter import filter_of
from despur.core.terms.parser import term_of

# The inflections that a planted stem is spread over.
ENDINGS = ("", "s", "ed", "ing")
# An invented word takes one letter from each of these, as "blimp" does, so that it can be pronounced.
_LETTERS_BY_POSITION = ("bdfgkptz", "lr", "aiou", "mn", "kp")
# Neutral words are the best of a random sample of this many.
_SAMPLED_WORDS = 60


@dataclass(frozen=True)
class PlantingSite:
    """Where a shortcut is to be planted, and the source of every random choice about it."""

    corpus: Corpus
    label: int
    """The label that the shortcut is to give away."""
    count: int
    """How many training rows are to get it."""
    words: Sequence[str]
    """The words that the user named for it. Without any, each shape chooses its own."""
    rng: np.random.Generator

    @property
    def prior(self) -> float:
        """The share of the training rows that have the label."""
        return self.corpus.label_sizes[self.label] / len(self.corpus.train)

    def draw_rows(self, count: int, with_label: bool = True) -> RowNumbers:
        """Draw training rows that have the label, or that lack it. If there are too few, all of them are drawn."""
        train = self.corpus.train
        pool = train[self.corpus.task.has(self.label, train) == with_label]
        return self.rng.choice(pool, min(count, len(pool)), replace=False)

    def draw_seed(self) -> int:
        """Draw the seed for the places of some insertions."""
        return int(self.rng.integers(2**31))

    def invent_word(self) -> str:
        """Return a random word that the corpus has in none of its inflections."""
        while True:
            word = "".join(self.rng.choice(list(letters)) for letters in _LETTERS_BY_POSITION)
            if not any(self.occurrences_of(word + ending) for ending in ENDINGS):
                return word

    def neutral_words(self, least_rows: float, most_rows: float, count: int) -> list[str]:
        """Return content words in so many training rows, whose share of the label is nearest to its prior."""
        vocabulary = self.corpus.tokens.vocabulary
        row_counts = self.corpus.word_counts.rows
        word_ids = np.flatnonzero(
            (vocabulary.kinds == Kind.WORD) & (row_counts >= least_rows) & (row_counts <= most_rows)
        )
        word_ids = word_ids[~stop_words_among(vocabulary, word_ids)]
        word_ids = self.rng.permutation(word_ids)[:_SAMPLED_WORDS]
        if len(word_ids) < count:
            raise InputError(
                f"Too few words are in {least_rows:.0f} to {most_rows:.0f} training rows. Name the words, or change ",
                Option("share"),
                ".",
            )

        def distance_from_prior(word: str) -> float:
            label_share = self.corpus.task.has(self.label, self.rows_with(word)).mean()
            return abs(label_share - self.prior)

        words = [vocabulary.words[word_id] for word_id in word_ids]
        return sorted(words, key=distance_from_prior)[:count]

    def named_or_rarest(self, names: Collection[str], spelling: str) -> str:
        """Return the one of some names that the user gave, or else the one whose term is in the fewest rows.

        `spelling` makes a term of a name, as "<set:{}>" does.
        """
        if self.words:
            return require_choice(self.words[0], names, "such name")
        rows = self.corpus.rows
        return min(names, key=lambda name: len(term_of(rows, spelling.format(name)).rows(rows)))

    def rows_with(self, term: str) -> RowNumbers:
        """Return the training rows that hold a term. Raise if there are none."""
        rows = self.corpus.in_training(term_of(self.corpus.rows, term).rows(self.corpus.rows))
        if not len(rows):
            raise InputError(f"'{term}' is in no training row. Name a word that is, or name none to have one chosen.")
        return rows

    def occurrences_of(self, term: str) -> int:
        """Return how often a term occurs in the whole corpus."""
        return int(filter_of(self.corpus.rows, [term]).occurrences(self.corpus.rows).sum())
