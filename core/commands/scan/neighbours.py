"""Looks for the cause of errors in the training rows that are nearest to them, where no term explains them."""

from collections import Counter
from dataclasses import replace

import numpy as np

from despur.core.arrays import Array, RowNumbers, argsort_descending, sample
from despur.core.corpus.copies import wordings
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.rows import Rows
from despur.core.corpus.task import Task
from despur.core.repair.fix.records import Diagnosis, Neighbour

# Rows whose words, weighted by their rarity, have a smaller cosine than this are not alike.
_LEAST_COSINE = 0.3
# The nearest training rows that vote on the label of a wrong row.
_NEIGHBOURS = 3
# The neighbours are looked for in a sample of this many training rows.
_SEARCHED_ROWS = 20_000
# The wrong rows that a diagnosis quotes, each with a neighbour.
_QUOTED_ROWS = 3


def with_neighbours(
    diagnosis: Diagnosis, corpus: Corpus, training_rows: RowNumbers, wrong_rows: Rows, task: Task, quotes_rows: bool
) -> Diagnosis:
    """Add to a diagnosis the wrong rows that no training row is like, and those whose nearest ones have another label.

    `task` holds the true labels of the wrong rows. Without `quotes_rows`, none of their text is in the result.
    """
    searched = sample(training_rows, _SEARCHED_ROWS)
    cosines_by_row = _cosines(corpus, wrong_rows, corpus.rows.take(searched))
    unlike: list[Neighbour] = []
    contradicted: list[Neighbour] = []
    for row, (label, cosines) in enumerate(zip(task.spelled(), cosines_by_row, strict=True)):
        nearest = [index for index in argsort_descending(cosines)[:_NEIGHBOURS] if cosines[index] >= _LEAST_COSINE]
        nearest_labels = corpus.task.spelled(searched[nearest])
        if nearest and 2 * Counter(nearest_labels)[label] >= len(nearest_labels):
            continue
        disagreeing = [index for index, other in zip(nearest, nearest_labels, strict=True) if other != label]
        shown = disagreeing[0] if disagreeing else int(cosines.argmax())
        neighbour = Neighbour(
            text=text_of(wrong_rows, row) if quotes_rows else "",
            label=label,
            nearest=text_of(corpus.rows, int(searched[shown])),
            nearest_label=corpus.task.spelled(searched[[shown]])[0],
        )
        if nearest:
            contradicted.append(neighbour)
        else:
            unlike.append(neighbour)
    commoner = max(unlike, contradicted, key=len)
    return replace(diagnosis, unlike=len(unlike), contradicted=len(contradicted), neighbours=commoner[:_QUOTED_ROWS])


def _cosines(corpus: Corpus, rows: Rows, others: Rows) -> Array:
    """Return rows × others: the cosine of their words, weighted by rarity."""
    unmasked = [(part.tokens, np.zeros(len(part.tokens.ids), bool)) for part in (rows, others)]
    row_words, other_words = (wording.words for wording in wordings(corpus, unmasked))
    norms = [np.sqrt((words * words).sum(axis=1)).clip(1e-9) for words in (row_words, other_words)]
    return np.asarray((row_words @ other_words.T).toarray() / np.outer(*norms))


def text_of(rows: Rows, row: int) -> str:
    """Return the fields of one row as a single text."""
    return " ".join(rows.texts.take(np.array([row])).cells())
