"""Chooses a remedy. No measure of a test row is read here."""

from collections.abc import Sequence
from typing import Any

from ..display import percent
from ..explain.reliance import ALLOWED_FLIPS
from .arms import Arm, noise
from .label_doubt import LabelDoubt

LEAST_VALIDATION_ROWS = 10
_NEEDLESS = " The untreated model qualifies too, so there may be nothing to repair."


def recommend(arms: Sequence[Arm], free_rows: int, doubt: LabelDoubt | None = None) -> tuple[str | None, str]:
    """The arm's name or None, and the reason. `free_rows` counts the validation rows without a filter term."""
    remedies = [arm for arm in arms if arm["role"] == "remedy"]
    if not remedies:
        return None, "No remedy could be tried."
    if free_rows < LEAST_VALIDATION_ROWS:
        return (
            None,
            f"Only {free_rows} validation rows are free of the filter's terms, "
            f"and {LEAST_VALIDATION_ROWS} are needed to choose.",
        )
    qualified = [arm for arm in remedies if _mean(arm, "validation_reliance") <= ALLOWED_FLIPS]
    if not qualified:
        closest = min(remedies, key=lambda arm: _mean(arm, "validation_reliance"))
        return None, (
            f"No remedy qualifies: even after {closest['name']}, "
            f"inserting a filter term flips {_points(closest)} points "
            f"more validation rows than a neutral word does, and at most {100 * ALLOWED_FLIPS:.0f} are allowed."
        )
    best = max(qualified, key=lambda arm: _mean(arm, "validation_macro_f1"))
    close = [
        arm
        for arm in qualified
        if _mean(best, "validation_macro_f1") - _mean(arm, "validation_macro_f1") <= _margin(best, arm)
    ]
    least = min(close, key=lambda arm: _mean(arm, "data_changed"))
    chosen = min(close, key=lambda arm: (_mean(arm, "rows_kept"), _mean(arm, "data_changed"))) if doubt else least
    standing = _standing(chosen, best, len(qualified)) if doubt is None or chosen is least else _doubted(least, doubt)
    return chosen["name"], (
        f"{chosen['name']} takes reliance on validation rows from {_points(arms[0])} to {_points(chosen)} points, "
        f"and {standing}." + _NEEDLESS * (_mean(arms[0], "validation_reliance") <= ALLOWED_FLIPS)
    )


def _standing(chosen: Arm, best: Arm, qualified: int) -> str:
    score = f"macro-F1 there ({percent(_mean(chosen, 'validation_macro_f1'))})"
    if qualified == 1:
        return "is the only remedy tried that qualifies"
    if chosen is best:
        return f"has the best {score} of the {qualified} remedies that qualify"
    return f"changes the data least of those whose {score} is within the noise of the best"


def _doubted(passed_over: Arm, doubt: LabelDoubt) -> str:
    return (
        f"is preferred to {passed_over['name']} because the labels of the filter's rows look wrong: "
        f"only {percent(doubt.agreement, 0)} of them follow from the other words, "
        f"against {percent(doubt.usual, 0)} elsewhere"
    )


def _margin(one: Arm, other: Arm) -> float:
    return noise(*(arm["metrics"]["validation_macro_f1"]["values"] for arm in (one, other))) or 0.0


def _mean(arm: Arm, metric: str) -> Any:
    return arm["metrics"][metric]["mean"]


def _points(arm: Arm) -> str:
    return f"{100 * _mean(arm, 'validation_reliance'):.1f}"
