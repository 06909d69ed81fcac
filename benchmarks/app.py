"""How soon the app shows, and answers a key, on a pseudo-terminal and with 50,000 candidates."""

import statistics
import tempfile
import time
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np

from despur.core.find.candidates import Ranking
from despur.core.workspace.project import Project
from despur.core.workspace.storage.disk import read_json

from .corpora import SST2
from .generated import write_generated
from .measuring import answer_of, hardware, print_table
from .terminal import Terminal

CANDIDATES, KEYS = 50_000, 150


def lengthen_ranking(workspace: Path) -> None:
    """The stored ranking, and after it words of the corpus and pairs of them."""
    audit = Project.open(workspace)
    [path] = audit.workspace.cache.folder.glob("scan-*.json")
    ranking, words = (
        Ranking.from_json(read_json(path)["value"]),
        audit.workspace.corpus.tokens.vocabulary.words,
    )
    terms = (f"{words[at % 5_000]} {words[at // 5_000]}" for at in range(CANDIDATES - len(ranking.candidates)))
    ranking.candidates += [replace(own, term=term) for own, term in zip(cycle(ranking.candidates[:]), terms)]
    path.unlink()
    audit.workspace.cache.json(path.name, ranking.to_json)


def first_screen(workspace: Path, size: tuple[int, int]) -> tuple[float, float]:
    """Until the list is there, and until the first term's rows are."""
    started = time.perf_counter()
    with Terminal(workspace, size) as app:
        app.read_until("▶")
        listed = time.perf_counter()
        app.read_until("«")
        return listed - started, time.perf_counter() - started


def answers(app: Terminal) -> list[float]:
    """Verdicts and moves, at a typist's uneven pace. A key is answered when the cursor's new line is drawn."""
    seconds, rng = [], np.random.default_rng(0)
    for key in rng.choice(list("xasjj"), KEYS):
        app.read_for(rng.uniform(0.05, 0.4))
        started = time.perf_counter()
        app.type(key)
        app.read_until("▶")
        seconds.append(time.perf_counter() - started)
    return seconds


def measure(name: str, workspace: Path, size: tuple[int, int]) -> list[object]:
    starts = [statistics.median(own) for own in zip(*(first_screen(workspace, size) for _ in range(5)), strict=True)]
    with Terminal(workspace, size) as app:
        app.read_until("«")
        times = np.percentile(answers(app), [50, 95]) * 1000
        app.read_for(3)
        idle = len(app.read_for(5))
    return [
        name,
        f"{size[0]}×{size[1]}",
        *(f"{own:.2f} s" for own in starts),
        *(f"{own:.0f} ms" for own in times),
        idle,
    ]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        corpora = {"sst2": SST2, "1,000,000 rows": write_generated(Path(scratch, "rows.csv"), 1_000_000)}
        for name, path in corpora.items():
            answer_of("audit", path, "--epochs=1", "-w", Path(scratch, name))
            lengthen_ranking(Path(scratch, name))
        rows = (measure(name, Path(scratch, name), size) for name in corpora for size in ((80, 24), (200, 50)))
        print_table(
            hardware(), ["Corpus", "Size", "List", "Rows", "Key, median", "95th percentile", "Idle bytes"], rows
        )


if __name__ == "__main__":
    main()
