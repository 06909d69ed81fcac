"""A fix in plain sentences: the verdict, then what changes, then the cost."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from ..display import counted, percent, shortened
from ..fix.records import Blamed, Example, Fix
from ..metrics.registry import meaning_of
from ..proof.goal import RELIANCE
from ..proof.round import Assessment, Basis
from ..remedy.registry import ADD, PATCH, THRESHOLD
from . import narrator
from .figures import GREY, Cell, Chart, Series, Sheet, colour
from .narrator import capitalised, moved

_TITLES = {"repair": "Fixed.", "leave": "Nothing to fix.", "undecided": "Not fixed."}
_REMEDIES = {THRESHOLD: "a new threshold", PATCH: "a patch", ADD: "appending your rows and training again"}
# The data is called balanced where so many rows have a term, and their label is at most so much commoner than usual.
_ROWS_TO_SHOW_BALANCE, _MOST_IMBALANCE = 30, 0.05
_SHOWN = ("false_alarms", "recall", "precision", "accuracy", "macro_f1", "auc")


def fix_json(fix: Fix) -> dict[str, Any]:
    by_label = narrator.by_label_json(fix.proof)
    return {**fix.to_json(), "by_label": by_label, "summary": fix_lines(fix)}


def fix_title(fix: Fix) -> str:
    return _TITLES[fix.outcome]


def fix_lines(fix: Fix) -> list[str]:
    """Return the fix's sentences. The first line is the verdict."""
    cause = cause_sentence(fix.cause) if fix.cause else ""
    leader = fix.proof and fix.proof.leader
    if fix.outcome == "repair" and leader:
        complaints = narrator.complaints_sentence(leader.complaints)
        lines = [
            f"{fix_title(fix)} {_gain(fix, leader)}",
            narrator.labels_sentence(leader, fix.goal),
            *(f"{capitalised(narrator.bound_clause(result))}, which keeps {result.bound}." for result in leader.bounds),
            f"{complaints} {_on_test_rows(fix)}".strip(),
            cause,
            _method(fix),
        ]
    else:
        trade = narrator.trade_sentence(fix.trade) if fix.trade else ""
        lines = [f"{fix_title(fix)} {fix.reason}", trade, _complaints_as_they_are(fix), cause, *_if_saved(fix)]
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


def _gain(fix: Fix, leader: Assessment) -> str:
    sentence = f"{capitalised(narrator.gain_clause(leader, fix.probes))}."
    if leader.gain.basis == Basis.METRIC:
        return f"{sentence} It mends {leader.mended:,} and breaks {leader.broken:,}."
    if fix.goal.shows_rates and leader.rows and fix.trade_offs:
        alarms = moved(fix.before.get("false_alarms"), fix.after.get("false_alarms"))
        return f"{sentence} False alarms for '{fix.goal.label}' go {alarms}."
    return sentence


def cause_sentence(causes: Sequence[Blamed]) -> str:
    """With the training rows' part in it, for the first."""
    clauses = []
    for (label, against), kind in groupby(causes, lambda cause: (cause.label, cause.against)):
        words = [_word(word) for cause in kind for word in cause.members or [cause.term]][:3]
        signs = "a sign" if len(words) == 1 else "signs"
        clauses.append(
            f"{', '.join(words[:-1]) + ' and ' * (len(words) > 1) + words[-1]} as {signs} "
            f"{'against' if against else 'of'} '{label}'"
        )
    return f"Cause: the model takes {', and '.join(clauses)}. {_taught(causes[0])}"


def _taught(cause: Blamed) -> str:
    term = "such words" if cause.members else _word(cause.term)
    shares = (
        f"{percent(cause.label_share, 0)} of the {counted(cause.rows, 'training row')} with {term} "
        f"{'is' if cause.rows == 1 else 'are'} '{cause.label}', against {percent(cause.usual_share, 0)} of all"
    )
    if cause.taught:
        return f"{capitalised(shares)}."
    if not cause.rows:
        subject = f"{capitalised(term)} are" if cause.members else f"{term} is"
        return f"{subject} in no training row, so the data does not explain that."
    is_even = abs((cause.label_share or 0) - cause.usual_share) <= _MOST_IMBALANCE
    if is_even and cause.rows >= _ROWS_TO_SHOW_BALANCE:
        return f"The data is balanced, and the model is biased all the same: {shares}."
    return f"{capitalised(shares)}."


