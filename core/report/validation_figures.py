"""The tests of the explanations as tables and charts."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .figures import Cell, Chart, Series, Sheet, colour


def validation_results(results: Mapping[str, Any]) -> list[Sheet | Chart]:
    return [
        *(_deletion(results["deletion"]) if "deletion" in results else ()),
        *(_power(results) if "epi" in results else ()),
    ]


def words_sheet(words: Mapping[str, Sequence[tuple[str, float]]]) -> Sheet:
    rows = [
        [Cell(label, "strong"), ", ".join(f"{word} ({value:.2g})" for word, value in best)]
        for label, best in words.items()
    ]
    return Sheet(
        "The most relevant words of each label",
        ["Label", "Words"],
        rows,
        "Each word's highest relevance in a test row that is given the label.",
    )


def _deletion(deletion: Mapping[str, Any]) -> Iterator[Sheet | Chart]:
    experiments = deletion["experiments"]
    for experiment in experiments:
        series = [
            Series(name, deletion["deleted"], curve, colour(at))
            for at, (name, curve) in enumerate(experiment["curves"].items())
        ]
        yield Chart(experiment["title"], "words deleted", series, y_format="{:.0%}")
    orders = list(experiments[0]["areas"])
    rows = [
        [
            experiment["name"].replace("_", ", "),
            f"{experiment['rows']:,}",
            *(f"{experiment['areas'][name]:.3f}" for name in orders),
            experiment["better"],
        ]
        for experiment in experiments
    ]
    yield Sheet(
        "Area under each accuracy curve",
        ["Experiment", ">Rows", *(f">{name}" for name in orders), "Better"],
        rows,
        " ".join(deletion["notes"]),
    )


def _power(results: Mapping[str, Any]) -> Iterator[Sheet | Chart]:
    indices, points = results["epi"], results["map"]
    rows = [
        [Cell(name, "strong"), f"{index['mean']:.4f} ±{index['sd']:.4f}", str(index["k"])]
        for name, index in indices.items()
    ]
    yield Sheet(
        "Explanatory power index",
        ["Weighting", ">Index", ">K"],
        rows,
        f"Nearest neighbours among {results['epi_rows']:,} test rows, over ten splits.",
    )
    curves = [
        Series(name, range(1, len(index["curve"]) + 1), index["curve"], colour(at))
        for at, (name, index) in enumerate(indices.items())
    ]
    yield Chart("Accuracy of the nearest neighbours", "K", curves, y_format="{:.1%}")
    clouds = []
    for label in sorted(set(points["labels"])):
        xs, ys = zip(
            *(point for point, own in zip(points["points"], points["labels"], strict=True) if own == label), strict=True
        )
        clouds.append(Series(points["names"][label], xs, ys, colour(label), joined=False))
    yield Chart(f"Summary vectors ({points['weighting']}), by PCA", "first component", clouds, y_format="{:.2f}")
