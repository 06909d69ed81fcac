"""The answer of a trial: the outcome, the user's own measure and the cost, and then one table."""

from collections.abc import Iterator

from despur.core.display import listed, percent, shortened
from despur.core.proof.goal import RELIANCE, Goal
from despur.core.proof.metrics.records import TEST_ROWS, Metric
from despur.core.proof.metrics.registry import meaning_of
from despur.core.repair.trial.results import Arm, Trial

from .figures import GREY, Cell, Chart, Series, Sheet, colour
from .narrator import labels_sentence
from .trial_figures import score_cell
from .trial_summary import asides, outcome_title, overall_metric, summary_of

_FAILURES = {
    "verdict": "overrides a verdict",
    "rows": "loses too many rows",
    "skill": "no better than chance",
    "label": "a label loses",
    "eval": "breaks a bound",
    "harm": "does harm",
    "complaints": "complaints remain",
    "model": "still relies",
    "data": "shortcut left in data",
    "goal": "no gain",
}
_UNKNOWNS = {"goal": "no sure gain", "label": "a label may lose"}


def trial_opening(trial: Trial) -> list[str]:
    """The first line is the answer. The others are cautions."""
    if trial.goal is None:
        return [f"{outcome_title(trial)} {trial.reason}", *summary_of(trial)]
    arm = trial.arm(trial.recommended) if trial.recommended else None
    answer = f"{_gain(trial, trial.goal, arm)} {_cost(arm)}" if arm else trial.reason
    weak = [
        f"the original model is near chance on {_rows(it.rows)}" for it in trial.baseline.weaknesses if it.near_chance
    ]
    unseen = [f"{trial.suggested:,} of the verdicts were suggested, and given by no person"] * bool(trial.suggested)
    cautions = [f"{line[0].upper()}{line[1:]}." for line in (*weak[:1], *asides(trial), *unseen)]
    if arm and trial.proof and trial.proof.leader:
        cautions.insert(0, labels_sentence(trial.proof.leader, trial.goal))
    return [f"{outcome_title(trial)} {answer}", *[trial.caution] * bool(trial.stale), *cautions]


def verdict_table(trial: Trial) -> Sheet:
    files = list(trial.baseline.eval)[:2]
    rows = [
        [
            Cell(f"{arm.name} ★", "good")
            if arm.name == trial.recommended
            else Cell("original" if arm is trial.baseline else arm.name, "strong"),
            *(score_cell(arm, name, arm.metrics[name]) for name in (RELIANCE, "accuracy")),
            *(score_cell(arm, name := _metric_on(trial, file), arm.eval[file].get(name)) for file in files),
            _finding(arm),
        ]
        for arm in [trial.baseline, *trial.remedies]
    ]
    on_files = "".join(f" {file}: {meaning_of(_metric_on(trial, file), trial.positive)}." for file in files)
    caption = (
        "Percent. Reliance: predictions that a spurious term changes. Accuracy: "
        f"on your test rows.{on_files} ≈ is within the noise."
    )
    caption += " (0) is so by construction." * any(arm.metrics[RELIANCE].by_construction for arm in trial.remedies)
    return Sheet(
        "",
        ["Remedy", ">Reliance", ">Accuracy", *(f">{shortened(file, 14)}" for file in files), "Finding"],
        rows,
        caption,
    )


def cost_chart(trial: Trial) -> Chart | None:
    """One dot for each remedy. The best place is the top left."""
    series = [
        Series(name, [100 * reliance], [accuracy], tint, joined=False, names=[name])
        for arm in [trial.baseline, *trial.remedies]
        if (reliance := arm.metrics[RELIANCE].mean) is not None
        and (accuracy := arm.metrics["accuracy"].mean) is not None
        for name, tint in [
            ("original", colour(0))
            if arm is trial.baseline
            else (arm.name, colour(2) if arm.name == trial.recommended else GREY)
        ]
    ]
    title, x_label = "Accuracy, and reliance on the shortcut", "predictions that a spurious term changes, %"
    return Chart(title, x_label, series, y_format="{:.0%}") if series else None


def _metric_on(trial: Trial, file: str) -> str:
    is_production = any(use.name == file and use.choosing for use in trial.files)
    return trial.goal.figure if trial.goal and is_production else overall_metric(trial.baseline.eval[file])


def _finding(arm: Arm) -> Cell:
    failed = [_UNKNOWNS.get(it.test) if not it.made else _FAILURES[it.test] for it in arm.tests if not it.passed]
    return Cell(failed[0] or "too few rows to tell", "faint") if failed else Cell("qualifies" * bool(arm.tests))


def _gain(trial: Trial, goal: Goal, arm: Arm) -> str:
    if trial.files and trial.files[0].choosing:
        use, metric = trial.files[0], arm.eval[trial.files[0].name][goal.figure]
        doubt = ", which alone is within the noise" * bool(metric.within_noise)
        return (
            f"On {use.rows:,} production rows that were held back, "
            f"{meaning_of(goal.figure, goal.label)} goes {_moved(metric)}{doubt}."
        )
    if goal.figure != RELIANCE:
        return trial.reason.partition(". ")[0] + "."
    worst = trial.probes[0]
    before, after = (side.terms[worst.term][RELIANCE] for side in (trial.baseline, arm))
    term, way = shortened(worst.term, 30), f"{'away from' if worst.away else 'to'} '{worst.label}'"
    share = percent(worst.reliance if before.mean is None else before.mean, 0)
    was = (
        f"Rows with {term} erred {way} {share} more often"
        if worst.on_real_rows
        else f"Adding {term} changed {share} of predictions {way}"
    )
    now = (
        "it is deleted before the model reads it" if after.by_construction else f"that is {percent(after.mean or 0, 0)}"
    )
    return f"{was}. Now {now}."


def _cost(arm: Arm) -> str:
    accuracy, costs = arm.metrics["accuracy"], list(_further_costs(arm))
    if accuracy.change is None:
        return f"Cost: {listed(costs)}." * bool(costs)
    is_worse = accuracy.change < -0.005
    is_shared = is_worse and not (arm.metrics["accuracy_without_terms"].change or 0) < -0.005
    tested = f"accuracy on your test rows{', which share the shortcut' * is_shared}, {_moved(accuracy)}"
    if is_worse:
        return f"Cost: {'; '.join([tested, *costs])}."
    return f"{tested[0].upper()}{tested[1:]}." + f" Cost: {'; '.join(costs)}." * bool(costs)


def _further_costs(arm: Arm) -> Iterator[str]:
    if (kept := arm.metrics["rows_kept"].mean or 0.0) < 1:
        yield f"{percent(1 - kept, 0 if kept < 0.99 else 1)} of the training rows go"
    if arm.edits_input:
        yield "every text must be edited before prediction"


def _moved(metric: Metric) -> str:
    return f"{percent((metric.mean or 0) - (metric.change or 0), 0)} -> {percent(metric.mean, 0)}"


def _rows(name: str) -> str:
    return f"the {name}" if name == TEST_ROWS else name
