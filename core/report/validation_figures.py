"""The tests of the explanations as tables and charts."""

from collections.abc import Iterator, Mapping, Sequence

from despur.core.explain.validation import PowerIndex, Validation, VectorMap, WordDeletion

from .figures import Cell, Chart, Series, Sheet, colour


def validation_results(results: Validation) -> list[Sheet | Chart]:
    """Return the figures of whichever tests were run: word deletion, and the explanatory power index."""
    figures: list[Sheet | Chart] = []
    if "deletion" in results:
        figures += _deletion_figures(results["deletion"])
    if "epi" in results:
        figures += _power_figures(results["epi"], results["epi_rows"])
        figures.append(_projection_chart(results["map"]))
    return figures


def words_sheet(words: Mapping[str, Sequence[tuple[str, float]]]) -> Sheet:
    """Return a table of each label's most relevant words, each with its relevance."""
    rows = []
    for label, best in words.items():
        rows.append([Cell(label, "strong"), ", ".join(f"{word} ({relevance:.2g})" for word, relevance in best)])
    caption = "Each word's highest relevance in a test row that is given the label."
    return Sheet("The most relevant words of each label", ["Label", "Words"], rows, caption)


def _deletion_figures(deletion: WordDeletion) -> Iterator[Sheet | Chart]:
    """Yield, for each experiment, its accuracy as words are deleted, and then the areas under all those curves."""
    experiments = deletion["experiments"]
    for experiment in experiments:
        series = [
            Series(order, deletion["deleted"], curve, colour(number))
            for number, (order, curve) in enumerate(experiment["curves"].items())
        ]
        yield Chart(experiment["title"], "words deleted", series, y_format="{:.0%}")

    orders = list(experiments[0]["areas"])
    rows = [
        [
            experiment["name"].replace("_", ", "),
            f"{experiment['rows']:,}",
            *(f"{experiment['areas'][order]:.3f}" for order in orders),
            experiment["better"],
        ]
        for experiment in experiments
    ]
    columns = ["Experiment", ">Rows", *(f">{order}" for order in orders), "Better"]
    yield Sheet("Area under each accuracy curve", columns, rows, " ".join(deletion["notes"]))


def _power_figures(indices: Mapping[str, PowerIndex], test_rows: int) -> Iterator[Sheet | Chart]:
    """Yield the explanatory power index of each weighting, and its accuracy by the number of neighbours."""
    rows = [
        [Cell(weighting, "strong"), f"{index['mean']:.4f} ±{index['sd']:.4f}", str(index["k"])]
        for weighting, index in indices.items()
    ]
    caption = f"Nearest neighbours among {test_rows:,} test rows, over ten splits."
    yield Sheet("Explanatory power index", ["Weighting", ">Index", ">K"], rows, caption)

    curves = [
        Series(weighting, range(1, len(index["curve"]) + 1), index["curve"], colour(number))
        for number, (weighting, index) in enumerate(indices.items())
    ]
    yield Chart("Accuracy of the nearest neighbours", "K", curves, y_format="{:.1%}")


def _projection_chart(projection: VectorMap) -> Chart:
    """Return the rows' summary vectors on their first two principal components, with a cloud for each label."""
    labelled_points = list(zip(projection["points"], projection["labels"], strict=True))
    clouds = []
    for label in sorted(set(projection["labels"])):
        points = [point for point, point_label in labelled_points if point_label == label]
        xs, ys = zip(*points, strict=True)
        clouds.append(Series(projection["names"][label], xs, ys, colour(label), joined=False))
    return Chart(f"Summary vectors ({projection['weighting']}), by PCA", "first component", clouds, y_format="{:.2f}")
