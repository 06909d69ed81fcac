"""A trial in plain sentences: what was wrong, what the repair gains, and what it costs."""

from collections.abc import Iterator
from typing import Any

from despur.core.display import counted, listed, percent, shortened
from despur.core.proof.checks import CheckKind, Probed
from despur.core.proof.metrics.comparison import gain, moved
from despur.core.proof.metrics.records import TEST_ROWS, Metric, Weakness
from despur.core.proof.metrics.registry import meaning_of
from despur.core.proof.metrics.scored_sets import LEAST_GROUP
from despur.core.repair.trial.results import Arm, FileUse, TermGroup, Trial

from .narrator import by_label_json


def trial_json(trial: Trial) -> dict[str, Any]:
    return {
        **trial.to_json(),
        "by_label": by_label_json(trial.proof),
        "summary": summary_of(trial),
    }


def summary_of(trial: Trial) -> list[str]:
    """Cautions stand before the three sentences: that it is out of date, the model weak, or the remedy harmful."""
    unseen = f"{trial.suggested:,} of the {counted(len(trial.terms), 'verdict')}"
    return (
        [trial.caution] * bool(trial.stale)
        + _sentences(trial)
        + [f"{unseen}: suggested, and given by no person."] * bool(trial.suggested)
    )


def _sentences(trial: Trial) -> list[str]:
    if not trial.probes:
        return ["This trial was run by an earlier despur, without intervals. Run it again to have its repair proved."]
    arm = trial.arm(trial.leading) if trial.leading else None
    cautions = [*map(weakness_clause, trial.baseline.weaknesses), *(_harms(arm) if arm else ())]
    caution = ["; ".join(cautions)] if cautions else []
    sentences = [*caution, _problem(trial), *((_gain(trial, arm), _cost(trial, arm)) if arm else ()), *asides(trial)]
    return [f"{sentence[0].upper()}{sentence[1:]}." for sentence in sentences]


def asides(trial: Trial) -> Iterator[str]:
    """What the outcome alone would hide."""
    for name in trial.baseline.eval:
        if (best := _best_on(trial, name)) and not any(use.name == name and use.choosing for use in trial.files):
            metric = overall_metric(best.eval[name])
            found = f"{meaning_of(metric, trial.positive)} {moved(best.eval[name][metric])}"
            yield f"on {name}, {best.name} does best: {found}. Give that file as production rows to let it choose"
    for probed in (probed for probed in trial.probes[:10] if probed.lookalikes):
        yield f"other spellings of {probed.term} have no verdict, and are not repaired: {listed(probed.lookalikes, 4)}"
    if trial.leading and (threshold := trial.arm(trial.leading).threshold) is not None:
        yield f"with {trial.leading}, the threshold for '{trial.positive}' is {threshold!r}"
    if trial.complaints and trial.leading:
        before, after = (
            trial.complaints - (arm.wrong_complaints or 0) for arm in (trial.baseline, trial.arm(trial.leading))
        )
        yield (
            f"complaints that are right: {after:,} of {trial.complaints:,} with {trial.leading}, and {before:,} without"
        )


def _best_on(trial: Trial, file: str) -> Arm | None:
    """A remedy that surely helps on the file, and helps more than the leading one."""
    gains = {arm.name: gain(name := overall_metric(arm.eval[file]), arm.eval[file][name]) for arm in trial.remedies}
    best = max(trial.remedies, key=lambda arm: gains[arm.name], default=None)
    if best is None or best.eval[file][overall_metric(best.eval[file])].within_noise is not False:
        return None
    return best if gains[best.name] > max(gains.get(trial.recommended or "", 0), 0) + 0.01 else None


def outcome_title(trial: Trial) -> str:
    return {"repair": f"Repair by {trial.recommended}.", "leave": "Leave it.", "undecided": "Undecided."}[trial.outcome]


def weakness_clause(weakness: Weakness, model: str = "the original model") -> str:
    place, always = (
        _place(weakness.rows),
        f"{percent(weakness.commonest_share)} for always saying '{weakness.commonest}'",
    )
    figures = f"accuracy {percent(weakness.accuracy)}, against {always}"
    if not weakness.near_chance:
        ranks = (
            "" if weakness.auc is None else f", though it ranks them better than chance (AUC {percent(weakness.auc)})"
        )
        return f"{model} is no better than the commonest label on {place} ({figures}){ranks}"
    also = " and no better than the commonest label" * weakness.like_commonest
    return f"{model} is near chance{also} on {place} (AUC {percent(weakness.auc)}; {figures})"


def file_note(use: FileUse) -> str:
    halves = f"{use.choosing:,} other rows chose the remedy. " * bool(use.choosing)
    if use.is_trained_on:
        return "The model was trained on every one of these rows, so they are no test of it. "
    return (
        halves
        + f"{counted(use.shared, 'row')} that the corpus has too {'was' if use.shared == 1 else 'were'} left out. "
        * bool(use.shared)
    )


def _harms(arm: Arm) -> Iterator[str]:
    for test in arm.tests:
        if test.test in (CheckKind.HARM, CheckKind.LABEL) and test.made and not test.passed:
            yield f"with {arm.name}, {test.text}"


