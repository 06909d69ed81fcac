"""Samples of a corpus that a model can read in a given time."""

import numpy as np

from despur.core.arrays import RowNumbers, sample
from despur.core.corpus.corpus import Corpus
from despur.core.explain.relevance import affordable
from despur.core.models.model import Model

SECONDS = 15


def some_records(model: Model, corpus: Corpus, among: RowNumbers, most: int, seconds: float = SECONDS) -> RowNumbers:
    """Return a sample of whole records that the model reads in about that time."""
    width = corpus.task.width
    firsts = sample(among[::width], most // width)
    firsts = affordable(model, firsts, corpus.tokens.lengths, seconds / width, least=most // 8 // width)
    return (firsts[:, None] + np.arange(width)).ravel()
