"""The rows of a further file, and which of them the corpus already has."""

from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np

from despur.core.arrays import Array, row_sums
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
    name: str
    texts: Texts
    tokens: Tokens
    task: Task | None
    """With the corpus's labels. None for a file without any."""
    groups: Array
    in_training: Array
    in_test: Array
    """Whether each row repeats a row on that side of the corpus's split."""
    columns: dict[str, Categories] = field(default_factory=dict)
    """To slice by."""
    header: tuple[str, ...] = ()
    places: Array | None = None
    """Each row's place in its file, where some were left out."""
    chooses: bool = False
    """Whether it is of production rows, half of which choose the remedy."""

    @classmethod
    def beside(cls, corpus: Corpus, name: str, texts: Texts, task: Task | None) -> Self:
        """A near-duplicate with another label is a rewritten row and no repeat, unless its tokens are the same."""
        tokens = tokenize(texts, corpus.tokens.vocabulary.tokenizer)
        width = corpus.task.width if task else 1
        both, size = corpus.tokens.followed_by(tokens), len(corpus)
        both = task.by_record(both) if task else both
        groups, contents = (
            np.repeat(own, width) for own in (near_duplicate_groups(both).astype(np.int64), _fingerprints(both))
        )
        copies = groups if task is None else groups << 32 | np.append(corpus.task.strata, task.strata)
        in_training, in_test = (
            np.isin(copies[size:], copies[rows]) | np.isin(contents[size:], contents[rows])
            for rows in (corpus.train, corpus.test)
        )
        if corpus.is_model_labelled:
            in_training = in_test = np.zeros(len(tokens), bool)
        return cls(name, texts, tokens, task, groups[size:], in_training, in_test)

    @classmethod
    def alone(cls, tokenizer: Tokenizer, name: str, texts: Texts, task: Task | None) -> Self:
        """Where there is no corpus to compare it with."""
        tokens, nowhere = tokenize(texts, tokenizer), np.zeros(len(texts), bool)
        groups = near_duplicate_groups(tokens) if task is None else record_groups(tokens, task)
        return cls(name, texts, tokens, task, groups, nowhere, nowhere)

    def __len__(self) -> int:
        return len(self.tokens)

    @property
    def rows(self) -> Rows:
        rows = Rows(self.tokens, lambda: self.texts, None, partial(column_named, self.columns))
        return self.task.attached(rows) if self.task else rows

    @property
    def unseen(self) -> Array:
        """The rows that no model was trained on; for a file that chooses, nor tested on."""
        return np.flatnonzero(~(self.in_training | (self.in_test & self.chooses)))

    def halves(self) -> tuple[Array, Array]:
        """The rows that choose, and those that report. Near-duplicates stay together."""
        rows = self.unseen
        if not self.chooses or self.task is None:
            return rows[:0], rows if len(rows) else np.arange(len(self))
        chooses = hold_out(self.task.strata[rows], self.task.units(self.groups)[rows], 0.5, seed=0)
        return rows[chooses], rows[~chooses]


def exact_copies(corpus: Corpus, tokens: Tokens) -> Array:
    """For each of the rows, a row of the corpus with the same tokens, or -1."""
    theirs, ours = np.split(_fingerprints(corpus.tokens.followed_by(tokens)), [len(corpus)])
    order = np.argsort(theirs, kind="stable")
    rows = order[np.minimum(np.searchsorted(theirs[order], ours), len(order) - 1)]
    return np.where(theirs[rows] == ours, rows, -1)


def _fingerprints(tokens: Tokens) -> Array:
    """Equal for rows with the same tokens."""
    codes = np.random.default_rng(0).integers(2**62, size=len(tokens.vocabulary))
    return row_sums(codes[tokens.ids], tokens.offsets)
