"""The share of rows whose prediction changes to a term's label when the term is inserted."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from despur.core.arrays import best_first, gather, sample
from despur.core.display import percent
from despur.core.explain.relevance import seconds_for
from despur.core.explain.reliance import flips_by_example
from despur.core.terms.filter import examples_of, filter_of

from .candidates import Candidate, Query, Ranking
from .detector_input import DetectorInput
from .ranking import ranked

_MOST_ROWS, _LEAST_ROWS = 300, 12
_TRIED_TERMS, _RELEVANT_WORDS = 100, 20
# An ordinary word changes a few predictions in a hundred.
_LEAST_FLIPS, _MOST_MOVING = 0.2, 10


def rank(given: DetectorInput, query: Query) -> Ranking:
    suspects = ranked(given.statistics, given.statistics.z, query).candidates
    measured, rows = _measured(given, [*_relevant(given), *suspects], seconds=20)
    return Ranking(
        query.method, measured, f"Measured for {len(measured):,} terms, each on up to {rows:,} training rows."
    )


def moving_candidates(given: DetectorInput, suspects: Sequence[Candidate]) -> list[Candidate]:
    """Of the suspects and of the words that a user's model weighs most, those that change many predictions."""
    assert given.model is not None
    if not given.model().reads_new_text:
        return []
    relevant, known = _relevant(given), {it.term: it for it in suspects}
    # The two lists alternate, since a slow model can try only the first few.
    tried = [it for pair in zip_longest(relevant, suspects[:_TRIED_TERMS]) for it in pair if it]
    measured = _measured(given, tried, seconds=12 if given.model().budget else 4)[0]
    moving = [it for it in measured if it.score >= _LEAST_FLIPS and (it.significant or given.model().pretrained)]
    return [replace(it, significant=True, also=known.get(it.term, it).also) for it in moving[:_MOST_MOVING]]


def _relevant(given: DetectorInput) -> list[Candidate]:
    """Whatever the labels say of them. A model that despur trained knows only what the labels say."""
    assert given.model is not None and given.analysis is not None
    corpus, analysis, tokens = given.corpus, given.analysis(None), given.corpus.tokens
    if not given.model().pretrained:
        return []
    rows = corpus.train[analysis.explained[corpus.train]]
    places, size = gather(tokens.offsets, rows)[0], len(tokens.vocabulary)
    words, values = tokens.ids[places], analysis.relevance[places]
    # Both answers of a pair are explained toward being chosen.
    labels = values > 0 if corpus.task.width > 1 else np.repeat(analysis.likeliest[rows], tokens.lengths[rows])
    cells, owners = np.unique(labels.astype(np.int64) * size + words, return_inverse=True)
    weights = np.bincount(owners, np.abs(values) if corpus.task.width > 1 else values) / (np.bincount(owners) + 1)
    best = cells[best_first(weights)[:_RELEVANT_WORDS]]
    terms = [tokens.vocabulary.spellings[word] for word in (best % size).tolist()]
    found = zip(terms, filter_of(corpus.rows, terms).rows_of_each(corpus.rows), (best // size).tolist(), strict=True)
    return [Candidate.of(corpus, *entry) for entry in found]


def _measured(given: DetectorInput, candidates: Sequence[Candidate], seconds: float) -> tuple[list[Candidate], int]:
    """As many of them as the model can try in that time, in the order of their flips. Also gives the rows for each.
    The rows are those that the model does not already give the term's label, since only they can change to it.
    """
    assert given.model is not None and given.analysis is not None
    corpus, model, analysis = given.corpus, given.model(), given.analysis(None)
    row_cost = np.minimum(corpus.tokens.lengths, model.reach or np.inf).mean() + 2
    tries = int(seconds_for(model, corpus, seconds, passes=0.5) * model.tokens_a_second / row_cost)
    distinct = {it.term: it for it in reversed(candidates) if not it.term.startswith(("<length", "<set:"))}
    wanted = [distinct[term] for term in dict.fromkeys(it.term for it in candidates) if term in distinct]
    wanted = wanted[: max(tries // 100, min(_RELEVANT_WORDS, tries // _LEAST_ROWS), 1)]
    examples = {it.term: found[0] for it in wanted if (found := examples_of(given.statistics.sampled, it.term))}
    size, measured = int(np.clip(tries // max(len(examples), 1), _LEAST_ROWS, _MOST_ROWS)), list[Candidate]()
    for label, name in enumerate(corpus.classes):
        others = corpus.train[(~corpus.task.says(analysis.predictions, label) & analysis.answered)[corpus.train]]
        its, rows = [it for it in wanted if it.label == name and it.term in examples], sample(others, size)
        for part in (its[start : start + 50] for start in range(0, len(its) * bool(len(rows)), 50)):
            given.progress("Inserting terms", len(measured) / len(examples))
            inserted = [examples[it.term] for it in part]
            flips = flips_by_example(model, corpus.task, corpus.rows.take(rows), analysis.predictions[rows], inserted)
            measured += [
                replace(it, score=share, why=f"adding it changes {percent(share, 0)} of predictions")
                for it, share in zip(part, flips.mean(axis=1).tolist(), strict=True)
            ]
    return sorted(measured, key=lambda it: -it.score), size
