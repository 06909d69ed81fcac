"""The answer of a trial: the outcome, the user's own measure and the cost, and then one table."""

from despur.core.display import listed, percent, shortened
from despur.core.proof.checks import CheckKind
from despur.core.proof.goal import RELIANCE, Goal
from despur.core.proof.metrics.records import Metric
from despur.core.proof.metrics.registry import meaning_of
from despur.core.repair.trial.results import Arm, Trial

from .figures import GREY, Cell, Chart, Series, Sheet, colour
from .label_recalls import labels_sentence
from .trial_cells import metric_cell
from .trial_summary import asides, direction_of, outcome_title, overall_metric, rows_name, trial_sentences
from .wording import as_sentence, before_and_after

# A fall in accuracy is called a cost only if it is greater than this.
_NOTICEABLE_LOSS = 0.005
# What the table says of a remedy's first test that failed,
_FAILED_WORDS = {
    CheckKind.VERDICT: "overrides a verdict",
    CheckKind.ROWS: "loses too many rows",
    CheckKind.SKILL: "no better than chance",
    CheckKind.LABEL: "a label loses",
    CheckKind.BOUND: "breaks a bound",
    CheckKind.HARM: "does harm",
    CheckKind.COMPLAINTS: "complaints remain",
    CheckKind.MODEL: "still relies",
    CheckKind.DATA: "shortcut left in data",
    CheckKind.GOAL: "no gain",
}
# or that could not be made.
_UNKNOWN_WORDS = {CheckKind.GOAL: "no sure gain", CheckKind.LABEL: "a label may lose"}


def trial_opening(trial: Trial) -> list[str]:
    """Return a trial's answer as the first line, and then the cautions."""
    title = outcome_title(trial)
    if trial.goal is None:
        return [f"{title} {trial.reason}", *trial_sentences(trial)]
    arm = trial.arm(trial.recommended) if trial.recommended else None
    answer = f"{_gain(trial, trial.goal, arm)} {_cost(arm)}" if arm else trial.reason

    lines = [f"{title} {answer}"]
    if trial.stale:
        lines.append(trial.caution)
    if arm and trial.proof and trial.proof.leader:
        lines.append(labels_sentence(trial.proof.leader, trial.goal))
    near_chance = [weakness for weakness in trial.baseline.weaknesses if weakness.near_chance]
    if near_chance:
        lines.append(f"The original model is near chance on {rows_name(near_chance[0].rows)}.")
    lines += map(as_sentence, asides(trial))
    if trial.suggested:
        lines.append(f"{trial.suggested:,} of the verdicts were suggested, and given by no person.")
    return lines


def verdict_table(trial: Trial) -> Sheet:
    """Return a table of each remedy's reliance and accuracy, its score on up to two files, and whether it qualifies."""
    metric_by_file = {file: _metric_on(trial, file) for file in list(trial.baseline.eval)[:2]}
    rows = [
        [
            _name_cell(trial, arm),
            metric_cell(arm, RELIANCE, arm.metrics[RELIANCE]),
            metric_cell(arm, "accuracy", arm.metrics["accuracy"]),
            *(metric_cell(arm, name, arm.eval[file].get(name)) for file, name in metric_by_file.items()),
            _finding_cell(arm),
        ]
        for arm in [trial.baseline, *trial.remedies]
    ]
    caption = "Percent. Reliance: predictions that a spurious term changes. Accuracy: on your test rows."
    for file, name in metric_by_file.items():
        caption += f" {file}: {meaning_of(name, trial.positive)}."
    caption += " ≈ is within the noise."
    if any(arm.metrics[RELIANCE].by_construction for arm in trial.remedies):
        caption += " (0) is so by construction."
    file_columns = [f">{shortened(file, 14)}" for file in metric_by_file]
    return Sheet("", ["Remedy", ">Reliance", ">Accuracy", *file_columns, "Finding"], rows, caption)


def cost_chart(trial: Trial) -> Chart | None:
    """Return accuracy against reliance, with one dot for each remedy. The best place is the top left."""
    series = []
    for arm in [trial.baseline, *trial.remedies]:
        reliance = arm.metrics[RELIANCE].mean
        accuracy = arm.metrics["accuracy"].mean
        if reliance is None or accuracy is None:
            continue
        name = _shown_name(trial, arm)
        series.append(Series(name, [100 * reliance], [accuracy], _dot_colour(trial, arm), joined=False, names=[name]))
    if not series:
        return None
    x_label = "predictions that a spurious term changes, %"
    return Chart("Accuracy, and reliance on the shortcut", x_label, series, y_format="{:.0%}")


