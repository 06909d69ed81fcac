"""A trial in plain sentences: what was wrong, what the repair gains, and what it costs."""

from collections.abc import Iterator
from typing import Any

from despur.core.display import counted, listed, percent, shortened
from despur.core.proof.checks import CheckKind, Probed
from despur.core.proof.metrics.comparison import signed_change, worded_change
from despur.core.proof.metrics.records import TEST_ROWS, Metric, Metrics, Weakness
from despur.core.proof.metrics.registry import meaning_of
from despur.core.proof.metrics.scored_sets import LEAST_GROUP
from despur.core.repair.trial.results import Arm, TermGroup, Trial

from .label_recalls import by_label_json
from .wording import as_sentence

# Another remedy is named as the best on a file only if it gains this much more there than the recommended one.
_MIN_LEAD = 0.01


def trial_json(trial: Trial) -> dict[str, Any]:
    """Return a trial as `--json` gives it: its record, each label's recall, and its sentences."""
    return {**trial.to_json(), "by_label": by_label_json(trial.proof), "summary": trial_sentences(trial)}


def trial_sentences(trial: Trial) -> list[str]:
    """Return the problem, the gain and the cost, in a sentence each, and then any asides.

    Cautions stand before them: that the trial is out of date, the model weak, or the remedy harmful.
    """
    sentences = [trial.caution] if trial.stale else []
    if trial.probes:
        sentences += map(as_sentence, _summary_clauses(trial))
    else:
        sentences.append(
            "This trial was run by an earlier despur, without intervals. Run it again to have its repair proved."
        )
    if trial.suggested:
        verdicts = counted(len(trial.terms), "verdict")
        sentences.append(f"{trial.suggested:,} of the {verdicts}: suggested, and given by no person.")
    return sentences


def outcome_title(trial: Trial) -> str:
    """Return the outcome in a few words, such as "Repair by balance", with its full stop."""
    titles = {"repair": f"Repair by {trial.recommended}.", "leave": "Leave it.", "undecided": "Undecided."}
    return titles[trial.outcome]


def asides(trial: Trial) -> Iterator[str]:
    """Yield a clause for each fact that the outcome alone would hide."""
    for file in trial.baseline.eval:
        best = _best_on(trial, file)
        has_chosen = any(use.name == file and use.choosing for use in trial.files)
        if best and not has_chosen:
            name = overall_metric(best.eval[file])
            change = f"{meaning_of(name, trial.positive)} {worded_change(best.eval[file][name])}"
            yield f"on {file}, {best.name} does best: {change}. Give that file as production rows to let it choose"
    for probe in trial.probes[:10]:
        if probe.lookalikes:
            spellings = listed(probe.lookalikes, 4)
            yield f"other spellings of {probe.term} have no verdict, and are not repaired: {spellings}"
    if not trial.leading:
        return
    leader = trial.arm(trial.leading)
    if leader.threshold is not None:
        yield f"with {leader.name}, the threshold for '{trial.positive}' is {leader.threshold!r}"
    if trial.complaints:
        before = trial.complaints - (trial.baseline.wrong_complaints or 0)
        after = trial.complaints - (leader.wrong_complaints or 0)
        yield f"complaints that are right: {after:,} of {trial.complaints:,} with {leader.name}, and {before:,} without"


def weakness_clause(weakness: Weakness, model: str = "the original model") -> str:
    """Return, as a clause, that a model is near chance on some rows or no better than their commonest label."""
    place = rows_name(weakness.rows)
    figures = (
        f"accuracy {percent(weakness.accuracy)}, "
        f"against {percent(weakness.commonest_share)} for always saying '{weakness.commonest}'"
    )
    if weakness.near_chance:
        also = " and no better than the commonest label" if weakness.like_commonest else ""
        return f"{model} is near chance{also} on {place} (AUC {percent(weakness.auc)}; {figures})"
    clause = f"{model} is no better than the commonest label on {place} ({figures})"
    if weakness.auc is not None:
        clause += f", though it ranks them better than chance (AUC {percent(weakness.auc)})"
    return clause


