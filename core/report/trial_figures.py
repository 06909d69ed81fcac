"""A trial's arms as tables."""

from collections.abc import Iterator, Sequence

from despur.core.display import counted, listed, shortened
from despur.core.proof.metrics.records import Metrics
from despur.core.proof.metrics.scored_sets import LEAST_GROUP
from despur.core.repair.trial.results import Arm, FileUse, Trial, TurnedRow

from .figures import Cell, Sheet
from .trial_cells import (
    HEADLINE_METRICS,
    POSITIVE_LABEL_METRICS,
    after_baseline,
    arms_sheet,
    compared_arms,
    in_points,
    metric_cell,
    metric_headings,
    metric_text,
    positive_label_caption,
    slice_sheets,
)
from .trial_detail_figures import bias_sheets, groups_sheet, interval_sheets, relevance_sheet, training_rows_sheet
from .trial_summary import contradicts
from .wording import on_one_line

# The metrics on the production rows that choose the remedy.
_CHOICE_METRICS = ("accuracy", "macro_f1", "recall", "false_alarms")
# The metrics on a file whose use was not recorded, as it was not by every release.
_PLAIN_FILE_METRICS = ("accuracy", "macro_f1", "accuracy_with_terms", "worst_group")
_LABEL_METRICS = ("f1", "auc", "recall", "precision")
_FURTHER_METRICS = ("auc", "accuracy_without_terms", "relevance_share", "validation_reliance", "validation_macro_f1")
# How many terms the table of reliance shows.
_MAX_TERMS = 10


def trial_sheets(trial: Trial) -> list[Sheet]:
    """Return a trial's main tables: on the test rows, on each file, and by label, slice and term."""
    title = f"Round {trial.round}: {trial.model}, filtering {listed(trial.terms, 6)}"
    if trial.filter != "verdicts":
        title += f", from the {trial.filter} ranking"
    test_metrics = [arm.metrics for arm in trial.arms]
    sheets = [arms_sheet(trial, title, test_metrics, HEADLINE_METRICS, _headline_caption(trial))]
    if trial.baseline.choice:
        sheets.append(_choice_sheet(trial))
    sheets += [_file_sheet(trial, file) for file in trial.baseline.eval]
    sheets += _label_sheets(trial)
    sheets += slice_sheets(trial, by_term=False)
    sheets += _reliance_sheets(trial)
    return sheets


def trial_details(trial: Trial) -> list[Sheet]:
    """Return the tables that are shown only on request."""
    test_metrics = [arm.metrics for arm in trial.arms]
    sheets = []
    if trial.positive:
        caption = positive_label_caption(trial.positive)
        sheets.append(arms_sheet(trial, "On test rows", test_metrics, POSITIVE_LABEL_METRICS, caption))
    sheets += interval_sheets(trial)
    caption = (
        "No terms: accuracy on test rows without them. Relevance: the terms' share of it. The last two, "
        "on validation rows, choose the remedy."
    )
    sheets.append(arms_sheet(trial, "Further measures", test_metrics, _FURTHER_METRICS, caption))
    sheets.append(groups_sheet(trial))
    if trial.positive or trial.proof is None:
        sheets += bias_sheets(trial)
    sheets += slice_sheets(trial, by_term=True)
    sheets += [training_rows_sheet(trial), relevance_sheet(trial)]
    return sheets


def changed_rows_sheets(trial: Trial, rows: Sequence[tuple[TurnedRow, str]]) -> list[Sheet]:
    """Return a table of some test rows whose prediction changed, each given with its text, or none if none did."""
    if not (rows and trial.turns):
        return []
    cells = [
        [
            Cell("fixed", "good") if turned.after == turned.label else Cell("broken", "bad"),
            str(turned.row),
            f"{shortened(turned.before, 12)} → {shortened(turned.after, 12)}",
            shortened(on_one_line(text), 160),
        ]
        for turned, text in rows
    ]
    title = f"Test rows that {trial.leading} changes"
    return [Sheet(title, ["", ">Row", "Predicted", "Text"], cells, turn_counts(trial))]


def turn_counts(trial: Trial) -> str:
    """Return how many test rows the leading remedy fixes and breaks, or nothing if they were not counted."""
    turns = trial.turns
    if turns is None:
        return ""
    return (
        f"Under the first seed, {trial.leading} fixes {counted(turns.fixed, 'test row')} and breaks {turns.broken:,}."
    )


def history_sheet(rounds: Sequence[Trial]) -> Sheet:
    """Return a table with a line for each trial: its outcome, and what the recommended remedy changed."""
    rows = []
    for trial in rounds:
        arms = [trial.baseline]
        if trial.recommended:
            arms.append(trial.arm(trial.recommended))
        macro_f1 = " → ".join(metric_text(arm.metrics["macro_f1"]) for arm in arms)
        reliance = " → ".join(metric_text(arm.metrics["reliance"]) for arm in arms)
        outcome = trial.recommended or trial.outcome
        outcome_cell = Cell(f"{outcome} (out of date)", "faint") if trial.stale else Cell(outcome, "strong")
        rows.append([str(trial.round), trial.time[:10], outcome_cell, macro_f1, reliance, listed(trial.terms, 20)])
    return Sheet("History", [">#", "Date", "Outcome", ">Macro-F1", ">Reliance", "Filter"], rows)


