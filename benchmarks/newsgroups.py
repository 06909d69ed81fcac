"""The tables of Arras et al. on 20 Newsgroups, through the command line. Models may be given as arguments."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from despur.core.explain.explanatory_power import WEIGHTINGS

from .corpora import unpack_newsgroups
from .measuring import Cost, answer_of, hardware, print_table

VECTORS = "hf:sentence-transformers/all-MiniLM-L6-v2"
# The paper's accuracy, and its index for each weighting that the model has.
PAPER = {
    "svm": (0.8010, 0.7978, 0.7837, 0.7592, 0.6669),
    "cnn1": (0.7979, 0.8045, 0.7924, 0.7792, 0.7773, 0.6816, 0.6208),
    "cnn2": (0.8019, 0.8076, 0.7993, 0.7847, 0.7767, 0.6816, 0.6208),
    "cnn3": (0.7975, 0.8034, 0.7931, 0.7793, 0.7739, 0.6816, 0.6208),
}


def measure(model: str, workspace: Path) -> Iterator[tuple[dict[str, Any], Cost]]:
    """Yield the answer and the cost of training a model, of its explanatory power, and of its deletion curves."""
    vectors = [] if model == "svm" else ["--vectors", VECTORS]
    yield answer_of("train", "-w", workspace, "--model", model, *vectors)
    yield answer_of("validate", "-w", workspace, "--epi")
    yield answer_of("validate", "-w", workspace, "--deletion")


def index_lines(model: str, trained: dict[str, Any], indices: dict[str, Any]) -> Iterator[list[str]]:
    """Yield a model's accuracy and explanatory power indices, and then the paper's."""
    gap = [""] * (len(WEIGHTINGS) - len(indices))
    yield [f"`{model}`", f"{trained['accuracy']:.2%}", *gap, *(f"{index['mean']:.4f}" for index in indices.values())]
    paper_accuracy, *paper_indices = PAPER[model]
    yield ["the paper's", f"{paper_accuracy:.2%}", *gap, *(f"{index:.4f}" for index in paper_indices)]


def _areas_cell(experiment: dict[str, Any]) -> str:
    return " / ".join(f"{area:.3f}" for area in experiment["areas"].values())


def _cost_cell(cost: Cost) -> str:
    return f"{cost.seconds:.0f} s, {cost.gigabytes:.1f} GB"


def main() -> None:
    """Print the paper's tables, their cost, and what an audit finds if the messages' headers are kept."""
    indices: list[list[str]] = []
    areas = []
    costs = []
    with tempfile.TemporaryDirectory() as scratch:
        train, test = unpack_newsgroups(Path(scratch))
        workspace = Path(scratch, "workspace")
        audit = ("audit", train, "--test", test, "--no-model", "-w", workspace)
        with_headers = answer_of(*audit, "--top", 40)[0]["candidates"]
        answer_of(*audit, "--preset", "arras")
        for model in sys.argv[1:] or PAPER:
            (trained, training_cost), (power, power_cost), (deletion, _) = measure(model, workspace)
            indices += index_lines(model, trained["model"], power["epi"])
            areas.append([f"`{model}`", *map(_areas_cell, deletion["deletion"]["experiments"])])
            costs.append([f"`{model}`", _cost_cell(training_cost), _cost_cell(power_cost)])
    print_table("Accuracy and explanatory power", ["Model", "Accuracy", *(f"`{name}`" for name in WEIGHTINGS)], indices)
    print_table(
        "Area under the deletion curve: LRP / SA / random",
        ["Model", "Correct rows", "Wrong, true label", "Wrong, predicted label"],
        areas,
    )
    print_table(hardware(), ["Model", "`train`", "`validate --epi`"], costs)
    print("\nThe first candidates with the headers kept:", ", ".join(candidate["term"] for candidate in with_headers))


if __name__ == "__main__":
    main()
