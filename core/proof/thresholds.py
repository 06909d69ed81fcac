"""Gives a candidate its thresholds, and cross-fits them so that no row is judged by a threshold that it chose."""

from dataclasses import replace

import numpy as np

from despur.core.arrays import Array, RowMask
from despur.core.models.heads import Head

from .evidence import Answers, EvalSet, Kind, Run, of_kind, without_the_corpus
from .goal import Goal
from .metrics.registry import METRICS
from .sweeps import SWEPT_METRICS
from .threshold_search import AT_EQUAL, RawLogits, ThresholdSearch


def with_thresholds(
    goal: Goal,
    head: Head,
    live: Run,
    logits: RawLogits,
    folds: Array,
    has_learned_the_corpus: bool = False,
    seeks_gain: bool = True,
) -> tuple[Head, Run]:
    """Return the head of the model that would be saved, and the candidate's answers.

    `folds` has a number for each production row. Each of those is also decided under thresholds that the same procedure
    chose without its fold, and those answers count if they are the worse. The search starts from the head's thresholds.
    """
    sets = list(logits)
    telling_sets = without_the_corpus(sets) if has_learned_the_corpus else sets
    evidence = {rows: logits[rows] for rows in telling_sets}

    def head_chosen_on(is_seen: RowMask) -> Head:
        """Choose the thresholds from only some of the production rows."""
        if not head.has_threshold:
            return head
        if goal.cut is not None:
            return head.with_threshold(head.classes.index(goal.label), goal.cut)
        return ThresholdSearch(goal, head, live, evidence, is_seen, seeks_gain).best_head()

    saved_head = head_chosen_on(np.ones(len(folds), bool))
    run = {rows: Answers.of(head, saved_head.shifted(logits[rows])) for rows in sets}
    production = of_kind(sets, Kind.PRODUCTION)
    if production is None:
        return saved_head, run

    fold_logits = logits[production].copy()
    for fold in np.unique(folds).tolist():
        in_fold = folds == fold
        fold_logits[in_fold] = head_chosen_on(~in_fold).shifted(logits[production][in_fold])
    cross_fitted = replace(Answers.of(head, fold_logits), logits=run[production].logits)
    if _does_better(goal, production, run[production], cross_fitted):
        run[production] = cross_fitted
    return saved_head, run


def _does_better(goal: Goal, rows: EvalSet, saved: Answers, cross_fitted: Answers) -> bool:
    """Return whether the saved thresholds beat the folds' on the rows that chose them, which is then put down to luck.

    If they do not, the folds' thresholds gain more only by being bolder, and what those lose says nothing of the saved
    ones. A label's loss grows with its threshold, so the rows that chose one can also bound its loss (Bates et al.,
    2021).
    """
    if rows.is_right(saved) @ rows.weights > rows.is_right(cross_fitted) @ rows.weights + 1e-9:
        return True
    metric = AT_EQUAL.get(goal.metric, goal.metric)
    if metric not in SWEPT_METRICS:
        return False
    of_saved = rows.figures(goal.label, saved)[metric].value or 0.0
    of_folds = rows.figures(goal.label, cross_fitted)[metric].value or 0.0
    return METRICS[metric].better * (of_saved - of_folds) > 0
