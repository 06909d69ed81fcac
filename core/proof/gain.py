"""The first claim: the candidate gains, beyond luck."""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from despur.core.arrays import Array

from .evidence import CandidateModel, EvalSet
from .goal import MENDED, RELIANCE, Goal
from .metrics.bootstrap import Draws, difference, mean_value, standard_error
from .metrics.registry import METRICS
from .metrics.scored_sets import beats
from .recalls import ENOUGH_ROWS
from .round import Basis, BoundResult, ComplaintCounts, Gain, Status
from .tallies import MARGIN, Tally, chance_of_gain

LEAST_PRODUCTION = 20
"""Fewer distinct rows are no sample of traffic."""
# The complaints count as mended once this share of the wrong ones is.
_MENDED_SHARE = 0.8
# More rows are asked for only where a gain is likely, and they are a few hours' labelling at most.
_MOST_ROWS_TO_ASK_FOR = 2_000
_DRAWS_OF_LUCK = 20_000


def changes(rows: EvalSet, live: CandidateModel, candidate: CandidateModel, seeds: int | None = None) -> Array:
    """Return 1 for each row that is mended and -1 for each that is broken, as a mean over the seeds of both."""
    runs = list(zip(live.runs, candidate.runs, strict=False))[:seeds]
    return np.mean([1.0 * rows.is_right(new[rows]) - rows.is_right(old[rows]) for old, new in runs], axis=0)


def shares_of_luck(
    rows: EvalSet | None, live: CandidateModel, candidates: Sequence[CandidateModel], luck: float
) -> list[float]:
    """Return each candidate's chance of a false pass, such that the chance of any is `luck`.

    Candidates that change the same rows, as a patch and its blend do, are lucky together, and so each may have more.
    """
    promises = np.array([candidate.promise for candidate in candidates])
    shares = promises / max(promises.sum(), 1e-9)
    if rows is None or len(candidates) < 2:
        return list(luck * shares)
    from scipy.special import ndtr

    groups = np.unique(rows.groups, return_inverse=True)[1]
    by_group = np.array([np.bincount(groups, changes(rows, live, it, 1) * rows.weights) for it in candidates])
    by_group = by_group / np.maximum(np.linalg.norm(by_group, axis=1, keepdims=True), 1e-9)
    rng = np.random.default_rng(0)
    scores = rng.multivariate_normal(
        np.zeros(len(candidates)), by_group @ by_group.T, _DRAWS_OF_LUCK, check_valid="ignore"
    )
    return list(max(float(np.quantile((ndtr(scores) / shares).min(axis=1), luck)), luck) * shares)


def gain_of(
    goal: Goal,
    rows: EvalSet | None,
    live: CandidateModel,
    candidate: CandidateModel,
    kept: tuple[ComplaintCounts, Sequence[BoundResult]],
    luck: float,
) -> Gain:
    """Test each way in which the candidate may gain, and return the first that passes, or else the most pressing.

    `kept` is how it does on the complaints and the bounds, and `luck` its share of the chance of a false pass.
    """
    if goal.metric == RELIANCE:
        return _in_reliance(candidate)
    if rows is None or rows.distinct < LEAST_PRODUCTION:
        return Gain(Status.UNKNOWN, Basis.ROWS)
    complaints, bounds = kept
    # Keeping a bound that the live model misses is what the user asked for, even where it breaks more than it mends.
    tested_here = [it for it in bounds if it.on == rows.name]
    missed = [it.bound for it in tested_here if it.before is not None and not it.bound.holds(it.before)][:1]
    aims = dict.fromkeys([(goal.metric, goal.label), *((bound.metric, bound.label or goal.label) for bound in missed)])
    gains = [_in_metric(metric, label, rows, live, candidate, luck / len(aims)) for metric, label in aims]
    if goal.metric == MENDED and complaints.rows:
        gains.append(_in_complaints(goal, complaints, rows, changes(rows, live, candidate, 1)))
    best = next((gain for gain in gains if gain.status == Status.PASSED), gains[len(aims) - 1])
    return (best.status == Status.PASSED and _at_chance(goal, rows, candidate)) or best


def _at_chance(goal: Goal, rows: EvalSet, candidate: CandidateModel) -> Gain | None:
    """Doubt a gain on rows whose labels could be noise. It takes two labels with enough rows to tell."""
    if (rows.task.sizes(weights=rows.weights) >= ENOUGH_ROWS).sum() < 2:
        return None
    figures = rows.figures(goal.label, candidate.saved[rows])
    if figures["auc"].value is None or beats([figures], "auc", Draws.exactly(0.5)):
        return None
    return Gain(Status.UNKNOWN, Basis.CHANCE, "auc", after=figures["auc"].value)


def _in_reliance(candidate: CandidateModel) -> Gain:
    if any(test.made and not test.passed for test in candidate.term_tests):
        return Gain(Status.FAILED, Basis.RELIANCE, RELIANCE)
    is_tested = any(test.made for test in candidate.term_tests) and all(test.passed for test in candidate.term_tests)
    flips = [
        test.facts["flips"] - test.facts["neutral_flips"] for test in candidate.term_tests if "flips" in test.facts
    ]
    return Gain(Status.PASSED if is_tested else Status.UNKNOWN, Basis.RELIANCE, RELIANCE, after=max([0.0, *flips]))


