"""A fix in plain sentences: the verdict, then what changes, then the cost."""

from dataclasses import asdict
from typing import Any

from despur.core.display import percent, shortened
from despur.core.proof.goal import RELIANCE
from despur.core.proof.metrics.registry import meaning_of
from despur.core.proof.round import Assessment, Basis, Status
from despur.core.repair.fix.records import ChangedRow, Fix
from despur.core.repair.fix.remedies import BLENDS
from despur.core.repair.remedies.registry import ADD, PATCH, THRESHOLD
from despur.core.report import narrator

from .cause_summary import cause_sentence
from .figures import Cell, Chart, Series, Sheet, colour
from .narrator import capitalised, moved

_TITLES = {"repair": "Fixed.", "leave": "Nothing to fix.", "undecided": "Not fixed."}
_WAITING = "Not proven yet."
_REMEDIES = {
    THRESHOLD: "a new threshold",
    PATCH: "a patch",
    BLENDS[PATCH]: "part of a patch",
    ADD: "appending your rows and training again",
    BLENDS[ADD]: "a blend of that and the live model",
}
_SHOWN = ("false_alarms", "recall", "precision", "accuracy", "macro_f1", "auc")


def fix_json(fix: Fix) -> dict[str, Any]:
    leader = fix.proof and fix.proof.leader
    traffic = asdict(leader.traffic) if leader and leader.traffic else None
    by_label = narrator.by_label_json(fix.proof)
    return {**fix.to_json(), "traffic": traffic, "by_label": by_label, "summary": fix_lines(fix)}


def fix_title(fix: Fix) -> str:
    return _WAITING if fix.asked_rows and fix.outcome == "undecided" else _TITLES[fix.outcome]


def fix_lines(fix: Fix) -> list[str]:
    """Return the fix's sentences. The first line is the verdict."""
    cause = cause_sentence(fix.cause, fix.diagnosis)
    leader = fix.proof and fix.proof.leader
    if fix.outcome == "repair" and leader:
        complaints = narrator.complaints_sentence(leader.complaints)
        most_broken = narrator.most_broken_sentence(leader, fix.goal)
        lines = [
            f"{fix_title(fix)} {_gain(fix, leader)}",
            f"{narrator.labels_sentence(leader, fix.goal)} {most_broken}".strip(),
            *(f"{capitalised(narrator.bound_clause(result))}, which keeps {result.bound}." for result in leader.bounds),
            f"{complaints} {_on_test_rows(fix)}".strip(),
            cause,
            _method(fix, leader),
        ]
    else:
        trade = narrator.trade_sentence(fix.trade) if fix.trade else ""
        lines = [f"{fix_title(fix)} {fix.reason}", given_up_sentence(fix), trade, _complaints_so_far(fix), cause]
        lines += [*_if_saved(fix), _beside_it(fix)]
    if fix.live_path:
        lines.append(f"The live model, with which all is compared, is the fix that was saved in {fix.live_path}.")
    return [*filter(None, lines), *fix.notes]


def brief_outcome(fix: Fix) -> str:
    """Return the outcome for a screen that has two lines for it."""
    if fix.proof is None or (leader := fix.proof.leader) is None:
        return fix.reason
    if fix.outcome == "repair":
        return f"{_gain(fix, leader)} {narrator.labels_sentence(leader, fix.goal)}"
    if fix.trade:
        return narrator.trade_sentence(fix.trade)
    return capitalised(fix.reason.removeprefix(f"The closest is {leader.name}, but ")) if leader.rows else fix.reason


def given_up_sentence(fix: Fix) -> str:
    """Return why the candidate of the last review was given up."""
    earlier = fix.given_up
    if earlier is None or earlier.traffic is None:
        return ""
    why = narrator.labelled_clause(earlier.traffic)
    if earlier.gain.status == Status.PASSED:
        why += f", but {next(check.text for check in narrator.checks_of(earlier, fix.goal) if not check.passed)}"
    return f"The candidate before it was given up: {why}. Those labels have taught this one."


def _gain(fix: Fix, leader: Assessment) -> str:
    sentence = f"{capitalised(narrator.gain_clause(leader, fix.probes))}."
    if leader.traffic:
        return sentence
    if leader.gain.basis == Basis.METRIC:
        return f"{sentence} It mends {leader.mended:,} and breaks {leader.broken:,}."
    if fix.goal.shows_rates and leader.rows and fix.trade_offs:
        alarms = moved(fix.before.get("false_alarms"), fix.after.get("false_alarms"))
        return f"{sentence} False alarms for '{fix.goal.label}' go {alarms}."
    return sentence


def example_lines(fix: Fix) -> list[str]:
    """A complaint that was mended, one that was not, and the worst of the new errors."""

    def line(it: ChangedRow) -> str:
        label = fix.goal.label if fix.goal.shows_rates else it.label
        return (
            f'"{shortened(" ".join(it.text.split()), 44)}"    {it.before} -> {it.after}  '
            f"(chance of '{label}': {it.chance_before:.2f} -> {it.chance_after:.2f})"
        )

    complaints = fix.examples[: 1 + bool(fix.complaints.wrong_after)]
    return [*map(line, complaints), *(f"Worst new error: {line(it)}" for it in fix.changes.worst[:1])]


