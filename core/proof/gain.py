"""The first claim: the candidate gains, beyond luck.

Throughout, `luck` is a significance level: the chance that a model which is no better passes all the same.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from despur.core.arrays import Array

from .evidence import CandidateModel, EvalSet, Run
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
# Enough rows are asked for to reach this multiple of the z-score that would just pass.
_Z_HEADROOM = 1.2
# How many rounds without any true gain are simulated, to share out the allowance for luck.
_NULL_DRAWS = 20_000


class Lead(NamedTuple):
    """By how much one model beats another in the goal."""

    size: float
    standard_error: float

    @property
    def is_clear(self) -> bool:
        """Whether it is over two standard errors."""
        return self.size > 2 * self.standard_error


def row_changes(rows: EvalSet, live: CandidateModel, candidate: CandidateModel, seeds: int | None = None) -> Array:
    """Return 1 for each row that is mended and -1 for each that is broken, as a mean over so many seeds, or all."""
    by_seed = [
        rows.is_right(after[rows]).astype(np.float64) - rows.is_right(before[rows])
        for before, after in _paired_runs(live, candidate, seeds)
    ]
    return np.mean(by_seed, axis=0)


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

    # Candidates × groups of near-copies. At unit length, their products are the correlations of the candidates' tests.
    changes = np.array(
        [rows.sums_by_group(row_changes(rows, live, candidate, seeds=1) * rows.weights) for candidate in candidates]
    )
    changes = changes / np.maximum(np.linalg.norm(changes, axis=1, keepdims=True), 1e-9)
    correlations = changes @ changes.T

    rng = np.random.default_rng(0)
    z_scores = rng.multivariate_normal(np.zeros(len(candidates)), correlations, _NULL_DRAWS, check_valid="ignore")
    least_weighted_p = (ndtr(z_scores) / shares).min(axis=1)
    total = max(float(np.quantile(least_weighted_p, luck)), luck)
    return list(total * shares)


def gain_of(
    goal: Goal,
    rows: EvalSet | None,
    live: CandidateModel,
    candidate: CandidateModel,
    complaints: ComplaintCounts,
    bounds: Sequence[BoundResult],
    luck: float,
) -> Gain:
    """Test each way in which the candidate may gain, and return the first that passes, or else the most pressing.

    `complaints` and `bounds` are how it does on those, and `luck` is its share of the chance of a false pass.
    """
    if goal.metric == RELIANCE:
        return _gain_in_reliance(candidate)
    if rows is None or rows.distinct < LEAST_PRODUCTION:
        return Gain(Status.UNKNOWN, Basis.ROWS)

    aims = _aims(goal, rows, bounds)
    gains = [_gain_in_metric(metric, label, rows, live, candidate, luck / len(aims)) for metric, label in aims]
    most_pressing = gains[-1]
    if goal.metric == MENDED and complaints.rows:
        gains.append(_gain_in_complaints(goal, complaints, rows, row_changes(rows, live, candidate, seeds=1)))

    passed = next((gain for gain in gains if gain.status == Status.PASSED), None)
    if passed is None:
        return most_pressing
    return _doubt_if_at_chance(goal, rows, candidate) or passed


def mends_complaints(goal: Goal, complaints: ComplaintCounts) -> bool:
    """Return whether enough of the wrong complaints are right now."""
    return complaints.mended >= _MENDED_SHARE * complaints.wrong_before and (complaints.mended > 0 or goal.is_gate)


def lead(goal: Goal, rows: EvalSet, candidate: CandidateModel, rival: CandidateModel) -> Lead:
    """Return by how much a candidate beats a rival in the goal, and the standard error of that."""
    if goal.metric in (MENDED, RELIANCE):
        changes = row_changes(rows, rival, candidate)
        if rows.importance is not None:
            changes = changes * rows.importance
        by_group = rows.sums_by_group(changes)
        return Lead(float(by_group.sum()), float(np.sqrt(by_group @ by_group)))

    def by_seed(model: CandidateModel) -> list[Draws]:
        return [rows.figures(goal.label, run[rows])[goal.metric] for run in model.runs]

    gap = difference(by_seed(candidate), by_seed(rival), deviations=1.0)
    if gap is None:
        return Lead(0.0, 0.0)
    return Lead(METRICS[goal.metric].better * gap.change, gap.interval[1] - gap.change)


def _paired_runs(live: CandidateModel, candidate: CandidateModel, seeds: int | None) -> list[tuple[Run, Run]]:
    """Pair the two models' runs seed by seed, for at most so many seeds."""
    return list(zip(live.runs, candidate.runs, strict=False))[:seeds]


def _aims(goal: Goal, rows: EvalSet, bounds: Sequence[BoundResult]) -> list[tuple[str, str]]:
    """Return each metric to gain in, with its label: the goal's, and that of the first bound that is missed now.

    Keeping a bound that the live model misses is what the user asked for, even where it breaks more than it mends.
    """
    aims = [(goal.metric, goal.label)]
    for result in bounds:
        if result.on == rows.name and result.before is not None and not result.bound.holds(result.before):
            aims.append((result.bound.metric, result.bound.label or goal.label))
            break
    return list(dict.fromkeys(aims))


def _doubt_if_at_chance(goal: Goal, rows: EvalSet, candidate: CandidateModel) -> Gain | None:
    """Return an unknown gain if the candidate does no better than chance, since the rows' labels could be noise.

    It takes two labels with enough rows to tell.
    """
    label_sizes = rows.task.sizes(weights=rows.weights)
    if (label_sizes >= ENOUGH_ROWS).sum() < 2:
        return None
    figures = rows.figures(goal.label, candidate.saved[rows])
    auc = figures["auc"].value
    if auc is None or beats([figures], "auc", Draws.exactly(0.5)):
        return None
    return Gain(Status.UNKNOWN, Basis.CHANCE, "auc", after=auc)