def _tally(rows: EvalSet, changed: Array) -> Tally:
    """Count the mended and the broken rows, with each group of near-copies as one."""
    by_group = np.bincount(np.unique(rows.groups, return_inverse=True)[1], changed * rows.weights)
    return Tally(np.array(rows.distinct), by_group.clip(0).sum(), (-by_group).clip(0).sum())


def mends_complaints(goal: Goal, complaints: ComplaintCounts) -> bool:
    """Return whether enough of the wrong complaints are right now."""
    return complaints.mended >= _MENDED_SHARE * complaints.wrong_before and (complaints.mended > 0 or goal.is_gate)


def _in_complaints(goal: Goal, complaints: ComplaintCounts, rows: EvalSet, changed: Array) -> Gain:
    """The complaints are mended, no more rows are broken than mended, and the rows rule out a real loss."""
    tally = _tally(rows, changed)
    holds = changed.sum() >= 0 and tally.loss <= 0 and tally.greatest_loss <= MARGIN / 2
    return Gain(Status.PASSED if mends_complaints(goal, complaints) and holds else Status.FAILED, Basis.COMPLAINTS)


def _in_metric(
    metric: str, label: str, rows: EvalSet, live: CandidateModel, candidate: CandidateModel, luck: float
) -> Gain:
    """Both the model that would be saved and the mean of its remedy's seeds must gain beyond luck."""
    figure = "accuracy" if metric == MENDED else metric
    before = rows.figures(label, live.saved[rows])[figure].value
    after = rows.figures(label, candidate.saved[rows], live.saved[rows])[figure].value
    basis = Basis.ROWS if metric == MENDED else Basis.METRIC
    if before is None or after is None:
        return Gain(Status.UNKNOWN, basis, figure, label, before, after)
    if METRICS[figure].better * (after - before) <= 0:
        return Gain(Status.FAILED, basis, figure, label, before, after)
    seeds = {1, min(len(live.runs), len(candidate.runs))}
    chance = max(_chance(figure, label, rows, live, candidate, count) for count in seeds)
    if chance < luck:
        return Gain(Status.PASSED, basis, figure, label, before, after)
    return Gain(Status.UNKNOWN, basis, figure, label, before, after, _rows_needed(len(rows), chance, luck))


def _chance(
    metric: str, label: str, rows: EvalSet, live: CandidateModel, candidate: CandidateModel, seeds: int
) -> float:
    """Return how often luck alone would give such a gain: by the sign test for a share of rows, else by resampling."""
    number = rows.task.names.index(label)
    has_label = rows.task.has(number)
    runs = list(zip(live.runs, candidate.runs, strict=False))[:seeds]
    if metric == "accuracy":
        changed = changes(rows, live, candidate, seeds)
    elif metric in ("recall", "false_alarms"):
        sides = [[rows.task.says(run[rows].decisions, number) == has_label for run in pair] for pair in runs]
        changed = np.mean([1.0 * new - old for old, new in sides], axis=0) * (has_label == (metric == "recall"))
    else:
        before = [rows.figures(label, old[rows])[metric] for old, _ in runs]
        after = [rows.figures(label, new[rows], old[rows])[metric] for old, new in runs]
        gaps = [new - old for old, new in zip(before, after, strict=True)]
        return NormalDist().cdf(-METRICS[metric].better * (mean_value(gaps) or 0.0) / standard_error(gaps))
    tally = _tally(rows, changed)
    return chance_of_gain(float(tally.mended), float(tally.broken))


def _rows_needed(rows: int, chance: float, luck: float) -> int | None:
    """Return how many more rows would decide, if the gain is as large as it seems. Its z grows as their root."""
    if chance >= 0.5:
        return None
    seen, wanted = -NormalDist().inv_cdf(chance), -NormalDist().inv_cdf(luck)
    more = rows * (1.2 * wanted / seen) ** 2 - rows
    return 10 * math.ceil(more / 10) if more <= _MOST_ROWS_TO_ASK_FOR else None


def lead(goal: Goal, rows: EvalSet, one: CandidateModel, other: CandidateModel) -> tuple[float, float]:
    """Return by how much one candidate beats another in the goal, and the standard error of that."""
    if goal.metric in (MENDED, RELIANCE):
        changed = changes(rows, other, one) * (1 if rows.importance is None else rows.importance)
        by_group = np.bincount(np.unique(rows.groups, return_inverse=True)[1], changed)
        return float(by_group.sum()), float(np.sqrt(by_group @ by_group))
    figures = [[rows.figures(goal.label, run[rows])[goal.metric] for run in side.runs] for side in (one, other)]
    if (gap := difference(figures[0], figures[1], 1.0)) is None:
        return 0.0, 0.0
    return METRICS[goal.metric].better * gap.change, gap.interval[1] - gap.change