def threshold_rule(fix: Fix) -> str:
    """Return how to apply a fix's thresholds to the model's own probabilities. Every digit may matter."""
    if fix.fallback:
        rules = [f"'{label}' where no label's probability reaches {level!r}" for label, level in fix.fallback.items()]
        return f"give {', and '.join(rules)}"
    if fix.label_weights:
        factors = " and ".join(f"of '{label}' by {weight!r}" for label, weight in fix.label_weights.items())
        return f"multiply the probability {factors}, and then give the likeliest label"
    rules = [f"'{label}' only if its probability is over {threshold!r}" for label, threshold in fix.thresholds.items()]
    return f"give {', and '.join(rules)}"


def unjudged_causes(fix: Fix) -> list[str]:
    return [cause.term for cause in fix.cause if cause.verdict is None and cause.label == fix.cause[0].label]


def fix_sheet(fix: Fix) -> Sheet:
    rows = [
        [
            capitalised(_noun(name, fix.goal.label)),
            percent(fix.before[name], 0),
            Cell(percent(fix.after.get(name), 0), "strong"),
            _span(fix.intervals.get(name)),
        ]
        for name in _SHOWN
        if name in fix.before
    ]
    return Sheet(f"On {fix.rows:,} {fix.measured_on}", ["", ">Before", ">After", ">On new rows (95%)"], rows)


def tried_sheet(fix: Fix) -> Sheet:
    """Return each remedy with the first test that it fails."""
    rows = [
        [
            Cell(f"{it.name} ★" if it.name == fix.remedy and fix.outcome == "repair" else it.name, "strong"),
            percent(it.figure),
            next((test.text for test in it.tests if not test.passed), Cell("passes", "good")),
        ]
        for it in fix.tried
    ]
    title = capitalised(meaning_of(fix.goal.figure, fix.goal.label).removeprefix("the rate of "))
    caption = f"The goal: {narrator.goal_words(fix.goal)}."
    return Sheet("What was tried", ["Remedy", f">{title}", "Finding"], rows, caption, wraps=True)


def by_label_sheets(fix: Fix) -> list[Sheet]:
    leader = fix.proof and fix.proof.leader
    return [narrator.by_label_sheet(leader, fix.goal)] if leader else []


def trade_off_chart(fix: Fix) -> Chart | None:
    """A dot is where each model's threshold stands."""
    if not fix.trade_offs:
        return None
    series = []
    for at, (name, curve, figures) in enumerate(
        zip(("before", "after"), fix.trade_offs, (fix.before, fix.after), strict=True)
    ):
        series.append(Series("", [100 * x for x, _ in curve], [y for _, y in curve], colour(at), marked=False))
        series.append(Series(name, [100 * figures["false_alarms"]], [figures["recall"]], colour(at), False, [name]))
    return Chart(f"Recall of '{fix.goal.label}' as the threshold moves", "false alarms, %", series, y_format="{:.0%}")


def _complaints_so_far(fix: Fix) -> str:
    rows, wrong = fix.complaints.rows, fix.complaints.wrong_before
    if not wrong:
        return ""
    which = "your complaint" if rows == 1 else f"{wrong:,} of your {rows:,} complaints"
    after = (
        f", and the candidate gets {fix.complaints.wrong_after or 'none'} wrong"
        if fix.asked_rows and fix.remedy
        else ""
    )
    return f"The live model gets {which} wrong{after}."


def _on_test_rows(fix: Fix) -> str:
    if "accuracy" not in fix.test_before:
        return ""
    shared = ", which share the shortcut," if fix.goal.metric == RELIANCE else ""
    accuracy = moved(fix.test_before["accuracy"], fix.test_after.get("accuracy"))
    return f"Accuracy on the corpus's {fix.test_rows:,} test rows{shared} goes {accuracy}."


def _if_saved(fix: Fix) -> list[str]:
    """A fix of an earlier release has no claims, and one that fell short may be saved all the same."""
    return [_on_test_rows(fix)] if fix.proof is None or (fix.has_unproven_model and fix.goal.metric == RELIANCE) else []


def _method(fix: Fix, leader: Assessment) -> str:
    how = _remedy_words(fix, leader.name)
    if fix.goal.metric == RELIANCE:
        return f"The remedy is {how}. No production rows were given, so what it does in use is unknown."
    if leader.traffic:
        return f"The remedy is {how}. {capitalised(narrator.labelled_clause(leader.traffic))}; none of them taught it."
    return f"The remedy is {how}, and each row was judged by one that had not seen it. {_beside_it(fix)}".strip()


def _remedy_words(fix: Fix, name: str) -> str:
    if name == THRESHOLD and fix.goal.new_labels:
        return "a fallback below some confidence"
    if name == BLENDS[ADD] and name == fix.remedy:
        return "a blend of the live model and one trained again with your rows"
    if name in (PATCH, BLENDS[PATCH]) and name == fix.remedy and fix.extent:
        return f"{_REMEDIES[name]} to {fix.extent}"
    return _REMEDIES[name]


def _beside_it(fix: Fix) -> str:
    """Return, in one line, how the other remedies did on the production rows."""
    assessments = fix.proof.assessments if fix.proof else []
    clauses = [
        f"{_remedy_words(fix, it.name)} mends {it.mended:,} and breaks {it.broken:,}"
        for it in assessments
        if it.name != fix.remedy and it.rows
    ]
    if clauses and fix.no_refit:
        clauses.append(f"it was not trained again, since {fix.no_refit}")
    return f"Beside it: {'; '.join(clauses)}." if clauses else ""


def _noun(metric: str, label: str) -> str:
    return f"false alarms for '{label}'" if metric == "false_alarms" else meaning_of(metric, label)


def _span(interval: tuple[float, float] | None) -> str:
    return " to ".join(percent(end, 0) for end in interval) if interval else "–"