def _gain_in_reliance(candidate: CandidateModel) -> Gain:
    """Test that no spurious term is relied on any more. The figure is the reliance on the worst term."""
    tests = candidate.term_tests
    if any(test.made and not test.passed for test in tests):
        return Gain(Status.FAILED, Basis.RELIANCE, RELIANCE)
    is_shown = any(test.made for test in tests) and all(test.passed for test in tests)
    reliances = [test.facts["flips"] - test.facts["neutral_flips"] for test in tests if "flips" in test.facts]
    return Gain(Status.PASSED if is_shown else Status.UNKNOWN, Basis.RELIANCE, RELIANCE, after=max([0.0, *reliances]))


def _gain_in_complaints(goal: Goal, complaints: ComplaintCounts, rows: EvalSet, changes: Array) -> Gain:
    """Test that the complaints are mended, no more rows are broken than mended, and the rows rule out a real loss."""
    tally = _tally(rows, changes)
    does_no_harm = changes.sum() >= 0 and tally.loss <= 0 and tally.greatest_loss <= MARGIN / 2
    passes = mends_complaints(goal, complaints) and does_no_harm
    return Gain(Status.PASSED if passes else Status.FAILED, Basis.COMPLAINTS)


def _gain_in_metric(
    metric: str, label: str, rows: EvalSet, live: CandidateModel, candidate: CandidateModel, luck: float
) -> Gain:
    """Test one metric. Both the model that would be saved and the mean of its remedy's seeds must gain beyond luck."""
    figure = "accuracy" if metric == MENDED else metric
    basis = Basis.ROWS if metric == MENDED else Basis.METRIC
    before = rows.figures(label, live.saved[rows])[figure].value
    after = rows.figures(label, candidate.saved[rows], live.saved[rows])[figure].value
    gain = Gain(Status.UNKNOWN, basis, figure, label, before, after)
    if before is None or after is None:
        return gain
    if METRICS[figure].better * (after - before) <= 0:
        return replace(gain, status=Status.FAILED)

    seed_counts = {1, min(len(live.runs), len(candidate.runs))}
    p_value = max(_p_value(figure, label, rows, live, candidate, seeds) for seeds in seed_counts)
    if p_value < luck:
        return replace(gain, status=Status.PASSED)
    return replace(gain, rows_needed=_rows_needed(len(rows), p_value, luck))


def _p_value(
    metric: str, label: str, rows: EvalSet, live: CandidateModel, candidate: CandidateModel, seeds: int
) -> float:
    """Return how often luck alone would give such a gain: by the sign test for a share of rows, else by resampling."""
    runs = _paired_runs(live, candidate, seeds)
    if metric == "accuracy":
        changes = row_changes(rows, live, candidate, seeds)
    elif METRICS[metric].is_a_rate and not METRICS[metric].needs_live_answers:
        changes = _changes_in_rate(metric, label, rows, runs)
    else:
        return _bootstrap_p_value(metric, label, rows, runs)
    tally = _tally(rows, changes)
    return chance_of_gain(float(tally.mended), float(tally.broken))


def _changes_in_rate(metric: str, label: str, rows: EvalSet, runs: Sequence[tuple[Run, Run]]) -> Array:
    """Return the `row_changes` as one label sees them, with 0 for the rows that its rate is not of."""
    label_number = rows.task.names.index(label)
    has_label = rows.task.has(label_number)

    def is_right(run: Run) -> Array:
        return rows.task.says(run[rows].decisions, label_number) == has_label

    by_seed = [is_right(after).astype(np.float64) - is_right(before) for before, after in runs]
    is_counted = METRICS[metric].rests_on.among(has_label, is_flagged=None)
    return np.mean(by_seed, axis=0) * is_counted


def _bootstrap_p_value(metric: str, label: str, rows: EvalSet, runs: Sequence[tuple[Run, Run]]) -> float:
    """Return the one-sided p-value of the gain in a metric, from the standard error of a paired bootstrap."""
    gaps = []
    for live_run, run in runs:
        before = rows.figures(label, live_run[rows])[metric]
        after = rows.figures(label, run[rows], live_run[rows])[metric]
        gaps.append(after - before)
    z_score = METRICS[metric].better * (mean_value(gaps) or 0.0) / standard_error(gaps)
    return NormalDist().cdf(-z_score)


def _tally(rows: EvalSet, changes: Array) -> Tally:
    """Count the mended and the broken rows, with each group of near-copies as one."""
    by_group = rows.sums_by_group(changes * rows.weights)
    return Tally(rows=np.array(rows.distinct), mended=by_group.clip(0).sum(), broken=(-by_group).clip(0).sum())


def _rows_needed(rows: int, p_value: float, luck: float) -> int | None:
    """Return how many more rows would decide, if the gain is as large as it seems. Its z grows as their root."""
    if p_value >= 0.5:
        return None
    z_seen = -NormalDist().inv_cdf(p_value)
    z_needed = -NormalDist().inv_cdf(luck)
    more_rows = rows * (_Z_HEADROOM * z_needed / z_seen) ** 2 - rows
    return 10 * math.ceil(more_rows / 10) if more_rows <= _MOST_ROWS_TO_ASK_FOR else None