def overall_metric(metrics: Metrics) -> str:
    """Return the name of the metric that sums up a file: macro-F1, or a label's rate where all rows have that label."""
    if metrics["auc"].mean is not None:
        return "macro_f1"
    for name in ("false_alarms", "recall"):
        if name in metrics and metrics[name].mean is not None:
            return name
    return "accuracy"


def contradicts(group: TermGroup, probe: Probed) -> bool:
    """Return whether a group has a term, has a label that the probed term pushes away from, and is large enough."""
    is_against_term = (group.label == probe.label) == probe.away
    return group.has_term and is_against_term and group.rows >= LEAST_GROUP


def direction_of(probe: Probed) -> str:
    """Return which way a term moves predictions, as in "to 'toxic'"."""
    return f"away from '{probe.label}'" if probe.away else f"to '{probe.label}'"


def rows_name(rows: str) -> str:
    """Return the name of the test rows with its article, or that of a file as it is."""
    return f"the {rows}" if rows == TEST_ROWS else rows


def _summary_clauses(trial: Trial) -> list[str]:
    """Return the cautions as one clause, and then the problem, the gain, the cost and the asides."""
    arm = trial.arm(trial.leading) if trial.leading else None
    cautions = [weakness_clause(weakness) for weakness in trial.baseline.weaknesses]
    if arm:
        cautions += _harms(arm)
    clauses = ["; ".join(cautions)] if cautions else []
    clauses.append(_problem(trial))
    if arm:
        clauses += [_gain(trial, arm), _cost(trial, arm)]
    clauses += asides(trial)
    return clauses


def _best_on(trial: Trial, file: str) -> Arm | None:
    """Return a remedy that surely helps on a file, and helps more there than the recommended one."""
    if not trial.remedies:
        return None
    gains = {}
    for arm in trial.remedies:
        name = overall_metric(arm.eval[file])
        gains[arm.name] = signed_change(name, arm.eval[file][name])
    best = max(trial.remedies, key=lambda arm: gains[arm.name])
    is_beyond_noise = best.eval[file][overall_metric(best.eval[file])].within_noise is False
    gain_to_beat = max(gains.get(trial.recommended or "", 0), 0)
    return best if is_beyond_noise and gains[best.name] > gain_to_beat + _MIN_LEAD else None


def _harms(arm: Arm) -> list[str]:
    """Return a clause for each test that shows a remedy to do harm, or to cost a label its recall."""
    return [
        f"with {arm.name}, {check.text}"
        for check in arm.tests
        if check.test in (CheckKind.HARM, CheckKind.LABEL) and check.made and not check.passed
    ]


def _problem(trial: Trial) -> str:
    """Return what the original model relies on, with the effect of the worst term."""
    worst = trial.probes[0]
    term = _quoted(worst)
    relied_on = trial.baseline.relies_on
    metrics = trial.baseline.terms[worst.term]
    reliance = metrics["reliance"].mean
    rows = "test rows"
    if reliance is None:
        reliance = metrics["validation_reliance"].mean
        rows = "validation rows"

    if worst.on_real_rows:
        claim = (
            f"relies on {listed(relied_on)}" if relied_on else "shows no reliance beyond chance on the spurious terms"
        )
        return (
            f"the model {claim}: {rows} of other labels are taken for '{worst.label}' "
            f"{100 * (reliance or 0):.0f} points more often with {term} than without"
        )
    effect = (
        f"changes the prediction {direction_of(worst)} for {percent(reliance, 0)} more of the {rows} "
        "than a neutral word does"
    )
    if not relied_on:
        inserted = f"the worst of the {len(trial.probes)}, {term}," if len(trial.probes) > 1 else term
        return f"the model shows no reliance on the spurious terms beyond chance: inserting {inserted} {effect}"
    others = f", and on {counted(len(relied_on) - 1, 'other term')}" if len(relied_on) > 1 else ""
    companions = f" with its companions ({listed(worst.companions, 3)})" if worst.companions else ""
    return f"the model relies on {term}{others}: inserting {term}{companions} {effect}"