def _problem(trial: Trial) -> str:
    worst, relied = trial.probes[0], trial.baseline.relies_on
    reliance = trial.baseline.terms[worst.term]["reliance"].mean
    rows = "test rows"
    if reliance is None:
        reliance, rows = trial.baseline.terms[worst.term]["validation_reliance"].mean, "validation rows"
    way = f"{'away from' if worst.away else 'to'} '{worst.label}'"
    effect = f"changes the prediction {way} for {percent(reliance, 0)} more of the {rows} than a neutral word does"
    if worst.on_real_rows:
        effect = (
            f"{rows} of other labels are taken for '{worst.label}' {100 * (reliance or 0):.0f} points more often "
            f"with {_quoted(worst)} than without"
        )
        subject = f"relies on {listed(relied)}" if relied else "shows no reliance beyond chance on the spurious terms"
        return f"the model {subject}: {effect}"
    if not relied:
        subject = (
            f"the worst of the {len(trial.probes)}, {_quoted(worst)}," if len(trial.probes) > 1 else _quoted(worst)
        )
        return f"the model shows no reliance on the spurious terms beyond chance: inserting {subject} {effect}"
    others = f", and on {counted(len(relied) - 1, 'other term')}" * (len(relied) > 1)
    company = f" with its companions ({listed(worst.companions, 3)})" * bool(worst.companions)
    return f"the model relies on {_quoted(worst)}{others}: inserting {_quoted(worst)}{company} {effect}"


def _gain(trial: Trial, arm: Arm) -> str:
    reliance, gains = arm.metrics["reliance"], _on_files(trial, arm, better=True)
    if (group := _contradicting(trial, arm)) and (group.accuracy.change or 0) > 0:
        kind = "that are given" if group.inserted else "that hold"
        rows = f"the {group.rows:,} '{group.label}' test rows {kind} {_quoted(trial.probes[0])}"
        gains.append(f"accuracy on {rows} {_measured(group.accuracy)}")
    if reliance.mean is not None and not reliance.by_construction and (reliance.change or 0) < 0:
        gains.append(f"reliance {_measured(reliance)}")
    subject = f"with {arm.name}" if trial.recommended else f"with {arm.name}, the remedy that came closest"
    aside = "; its reliance is 0 by construction, which is no evidence" * reliance.by_construction
    return f"{subject}, {_joined(gains or ['no gain could be measured'])}{aside}"


def _cost(trial: Trial, arm: Arm) -> str:
    accuracy, kept = arm.metrics["accuracy"], arm.metrics["rows_kept"].mean or 0.0
    costs = _on_files(trial, arm, better=False) + [f"{percent(1 - kept)} of the training rows are lost"] * (kept < 1)
    costs += ["every text must be edited before prediction"] * arm.edits_input
    costs += [f"it still relies on {listed(arm.relies_on, 3)}"] * bool(arm.relies_on and trial.baseline.relies_on)
    weak = {weakness.rows for weakness in trial.baseline.weaknesses}
    costs += [weakness_clause(weakness, "the new model") for weakness in arm.weaknesses if weakness.rows not in weak]
    overall = f"accuracy on all test rows {_measured(accuracy)}"
    if accuracy.change is not None and accuracy.change < 0:
        return f"the cost is that {_joined([overall, *costs])}"
    cost = f"the cost is that {_joined(costs)}" if costs else None
    return "; ".join(filter(None, [cost, None if accuracy.change is None else overall])) or "its cost is unknown"


def _on_files(trial: Trial, arm: Arm, better: bool) -> list[str]:
    return [
        f"{meaning_of(metric, trial.positive)} on {name} {_measured(metrics[metric])}"
        for name, metrics in arm.eval.items()
        for metric in [overall_metric(metrics)]
        if (gain(metric, metrics[metric]) > 0) == better
    ]


def _contradicting(trial: Trial, arm: Arm) -> TermGroup | None:
    """The baseline's worst group among rows that have the worst term, and not its label."""
    worst = trial.probes[0]
    places = [
        at
        for at, group in enumerate(trial.baseline.groups)
        if group.has_term and (group.label == worst.label) == worst.away and group.rows >= LEAST_GROUP
        if group.term == worst.term or len(trial.probes) == 1
    ]
    return arm.groups[min(places, key=lambda at: trial.baseline.groups[at].accuracy.mean or 0)] if places else None


def overall_metric(metrics: dict[str, Metric]) -> str:
    """Rows of one label have only that label's rate."""
    if metrics["auc"].mean is not None:
        return "macro_f1"
    return next(
        (name for name in ("false_alarms", "recall") if name in metrics and metrics[name].mean is not None), "accuracy"
    )


def _measured(metric: Metric) -> str:
    if metric.interval is None or not metric.change:
        return moved(metric)
    low, high = (100 * bound for bound in metric.interval)
    remarks = [f"{low:+.1f} to {high:+.1f} points", *["within the noise"] * bool(metric.within_noise)]
    if metric.against_control and metric.against_control.within_noise and not metric.within_noise:
        remarks.append("as much as the same change at random")
    return f"{moved(metric)} ({', '.join(remarks)})"


def _joined(clauses: list[str]) -> str:
    return ", ".join(clauses[:-1]) + ", and " * (len(clauses) > 1) + clauses[-1]


def _quoted(probed: Probed) -> str:
    return f"'{shortened(probed.term, 40)}'"


def _place(rows: str) -> str:
    return f"the {rows}" if rows == TEST_ROWS else rows
