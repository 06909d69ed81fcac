"""A fix in plain sentences: the verdict, then the user's own measure, then the cost."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from ..display import counted, percent, shortened
from ..fix.records import Blamed, Example, Fix
from ..gate.goals import AT_EQUAL_ALARMS, AT_EQUAL_RECALL, RELIANCE, SWAY
from ..metrics.registry import meaning_of
from ..remedy.registry import PATCH, THRESHOLD
from .figures import GREY, Cell, Chart, Series, Sheet, colour

_TITLES = {"repair": "Fixed.", "leave": "Nothing to fix.", "undecided": "Not fixed."}
_ROWS_TO_SHOW_BALANCE = 10
# Fewer false alarms can hide a fall in recall from the accuracy.
_LEAST_COSTS = {"accuracy": 0.005, "recall": 0.03}
_SHOWN = ("false_alarms", "recall", "precision", "accuracy", "macro_f1", "auc")


def fix_json(fix: Fix) -> dict[str, Any]:
    return {**fix.to_json(), "summary": fix_lines(fix)}


def fix_title(fix: Fix) -> str:
    return _TITLES[fix.outcome]


def fix_lines(fix: Fix) -> list[str]:
    """The first is the verdict."""
    cause = [cause_sentence(fix.cause)] if fix.cause else []
    if fix.outcome != "repair":
        return [f"{fix_title(fix)} {fix.reason}", *cause, *_complaints_as_they_are(fix), *_if_saved(fix), *fix.notes]
    return [
        f"{fix_title(fix)} {gain_sentence(fix)}{_to_expect(fix)}",
        *cause,
        " ".join([*_complaints(fix), _explained_cost(fix)]),
        _method(fix),
        *fix.notes,
    ]


def brief_outcome(fix: Fix) -> str:
    """For a screen that has two lines for it."""
    if fix.outcome == "repair":
        return " ".join([gain_sentence(fix), *_complaints(fix), _cost(fix)])
    so_far = f"So far: {gain_sentence(fix)} " if fix.goal.on == "production" and fix.remedy else ""
    failed = [test for it in fix.tried if it.name == fix.remedy for test in it.tests if not test.passed]
    if harm := next((test for test in failed if test.test == "harm"), None):
        return f"{so_far}But {harm.text.partition(':')[0]}."
    return so_far + fix.reason.rpartition(". ")[2]


def gain_sentence(fix: Fix) -> str:
    goal, (before, after) = fix.goal, fix.goal_figures
    if goal.on == "complaints":
        done = fix.complaints.wrong_before - fix.complaints.wrong_unseen
        return (
            f"It mends {done:,} of {counted(fix.complaints.wrong_before, 'wrong complaint')} without having seen them."
        )
    if goal.figure == SWAY:
        return f"The terms marked spurious move the model's scores {percent(1 - (after or 0) / (before or 1), 0)} less."
    if goal.figure == RELIANCE:
        return f"Predictions that a spurious term changes: {_moved(before, after)}."
    if goal.figure in (AT_EQUAL_RECALL, AT_EQUAL_ALARMS):
        rates = ["false_alarms", "recall"][:: 1 if goal.figure == AT_EQUAL_RECALL else -1]
        first, second = (
            f"{_noun(rate, goal.label)}{gap} {_moved(fix.before.get(rate), fix.after.get(rate))}"
            for rate, gap in zip(rates, (":", ""), strict=True)
        )
        return f"{_capitalised(first)}, with {second}."
    rates = [
        f"{rate.replace('_', ' ')} {_moved(fix.before[rate], fix.after[rate])}"
        for rate in ("false_alarms", "recall")
        if rate != goal.figure and rate in fix.before and fix.trade_offs
    ]
    aside = f" ({', '.join(rates)})" * bool(rates)
    return f"{_capitalised(_noun(goal.figure, goal.label))}: {_moved(before, after)}{aside}."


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
        return f"{_capitalised(shares)}."
    if cause.rows < _ROWS_TO_SHOW_BALANCE:
        return (
            f"{_capitalised(term) if cause.members else term} {'are' if cause.members else 'is'} in "
            f"{counted(cause.rows, 'training row') if cause.rows else 'no training row'}, "
            "so the data does not explain that."
        )
    return f"The data is balanced, and the model is biased all the same: {shares}."


def _word(term: str) -> str:
    return shortened(term, 24) if any(map(str.isalnum, term)) else f"'{term}'"


def example_lines(fix: Fix) -> list[str]:
    """A complaint that was mended, one that was not, and the worst of the new errors."""

    def line(it: Example) -> str:
        return (
            f'"{shortened(" ".join(it.text.split()), 44)}"    {it.before} -> {it.after}  '
            f"(chance of '{fix.goal.label}': {it.chance_before:.2f} -> {it.chance_after:.2f})"
        )

    complaints = fix.examples[: 1 + bool(fix.complaints.wrong_after)]
    return [*map(line, complaints), *(f"Worst new error: {line(it)}" for it in fix.changes.worst[:1])]


def unjudged_causes(fix: Fix) -> list[str]:
    return [cause.term for cause in fix.cause if cause.verdict is None and cause.label == fix.cause[0].label]


def fix_sheet(fix: Fix) -> Sheet:
    rows = [
        [
            _capitalised(_noun(name, fix.goal.label)),
            percent(fix.before[name], 0),
            Cell(percent(fix.after.get(name), 0), "strong"),
            _span(fix.intervals.get(name)),
        ]
        for name in _SHOWN
        if name in fix.before
    ]
    return Sheet(f"On {fix.rows:,} {fix.measured_on}", ["", ">Before", ">After", ">On new rows (95%)"], rows)


def tried_sheet(fix: Fix) -> Sheet:
    rows = [
        [
            Cell(it.name + " ★" * (it.name == fix.remedy and fix.outcome == "repair"), "strong"),
            percent(it.figure),
            next((test.text for test in it.tests if not test.passed), Cell("qualifies", "good")),
        ]
        for it in fix.tried
    ]
    measure = meaning_of(fix.goal.figure, fix.goal.label).removeprefix("the rate of ")
    title = "Unseen complaints right" if fix.goal.on == "complaints" else _capitalised(measure)
    return Sheet(
        "What was tried",
        ["Remedy", f">{title}", "Finding"],
        [["original", percent(fix.goal_figures[0]), ""], *rows],
        f"The goal: {fix.goal}.",
        wraps=True,
    )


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
        f"{_capitalised(meaning_of(fix.goal.figure, fix.goal.label))}: "
        f"{percent(after[-1], 0)} ({_span((low[-1], high[-1]))})"
    )
    ends = [Series("", rows, end, GREY, marked=False) for end in (low, high)]
    series = [*ends, Series("", rows, after, colour(1), marked=False)]
    return Chart(title, "rows labelled", series, [(before[-1], "today")], "{:.0%}")


def _complaints(fix: Fix) -> Iterator[str]:
    rows, wrong = fix.complaints.rows, fix.complaints.wrong_after
    if rows == 1:
        yield "Your complaint is now right."
    elif rows:
        yield f"Your {rows:,} complaints: {f'{rows - wrong:,}' if wrong else 'all'} are now right."


def _complaints_as_they_are(fix: Fix) -> list[str]:
    rows, wrong = fix.complaints.rows, fix.complaints.wrong_before
    which = "your complaint" if rows == 1 else f"{wrong:,} of your {rows:,} complaints"
    return [f"The model gets {which} wrong."] * bool(wrong)


def _cost(fix: Fix, title: str = "Cost") -> str:
    if "accuracy" not in fix.test_before:
        return "There are no test rows to show a cost."
    accuracy, recall = (_moved(fix.test_before.get(name), fix.test_after.get(name)) for name in _LEAST_COSTS)
    also = f", and recall there, {recall}" * ("recall" in costs(fix) and recall != accuracy)
    return f"{title if costs(fix) else 'No cost'}: accuracy on your test rows, {accuracy}{also}."


def _explained_cost(fix: Fix, title: str = "Cost") -> str:
    return " ".join([_cost(fix, title), *_in_rows_with_terms(fix), *_from_strictness(fix)])


def _in_rows_with_terms(fix: Fix) -> Iterator[str]:
    was, now = fix.accuracy_without_terms
    if "accuracy" not in costs(fix) or was is None:
        return
    if was - (now or 0) < (fix.test_before["accuracy"] - fix.test_after.get("accuracy", 0)) / 2:
        yield (
            "Most of that loss is in rows with a spurious term, which may share the shortcut. "
            f"The rest: {_moved(was, now)}."
        )


def _from_strictness(fix: Fix) -> Iterator[str]:
    before, after = (side.get("false_alarms", 0.0) for side in (fix.test_before, fix.test_after))
    if "recall" in costs(fix) and after < before - _LEAST_COSTS["recall"]:
        yield f"It says '{fix.goal.label}' less often there, so false alarms fall too, {_moved(before, after)}."


def _if_saved(fix: Fix) -> list[str]:
    return [_explained_cost(fix, f"Cost of the {fix.remedy}")] if fix.has_unproven_model and costs(fix) else []


def costs(fix: Fix) -> list[str]:
    """The figures that fall on the test rows."""
    before, after = fix.test_before, fix.test_after
    return [name for name, least in _LEAST_COSTS.items() if after.get(name, 0) < before.get(name, 0) - least]


def _method(fix: Fix) -> str:
    how = {THRESHOLD: "a threshold", PATCH: "a patch"}.get(str(fix.remedy), "a retrained model")
    only = f" Moving the threshold to {fix.threshold or 0.5:.2f} was enough." * (fix.remedy == THRESHOLD)
    if fix.goal.on == "corpus":
        return (
            f"Measured on the corpus's validation rows{', which the patch had not seen' * (fix.remedy == PATCH)}.{only}"
        )
    rows = counted(fix.goal_rows, "production row" if fix.goal.on == "production" else "complaint")
    changes = f" It mends {fix.changes.mended:,} and breaks {fix.changes.broken:,}." * (fix.goal.on == "production")
    return f"Measured on {rows}, each by {how} that had not seen it.{changes}{only}"


def _to_expect(fix: Fix) -> str:
    """A recall that stays level on 200 rows can still be ten points off on the next ones."""
    rates = [rate for rate in ("false_alarms", "recall") if fix.goal.on == "production" and rate in fix.intervals]
    spans = " and ".join(f"{rate.replace('_', ' ')} of {_span(fix.intervals[rate])}" for rate in rates)
    return f" On new rows, expect {spans}." * bool(rates and fix.trade_offs)


def _noun(metric: str, label: str) -> str:
    return {"false_alarms": f"rows wrongly taken for '{label}'", "recall": "recall"}.get(metric) or meaning_of(
        metric, label
    )


def _moved(before: float | None, after: float | None) -> str:
    return f"{percent(before, 0)} -> {percent(after, 0)}"


def _span(interval: tuple[float, float] | None) -> str:
    return " to ".join(percent(end, 0) for end in interval) if interval else "–"


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
