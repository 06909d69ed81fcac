"""An arm's measures over its seeds, and how they differ from the baseline's."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .plan import Treatment

Measures = dict[str, Any]
Arm = dict[str, Any]

_MOST_OUTLIERS = 12
# The 97.5th percentile of Student's t, for 1 to 10 degrees of freedom.
_T = (12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23)


def summarise(
    treatment: Treatment, models: Sequence[str], runs: Sequence[Measures], baseline: Sequence[Measures]
) -> Arm:
    def across(*path: str | int) -> dict[str, Any]:
        own, base = ([_at(run, path) for run in arm] for arm in (runs, baseline))
        return {name: _compare([run[name] for run in own], [run[name] for run in base]) for name in own[0]}

    first = runs[0]
    return {
        "name": treatment.name,
        "role": treatment.role,
        "models": list(models),
        "metrics": across("metrics"),
        "balance": {label: entry["mean"] for label, entry in across("balance").items()},
        "groups": [
            {**group, "accuracy": spread([run["groups"][at]["accuracy"] for run in runs])}
            for at, group in enumerate(first["groups"])
        ],
        "terms": {term: across("terms", term) for term in first["terms"]},
        "eval": {name: across("eval", name) for name in first["eval"]},
        "outliers": _common_outliers([run["outliers"] for run in runs]),
    }


def spread(values: Sequence[float | None]) -> dict[str, Any]:
    known = [value for value in values if value is not None]
    deviation = float(np.std(known, ddof=1)) if len(known) > 1 else 0.0
    return {
        "mean": float(np.mean(known)) if known else None,
        "sd": deviation if known else None,
        "values": list(values),
    }


def noise(one: Sequence[float | None], other: Sequence[float | None]) -> float | None:
    """Half the 95% interval of the difference between two means over seeds. None with a single seed."""
    samples = [[value for value in values if value is not None] for values in (one, other)]
    if min(map(len, samples)) < 2:
        return None
    freedom = sum(map(len, samples)) - 2
    error = sum(np.var(values, ddof=1) / len(values) for values in samples) ** 0.5
    return float((_T[freedom - 1] if freedom <= len(_T) else 2.0 + 2.3 / freedom) * error)


def _compare(own: Sequence[float | None], baseline: Sequence[float | None]) -> dict[str, Any]:
    entry, base, margin = spread(own), spread(baseline)["mean"], noise(own, baseline)
    change = None if entry["mean"] is None or base is None else entry["mean"] - base
    return {
        **entry,
        "change": change,
        "within_noise": None if change is None or margin is None else abs(change) <= margin,
    }


def _at(measures: Any, path: Sequence[str | int]) -> Any:
    for key in path:
        measures = measures[key]
    return measures


def mean_by_word(runs: Sequence[dict[str, float]]) -> dict[str, float]:
    return {word: sum(run.get(word, 0.0) for run in runs) / len(runs) for run in runs for word in run}


def _common_outliers(runs: Sequence[dict[str, float]]) -> list[str]:
    means = mean_by_word(runs)
    common = [word for word in means if 2 * sum(word in run for run in runs) > len(runs)]
    return sorted(common, key=lambda word: -means[word])[:_MOST_OUTLIERS]
