"""A model's predictions and relevance over a whole corpus."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from despur.core.arrays import Array, Labels, RowMask, blocks, gather, numbering, offsets_of
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.counts import pool
from despur.core.models.heads import SILENCE, Head, has_answer
from despur.core.models.model import BUDGET_SECONDS, Model
from despur.core.progress import Progress

from .relevance import affordable, explain_rows, seconds_for

_SECONDS = 90
_BLOCK_SECONDS = 2
# Half of a budget goes to the rows as they are, since their errors point to what is worth testing.
_ASKING_SECONDS = BUDGET_SECONDS / 2


@dataclass(frozen=True, eq=False)
class Analysis:
    logits: Array
    relevance: Array
    """For the predicted label, aligned with the corpus's tokens."""
    read: Array
    explained: Array
    """Marks the rows that have relevance: all, unless the model is too slow for that."""

    head: Head

    @cached_property
    def predictions(self) -> Array:
        return self.head.decide(self.logits)

    @cached_property
    def likeliest(self) -> Labels:
        return self.logits.argmax(axis=1).astype(np.int32)

    @cached_property
    def answered(self) -> RowMask:
        """All rows, but for those that a served model was not asked about, or named no label for."""
        return has_answer(self.logits)

    def wrong(self, corpus: Corpus, rows: Array) -> Array:
        return rows[~corpus.task.is_right(self.predictions[rows], rows) & self.answered[rows]]

    def confusion(self, corpus: Corpus, rows: Array) -> Array:
        """True labels × predicted labels."""
        shape = len(corpus.label_names), self.logits.shape[1]
        return np.bincount(self.cells(corpus, rows[self.answered[rows]]), minlength=shape[0] * shape[1]).reshape(shape)

    def cells(self, corpus: Corpus, rows: Array) -> Array:
        return corpus.task.cells(self.likeliest[rows], rows)

    def pooled(self, corpus: Corpus, terms: Array, term_count: int, cells: Array) -> Array:
        """Relevance summed over the training rows, as the given cells × terms."""
        rows = corpus.train[self.explained[corpus.train]]
        slots = numbering(cells, len(corpus.label_names) * self.logits.shape[1])
        own = slots[self.cells(corpus, rows)]
        return pool(terms, term_count, corpus.tokens.offsets, rows[own >= 0], own[own >= 0], len(cells), self.relevance)


def analyse(model: Model, corpus: Corpus, method: str, progress: Progress) -> Analysis:
    tokens, everything = corpus.tokens, np.arange(len(corpus))
    logits = np.full((len(corpus), len(model.classes)), SILENCE, np.float32)
    relevance, read, explained = np.zeros(len(tokens.ids), np.float32), np.zeros(len(tokens.ids), bool), everything < 0
    if model.budget is not None:
        firsts = affordable(
            model, everything[:: corpus.task.width], tokens.lengths, _ASKING_SECONDS / corpus.task.width
        )
        everything = (firsts[:, None] + np.arange(corpus.task.width)).ravel()
    seconds = seconds_for(model, corpus, _SECONDS * model.relevance_effort**0.5, passes=0.3)
    explained[affordable(model, everything, tokens.lengths, seconds, method, least=4)] = model.reads_new_text
    for rows in row_blocks(model, corpus, np.flatnonzero(explained), "Weighing the words", progress):
        found, positions = explain_rows(model, corpus.rows.take(rows), method), gather(tokens.offsets, rows)[0]
        logits[rows], relevance[positions], read[positions] = found.logits, found.relevance, found.read
    for rows in row_blocks(model, corpus, everything[~explained[everything]], "Predicting", progress):
        logits[rows] = model.logits(corpus.rows.take(rows))
    return Analysis(logits, relevance, read, explained, model.head)


def row_blocks(model: Model, corpus: Corpus, rows: Array, stage: str, progress: Progress) -> Iterator[Array]:
    for part in blocks(offsets_of(corpus.tokens.lengths[rows]), _BLOCK_SECONDS * model.tokens_a_second):
        progress(stage, part.start / len(rows))
        yield rows[part]