def _shown_name(trial: Trial, arm: Arm) -> str:
    return "original" if arm is trial.baseline else arm.name


def _dot_colour(trial: Trial, arm: Arm) -> str:
    if arm is trial.baseline:
        return colour(0)
    return colour(2) if arm.name == trial.recommended else GREY


def _name_cell(trial: Trial, arm: Arm) -> Cell:
    if arm.name == trial.recommended:
        return Cell(f"{arm.name} ★", "good")
    return Cell(_shown_name(trial, arm), "strong")


def _metric_on(trial: Trial, file: str) -> str:
    """Return the metric that is shown for a file: the goal's for production rows, and else an overall one."""
    is_production = any(use.name == file and use.choosing for use in trial.files)
    return trial.goal.figure if trial.goal and is_production else overall_metric(trial.baseline.eval[file])


def _finding_cell(arm: Arm) -> Cell:
    """Return the first test that an arm does not pass, in a few words. The baseline has no tests."""
    failure = next((check for check in arm.tests if not check.passed), None)
    if failure is None:
        return Cell("qualifies" if arm.tests else "")
    if failure.made:
        return Cell(_FAILED_WORDS[failure.test], "faint")
    return Cell(_UNKNOWN_WORDS.get(failure.test, "too few rows to tell"), "faint")


def _gain(trial: Trial, goal: Goal, arm: Arm) -> str:
    """Return what the recommended remedy gains, on production rows if some were held back."""
    if trial.files and trial.files[0].choosing:
        production = trial.files[0]
        metric = arm.eval[production.name][goal.figure]
        doubt = ", which alone is within the noise" if metric.within_noise else ""
        return (
            f"On {production.rows:,} production rows that were held back, "
            f"{meaning_of(goal.figure, goal.label)} goes {_change_text(metric)}{doubt}."
        )
    if goal.figure != RELIANCE:
        first_sentence, _, _ = trial.reason.partition(". ")
        return f"{first_sentence}."
    return _reliance_gain(trial, arm)


def _reliance_gain(trial: Trial, arm: Arm) -> str:
    """Return what the worst term did to the original model, and what it does now."""
    worst = trial.probes[0]
    before = trial.baseline.terms[worst.term][RELIANCE]
    after = arm.terms[worst.term][RELIANCE]
    term = shortened(worst.term, 30)
    share = percent(worst.reliance if before.mean is None else before.mean, 0)
    if worst.on_real_rows:
        was = f"Rows with {term} erred {direction_of(worst)} {share} more often."
    else:
        was = f"Adding {term} changed {share} of predictions {direction_of(worst)}."
    if after.by_construction:
        return f"{was} Now it is deleted before the model reads it."
    return f"{was} Now that is {percent(after.mean or 0, 0)}."


def _cost(arm: Arm) -> str:
    """Return what a remedy does to the test accuracy, and what else it costs."""
    accuracy = arm.metrics["accuracy"]
    costs = _further_costs(arm)
    if accuracy.change is None:
        return f"Cost: {listed(costs)}." if costs else ""
    if accuracy.change >= -_NOTICEABLE_LOSS:
        text = f"Accuracy on your test rows, {_change_text(accuracy)}."
        return f"{text} Cost: {'; '.join(costs)}." if costs else text
    # A loss that is only in the rows with the terms shows that the test rows reward the shortcut.
    loses_without_terms = (arm.metrics["accuracy_without_terms"].change or 0) < -_NOTICEABLE_LOSS
    aside = "" if loses_without_terms else ", which share the shortcut"
    costs.insert(0, f"accuracy on your test rows{aside}, {_change_text(accuracy)}")
    return f"Cost: {'; '.join(costs)}."


def _further_costs(arm: Arm) -> list[str]:
    """Return a clause for each cost of a remedy other than accuracy."""
    costs = []
    kept = arm.metrics["rows_kept"].mean or 0.0
    if kept < 1:
        decimals = 0 if kept < 0.99 else 1
        costs.append(f"{percent(1 - kept, decimals)} of the training rows go")
    if arm.edits_input:
        costs.append("every text must be edited before prediction")
    return costs


def _change_text(metric: Metric) -> str:
    """Return the baseline's value of a metric and the arm's, as in "64% -> 62%"."""
    return before_and_after((metric.mean or 0) - (metric.change or 0), metric.mean)
