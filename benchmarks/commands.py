"""The time and memory of whole commands, and the default model's accuracy."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from .corpora import DAVIDSON, DISASTER, DISASTER_OPTIONS, SST2
from .measuring import DESPUR, Cost, answer_of, cost_of, hardware, median_cost, print_table

AUDITS = {
    "`audit` of davidson": (DAVIDSON, "--text=tweet", "--label=class"),
    "`audit` of davidson, `--positive 2`": (DAVIDSON, "--text=tweet", "--label=class", "--positive=2"),
    "`audit --no-model` of sst2": (SST2, "--no-model"),
    "`audit` of disaster": (DISASTER, *DISASTER_OPTIONS),
}
QUICK = {"`--help`": ("--help",), "`mark`": ("mark", "hiroshima", "northern", "mh370"), "`scan`, stored": ("scan",)}


def line(title: str, costs: list[Cost], accuracy: str = "") -> list[str]:
    return [title, f"{median_cost(costs).seconds:.2f}", f"{median_cost(costs).gigabytes:.2f}", accuracy]


def measure(scratch: Path) -> Iterator[list[str]]:
    for number, (title, arguments) in enumerate(AUDITS.items()):
        runs = [answer_of("audit", *arguments, "--seed", seed, "-w", scratch / f"{number}-{seed}") for seed in range(3)]
        accuracies = ", ".join(f"{answer['model']['accuracy']:.1%}" for answer, _ in runs if answer["model"])
        yield line(title, [cost for _, cost in runs], accuracies)
    workspace = scratch / f"{len(AUDITS) - 1}-0"
    for title, arguments in QUICK.items():
        yield line(title, [cost_of(*DESPUR, "-w", workspace, *arguments) for _ in range(11)])
    yield line("`trial` on disaster, 30 models", [cost_of(*DESPUR, "-w", workspace, "trial")])


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        print_table(hardware(), ["Command", "Seconds", "GB", "Accuracy, by seed"], measure(Path(scratch)))


if __name__ == "__main__":
    main()
