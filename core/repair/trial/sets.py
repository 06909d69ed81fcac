"""The sets of rows that a trial's remedies are judged on, and where a model's logits for each are stored."""

from typing import NamedTuple

import numpy as np

from despur.core.arrays import RowNumbers, RowsByLabels
from despur.core.corpus.corpus import Corpus
from despur.core.proof.evidence import VALIDATION_ROWS, EvalSet, Kind
from despur.core.proof.goal import Goal
from despur.core.proof.held_out import corpus_rows
from despur.core.proof.metrics.records import TEST_ROWS

from .plan import TrialData
from .predictions import FIRST_FILE, HELD_OUT, STRESSED, TAUGHT, TEST, Predictions


class _Location(NamedTuple):
    """Where the logits of a set are: which array of `Predictions.logits`, and which rows of it."""

    array: int
    rows: RowNumbers | slice = slice(None)


class TrialSets:
    """The sets that decide a trial, with its goal. `all` lists them, and `folds` has each production row's fold.

    The production rows are in two halves. Those that choose are the evidence of the gain, and those that report count
    as a further file.
    """

    def __init__(self, data: TrialData, goal: Goal, baseline: Predictions) -> None:
        corpus, taught = data.corpus, data.taught
        self.goal = goal
        self.folds = taught.folds[~taught.is_complaint]
        self._production = taught.production_set
        self._locations = {
            taught.production_set: _Location(TAUGHT, np.flatnonzero(~taught.is_complaint)),
            taught.complaint_set: _Location(TAUGHT, np.flatnonzero(taught.is_complaint)),
            data.held_out: _Location(HELD_OUT),
            corpus_rows(corpus, corpus.test, TEST_ROWS, Kind.TEST): _Location(TEST),
            stressed_set(corpus, baseline.stressed_rows): _Location(STRESSED),
        }
        for number, file in enumerate(data.files):
            assert file.task is not None
            _, reporting_rows = file.halves()
            is_in_corpus = file.in_test | file.in_training
            new_rows = reporting_rows[~is_in_corpus[reporting_rows]]
            file_set = EvalSet(file.name, Kind.FILE, file.task.take(new_rows), file.groups[new_rows])
            self._locations[file_set] = _Location(FIRST_FILE + number, new_rows)
        self.all = list(self._locations)

    def logits(self, predictions: Predictions, cross_fitted: RowsByLabels | None = None) -> dict[EvalSet, RowsByLabels]:
        """Return a model's logits for each set. If `cross_fitted` is given, it stands for the production rows'."""
        logits = {eval_set: predictions.logits[array][rows] for eval_set, (array, rows) in self._locations.items()}
        if cross_fitted is not None:
            logits[self._production] = cross_fitted
        return logits


def stressed_set(corpus: Corpus, rows: RowNumbers) -> EvalSet:
    """Return the stressed validation rows, weighted to the corpus's mix of labels.

    They are short of the shortcut's label, and unweighted would favour a remedy that drops its rows.
    """
    task = corpus.task.take(rows)
    training_counts = np.bincount(corpus.task.strata[corpus.train])
    stressed_counts = np.bincount(task.strata)
    importance = training_counts[task.strata] / stressed_counts[task.strata]
    return EvalSet(VALIDATION_ROWS, Kind.VALIDATION, task, corpus.groups[rows], importance=importance)
