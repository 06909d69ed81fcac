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


def timed(title: str, costs: list[Cost]) -> list[str]:
    """Return the line of a command's median time.

    Memory is left out: a small process reports the peak of the one that forked it, and a trial's is in its workers.
    """
    return [title, f"{median_cost(costs).seconds:.2f}", "", ""]


def measure(scratch: Path) -> Iterator[list[str]]:
    """Yield a line for each audit, each quick command and a trial. The last two use the last corpus's workspace."""
    for number, (title, arguments) in enumerate(AUDITS.items()):
        runs = [answer_of("audit", *arguments, "--seed", seed, "-w", scratch / f"{number}-{seed}") for seed in range(3)]
        accuracies = ", ".join(f"{answer['model']['accuracy']:.1%}" for answer, _ in runs if answer["model"])
        cost = median_cost([run_cost for _, run_cost in runs])
        yield [title, f"{cost.seconds:.2f}", f"{cost.gigabytes:.2f}", accuracies]
    workspace = scratch / f"{len(AUDITS) - 1}-0"
    for title, arguments in QUICK.items():
        yield timed(title, [cost_of(*DESPUR, "-w", workspace, *arguments) for _ in range(11)])
    yield timed("`trial` on disaster, 30 models", [cost_of(*DESPUR, "-w", workspace, "trial")])


def main() -> None:
    """Print the table."""
    with tempfile.TemporaryDirectory() as scratch:
        print_table(hardware(), ["Command", "Seconds", "GB", "Accuracy, by seed"], measure(Path(scratch)))


if __name__ == "__main__":
    main()
