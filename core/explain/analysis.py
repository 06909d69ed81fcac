"""A model's predictions and relevance over a whole corpus."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from despur.core.arrays import Array, Labels, RowMask, blocks, gather, inverse_index, offsets_of
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.counts import pool
from despur.core.models.heads import NO_ANSWER_LOGIT, Head, has_answer
from despur.core.models.model import BUDGET_SECONDS, Model
from despur.core.progress import Progress

from .relevance import affordable_rows, explain_rows, seconds_for

# The time for relevance, before it is scaled by the model's `relevance_effort`.
_RELEVANCE_SECONDS = 90
# Rows go to the model in blocks that take about this long. Progress is reported between them.
_BLOCK_SECONDS = 2
# Half of a budget goes to the rows as they are, since their errors point to what is worth testing.
_ASKING_SECONDS = BUDGET_SECONDS / 2


@dataclass(frozen=True, eq=False)
class Analysis:
    """A model's logits for every row of a corpus, and its relevance for every token."""

    logits: Array
    """Rows × labels."""
    relevance: Array
    """For the predicted label, aligned with the corpus's tokens."""
    read: Array
    """Marks the tokens that the model read, in the rows that have relevance."""
    explained: Array
    """Marks the rows that have relevance: all, unless the model is too slow for that."""

    head: Head

    @cached_property
    def predictions(self) -> Array:
        """Each row's prediction, encoded as `Head.decide` gives it."""
        return self.head.decide(self.logits)

    @cached_property
    def likeliest(self) -> Labels:
        """Each row's label of highest logit."""
        return self.logits.argmax(axis=1).astype(np.int32)

    @cached_property
    def answered(self) -> RowMask:
        """A mask of all rows but those that a served model was not asked about, or named no label for."""
        return has_answer(self.logits)

    def wrong(self, corpus: Corpus, rows: Array) -> Array:
        """Return those of the rows that the model answered, and got wrong."""
        is_right = corpus.task.is_right(self.predictions[rows], rows)
        return rows[~is_right & self.answered[rows]]

    def confusion(self, corpus: Corpus, rows: Array) -> Array:
        """Return the confusion matrix of the answered rows, as true labels × predicted labels."""
        shape = (len(corpus.label_names), self.logits.shape[1])
        cells = self.cells(corpus, rows[self.answered[rows]])
        return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)

    def cells(self, corpus: Corpus, rows: Array) -> Array:
        """Return each row's index in the flattened confusion matrix."""
        return corpus.task.cells(self.likeliest[rows], rows)

    def pooled(self, corpus: Corpus, terms: Array, term_count: int, cells: Array) -> Array:
        """Sum each term's relevance over the training rows in some cells of the confusion matrix, as cells × terms.

        `terms` has each token's term.
        """
        rows = corpus.train[self.explained[corpus.train]]
        group_of_cell = inverse_index(cells, len(corpus.label_names) * self.logits.shape[1])
        groups = group_of_cell[self.cells(corpus, rows)]
        is_wanted = groups >= 0
        return pool(
            terms, term_count, corpus.tokens.offsets, rows[is_wanted], groups[is_wanted], len(cells), self.relevance
        )


def analyse(model: Model, corpus: Corpus, method: str, progress: Progress) -> Analysis:
    """Predict and explain a corpus. A slow model explains only a sample, and one with a budget predicts only one."""
    tokens = corpus.tokens
    rows_to_predict = _rows_within_budget(model, corpus)
    explained = np.zeros(len(corpus), bool)
    if model.reads_new_text:
        seconds = seconds_for(model, corpus, _RELEVANCE_SECONDS * model.relevance_effort**0.5, passes=0.3)
        explained[affordable_rows(model, rows_to_predict, tokens.lengths, seconds, method, least=4)] = True

    logits = np.full((len(corpus), len(model.classes)), NO_ANSWER_LOGIT, np.float32)
    relevance = np.zeros(len(tokens.ids), np.float32)
    read = np.zeros(len(tokens.ids), bool)
    for rows in _row_blocks(model, corpus, np.flatnonzero(explained), "Weighing the words", progress):
        explanation = explain_rows(model, corpus.rows.take(rows), method)
        positions, _ = gather(tokens.offsets, rows)
        logits[rows] = explanation.logits
        relevance[positions] = explanation.relevance
        read[positions] = explanation.read

    remaining_rows = rows_to_predict[~explained[rows_to_predict]]
    for rows in _row_blocks(model, corpus, remaining_rows, "Predicting", progress):
        logits[rows] = model.logits(corpus.rows.take(rows))
    return Analysis(logits, relevance, read, explained, model.head)


def _rows_within_budget(model: Model, corpus: Corpus) -> Array:
    """Return all rows, or a sample for a model with a budget. The two answers of a pair stay together."""
    rows = np.arange(len(corpus))
    if model.budget is None:
        return rows
    width = corpus.task.width
    first_rows = affordable_rows(model, rows[::width], corpus.tokens.lengths, _ASKING_SECONDS / width)
    return (first_rows[:, None] + np.arange(width)).ravel()


def _row_blocks(model: Model, corpus: Corpus, rows: Array, stage: str, progress: Progress) -> Iterator[Array]:
    """Yield the row numbers in blocks, and report progress before each."""
    for part in blocks(offsets_of(corpus.tokens.lengths[rows]), _BLOCK_SECONDS * model.tokens_a_second):
        progress(stage, part.start / len(rows))
        yield rows[part]
