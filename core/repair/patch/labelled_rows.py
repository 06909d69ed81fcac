"""The rows that a user gave, dealt into folds so that no row is judged by a patch that saw it or a near-copy."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from despur.core.arrays import Array, Mask, RowMask, RowNumbers
from despur.core.corpus.copies import RowWording, copy_groups, has_copy, touching, wordings
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.rows import Rows
from despur.core.corpus.task import Record, Task
from despur.core.corpus.texts import Texts
from despur.core.corpus.tokens import Tokens
from despur.core.models.vector_store import key_of
from despur.core.proof.evidence import COMPLAINTS, PRODUCTION_ROWS, EvalSet, Kind
from despur.core.terms.filter import filter_of

FOLDS = 5
FOLDS_OF_A_COSTLY_MODEL = 3
NO_FOLD = -1
_LEAST_OF_A_LABEL = 5
# One sentence with another group in it is the same sentence, whether or not the user has marked the groups.
_ALWAYS_HIDDEN = "<set:identity>"


@dataclass(frozen=True, eq=False)
class LabelledRows:
    complaints: Sequence[Record]
    production: Sequence[Record]
    further: Sequence[Record]
    """Labelled rows that only teach: an earlier fix has learned them, or they are no random sample."""
    texts: Texts
    """The complaints, then the production rows, then the further ones."""
    tokens: Tokens
    task: Task
    groups: Array
    folds: Array
    """Only production rows are in a fold."""
    sees: Mask
    """Models × rows. There is one model for each fold, and a last one, which is saved and sees every row."""
    terms: tuple[str, ...]

    @classmethod
    def of(
        cls,
        corpus: Corpus,
        complaints: Sequence[Record],
        production: Sequence[Record],
        terms: tuple[str, ...],
        further: Sequence[Record] = (),
        fold_count: int = FOLDS,
    ) -> Self:
        records = [*complaints, *production, *further]
        rows, task = rows_of_records(corpus, records)
        [words] = _words(corpus, terms, (rows, task))
        groups = copy_groups(words, task.units(None)[:: task.width])
        dealt = slice(len(complaints), len(complaints) + len(production))
        keys = [key_of("\0".join(record[:-1])) for record in production]
        folds = np.full(len(records), NO_FOLD)
        folds[dealt] = _turns(groups[dealt], task.strata[:: task.width][dealt], keys) % fold_count
        judged = folds == np.arange(folds.max(initial=NO_FOLD) + 1)[:, None]
        sees = np.vstack([~touching(words, judged), np.ones(len(records), bool)])
        groups, folds, sees = (np.repeat(array, task.width, axis=-1) for array in (groups, folds, sees))
        return cls(complaints, production, further, rows.texts, rows.tokens, task, groups, folds, sees, terms)

    @property
    def records(self) -> list[Record]:
        return [*self.complaints, *self.production, *self.further]

    def __len__(self) -> int:
        return len(self.task)

    @property
    def rows(self) -> Rows:
        return self.task.attached(Rows(self.tokens, lambda: self.texts))

    @property
    def is_complaint(self) -> RowMask:
        return np.arange(len(self)) < len(self.complaints) * self.task.width

    @property
    def is_production(self) -> RowMask:
        return np.asarray(self.folds != NO_FOLD)

    @cached_property
    def complaint_set(self) -> EvalSet:
        return self._as_set(COMPLAINTS, Kind.COMPLAINTS, self.is_complaint)

    @cached_property
    def production_set(self) -> EvalSet:
        return self._as_set(PRODUCTION_ROWS, Kind.PRODUCTION, self.is_production)

    def _as_set(self, name: str, kind: Kind, is_kept: RowMask) -> EvalSet:
        return EvalSet(name, kind, self.task, self.groups, self.texts, self.tokens).take(np.flatnonzero(is_kept))

    def without_copies(self, corpus: Corpus, among: RowNumbers) -> RowNumbers:
        """Those rows of the corpus that are no near-copy of one of these."""
        return among[
            ~copied(corpus, self.terms, (corpus.rows.take(among), corpus.task.take(among)), (self.rows, self.task))
        ]


def rows_of_records(corpus: Corpus, records: Sequence[Record]) -> tuple[Rows, Task]:
    texts, task = corpus.task.of_records(records, corpus.texts.fields)
    return task.attached(Rows.of(texts, corpus.tokens.vocabulary.tokenizer)), task


def copied(corpus: Corpus, terms: Sequence[str], rows: tuple[Rows, Task], *others: tuple[Rows, Task]) -> RowMask:
    """Whether each of the rows contains, or is a near-copy of, a row of the others. The terms do not count."""
    words, *theirs = _words(corpus, terms, rows, *others)
    found = np.zeros(len(rows[1]) // rows[1].width, bool)
    for other in theirs:
        found |= has_copy(words, other)
    return np.repeat(found, rows[1].width)


def near_copy_groups(corpus: Corpus, terms: Sequence[str], rows: tuple[Rows, Task]) -> Array:
    """Return a number for each record, which is equal for near-copies. The terms do not count."""
    [words] = _words(corpus, terms, rows)
    return copy_groups(words, np.arange(len(rows[1]) // rows[1].width))


def _words(corpus: Corpus, terms: Sequence[str], *sets: tuple[Rows, Task]) -> list[RowWording]:
    hidden = (*terms, _ALWAYS_HIDDEN)
    return wordings(
        corpus, [(task.by_record(rows.tokens), filter_of(rows, hidden).of_tokens.covered(rows)) for rows, task in sets]
    )


def _turns(groups: Array, strata: Array, keys: Sequence[bytes]) -> Array:
    """Return each row's turn to be dealt. Groups go label by label, in an order that does not depend on the file's."""
    groups = np.unique(groups, return_inverse=True)[1]
    ranks = np.argsort(np.argsort(np.array(keys, "S16")))
    order = np.lexsort((ranks, strata))
    firsts = groups[order][np.sort(np.unique(groups[order], return_index=True)[1])]
    return np.argsort(firsts)[groups]


def sides_of(task: Task, label: str) -> tuple[bool, bool]:
    """Return whether there are enough rows with the label, and enough without it, to set them in order."""
    count = int(task.has(task.names.index(label)).sum())
    return count >= _LEAST_OF_A_LABEL, len(task) - count >= _LEAST_OF_A_LABEL
