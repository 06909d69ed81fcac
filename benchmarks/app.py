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

# The length of the list that the app shows.
CANDIDATES = 50_000
# How many keys are timed, and how many starts.
KEYS = 150
STARTS = 5
# Terminal sizes, as columns and lines.
SIZES = ((80, 24), (200, 50))
# The added candidates are pairs among this many words of the corpus.
_WORDS = 5_000


def lengthen_ranking(workspace: Path) -> None:
    """Fill the stored ranking up to `CANDIDATES`, with pairs of the corpus's words that borrow the real figures."""
    project = Project.open(workspace)
    [path] = project.workspace.cache.folder.glob("scan-*.json")
    ranking = Ranking.from_json(read_json(path)["value"])
    words = project.workspace.corpus.tokens.vocabulary.words
    missing = CANDIDATES - len(ranking.candidates)
    terms = (f"{words[index % _WORDS]} {words[index // _WORDS]}" for index in range(missing))
    ranking.candidates += [replace(candidate, term=term) for candidate, term in zip(cycle(ranking.candidates), terms)]
    path.unlink()
    project.workspace.cache.json(path.name, ranking.to_json)


def first_screen(workspace: Path, size: tuple[int, int]) -> tuple[float, float]:
    """Start the app, and return the seconds until it shows the list and until it shows the first term's rows."""
    started = time.perf_counter()
    with Terminal(workspace, size) as app:
        app.read_until("▶")
        listed = time.perf_counter()
        app.read_until("«")
        return listed - started, time.perf_counter() - started


def key_latencies(app: Terminal) -> list[float]:
    """Type verdicts and moves at a typist's uneven pace, and return the seconds that each key took.

    A key is answered when the cursor's new line is drawn.
    """
    rng = np.random.default_rng(0)
    seconds = []
    for key in rng.choice(list("xasjj"), KEYS):
        app.read_for(rng.uniform(0.05, 0.4))
        started = time.perf_counter()
        app.type(key)
        app.read_until("▶")
        seconds.append(time.perf_counter() - started)
    return seconds


def measure(name: str, workspace: Path, size: tuple[int, int]) -> list[object]:
    """Return the table's line for one corpus at one terminal size."""
    starts = [first_screen(workspace, size) for _ in range(STARTS)]
    list_seconds, rows_seconds = map(statistics.median, zip(*starts, strict=True))
    with Terminal(workspace, size) as app:
        app.read_until("«")
        median_ms, slow_ms = np.percentile(key_latencies(app), [50, 95]) * 1000
        app.read_for(3)
        idle_bytes = len(app.read_for(5))
    return [
        name,
        f"{size[0]}×{size[1]}",
        f"{list_seconds:.2f} s",
        f"{rows_seconds:.2f} s",
        f"{median_ms:.0f} ms",
        f"{slow_ms:.0f} ms",
        idle_bytes,
    ]


def main() -> None:
    """Audit a small corpus and a large one, and time the app on each."""
    with tempfile.TemporaryDirectory() as scratch:
        corpora = {"sst2": SST2, "1,000,000 rows": write_generated(Path(scratch, "rows.csv"), 1_000_000)}
        for name, path in corpora.items():
            answer_of("audit", path, "--epochs=1", "-w", Path(scratch, name))
            lengthen_ranking(Path(scratch, name))
        columns = ["Corpus", "Size", "List", "Rows", "Key, median", "95th percentile", "Idle bytes"]
        lines = (measure(name, Path(scratch, name), size) for name in corpora for size in SIZES)
        print_table(hardware(), columns, lines)


if __name__ == "__main__":
    main()
