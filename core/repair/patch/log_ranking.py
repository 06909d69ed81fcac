"""Ranks the rows of an unlabelled log better than the live model does, for a patch to learn from.

A few false alarms teach a model that whatever marks the traffic is harmless, and it then tells the labels apart less
well than before. The log itself has the missing side: the rows that the model flags most surely.

Its last blocks are also the most fitted to the corpus, and its earlier ones carry over to other traffic better. So a
row is scored twice more there. One score is of a linear probe that is fitted to the corpus. The other is how near the
row lies to those surely flagged rows and how far from the false alarms, which is Rocchio's relevance feedback.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from despur.core.arrays import Array, RowMask, RowsByLabels, sample
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.rows import Rows
from despur.core.corpus.split import Role
from despur.core.corpus.task import Record
from despur.core.explain.relevance import affordable_rows
from despur.core.models.model import Model
from despur.core.terms.filter import filter_of

from .labelled_rows import LabelledRows, near_copy_mask, rows_of_records
from .samples import SAMPLE_SECONDS, sample_records
from .settings import SETTINGS


class Ranking(NamedTuple):
    """Rows of the log, and logits that put them in a better order. They flag fewer than the live model."""

    rows: Rows
    logits: RowsByLabels


def rows_to_rank(model: Model, corpus: Corpus, taught: LabelledRows, log: Sequence[Record]) -> list[Record]:
    """Return the records of the log whose order a patch should learn. There are none where that would not help.

    A row with a spurious term is left out, since the model's score for it is the very thing to be changed.
    """
    has_two_labels = corpus.task.loss == "one" and len(corpus.classes) == len(model.classes) == 2
    if not (has_two_labels and model.has_inner_states and len(taught) and len(log) >= SETTINGS.least_ranked_rows):
        return []
    if np.bincount(taught.task.strata, minlength=2).min() >= SETTINGS.enough_rows_a_label:
        return []

    if corpus.is_model_labelled:
        # These rows are to show how much the patch changes traffic that it has not seen.
        held_out_texts = corpus.texts_with_role(Role.VALIDATION, Role.TEST)
        log = [record for record in log if record[:-1] not in held_out_texts]
    records = [log[place] for place in sample(np.arange(len(log)), SETTINGS.ranked_rows)]
    rows, task = rows_of_records(corpus, _with_any_label(corpus, records))
    is_taught = near_copy_mask(corpus, taught.terms, (rows, task), (taught.rows, taught.task))
    has_term = filter_of(rows, taught.terms).holds(rows)
    free_places = np.flatnonzero(~is_taught & ~has_term)
    if len(free_places) < SETTINGS.least_ranked_rows:
        return []
    places = affordable_rows(model, free_places, rows.tokens.lengths, SAMPLE_SECONDS, least=SETTINGS.least_ranked_rows)
    return [records[place] for place in places]


def ranking_of(model: Model, corpus: Corpus, taught: LabelledRows, records: Sequence[Record]) -> Ranking:
    """Rank some records of the log. The *positive* label is the one that the taught rows have less of."""
    rows, _ = rows_of_records(corpus, _with_any_label(corpus, records))
    logits, states = model.logits_and_states(rows)
    # A row that judges a fold's patch must not teach it, even by way of the log.
    known = np.flatnonzero(taught.sees.all(axis=0))
    known_states = model.logits_and_states(taught.rows.take(known))[1] if len(known) else states[:0]
    positive = int(np.bincount(taught.task.strata[known], minlength=2).argmin())

    pool = np.flatnonzero(corpus.roles == Role.FIT)
    probed = sample_records(model, corpus, pool, SETTINGS.probed_rows, SAMPLE_SECONDS / 4)
    _, corpus_states = model.logits_and_states(corpus.rows.take(probed))

    margins = model.head.margins(logits, positive)
    scores = probed_scores(margins, states, corpus_states, corpus.task.has(positive)[probed])
    scores = feedback_scores(scores, states, known_states, taught.task.has(positive)[known])
    # Were the level left free, the cheapest way to mend a few false alarms would be to lower every score of the log.
    flagged_share = np.mean(margins > 0) * (1 - SETTINGS.share_of_flags_to_drop)
    cut = np.quantile(scores, 1 - flagged_share)
    ranked_logits = np.zeros_like(logits)
    ranked_logits[:, positive] = scores - cut - SETTINGS.lowering_of_the_log
    return Ranking(rows, ranked_logits)


def probed_scores(margins: Array, states: Array, corpus_states: Array, is_positive: RowMask) -> Array:
    """Return a score for each row, in which its margin and a ridge regression on its state count alike.

    The regression is fitted to rows of the corpus, of which `is_positive` has the labels.
    """
    corpus_vectors = _unit_length(corpus_states - corpus_states.mean(axis=0))
    covariance_with_label = corpus_vectors.T @ (is_positive - is_positive.mean()) / len(corpus_vectors)
    weights = _decorrelated(covariance_with_label, corpus_vectors)
    return _combined(margins, _unit_length(states - states.mean(axis=0)) @ weights)


def feedback_scores(margins: Array, states: Array, known_states: Array, is_known_positive: RowMask) -> Array:
    """Return a score for each row, in which its margin and its nearness to the positive rows count alike.

    `states` has a vector for each row, and `known_states` for each labelled one.
    """
    centre = states.mean(axis=0)
    vectors = _unit_length(states - centre)
    known_vectors = _unit_length(known_states - centre)

    sure_count = max(round(SETTINGS.surely_positive_share * len(margins)), SETTINGS.least_surely_positive)
    surely_positive = np.argsort(-margins, kind="stable")[:sure_count]
    sure_count = len(surely_positive)
    positive_vectors = np.vstack([vectors[surely_positive], known_vectors[is_known_positive]])
    weights = np.ones(len(positive_vectors))
    weights[sure_count:] = SETTINGS.weight_of_a_known_positive * sure_count
    direction = np.average(positive_vectors, axis=0, weights=weights)
    if not is_known_positive.all():
        direction -= SETTINGS.weight_of_known_negatives * known_vectors[~is_known_positive].mean(axis=0)
    return _combined(margins, vectors @ _decorrelated(direction, vectors))


def _decorrelated(direction: Array, vectors: Array) -> Array:
    """Divide a direction by the shrunk covariance of some vectors, as ridge regression does.

    The few directions in which the rows differ most, such as their topic or their length, then count less.
    """
    covariance = vectors.T @ vectors / len(vectors)
    # The variances of vectors of unit length add up to 1.
    mean_variance = 1 / len(direction)
    ridge = SETTINGS.ridge * mean_variance * np.eye(len(direction))
    return np.asarray(np.linalg.solve(covariance + ridge, direction))


def _combined(margins: Array, other_scores: Array) -> Array:
    """Return scores in which the two count alike, and which spread as the margins do."""
    scores = _standardised(margins) + _standardised(other_scores)
    return np.asarray(_standardised(scores) * margins.std())


def _with_any_label(corpus: Corpus, records: Sequence[Record]) -> list[Record]:
    """Give unlabelled records the first label, since tokenising and comparing them takes one."""
    return [(*record[:-1], corpus.classes[0]) for record in records]


def _unit_length(vectors: Array) -> Array:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9))


def _standardised(values: Array) -> Array:
    return np.asarray((values - values.mean()) / max(values.std(), 1e-9))
