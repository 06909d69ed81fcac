"""The terms in whose rows a user's model errs more than it does on other rows of the same label."""

from dataclasses import replace

import numpy as np

from despur.core.arrays import RowMask
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.labels import Categories, usual_positive
from despur.core.corpus.split import Role
from despur.core.corpus.task import SingleLabel
from despur.core.display import percent
from despur.core.explain.analysis import Analysis
from despur.core.terms.filter import filter_of
from despur.core.terms.parser import bind
from despur.core.terms.spelling import Speller
from despur.core.terms.term import Context

from .candidates import Candidate, ListedFor, Query
from .detector_input import DetectorInput
from .ranking import rank_by_scores
from .term_statistics import term_statistics

# A kind of error is searched only if there are this many wrong rows, and as many right ones.
_MIN_ROWS = 5
# How many candidates each kind of error may give.
_MAX_CANDIDATES = 15
# The labels of the corpus that is searched, which say whether the model gets a row wrong.
_OUTCOMES = ("right", "wrong")
_WRONG = 1


def error_candidates(inputs: DetectorInput) -> list[Candidate]:
    """Return the terms that go with a pretrained model's errors, the strongest first.

    False alarms and misses are searched apart, since one term may cause both. A model that despur trained gives
    none, because it has learned the rows that would be searched.
    """
    corpus = inputs.corpus
    task = corpus.task
    if inputs.model is None or inputs.analysis is None or not inputs.model().pretrained or task.width > 1:
        return []
    positive = usual_positive(corpus.classes, corpus.label_sizes)
    analysis = inputs.analysis(None)
    is_positive = task.has(positive)
    is_multi_label = task.loss == "each"
    if is_multi_label:
        is_wrong = is_positive != task.says(analysis.predictions, positive)
    else:
        is_wrong = ~task.is_right(analysis.predictions)

    is_binary = len(corpus.classes) == 2 or is_multi_label
    rows_by_error = {
        "false alarms" if is_binary else "errors": ~is_positive,
        f"'{corpus.classes[positive]}' is missed": is_positive,
    }
    candidates = []
    for error_name, is_eligible in rows_by_error.items():
        is_searched = is_eligible & analysis.answered & (corpus.roles != Role.TEST)
        candidates += _candidates_for(inputs, analysis, is_searched, is_wrong, error_name)
    return sorted(candidates, key=lambda candidate: -candidate.score)


def _candidates_for(
    inputs: DetectorInput, analysis: Analysis, is_searched: RowMask, is_wrong: RowMask, error_name: str
) -> list[Candidate]:
    """Return the terms that go with one kind of error. Each has the label that its wrong rows are mostly given."""
    corpus = inputs.corpus
    if min(is_wrong[is_searched].sum(), (~is_wrong[is_searched]).sum()) < _MIN_ROWS:
        return []
    statistics = term_statistics(_labelled_by_outcome(corpus, is_searched, is_wrong), inputs.progress, by_source=True)
    scores = np.where(statistics.labels == _WRONG, statistics.z, -np.inf)
    ranking = rank_by_scores(statistics, scores, Query("", depth=10 * _MAX_CANDIDATES))
    suspects = [suspect for suspect in ranking.candidates if suspect.significant and suspect.label == _OUTCOMES[_WRONG]]

    speller = Speller.of(corpus.tokens.vocabulary)
    context = Context(lambda: corpus.rows.take(corpus.train))
    is_error = is_searched & is_wrong
    usual_rate = percent(is_wrong[is_searched].mean(), 0)
    candidates = []
    for suspect in suspects[:_MAX_CANDIDATES]:
        [rows] = filter_of(corpus.rows, [bind(speller, suspect.term, context)]).rows_of_each(corpus.rows)
        wrong_predictions = analysis.likeliest[rows[is_error[rows]]]
        label = int(np.bincount(wrong_predictions, minlength=1).argmax())
        candidate = Candidate.of(corpus, suspect.term, rows, label)
        why = f"{error_name} in {percent(suspect.label_share, 0)} of its rows, against {usual_rate}"
        candidates.append(
            replace(
                candidate,
                score=suspect.score,
                significant=True,
                also=suspect.also,
                why=why,
                listed_for=ListedFor.ERRORS,
            )
        )
    return candidates


def _labelled_by_outcome(corpus: Corpus, is_searched: RowMask, is_wrong: RowMask) -> Corpus:
    """Return a corpus whose training rows are the searched rows, labelled right or wrong.

    The true labels become its sources, so that a term's rows are compared with other rows of the same labels.
    """
    return replace(
        corpus,
        task=SingleLabel.of(is_wrong.astype(np.int32), _OUTCOMES),
        roles=np.where(is_searched, corpus.roles, Role.TEST),
        sources=Categories(corpus.task.strata, corpus.label_names),
        others={},
    )
