"""The results of commands as tables."""

from collections.abc import Sequence
from typing import Any

from despur.core.commands.predict import Prediction
from despur.core.display import counted, percent, probability_of
from despur.core.proof.check_result import CheckResult
from despur.core.repair.fix.records import Fix
from despur.core.repair.trial.results import Trial
from despur.core.report.check_figures import check_sheet, check_verdict
from despur.core.report.figures import Sheet
from despur.core.report.fix_figures import by_label_sheets, fix_sheet
from despur.core.report.fix_summary import fix_json, fix_lines
from despur.core.report.score_figures import ScoreResult, score_json, score_lines, score_sheets
from despur.core.report.trial_figures import trial_sheets
from despur.core.report.trial_summary import outcome_title, trial_json, trial_sentences
from despur.results import Table

_SHOWN_PREDICTIONS = 20


def fix_table(record: Fix) -> Table:
    """Return one row a metric, with its value before and after."""
    rows = [{"metric": name, "before": value, "after": record.after.get(name)} for name, value in record.before.items()]
    sheets = list(by_label_sheets(record))
    if rows:
        sheets.append(fix_sheet(record))
    return Table(rows, sheets, fix_json(record), fix_lines(record))


def trial_table(trial: Trial) -> Table:
    """Return one row an arm, with the mean and the standard deviation of each metric."""
    rows = []
    for arm in trial.arms:
        row: dict[str, Any] = {"arm": arm.name, "role": arm.role}
        for name, metric in arm.metrics.items():
            row |= {name: metric.mean, f"{name}_sd": metric.sd}
        rows.append(row)
    lines = [*trial_sentences(trial), f"{outcome_title(trial)} {trial.reason}"]
    return Table(rows, trial_sheets(trial), trial_json(trial), lines)


def score_table(scored: ScoreResult) -> Table:
    """Return one row a model, with its metrics."""
    rows = [{"id": model.id, "name": model.name, **model.metrics} for model in scored.score.models]
    return Table(rows, score_sheets(scored).all, score_json(scored), score_lines(scored))


def check_table(result: CheckResult) -> Table:
    """Return one row a test."""
    facts = result.to_json()
    return Table(facts["checks"], [check_sheet(result)], facts, [check_verdict(result)])


def prediction_table(predictions: Sequence[Prediction]) -> Table:
    """Return one row a text, with its label and its scores."""
    shown = [
        [prediction.label, percent(probability_of(prediction.label, prediction.scores))]
        for prediction in predictions[:_SHOWN_PREDICTIONS]
    ]
    sheet = Sheet("", ["Label", ">Chance"], shown, counted(len(predictions), "row"))
    return Table(list(map(vars, predictions)), [sheet])
