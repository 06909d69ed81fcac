"""The sets of rows that a trial's remedies are judged on, and where a model's logits for each are stored."""

import numpy as np

from despur.core.arrays import RowNumbers, RowsByLabels
from despur.core.corpus.corpus import Corpus
from despur.core.proof.evidence import VALIDATION_ROWS, EvalSet, Kind
from despur.core.proof.goal import Goal
from despur.core.proof.held_out import corpus_rows
from despur.core.proof.metrics.records import TEST_ROWS

from .plan import TrialData
from .predictions import HELD_OUT, STRESSED, TAUGHT, Predictions

_TEST, _FIRST_FILE = 1, 2


class TrialSets:
    """The production rows that choose are the evidence of the gain. Those that report count as a further file."""

    def __init__(self, data: TrialData, goal: Goal, baseline: Predictions) -> None:
        corpus, taught = data.corpus, data.taught
        self.goal, self.folds = goal, taught.folds[~taught.is_complaint]
        self._places: dict[EvalSet, tuple[int, RowNumbers | slice]] = {
            taught.production_set: (TAUGHT, np.flatnonzero(~taught.is_complaint)),
            taught.complaint_set: (TAUGHT, np.flatnonzero(taught.is_complaint)),
            data.held_out: (HELD_OUT, slice(None)),
            corpus_rows(corpus, corpus.test, TEST_ROWS, Kind.TEST): (_TEST, slice(None)),
            stressed_set(corpus, baseline.stressed_rows): (STRESSED, slice(None)),
        }
        for number, file in enumerate(data.files):
            assert file.task is not None
            reporting = file.halves()[1]
            new = reporting[~(file.in_test | file.in_training)[reporting]]
            self._places[EvalSet(file.name, Kind.FILE, file.task.take(new), file.groups[new])] = (
                _FIRST_FILE + number,
                new,
            )
        self.all = list(self._places)

    def logits(self, predictions: Predictions, cross_fitted: RowsByLabels | None = None) -> dict[EvalSet, RowsByLabels]:
        """Return a model's logits for each set. `cross_fitted` has those of the production rows."""
        logits = {rows: predictions.logits[number][places] for rows, (number, places) in self._places.items()}
        if cross_fitted is not None:
            logits[self.all[0]] = cross_fitted
        return logits


def stressed_set(corpus: Corpus, rows: RowNumbers) -> EvalSet:
    """Return the stressed validation rows, weighted to the corpus's mix of labels.

    They are short of the shortcut's label, and unweighted would favour a remedy that drops its rows.
    """
    task = corpus.task.take(rows)
    importance = np.bincount(corpus.task.strata[corpus.train])[task.strata] / np.bincount(task.strata)[task.strata]
    return EvalSet(VALIDATION_ROWS, Kind.VALIDATION, task, corpus.groups[rows], importance=importance)
