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
PEER_ROWS = 1_000_000


def audit_cost(path: Path) -> Cost:
    workspace = path.with_name("workspace")
    found, cost = answer_of("audit", path, "--no-model", "-w", workspace)
    require(MARKER in [own["term"] for own in found["candidates"]], "the marker is among the candidates")
    shutil.rmtree(workspace)
    return cost


def measure(sizes: list[int], folder: Path) -> Iterator[list[str]]:
    before = None
    for size in sizes:
        path, ours, theirs = write_halves(folder / "rows.csv", size), [], []
        for _ in range(3 if size < PEER_ROWS else 1):
            ours.append(audit_cost(path))
            theirs += [cost_of(sys.executable, "-c", PEER, path)] if size == PEER_ROWS else []
        cost, beside = median_cost(ours), ""
        if theirs:
            peer = median_cost(theirs)
            beside = f"{peer.seconds:.1f} s, {peer.gigabytes:.1f} GB: {peer.seconds / cost.seconds:.1f}×"
        growth = f"{cost.seconds / before.seconds:.1f}×" if before else ""
        yield [f"{size:,}", f"{cost.seconds:.1f}", growth, f"{cost.gigabytes:.2f}", beside]
        before = cost


def main() -> None:
    sizes = list(map(int, sys.argv[1:])) or [100_000, 1_000_000, 10_000_000]
    with tempfile.TemporaryDirectory() as folder:
        print_table(hardware(), ["Rows", "Seconds", "Growth", "GB", "`CountVectorizer`"], measure(sizes, Path(folder)))


if __name__ == "__main__":
    main()
