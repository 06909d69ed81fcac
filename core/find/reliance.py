"""The share of rows whose prediction changes to a term's label when the term is inserted."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, zip_longest

import numpy as np

from despur.core.arrays import argsort_descending, gather, sample
from despur.core.corpus.rows import Rows
from despur.core.display import percent
from despur.core.explain.relevance import seconds_for
from despur.core.explain.reliance import flips_by_example
from despur.core.terms.filter import examples_of, filter_of
from despur.core.terms.parser import term_of
from despur.core.terms.sets import TermSet
from despur.core.terms.traits import Length

from .candidates import Candidate, ListedFor, Query, Ranking
from .detector_input import DetectorInput
from .ranking import rank_by_scores

# The most and the fewest rows that a term is inserted into. Between them, the model's speed decides.
_MAX_ROWS = 300
_MIN_ROWS = 12
# No term beyond the first few is tried unless there is time to insert each into this many rows.
_WANTED_ROWS = 100
# How many terms are inserted between two reports of progress.
_BATCH_TERMS = 50
# How many of the words with the most relevance are tried.
_RELEVANT_WORDS = 20
# How many suspects the default ranking tries beside those words.
_TRIED_SUSPECTS = 100
# The share of predictions that a term must change there. An ordinary word changes a few in a hundred.
_MIN_FLIP_RATE = 0.2
# How many such terms the default ranking takes.
_MAX_FLIPPING = 10


def rank(inputs: DetectorInput, query: Query) -> Ranking:
    """Rank the model's most relevant words, and the terms with the highest z, by the predictions that they change."""
    suspects = rank_by_scores(inputs.statistics, inputs.statistics.z, query).candidates
    measured, rows = _measure_flips(inputs, [*_relevant_words(inputs), *suspects], seconds=20)
    note = f"Measured for {len(measured):,} terms, each on up to {rows:,} training rows."
    return Ranking(query.method, measured, note)


def flipping_candidates(inputs: DetectorInput, suspects: Sequence[Candidate]) -> list[Candidate]:
    """Return those of the suspects, and of a user's model's most relevant words, that change many predictions."""
    assert inputs.model is not None
    model = inputs.model()
    if not model.reads_new_text:
        return []
    # The two lists alternate, since a slow model can try only the first few.
    alternating = chain.from_iterable(zip_longest(_relevant_words(inputs), suspects[:_TRIED_SUSPECTS]))
    tried = [candidate for candidate in alternating if candidate is not None]
    measured, _ = _measure_flips(inputs, tried, seconds=12 if model.budget else 4)
    flipping = [
        candidate
        for candidate in measured
        if candidate.score >= _MIN_FLIP_RATE and (candidate.significant or model.pretrained)
    ]
    folded_terms = {suspect.term: suspect.also for suspect in suspects}
    return [
        replace(candidate, significant=True, also=folded_terms.get(candidate.term, candidate.also))
        for candidate in flipping[:_MAX_FLIPPING]
    ]


def _relevant_words(inputs: DetectorInput) -> list[Candidate]:
    """Return the words with the highest mean relevance in a pretrained model, whatever the labels say of them.

    A model that despur trained knows only what the labels say, and gives none.
    """
    assert inputs.model is not None and inputs.analysis is not None
    corpus = inputs.corpus
    tokens = corpus.tokens
    analysis = inputs.analysis(None)
    if not inputs.model().pretrained:
        return []
    rows = corpus.train[analysis.explained[corpus.train]]
    positions, _ = gather(tokens.offsets, rows)
    relevance = analysis.relevance[positions]
    if corpus.task.width > 1:
        # Both answers of a pair are explained toward being chosen, so the sign gives the label.
        token_labels = relevance > 0
        relevance = np.abs(relevance)
    else:
        token_labels = np.repeat(analysis.likeliest[rows], tokens.lengths[rows])

    # Each key is a label and a word.
    vocabulary_size = len(tokens.vocabulary)
    token_keys = token_labels.astype(np.int64) * vocabulary_size + tokens.ids[positions]
    keys, key_of_token = np.unique(token_keys, return_inverse=True)
    smoothed_means = np.bincount(key_of_token, relevance) / (np.bincount(key_of_token) + 1)
    labels, words = np.divmod(keys[argsort_descending(smoothed_means)[:_RELEVANT_WORDS]], vocabulary_size)

    terms = [tokens.vocabulary.spellings[word] for word in words.tolist()]
    rows_by_term = filter_of(corpus.rows, terms).rows_of_each(corpus.rows)
    return [
        Candidate.of(corpus, term, term_rows, label)
        for term, term_rows, label in zip(terms, rows_by_term, labels.tolist(), strict=True)
    ]


def _measure_flips(
    inputs: DetectorInput, candidates: Sequence[Candidate], seconds: float
) -> tuple[list[Candidate], int]:
    """Insert as many of the candidates as the model can try in that time.

    Return them, scored and sorted by the share of predictions that change, and the most rows that each was tried on.
    """
    assert inputs.model is not None and inputs.analysis is not None
    corpus = inputs.corpus
    model = inputs.model()
    analysis = inputs.analysis(None)
    tokens_per_row = np.minimum(corpus.tokens.lengths, model.reach or np.inf).mean() + 2
    affordable_rows = int(seconds_for(model, corpus, seconds, passes=0.5) * model.tokens_a_second / tokens_per_row)
    term_count = max(affordable_rows // _WANTED_ROWS, min(_RELEVANT_WORDS, affordable_rows // _MIN_ROWS), 1)
    candidates = _insertable(candidates, corpus.rows)[:term_count]

    insertions = {}
    for candidate in candidates:
        if examples := examples_of(inputs.statistics.sample, candidate.term):
            insertions[candidate.term] = examples[0]
    rows_per_term = int(np.clip(affordable_rows // max(len(insertions), 1), _MIN_ROWS, _MAX_ROWS))

    measured: list[Candidate] = []
    for label, label_name in enumerate(corpus.classes):
        # Only a row that the model does not already give the label can change to it.
        can_flip = ~corpus.task.says(analysis.predictions, label) & analysis.answered
        rows = sample(corpus.train[can_flip[corpus.train]], rows_per_term)
        if not len(rows):
            continue
        of_label = [
            candidate for candidate in candidates if candidate.label == label_name and candidate.term in insertions
        ]
        for start in range(0, len(of_label), _BATCH_TERMS):
            inputs.progress("Inserting terms", len(measured) / len(insertions))
            batch = of_label[start : start + _BATCH_TERMS]
            inserted = [insertions[candidate.term] for candidate in batch]
            flips = flips_by_example(model, corpus.task, corpus.rows.take(rows), analysis.predictions[rows], inserted)
            for candidate, rate in zip(batch, flips.mean(axis=1).tolist(), strict=True):
                why = f"adding it changes {percent(rate, 0)} of predictions"
                measured.append(replace(candidate, score=rate, why=why, listed_for=ListedFor.RELIANCE))
    return sorted(measured, key=lambda candidate: -candidate.score), rows_per_term


def _insertable(candidates: Sequence[Candidate], rows: Rows) -> list[Candidate]:
    """Return the first candidate of each term, without the lengths and the sets."""
    first_by_term: dict[str, Candidate] = {}
    for candidate in candidates:
        if not isinstance(term_of(rows, candidate.term), Length | TermSet):
            first_by_term.setdefault(candidate.term, candidate)
    return list(first_by_term.values())
