"""Whether the labels of the filter's rows are part of the damage, which no edit of their text would mend."""

import numpy as np

from ..arrays import Array
from ..corpus.corpus import Corpus
from ..detect.bag_model import BagModel
from .results import LabelDoubt

_LEAST_GAP, _DEVIATIONS = 0.1, 3


def doubt_labels(corpus: Corpus, has_term: Array, marks: Array) -> LabelDoubt | None:
    """None unless the agreement is clearly below the usual. `marks` is of the tokens that are part of a term."""
    labels, inside = corpus.task.strata[corpus.train], has_term[corpus.train]
    agrees = corpus.task.is_right(BagModel(corpus, hidden=marks).predictions(), corpus.train)
    others, hits = (np.bincount(labels[~inside], own, len(corpus.classes)) for own in (None, agrees[~inside]))
    compared = inside & (others[labels] > 0)
    if not compared.any():
        return None
    agreement, usual = float(agrees[compared].mean()), float((hits / np.maximum(others, 1))[labels[compared]].mean())
    error = (usual * (1 - usual) * (1 / compared.sum() + 1 / others.sum())) ** 0.5
    return LabelDoubt(agreement, usual) if usual - agreement > max(_LEAST_GAP, _DEVIATIONS * error) else None
