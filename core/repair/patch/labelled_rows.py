"""The rows that a user labelled, dealt into folds so that no row is judged by a patch that saw it or a near-copy."""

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

# The folds that production rows are cross-fitted in. Each takes one more patch. With three, a fold's transformer is
# much surer of its fewer rows than the saved one, and a threshold that suits the folds may not suit that one.
_FOLDS = 5
# The fold of a row that only teaches.
NO_FOLD = -1
# The rows that are needed with a label, and without it, to show how recall trades against false alarms.
_LEAST_ROWS_A_SIDE = 5
# One sentence with another group in it is the same sentence, whether or not the user has marked the groups.
_ALWAYS_IGNORED = "<set:identity>"

RowsWithTask = tuple[Rows, Task]
"""Tokenised rows, and their labels."""


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """All the rows that teach a patch. Every array has the complaints, then the production rows, then the further."""

    complaints: Sequence[Record]
    production: Sequence[Record]
    further: Sequence[Record]
    """Labelled rows that only teach: an earlier fix has learned them, or they are no random sample."""
    texts: Texts
    tokens: Tokens
    task: Task
    groups: Array
    """A number for each row, which is equal for near-copies."""
    folds: Array
    """The fold of each production row, and NO_FOLD for the others."""
    sees: Mask
    """Models × rows: whether the model learns from the row. Each fold has one, and the last, to be saved, sees all."""
    terms: tuple[str, ...]
    """The spurious terms, which are ignored when rows are compared."""

    @classmethod
    def of(
        cls,
        corpus: Corpus,
        complaints: Sequence[Record],
        production: Sequence[Record],
        terms: tuple[str, ...],
        further: Sequence[Record] = (),
    ) -> Self:
        """Tokenise the records, group the near-copies, and deal the production rows into folds."""
        records = [*complaints, *production, *further]
        rows, task = rows_of_records(corpus, records)
        wording = _wordings(corpus, terms, (rows, task))[0]
        groups = copy_groups(wording, task.units(None)[:: task.width])

        in_production = slice(len(complaints), len(complaints) + len(production))
        strata = task.strata[:: task.width]
        text_keys = [key_of("\0".join(record[:-1])) for record in production]
        folds = np.full(len(records), NO_FOLD)
        folds[in_production] = _dealing_order(groups[in_production], strata[in_production], text_keys) % _FOLDS

        # Folds × records. A fold's model sees neither the records that it judges nor their near-copies.
        is_judged = folds == np.arange(folds.max(initial=NO_FOLD) + 1)[:, None]
        sees = np.vstack([~touching(wording, is_judged), np.ones(len(records), bool)])
        return cls(
            complaints=complaints,
            production=production,
            further=further,
            texts=rows.texts,
            tokens=rows.tokens,
            task=task,
            groups=np.repeat(groups, task.width),
            folds=np.repeat(folds, task.width),
            sees=np.repeat(sees, task.width, axis=1),
            terms=terms,
        )

    def __len__(self) -> int:
        return len(self.task)

    @property
    def records(self) -> list[Record]:
        """Every record, in the order of the rows."""
        return [*self.complaints, *self.production, *self.further]

    @property
    def rows(self) -> Rows:
        """Every row, as a model takes it."""
        return self.task.attached(Rows(self.tokens, lambda: self.texts))

    @property
    def is_complaint(self) -> RowMask:
        """Whether each row is a complaint."""
        return np.arange(len(self)) < len(self.complaints) * self.task.width

    @property
    def is_production(self) -> RowMask:
        """Whether each row is a production row."""
        return np.asarray(self.folds != NO_FOLD)

    @cached_property
    def complaint_set(self) -> EvalSet:
        """The complaints, as a set to score models on."""
        return self._eval_set(COMPLAINTS, Kind.COMPLAINTS, self.is_complaint)

    @cached_property
    def production_set(self) -> EvalSet:
        """The production rows, as a set to score models on."""
        return self._eval_set(PRODUCTION_ROWS, Kind.PRODUCTION, self.is_production)

    def without_copies(self, corpus: Corpus, corpus_rows: RowNumbers) -> RowNumbers:
        """Return those of some rows of the corpus that are no near-copy of a labelled row."""
        compared = (corpus.rows.take(corpus_rows), corpus.task.take(corpus_rows))
        is_copy = near_copy_mask(corpus, self.terms, compared, (self.rows, self.task))
        return corpus_rows[~is_copy]

    def _eval_set(self, name: str, kind: Kind, is_kept: RowMask) -> EvalSet:
        every_row = EvalSet(name, kind, self.task, self.groups, self.texts, self.tokens)
        return every_row.take(np.flatnonzero(is_kept))


def rows_of_records(corpus: Corpus, records: Sequence[Record]) -> RowsWithTask:
    """Tokenise records as the corpus is tokenised, and number their labels as it does."""
    texts, task = corpus.task.of_records(records, corpus.texts.fields)
    rows = Rows.of(texts, corpus.tokens.vocabulary.tokenizer)
    return task.attached(rows), task


def near_copy_mask(corpus: Corpus, terms: Sequence[str], compared: RowsWithTask, *others: RowsWithTask) -> RowMask:
    """Return whether each compared row contains, or is a near-copy of, a row of the others. The terms are ignored."""
    _, task = compared
    wording, *other_wordings = _wordings(corpus, terms, compared, *others)
    is_copy = np.zeros(len(task) // task.width, bool)
    for other_wording in other_wordings:
        is_copy |= has_copy(wording, other_wording)
    return np.repeat(is_copy, task.width)


def near_copy_groups(corpus: Corpus, terms: Sequence[str], compared: RowsWithTask) -> Array:
    """Return a number for each record, which is equal for near-copies. The terms are ignored."""
    _, task = compared
    wording = _wordings(corpus, terms, compared)[0]
    return copy_groups(wording, np.arange(len(task) // task.width))


def has_both_sides(task: Task, label: str) -> bool:
    """Return whether there are enough rows with the label, and enough without it, to compare thresholds on."""
    positives = int(task.has(task.names.index(label)).sum())
    negatives = len(task) - positives
    return min(positives, negatives) >= _LEAST_ROWS_A_SIDE


def _wordings(corpus: Corpus, terms: Sequence[str], *row_sets: RowsWithTask) -> list[RowWording]:
    """Return the words by which the records of each set are compared: all but the terms and the names of groups."""
    ignored_terms = (*terms, _ALWAYS_IGNORED)
    masked_tokens = []
    for rows, task in row_sets:
        is_ignored = filter_of(rows, ignored_terms).of_tokens.covered(rows)
        masked_tokens.append((task.by_record(rows.tokens), is_ignored))
    return wordings(corpus, masked_tokens)


def _dealing_order(groups: Array, strata: Array, text_keys: Sequence[bytes]) -> Array:
    """Return each record's turn to be dealt into a fold, from 0. The near-copies of a group share one turn.

    Groups go label by label, and then by a hash of their text, so the folds do not depend on the order of the file.
    """
    _, dense_groups = np.unique(groups, return_inverse=True)
    key_ranks = np.argsort(np.argsort(np.array(text_keys, "S16")))
    sorted_groups = dense_groups[np.lexsort((key_ranks, strata))]
    _, first_places = np.unique(sorted_groups, return_index=True)
    groups_by_turn = sorted_groups[np.sort(first_places)]
    turn_by_group = np.argsort(groups_by_turn)
    return turn_by_group[dense_groups]