def _headline_caption(trial: Trial) -> str:
    """Return how to read the first table, and whether the group that matters most had to be built or is missing."""
    seeds = f"the mean of {counted(len(trial.seeds), 'seed')}"
    if any(len(arm.models) < len(trial.seeds) for arm in trial.arms):
        seeds += ", or one for a remedy that could not win"
    sentences = [
        f"Percent on test rows, {trial.rows_with_terms['test']:,} of them with a spurious term; {seeds}.",
        "↑ and ↓ differ from the baseline, the original model, beyond the 95% interval, and ≈ does not.",
        "Reliance: predictions that the worst term changes, beyond what a neutral word changes.",
    ]
    if any(arm.metrics["reliance"].by_construction for arm in trial.arms):
        sentences.append("(0) is so by construction, and no evidence.")
    groups = trial.baseline.groups
    if any(group.inserted and group.rows >= LEAST_GROUP for group in groups):
        term = trial.probes[0].term
        sentences.append(f"Too few rows have {term} against its label, so that group is built by insertion.")
    elif trial.probes and not any(contradicts(group, trial.probes[0]) for group in groups):
        term = trial.probes[0].term
        sentences.append(f"The group that matters is missing: too few test rows could have {term} against its label.")
    return " ".join(sentences)


def _choice_sheet(trial: Trial) -> Sheet:
    """Return the metrics on those production rows that choose the remedy."""
    production = trial.files[0]
    title = f"On the rows of {production.name} that choose"
    metrics = [arm.choice for arm in trial.arms]
    return arms_sheet(trial, title, metrics, _CHOICE_METRICS, f"{production.choosing:,} rows.")


def _file_sheet(trial: Trial, file: str) -> Sheet:
    """Return the metrics on one further file."""
    metrics = [arm.eval[file] for arm in trial.arms]
    use = next((use for use in trial.files if use.name == file), None)
    if use is None:
        return arms_sheet(trial, f"On {file}", metrics, _PLAIN_FILE_METRICS)
    caption = f"{counted(use.rows, 'row')}. {_file_note(use)}{positive_label_caption(trial.positive)}"
    return arms_sheet(trial, f"On {file}", metrics, ("macro_f1", "auc", *POSITIVE_LABEL_METRICS), caption)


def _file_note(use: FileUse) -> str:
    """Return which of a file's rows are no test, in sentences that each end with a space."""
    if use.is_trained_on:
        return "The model was trained on every one of these rows, so they are no test of it. "
    note = ""
    if use.choosing:
        note += f"{use.choosing:,} other rows chose the remedy. "
    if use.shared:
        verb = "was" if use.shared == 1 else "were"
        note += f"{counted(use.shared, 'row')} that the corpus has too {verb} left out. "
    return note


def _label_sheets(trial: Trial) -> Iterator[Sheet]:
    """Yield a table of each label's metrics, where a row can have several labels."""
    if not trial.baseline.labels:
        return
    arms = compared_arms(trial)[:2]
    baseline = arms[0]
    last = arms[-1]
    rows: list[list[object]] = [
        [shortened(label, 20), *_compared_cells(arms, metrics, last.labels[label], _LABEL_METRICS)]
        for label, metrics in baseline.labels.items()
    ]
    rows.append(["Mean", *_compared_cells(arms, baseline.metrics, last.metrics, ("macro_f1", "auc")), "", ""])
    caption = f"{' → '.join(arm.name for arm in arms)}. Accuracy above counts rows with every label right."
    yield Sheet("Each label", ["Label", *metric_headings(_LABEL_METRICS)], rows, caption)


def _compared_cells(arms: Sequence[Arm], before: Metrics, after: Metrics, names: Sequence[str]) -> list[Cell]:
    """Return the named metrics under the baseline, and then under the remedy if `arms` has one."""
    cells = []
    for name in names:
        cell = metric_cell(arms[-1], name, after[name])
        cells.append(after_baseline(before[name], cell) if len(arms) > 1 else cell)
    return cells


def _reliance_sheets(trial: Trial) -> Iterator[Sheet]:
    """Yield a table of the reliance on each term, unless it would only repeat the first table."""
    probes = [probe for probe in trial.probes if probe.term in trial.baseline.terms][:_MAX_TERMS]
    if len(probes) < 2 and not any(probe.companions for probe in probes):
        return
    arms = compared_arms(trial)
    rows = []
    for probe in probes:
        label = shortened(probe.label, 12)
        rows.append(
            [
                Cell(shortened(probe.term, 20), "strong" if probe.term in trial.baseline.relies_on else "faint"),
                f"not {label}" if probe.away else label,
                *(metric_cell(arm, "reliance", arm.terms[probe.term]["reliance"]) for arm in arms),
                in_points(probe.allowance),
                ", ".join(probe.companions[:5]),
            ]
        )
    caption = "A term is inserted with its companions, which a remedy that deletes it leaves behind."
    if len(probes) < len(trial.probes):
        caption = f"The worst {len(probes)} of {len(trial.probes)}. {caption}"
    columns = ["Term", "Toward", *(f">{arm.name}" for arm in arms), ">Allowed", "Companions"]
    yield Sheet("Reliance on each term", columns, rows, caption)
