"""The tables of a trial that are shown only among its details."""

from collections.abc import Iterator

from despur.core.display import listed, percent, shortened
from despur.core.proof.metrics.records import TEST_ROWS
from despur.core.proof.metrics.registry import METRICS, meaning_of
from despur.core.proof.metrics.scored_sets import LEAST_GROUP
from despur.core.repair.trial.results import TermGroup, Trial

from .figures import Cell, Sheet
from .trial_cells import (
    HEADLINE_METRICS,
    POSITIVE_LABEL_METRICS,
    arm_cell,
    compared_arms,
    in_points,
    metric_cell,
    metric_headings,
    shown_metrics,
)

_BIAS_METRICS = ("false_positive_gap", "false_negative_gap", "subgroup_auc", "bpsn_auc", "bnsp_auc")


def interval_sheets(trial: Trial) -> Iterator[Sheet]:
    """Yield a table of the intervals of what the leading remedy changes, if the trial has one and has intervals."""
    if not (trial.leading and trial.probes):
        return
    arm = trial.arm(trial.leading)
    places = [(TEST_ROWS, trial.baseline.metrics, arm.metrics)]
    places += [(file, trial.baseline.eval[file], metrics) for file, metrics in arm.eval.items()]
    names = shown_metrics(trial, (*HEADLINE_METRICS, "auc", *POSITIVE_LABEL_METRICS))
    rows = []
    for place, before, after in places:
        for name in names:
            metric = after.get(name)
            if metric is None or metric.by_construction:
                continue
            rows.append(
                [
                    shortened(place, 20) if name == "accuracy" else "",
                    METRICS[name].title,
                    in_points(before[name].mean),
                    metric_cell(arm, name, metric),
                    _interval_text(metric.interval),
                    _interval_text(metric.against_control.interval if metric.against_control else None),
                ]
            )
    caption = (
        "95% intervals in points, which hold for all remedies at once, "
        "from resampling over near-duplicate groups and seeds."
    )
    columns = ["On", "Metric", ">Baseline", f">{arm.name}", ">Change", ">Against control"]
    yield Sheet(f"What {arm.name} changes", columns, rows, caption)


def groups_sheet(trial: Trial) -> Sheet:
    """Return a table of each arm's accuracy on the test rows of each label, with and without the terms."""
    arms = [trial.baseline, *trial.remedies]
    groups = trial.baseline.groups
    rows = [
        [
            shortened(group.label, 12),
            _group_kind(group),
            Cell(f"{group.rows:,}", "faint" if group.rows < LEAST_GROUP else "plain"),
            *(in_points(arm.groups[index].accuracy.mean) for arm in arms),
        ]
        for index, group in enumerate(groups)
    ]
    caption = f"A group under {LEAST_GROUP} rows never counts as the worst."
    for term, is_inserted in dict.fromkeys((group.term, group.inserted) for group in groups if group.term):
        caption += f" Built: given {term}." if is_inserted else f" Worst: with {term}."
    return Sheet("Accuracy by group", ["Label", "Term", ">Rows", *(f">{arm.name[:7]}" for arm in arms)], rows, caption)


def bias_sheets(trial: Trial) -> Iterator[Sheet]:
    """Yield a table of the bias metrics of each term, if any term was measured."""
    arms = compared_arms(trial)
    rows = []
    for term in trial.baseline.terms:
        for arm in arms:
            metrics = arm.terms[term]
            term_cell = Cell(shortened(term, 14) if arm is arms[0] else "", "strong")
            cells = [metric_cell(arm, name, metrics[name]) for name in _BIAS_METRICS]
            rows.append([term_cell, arm.name, f"{metrics['rows'].mean:.0f}", *cells])
    if not rows:
        return
    positive = trial.positive or list(trial.baseline.balance)[-1]
    caption = f"Test rows with the term against the rest. FP gap is {meaning_of('false_positive_gap', positive)}."
    yield Sheet("Each term", ["Term", "Remedy", ">Rows", *metric_headings(_BIAS_METRICS)], rows, caption)


def training_rows_sheet(trial: Trial) -> Sheet:
    """Return a table of what each arm does to the training rows."""
    rows = [
        [
            arm_cell(trial, arm),
            percent(arm.metrics["rows_kept"].mean),
            percent(arm.metrics["data_changed"].mean),
            listed((f"{label} {percent(share)}" for label, share in arm.balance.items()), 4),
        ]
        for arm in trial.arms
    ]
    caption = f"{trial.rows_with_terms['train']:,} hold a spurious term."
    return Sheet("Training rows", ["Remedy", ">Kept", ">Changed", "Label balance"], rows, caption)


def relevance_sheet(trial: Trial) -> Sheet:
    """Return a table of the words that each arm's model weighs most, and of those whose relevance rose."""
    rows: list[list[str | Cell]] = []
    for arm in [trial.baseline, *trial.remedies]:
        rows.append([arm_cell(trial, arm), "outliers", ", ".join(arm.outliers) or "none"])
        if arm.risers:
            rows.append(["", "rose most", ", ".join(riser.term for riser in arm.risers)])
    caption = "Outliers are 3σ above the mean, on test rows. What rose is from training rows."
    return Sheet("Relevance in rows with a spurious term", ["Remedy", "Words", ""], rows, caption)


def _group_kind(group: TermGroup) -> str:
    """Return whether a group's rows were given the worst term, have that term, have any term, or have none."""
    if group.inserted:
        return "built"
    if group.term:
        return "worst"
    return "yes" if group.has_term else "no"


def _interval_text(interval: tuple[float, float] | None) -> str:
    return "–" if interval is None else f"{100 * interval[0]:+.1f} to {100 * interval[1]:+.1f}"