def _gain(trial: Trial, arm: Arm) -> str:
    """Return what a remedy gains: on each file, on the rows that contradict the worst term, and in reliance."""
    gains = _changes_on_files(trial, arm, improved=True)
    group = _worst_contradicting_group(trial, arm)
    if group and (group.accuracy.change or 0) > 0:
        verb = "are given" if group.inserted else "hold"
        rows = f"the {group.rows:,} '{group.label}' test rows that {verb} {_quoted(trial.probes[0])}"
        gains.append(f"accuracy on {rows} {_with_interval(group.accuracy)}")
    reliance = arm.metrics["reliance"]
    if reliance.mean is not None and not reliance.by_construction and (reliance.change or 0) < 0:
        gains.append(f"reliance {_with_interval(reliance)}")

    subject = f"with {arm.name}" if trial.recommended else f"with {arm.name}, the remedy that came closest"
    clause = f"{subject}, {_joined(gains) if gains else 'no gain could be measured'}"
    if reliance.by_construction:
        clause += "; its reliance is 0 by construction, which is no evidence"
    return clause


def _cost(trial: Trial, arm: Arm) -> str:
    """Return what a remedy costs. Its accuracy on the test rows is given whether or not that falls."""
    costs = _further_costs(trial, arm)
    accuracy = arm.metrics["accuracy"]
    if accuracy.change is None:
        return f"the cost is that {_joined(costs)}" if costs else "its cost is unknown"
    overall = f"accuracy on all test rows {_with_interval(accuracy)}"
    if accuracy.change < 0:
        return f"the cost is that {_joined([overall, *costs])}"
    return f"the cost is that {_joined(costs)}; {overall}" if costs else overall


def _further_costs(trial: Trial, arm: Arm) -> list[str]:
    """Return a clause for each cost of a remedy other than its accuracy on the test rows."""
    costs = _changes_on_files(trial, arm, improved=False)
    kept = arm.metrics["rows_kept"].mean or 0.0
    if kept < 1:
        costs.append(f"{percent(1 - kept)} of the training rows are lost")
    if arm.edits_input:
        costs.append("every text must be edited before prediction")
    if arm.relies_on and trial.baseline.relies_on:
        costs.append(f"it still relies on {listed(arm.relies_on, 3)}")
    was_weak_on = {weakness.rows for weakness in trial.baseline.weaknesses}
    for weakness in arm.weaknesses:
        if weakness.rows not in was_weak_on:
            costs.append(weakness_clause(weakness, "the new model"))
    return costs


def _changes_on_files(trial: Trial, arm: Arm, improved: bool) -> list[str]:
    """Return a clause for each file on which a remedy's overall metric has improved, or for each where it has not."""
    clauses = []
    for file, metrics in arm.eval.items():
        name = overall_metric(metrics)
        if (signed_change(name, metrics[name]) > 0) == improved:
            clauses.append(f"{meaning_of(name, trial.positive)} on {file} {_with_interval(metrics[name])}")
    return clauses


def _worst_contradicting_group(trial: Trial, arm: Arm) -> TermGroup | None:
    """Return an arm's figures for the baseline's worst group among rows that have the worst term, and not its label."""
    worst = trial.probes[0]
    groups = trial.baseline.groups
    indices = [
        index
        for index, group in enumerate(groups)
        if contradicts(group, worst) and (group.term == worst.term or len(trial.probes) == 1)
    ]
    if not indices:
        return None
    return arm.groups[min(indices, key=lambda index: groups[index].accuracy.mean or 0)]


def _with_interval(metric: Metric) -> str:
    """Return how a metric moves, with the interval of the change and any reason to doubt it."""
    if metric.interval is None or not metric.change:
        return worded_change(metric)
    low, high = metric.interval
    remarks = [f"{100 * low:+.1f} to {100 * high:+.1f} points"]
    if metric.within_noise:
        remarks.append("within the noise")
    elif metric.against_control and metric.against_control.within_noise:
        remarks.append("as much as the same change at random")
    return f"{worded_change(metric)} ({', '.join(remarks)})"


def _joined(clauses: list[str]) -> str:
    """Return one or more clauses as in "a, b, and c"."""
    *others, last = clauses
    return f"{', '.join(others)}, and {last}" if others else last


def _quoted(probe: Probed) -> str:
    return f"'{shortened(probe.term, 40)}'"
