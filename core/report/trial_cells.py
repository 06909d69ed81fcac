"""What the tables of `trial` and `score` are built from: which metrics they show, and how one is written.

An arm is one line of a trial: the baseline, a remedy, or a remedy's random control.
"""

from collections.abc import Iterable, Iterator, Sequence

from despur.core.display import shortened
from despur.core.proof.metrics.records import Metric, MetricChange, Metrics
from despur.core.proof.metrics.registry import METRICS
from despur.core.repair.trial.results import Arm, Trial

from .figures import Cell, Sheet, Tone

HEADLINE_METRICS = ("accuracy", "macro_f1", "accuracy_with_terms", "worst_group", "reliance")
POSITIVE_LABEL_METRICS = ("recall", "precision", "false_alarms", "false_alarms_at_equal_recall")
"""These are of one label, and are shown only where there is a positive label."""
SLICE_METRICS = ("accuracy", "recall", "false_alarms", "false_alarms_at_equal_recall")


def in_points(share: float | None) -> str:
    """Return a share as a percentage without its sign, or a dash for none."""
    return "–" if share is None else f"{100 * share:.1f}"


def metric_text(metric: Metric) -> str:
    """Return a metric's mean in points, or "(0)" where the remedy's own edit fixes it."""
    return "(0)" if metric.by_construction else in_points(metric.mean)


def change_cell(text: str, metric_name: str, change: MetricChange | None) -> Cell:
    """Return a value with a mark after it: an arrow for a change beyond its interval, and ≈ for one within it."""
    if change is None:
        # The space keeps the digits in line with those of marked values.
        return Cell(f"{text} ")
    if change.within_noise:
        return Cell(f"{text}≈")
    improvement = change.change * METRICS[metric_name].better if metric_name in METRICS else 0
    tone: Tone = "plain"
    if improvement > 0:
        tone = "good"
    elif improvement < 0:
        tone = "bad"
    return Cell(text + ("↑" if change.change > 0 else "↓"), tone)


def metric_cell(arm: Arm, name: str, metric: Metric | None) -> Cell:
    """Return an arm's value of a metric, marked by how it differs from the baseline's."""
    if metric is not None and metric.by_construction:
        return Cell("(0)", "faint")
    if metric is None or metric.mean is None:
        return Cell("– ", "faint")
    text = in_points(metric.mean)
    if arm.role == "baseline" or metric.within_noise is None:
        return change_cell(text, name, None)
    cell = change_cell(text, name, MetricChange(metric.change or 0, metric.interval or (0, 0), metric.within_noise))
    return Cell(cell.text, "faint") if arm.role == "control" and metric.within_noise else cell


def after_baseline(baseline: Metric, cell: Cell) -> Cell:
    """Return a remedy's cell with the baseline's value before it, as in "81.0→84.5↑"."""
    return Cell(f"{in_points(baseline.mean)}→{cell.text}", cell.tone)


def arm_cell(trial: Trial, arm: Arm) -> Cell:
    """Return an arm's name, with a star if it is recommended."""
    if arm.name == trial.recommended:
        return Cell(f"{arm.name} ★", "good")
    return Cell(arm.name, "faint" if arm.role == "control" else "strong")


def metric_headings(names: Sequence[str]) -> list[str]:
    """Return the heading of each metric's column."""
    return [f">{METRICS[name].title}" for name in names]


def shown_metrics(trial: Trial, names: Sequence[str]) -> list[str]:
    """Leave out the metrics of one label, where there are many labels and the user named none."""
    return [name for name in names if trial.positive or name not in POSITIVE_LABEL_METRICS]


def compared_arms(trial: Trial) -> list[Arm]:
    """Return the baseline and the leading remedy, or every remedy in a trial that names none."""
    return [trial.baseline, *(arm for arm in trial.remedies if trial.leading in (None, arm.name))]


def positive_label_caption(
    positive: str | None, metrics: Iterable[str] = POSITIVE_LABEL_METRICS, reference: str = "the original model"
) -> str:
    """Return what explains the columns of these metrics, or nothing without a positive label."""
    if positive is None:
        return ""
    entries = [METRICS[name] for name in metrics]
    legends = [f"'{entry.title}' is {entry.legend.format(reference=reference)}." for entry in entries if entry.legend]
    return " ".join([f"Recall, false alarms and the like are for the label '{positive}'.", *legends])


def arms_sheet(
    trial: Trial, title: str, metrics_by_arm: Sequence[Metrics], names: Sequence[str], caption: str = ""
) -> Sheet:
    """Return a table with a line for each arm, and a column for each of the named metrics."""
    names = shown_metrics(trial, names)
    rows = []
    for arm, metrics in zip(trial.arms, metrics_by_arm, strict=True):
        cells = [metric_cell(arm, name, metrics.get(name)) for name in names]
        rows.append([arm_cell(trial, arm), *cells])
    return Sheet(title, ["Remedy", *metric_headings(names)], rows, caption)


def slice_sheets(trial: Trial, by_term: bool) -> Iterator[Sheet]:
    """Yield a table for each set of rows and each way of slicing it: either by the terms, or by the columns."""
    arms = compared_arms(trial)[:2]
    names = shown_metrics(trial, SLICE_METRICS)
    caption = f"{' → '.join(arm.name for arm in arms)}. {positive_label_caption(trial.positive)}"
    for place, slices in trial.baseline.slices.items():
        rows_by_slicing: dict[str, list[list[object]]] = {}
        for index, part in enumerate(slices):
            if part.is_term == by_term:
                cells = [_slice_cell(arms, place, index, name) for name in names]
                rows_by_slicing.setdefault(part.by, []).append([shortened(part.name, 18), f"{part.rows:,}", *cells])
        for sliced_by, rows in rows_by_slicing.items():
            yield Sheet(f"On {place}, by {sliced_by}", ["", ">Rows", *metric_headings(names)], rows, caption)


def _slice_cell(arms: Sequence[Arm], place: str, index: int, name: str) -> Cell:
    """Return a metric of one slice, under the baseline and then under the remedy if there is one."""
    before = arms[0].slices[place][index].metrics[name]
    cell = metric_cell(arms[-1], name, arms[-1].slices[place][index].metrics[name])
    return cell if before.mean is None or len(arms) < 2 else after_baseline(before, cell)
