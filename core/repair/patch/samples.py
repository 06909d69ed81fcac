"""Draws samples of a corpus that a model can read in a given time."""

import numpy as np

from despur.core.arrays import RowNumbers, sample
from despur.core.corpus.corpus import Corpus
from despur.core.explain.relevance import affordable_rows
from despur.core.models.model import Model

# The time that a model may take to read a sample, unless the caller allows less.
SAMPLE_SECONDS = 15
# However slow the model is, a sample shrinks by no more than this factor.
_MOST_SHRINKAGE = 8


def sample_records(
    model: Model, corpus: Corpus, pool: RowNumbers, most_rows: int, seconds: float = SAMPLE_SECONDS
) -> RowNumbers:
    """Return a random sample of the pool's rows that the model reads in about that time. Pairs are kept whole."""
    width = corpus.task.width
    first_rows = sample(pool[::width], most_rows // width)
    least_records = most_rows // _MOST_SHRINKAGE // width
    first_rows = affordable_rows(model, first_rows, corpus.tokens.lengths, seconds / width, least=least_records)
    return (first_rows[:, None] + np.arange(width)).ravel()