def _word(term: str) -> str:
    return shortened(term, 24) if any(map(str.isalnum, term)) else f"'{term}'"


def example_lines(fix: Fix) -> list[str]:
    """A complaint that was mended, one that was not, and the worst of the new errors."""

    def line(it: Example) -> str:
        label = fix.goal.label if fix.goal.shows_rates else it.label
        return (
            f'"{shortened(" ".join(it.text.split()), 44)}"    {it.before} -> {it.after}  '
            f"(chance of '{label}': {it.chance_before:.2f} -> {it.chance_after:.2f})"
        )

    complaints = fix.examples[: 1 + bool(fix.complaints.wrong_after)]
    return [*map(line, complaints), *(f"Worst new error: {line(it)}" for it in fix.changes.worst[:1])]


def threshold_rule(fix: Fix) -> str:
    """Return how to apply a fix's thresholds to the model's own probabilities. Every digit may matter."""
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


def goal_chart(fix: Fix, curve: Sequence[Sequence[float]]) -> Chart:
    """The goal against the rows labelled, from the model as it is. Once it levels off, more labels will do little."""
    rows, before, after, low, high = map(list, zip([0, *[curve[-1][1]] * 4], *curve, strict=True))
    title = (
        f"{capitalised(meaning_of(fix.goal.figure, fix.goal.label))}: "
        f"{percent(after[-1], 0)} ({_span((low[-1], high[-1]))})"
    )
    ends = [Series("", rows, end, GREY, marked=False) for end in (low, high)]
    series = [*ends, Series("", rows, after, colour(1), marked=False)]
    return Chart(title, "rows labelled", series, [(before[-1], "today")], "{:.0%}")


def _complaints_as_they_are(fix: Fix) -> str:
    rows, wrong = fix.complaints.rows, fix.complaints.wrong_before
    which = "your complaint" if rows == 1 else f"{wrong:,} of your {rows:,} complaints"
    return f"The live model gets {which} wrong." if wrong else ""


def _on_test_rows(fix: Fix) -> str:
    if "accuracy" not in fix.test_before:
        return ""
    shared = ", which share the shortcut," if fix.goal.metric == RELIANCE else ""
    accuracy = moved(fix.test_before["accuracy"], fix.test_after.get("accuracy"))
    return f"Accuracy on the corpus's {fix.test_rows:,} test rows{shared} goes {accuracy}."


def _if_saved(fix: Fix) -> list[str]:
    """A fix of an earlier release has no claims, and one that fell short may be saved all the same."""
    return [_on_test_rows(fix)] if fix.proof is None or (fix.has_unproven_model and fix.goal.metric == RELIANCE) else []


def _method(fix: Fix) -> str:
    assert fix.proof is not None
    how = _REMEDIES[str(fix.remedy)]
    if fix.goal.metric == RELIANCE:
        return f"The remedy is {how}. No production rows were given, so what it does in use is unknown."
    others = "; ".join(
        f"{_REMEDIES[it.name]} mends {it.mended:,} and breaks {it.broken:,}"
        for it in fix.proof.assessments
        if it.name != fix.remedy
    )
    beside = f" Beside it: {others}." if others else ""
    return f"The remedy is {how}, and each row was judged by one that had not seen it.{beside}"


def _noun(metric: str, label: str) -> str:
    return f"false alarms for '{label}'" if metric == "false_alarms" else meaning_of(metric, label)


def _span(interval: tuple[float, float] | None) -> str:
    return " to ".join(percent(end, 0) for end in interval) if interval else "–"
