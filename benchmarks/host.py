"""What an audit costs the host: 70,000 short posts, with a transformer that costs next to nothing.

No GPU can make an audit faster than this. It is set beside one plain pass, each as a whole process.
"""

import csv
import shutil
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from .corpora import DATA, dataset
from .measuring import alternating, answer_of, cost_of, hardware, print_table, require
from .random_models import tokenizer_for, write_model

ROWS = 70_000
PLAIN_SCRIPT = (sys.executable, "-m", "benchmarks.plain_script")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> Path:
    """Write rows under a header, and return the path."""
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def posts() -> list[tuple[str, int]]:
    """Return the tweets of three corpora and then other short posts, each with its own binary label."""
    rows: list[tuple[str, int]] = []
    for name in ("davidson", "hateval", "disaster"):
        data = dataset(name)
        rows += zip(data.texts.cells(), data.labels.codes.tolist(), strict=True)
    for path in (DATA / "kennedy/posts.csv", DATA / "civil/sentences.csv"):
        with path.open(encoding="utf-8", newline="") as file:
            rows += [(row["text"], int(row["label"] in ("1", "toxic"))) for row in csv.DictReader(file)]
    return rows[:ROWS]


def main() -> None:
    """Print the seconds of each, and their ratio."""
    rows = posts()
    with tempfile.TemporaryDirectory() as scratch:
        path = write_csv(Path(scratch, "posts.csv"), ("text", "label"), rows)
        model = write_model(Path(scratch, "model"), "tiny", tokenizer_for(text for text, _ in rows))
        workspace = Path(scratch, "workspace")

        def audit() -> None:
            shutil.rmtree(workspace, ignore_errors=True)
            answer, _ = answer_of("audit", path, "--model", f"hf:{model}", "--device", "cpu", "-w", workspace)
            require(answer["model"]["explained_rows"] == len(rows), "the audit explains every row")

        seconds = alternating(
            {"audit": audit, "plain": lambda: cost_of(*PLAIN_SCRIPT, "predict", model, path, "cpu")}, 3
        )
    figures = [
        f"{len(rows):,}",
        f"{seconds['audit']:.1f}",
        f"{seconds['plain']:.1f}",
        f"{seconds['audit'] / seconds['plain']:.2f}",
    ]
    print_table(hardware(), ["Rows", "Audit, s", "One plain pass, s", "Passes"], [figures])


if __name__ == "__main__":
    main()
