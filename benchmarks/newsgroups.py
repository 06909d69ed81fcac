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
    yield answer_of("train", "-w", workspace, "--model", model, *([] if model == "svm" else ["--vectors", VECTORS]))
    yield answer_of("validate", "-w", workspace, "--epi")
    yield answer_of("validate", "-w", workspace, "--deletion")


def index_lines(model: str, trained: dict[str, Any], indices: dict[str, Any]) -> Iterator[list[str]]:
    gap = [""] * (len(WEIGHTINGS) - len(indices))
    yield [f"`{model}`", f"{trained['accuracy']:.2%}", *gap, *(f"{own['mean']:.4f}" for own in indices.values())]
    yield ["the paper's", f"{PAPER[model][0]:.2%}", *gap, *(f"{index:.4f}" for index in PAPER[model][1:])]


def main() -> None:
    indices, areas, costs = list[list[str]](), [], []
    with tempfile.TemporaryDirectory() as scratch:
        train, test = unpack_newsgroups(Path(scratch))
        audit = "audit", train, "--test", test, "--no-model", "-w", (workspace := Path(scratch, "workspace"))
        with_headers = answer_of(*audit, "--top", 40)[0]["candidates"]
        answer_of(*audit, "--preset", "arras")
        for model in sys.argv[1:] or PAPER:
            (trained, training), (power, validating), (deletion, _) = measure(model, workspace)
            indices += index_lines(model, trained["model"], power["epi"])
            curves = (own["areas"].values() for own in deletion["deletion"]["experiments"])
            areas.append([f"`{model}`", *(" / ".join(f"{area:.3f}" for area in own) for own in curves)])
            costs.append(
                [f"`{model}`", *(f"{own.seconds:.0f} s, {own.gigabytes:.1f} GB" for own in (training, validating))]
            )
    print_table("Accuracy and explanatory power", ["Model", "Accuracy", *(f"`{name}`" for name in WEIGHTINGS)], indices)
    print_table(
        "Area under the deletion curve: LRP / SA / random",
        ["Model", "Correct rows", "Wrong, true label", "Wrong, predicted label"],
        areas,
    )
    print_table(hardware(), ["Model", "`train`", "`validate --epi`"], costs)
    print("\nThe first candidates with the headers kept:", ", ".join(own["term"] for own in with_headers))


if __name__ == "__main__":
    main()
