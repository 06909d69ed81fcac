"""Kills audit, mark and trial at seeded random moments, and marks from many processes at once, to lose a verdict."""

import os
import random
import signal
import subprocess
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from .generated import MARKER, write_generated
from .measuring import DESPUR, answer_of, cost_of, print_table, require


def marked(workspace: Path) -> set[str]:
    """Return the terms that have a verdict."""
    return {verdict["term"] for verdict in answer_of("filter", "-w", workspace)[0]["verdicts"]}


def commands(number: int) -> dict[str, list[str]]:
    """Return the arguments of each command. They differ by `number`, so that no run finds its work done already."""
    return {
        "audit": ["audit", "--epochs=1", f"--seed={number}"],
        "mark": ["mark", f"word{number}"],
        "trial": ["trial", "--remedy=dropout", "--seeds=1", "--epochs=1", f"--rate={0.5 + number / 10_000}"],
    }


def signalled(workspace: Path, command: list[str], delay: float, kill_signal: signal.Signals) -> int:
    """Start a command, send its process group a signal after `delay` seconds, and return its exit status."""
    quiet = subprocess.DEVNULL
    process = subprocess.Popen([*DESPUR, *command, "-w", workspace], stdout=quiet, stderr=quiet, start_new_session=True)
    time.sleep(delay)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, kill_signal)
    return process.wait()


def kill_at_random(workspace: Path, kills: int, seed: int = 0) -> Counter[str]:
    """Kill the commands in turn, check the workspace after each, and return how many of each command died.

    One that ends before its signal does not count.
    """
    rng = random.Random(seed)
    number = 1
    seconds = {name: cost_of(*DESPUR, *command, "-w", workspace).seconds for name, command in commands(number).items()}
    names = list(seconds)
    confirmed = marked(workspace)
    died = Counter[str]()
    while died.total() < kills:
        name = names[died.total() % len(names)]
        number += 1
        kill_signal = rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGINT])
        delay = rng.uniform(0.2, 1.1) * seconds[name]
        status = signalled(workspace, commands(number)[name], delay, kill_signal)
        if status != 0:
            died[name] += 1
        elif name == "mark":
            confirmed.add(f"word{number}")
        surviving = marked(workspace)
        require(confirmed <= surviving, f"every verdict survives {kill_signal.name} in {name}")
        require(answer_of("scan", "--top=1", "-w", workspace)[0]["candidates"], "the workspace still scans")
        confirmed = surviving
    return died


def mark_at_once(workspace: Path, processes: int, marks_a_process: int) -> int:
    """Mark terms from so many processes at a time, and return how many of the verdicts were kept."""

    def mark(term: str) -> None:
        subprocess.run([*DESPUR, "mark", term, "-w", workspace], capture_output=True, check=True)

    terms = [f"parallel{number}" for number in range(processes * marks_a_process)]
    with ThreadPoolExecutor(processes) as pool:
        list(pool.map(mark, terms))
    return len(marked(workspace) & set(terms))


def main() -> None:
    """Run both tests on a generated corpus."""
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Path(scratch, "workspace")
        answer_of("audit", write_generated(Path(scratch, "rows.csv"), 2_000), "-w", workspace)
        answer_of("mark", MARKER, "-w", workspace)
        print_table("No verdict was lost", ["Command", "Killed"], kill_at_random(workspace, 200).items())
        print(f"\nEight processes made 200 verdicts at once, and {mark_at_once(workspace, 8, 25)} were kept.")


if __name__ == "__main__":
    main()
