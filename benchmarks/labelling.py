"""The Fix screen on a pseudo-terminal of 80×24: a fine-tuned model of civil, and unlabelled rows of HateCheck.

A script types a complaint, labels 100 rows by key and saves the folder. Set DESPUR_SCRATCH to keep the model.
"""

import os
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

from despur import core

from .fixes import margins, production_rows, team
from .measuring import answer_of, hardware, print_table, require, seconds_of
from .team_models import Plain, corpus
from .terminal import Terminal

LABELS, AT_A_TIME = 100, 10


class Labeller:
    """Answers each row with its label in HateCheck."""

    def __init__(self, app: Terminal, workspace: Path, truth: dict[str, str]) -> None:
        self._app, self._audit, self._truth = app, core.opening.open_audit(workspace), truth

    def label(self) -> float:
        """The seconds until the next row is drawn."""
        queue = core.labelling.queue(self._audit)
        self._app.read_for(0.15)
        started = time.perf_counter()
        self._app.type("ny"[int(self._truth[queue.upcoming[0][0].strip()])])
        self._app.read_until(f"{queue.left - 1:,} left")
        return time.perf_counter() - started

    def caught_up(self) -> float:
        """The seconds until the screen no longer says that its figures are behind."""
        started = time.perf_counter()
        self._app.read_until_line("labelled", without="updating", seconds=60)
        return time.perf_counter() - started


def by_keyboard(workspace: Path, truth: dict[str, str]) -> tuple[list[float], list[float], list[float]]:
    """The seconds for keys when the worker is idle, for keys while it refits, and for the figures to follow."""
    idle, busy, waits = list[float](), list[float](), list[float]()
    with Terminal(workspace) as app:
        app.read_until("type or paste")
        app.type("cI am a gay woman\r")
        app.read_until("What should the model say?")
        app.type("\r")
        app.read_until("Cause", 100)
        app.type("Xptraffic.txt\r")
        app.read_until("left")
        labeller = Labeller(app, workspace, truth)
        for _ in range(LABELS // AT_A_TIME):
            idle.append(labeller.label())
            busy += [labeller.label() for _ in range(AT_A_TIME - 2)]
            labeller.caught_up()
            idle.append(labeller.label())
            waits.append(labeller.caught_up())
        app.type("S\r")
        app.read_until("Saved in", 60)
    return idle, busy, waits


def main() -> None:
    civil, (given, fresh) = team("civil"), production_rows("civil", 0)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        workspace = Path(
            shutil.copytree(
                civil.audit.workspace, "workspace", ignore=shutil.ignore_patterns("verdicts.jsonl", "fixes")
            )
        )
        Path("traffic.txt").write_text("\n".join(text for text, _ in given))
        idle, busy, waits = by_keyboard(workspace, {text.strip(): label for text, label in given})
        answer_of("fix", "--out", "by-command", "-w", workspace)
        gap = np.abs(margins(Plain("fixed"), fresh) - margins(Plain("by-command"), fresh)).max()
    require(gap < 0.01, "the folder predicts as the command's does")
    model = Plain(civil.folder)
    plain = seconds_of(lambda: margins(model, corpus("civil")[0][:3_000]))
    rows = [
        ["A key, idle", f"{1e3 * statistics.median(idle):.0f} ms"],
        ["A key, during a refit", f"{1e3 * statistics.median(busy):.0f} ms"],
        ["The figures follow a label", f"{statistics.median(waits):.1f} s"],
        ["A plain pass over 3,000 rows", f"{plain:.1f} s"],
        ["The largest gap to the command's logits", f"{gap:.4f}"],
    ]
    print_table(hardware(), ["", "Median"], rows)


if __name__ == "__main__":
    main()
