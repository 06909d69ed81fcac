"""`audit --no-model` as a whole process, on rows made of halves of real tweets. Sizes may be given as arguments."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .generated import MARKER
from .halves import write_halves
from .measuring import Cost, answer_of, cost_of, hardware, median_cost, print_table, require

PEER = """
import sys, pandas
from sklearn.feature_extraction.text import CountVectorizer
CountVectorizer(ngram_range=(1, 2)).fit_transform(pandas.read_csv(sys.argv[1])["text"])
"""
# The peer is run at this size alone. From this size up, the audit is run once and not three times.
PEER_ROWS = 1_000_000


def audit_cost(path: Path) -> Cost:
    """Return the cost of auditing a file in a new workspace. The audit must find the marker."""
    workspace = path.with_name("workspace")
    answer, cost = answer_of("audit", path, "--no-model", "-w", workspace)
    terms = [candidate["term"] for candidate in answer["candidates"]]
    require(MARKER in terms, "the marker is among the candidates")
    shutil.rmtree(workspace)
    return cost


def measure(sizes: list[int], folder: Path) -> Iterator[list[str]]:
    """Yield each size's line, with the growth in time from the size before."""
    previous = None
    for size in sizes:
        path = write_halves(folder / "rows.csv", size)
        repeats = 3 if size < PEER_ROWS else 1
        cost = median_cost([audit_cost(path) for _ in range(repeats)])
        beside = ""
        if size == PEER_ROWS:
            peer = cost_of(sys.executable, "-c", PEER, path)
            beside = f"{peer.seconds:.1f} s, {peer.gigabytes:.1f} GB: {peer.seconds / cost.seconds:.1f}×"
        growth = f"{cost.seconds / previous.seconds:.1f}×" if previous else ""
        yield [f"{size:,}", f"{cost.seconds:.1f}", growth, f"{cost.gigabytes:.2f}", beside]
        previous = cost


def main() -> None:
    """Print the table."""
    sizes = list(map(int, sys.argv[1:])) or [100_000, 1_000_000, 10_000_000]
    with tempfile.TemporaryDirectory() as folder:
        print_table(hardware(), ["Rows", "Seconds", "Growth", "GB", "`CountVectorizer`"], measure(sizes, Path(folder)))


if __name__ == "__main__":
    main()
