"""The tables and the chart of a fix."""

from despur.core.display import percent
from despur.core.proof.metrics.registry import heading_of, headline_metrics
from despur.core.repair.fix.records import Fix

from .figures import Cell, Chart, Series, Sheet, colour
from .label_recalls import by_label_sheet
from .narrator import goal_words
from .wording import capitalised


def fix_sheet(fix: Fix) -> Sheet:
    """Return a table of the usual metrics before and after, with where each will fall on new rows."""
    rows = [
        [
            capitalised(heading_of(metric, fix.goal.label)),
            percent(fix.before[metric], 0),
            Cell(percent(fix.after.get(metric), 0), "strong"),
            _interval_text(fix.intervals.get(metric)),
        ]
        for metric in headline_metrics()
        if metric in fix.before
    ]
    return Sheet(f"On {fix.rows:,} {fix.measured_on}", ["", ">Before", ">After", ">On new rows (95%)"], rows)


def tried_sheet(fix: Fix) -> Sheet:
    """Return a table of each remedy, with the first test that it fails."""
    rows = []
    for tried in fix.tried:
        is_chosen = tried.name == fix.remedy and fix.outcome == "repair"
        name = f"{tried.name} ★" if is_chosen else tried.name
        finding = next((test.text for test in tried.tests if not test.passed), Cell("passes", "good"))
        rows.append([Cell(name, "strong"), percent(tried.figure), finding])
    heading = capitalised(heading_of(fix.goal.figure, fix.goal.label))
    caption = f"The goal: {goal_words(fix.goal)}."
    return Sheet("What was tried", ["Remedy", f">{heading}", "Finding"], rows, caption, wraps=True)


def by_label_sheets(fix: Fix) -> list[Sheet]:
    """Return the table of each label's recall under the leading candidate, or none if there is no such candidate."""
    leader = fix.leader
    return [by_label_sheet(leader, fix.goal)] if leader else []


def trade_off_chart(fix: Fix) -> Chart | None:
    """Return recall against false alarms, before and after. A dot is where each model's threshold stands."""
    if not fix.trade_offs:
        return None
    series = []
    models = zip(("before", "after"), fix.trade_offs, (fix.before, fix.after), strict=True)
    for number, (name, curve, metrics) in enumerate(models):
        false_alarms = [100 * rate for rate, _ in curve]
        recalls = [recall for _, recall in curve]
        series.append(Series("", false_alarms, recalls, colour(number), marked=False))
        dot_x = [100 * metrics["false_alarms"]]
        series.append(Series(name, dot_x, [metrics["recall"]], colour(number), joined=False, names=[name]))
    return Chart(f"Recall of '{fix.goal.label}' as the threshold moves", "false alarms, %", series, y_format="{:.0%}")


def _interval_text(interval: tuple[float, float] | None) -> str:
    return " to ".join(percent(end, 0) for end in interval) if interval else "–"
