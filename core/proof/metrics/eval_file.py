"""The rows of a further file, and which of them the corpus already has."""

from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np

from despur.core.arrays import Array, RowMask, row_sums
from despur.core.corpus.corpus import Corpus, record_groups
from despur.core.corpus.duplicates import near_duplicate_groups
from despur.core.corpus.labels import Categories, column_named
from despur.core.corpus.rows import Rows
from despur.core.corpus.split import hold_out
from despur.core.corpus.task import Task
from despur.core.corpus.texts import Texts
from despur.core.corpus.tokenizer import Tokenizer
from despur.core.corpus.tokens import Tokens, tokenize


@dataclass(frozen=True, eq=False)
class EvalFile:
    """A file of the user's that models are scored on, beside the corpus."""

    name: str
    texts: Texts
    tokens: Tokens
    task: Task | None
    """Its labels, numbered as the corpus's are. None for a file without any."""
    groups: Array
    """A number for each row, which is equal for near-duplicates."""
    in_training: Array
    """Whether each row repeats a training row of the corpus."""
    in_test: Array
    """Whether each row repeats a test row of the corpus."""
    columns: dict[str, Categories] = field(default_factory=dict)
    """The columns to slice by."""
    header: tuple[str, ...] = ()
    places: Array | None = None
    """Each row's place in its file, where some were left out."""
    chooses: bool = False
    """Whether it is of production rows, half of which choose the remedy."""

    @classmethod
    def beside(cls, corpus: Corpus, name: str, texts: Texts, task: Task | None) -> Self:
        """Tokenize a file's rows, and find those that repeat a row of the corpus.

        A near-duplicate with another label is a rewritten row and no repeat, unless its tokens are the same.
        """
        tokens = tokenize(texts, corpus.tokens.vocabulary.tokenizer)
        width = corpus.task.width if task else 1
        all_tokens = corpus.tokens.followed_by(tokens)
        if task:
            all_tokens = task.by_record(all_tokens)

        # Each of these arrays has the corpus's rows first, and then the file's.
        in_file = slice(len(corpus), None)
        groups = np.repeat(near_duplicate_groups(all_tokens).astype(np.int64), width)
        fingerprints = np.repeat(_fingerprints(all_tokens), width)
        labelled_groups = groups if task is None else groups << 32 | np.append(corpus.task.strata, task.strata)

        def repeats(corpus_rows: Array) -> RowMask:
            if corpus.is_model_labelled:
                return np.zeros(len(tokens), bool)
            is_near_copy = np.isin(labelled_groups[in_file], labelled_groups[corpus_rows])
            return is_near_copy | np.isin(fingerprints[in_file], fingerprints[corpus_rows])

        return cls(name, texts, tokens, task, groups[in_file], repeats(corpus.train), repeats(corpus.test))

    @classmethod
    def alone(cls, tokenizer: Tokenizer, name: str, texts: Texts, task: Task | None) -> Self:
        """Tokenize a file's rows, where there is no corpus to compare them with."""
        tokens = tokenize(texts, tokenizer)
        no_repeats = np.zeros(len(texts), bool)
        groups = near_duplicate_groups(tokens) if task is None else record_groups(tokens, task)
        return cls(name, texts, tokens, task, groups, in_training=no_repeats, in_test=no_repeats)

    def __len__(self) -> int:
        return len(self.tokens)

    @property
    def rows(self) -> Rows:
        """The rows, as a model is run on them and a term is found in them."""
        rows = Rows(self.tokens, lambda: self.texts, None, partial(column_named, self.columns))
        return self.task.attached(rows) if self.task else rows

    @property
    def unseen(self) -> Array:
        """The rows that no model was trained on; for a file that chooses, nor tested on."""
        is_seen = self.in_training | self.in_test if self.chooses else self.in_training
        return np.flatnonzero(~is_seen)

    def halves(self) -> tuple[Array, Array]:
        """Return the rows that choose a remedy, and those that report on it. Near-duplicates stay together.

        In a file that does not choose, the unseen rows report, or all rows if none is unseen.
        """
        rows = self.unseen
        if not self.chooses or self.task is None:
            reporting = rows if len(rows) else np.arange(len(self))
            return rows[:0], reporting
        is_choosing = hold_out(self.task.strata[rows], self.task.units(self.groups)[rows], 0.5, seed=0)
        return rows[is_choosing], rows[~is_choosing]


def exact_copies(corpus: Corpus, tokens: Tokens) -> Array:
    """Return, for each of the rows, a row of the corpus with the same tokens, or -1."""
    fingerprints = _fingerprints(corpus.tokens.followed_by(tokens))
    in_corpus, wanted = np.split(fingerprints, [len(corpus)])
    order = np.argsort(in_corpus, kind="stable")
    places = np.searchsorted(in_corpus[order], wanted)
    nearest_rows = order[np.minimum(places, len(order) - 1)]
    return np.where(in_corpus[nearest_rows] == wanted, nearest_rows, -1)


def _fingerprints(tokens: Tokens) -> Array:
    """Return a hash of each row, which is equal for rows with the same tokens in any order."""
    codes = np.random.default_rng(0).integers(2**62, size=len(tokens.vocabulary))
    return row_sums(codes[tokens.ids], tokens.offsets)
