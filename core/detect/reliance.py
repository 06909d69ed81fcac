"""The share of rows whose prediction turns to a term's label when the term is inserted."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from ..arrays import Array, sample
from ..explain.reliance import flips_by_example
from ..features.feature import SpanFeature
from ..features.spans import Example
from .candidates import Query, Ranking
from .detector_input import DetectorInput
from .ranking import as_candidates, suspects
from .term_statistics import TermStatistics

MOST_ROWS = 300
_LEAST_ROWS, _LEAST_TERMS = 20, 20


def rank(given: DetectorInput, query: Query) -> Ranking:
    groups = suspects(given.statistics, query.depth)[0]
    flips, rows = measure(given, [group.head for group in groups], seconds=20)
    tried = np.flatnonzero(~np.isnan(flips))
    candidates = as_candidates(given.statistics, [groups[at] for at in tried.tolist()], flips[tried])
    return Ranking(
        query.method, candidates, f"Measured for {len(tried):,} terms, each on up to {rows:,} training rows."
    )


def measure(given: DetectorInput, terms: Sequence[int], seconds: float) -> tuple[Array, int]:
    """For as many of the terms, from the first, as the model can try in that time. Also gives the rows for each.

    The rows are those that the model does not already give the term's label, since only they can turn to it.
    """
    assert given.model is not None and given.analysis is not None
    statistics, corpus, model = given.statistics, given.corpus, given.model()
    row_cost = np.minimum(corpus.tokens.lengths, model.reach or np.inf).mean() + 2
    tries = int(seconds * model.tokens_a_second / row_cost)
    chosen = np.array(terms[: max(_LEAST_TERMS, tries // 100)], np.int64)
    size = int(np.clip(tries // max(len(chosen), 1), _LEAST_ROWS, MOST_ROWS))
    predictions, flips = given.analysis(None).predictions, np.zeros(len(chosen))
    examples = _examples(statistics, chosen)
    flips[[own is None for own in examples]] = np.nan
    for label in np.unique(statistics.labels[chosen]).tolist():
        own = np.flatnonzero((statistics.labels[chosen] == label) & ~np.isnan(flips))
        rows = sample(corpus.train[~corpus.task.says(predictions[corpus.train], label)], size)
        for part in np.array_split(own, len(own) // 50 + 1) if len(rows) and len(own) else []:
            given.progress("Inserting terms", float(part[0] / len(chosen)))
            changed = flips_by_example(
                model,
                corpus.task,
                corpus.rows.take(rows),
                predictions[rows],
                [cast(Example, examples[at]) for at in part],
            )
            flips[part] = changed.mean(axis=1)
    return flips, size


def _examples(statistics: TermStatistics, terms: Array) -> list[Example | None]:
    """None for what has no words to insert."""
    features = (statistics.feature(term) for term in terms.tolist())
    return [own.examples(statistics.sampled)[0] if isinstance(own, SpanFeature) else None for own in features]
