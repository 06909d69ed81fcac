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
    return {verdict["term"] for verdict in answer_of("filter", "-w", workspace)[0]["verdicts"]}


def commands(number: int) -> dict[str, list[str]]:
    """Each differs from the last of its kind, so that nothing is found finished."""
    return {
        "audit": ["audit", "--epochs=1", f"--seed={number}"],
        "mark": ["mark", f"word{number}"],
        "trial": ["trial", "--remedy=dropout", "--seeds=1", "--epochs=1", f"--rate={0.5 + number / 10_000}"],
    }


def signalled(workspace: Path, command: list[str], delay: float, how: signal.Signals) -> int:
    quiet = subprocess.DEVNULL
    process = subprocess.Popen([*DESPUR, *command, "-w", workspace], stdout=quiet, stderr=quiet, start_new_session=True)
    time.sleep(delay)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, how)
    return process.wait()


def kill_at_random(workspace: Path, kills: int, seed: int = 0) -> Counter[str]:
    """Returns how many of each command died. One that ends before its signal does not count."""
    rng, died, number = random.Random(seed), Counter[str](), 1
    seconds = {name: cost_of(*DESPUR, *command, "-w", workspace).seconds for name, command in commands(1).items()}
    confirmed = marked(workspace)
    while died.total() < kills:
        name, number = list(seconds)[died.total() % 3], number + 1
        how = rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGINT])
        status = signalled(workspace, commands(number)[name], rng.uniform(0.2, 1.1) * seconds[name], how)
        died[name] += status != 0
        confirmed |= {f"word{number}"} if (name, status) == ("mark", 0) else set()
        require(confirmed <= (found := marked(workspace)), f"every verdict survives {how.name} in {name}")
        require(answer_of("scan", "--top=1", "-w", workspace)[0]["candidates"], "the workspace still scans")
        confirmed = found
    return died


def mark_at_once(workspace: Path, processes: int, each: int) -> int:
    terms = [f"parallel{number}" for number in range(processes * each)]
    with ThreadPoolExecutor(processes) as pool:
        list(
            pool.map(
                lambda term: subprocess.run([*DESPUR, "mark", term, "-w", workspace], capture_output=True, check=True),
                terms,
            )
        )
    return len(marked(workspace) & set(terms))


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Path(scratch, "workspace")
        answer_of("audit", write_generated(Path(scratch, "rows.csv"), 2_000), "-w", workspace)
        answer_of("mark", MARKER, "-w", workspace)
        print_table("No verdict was lost", ["Command", "Killed"], kill_at_random(workspace, 200).items())
        print(f"\nEight processes made 200 verdicts at once, and {mark_at_once(workspace, 8, 25)} were kept.")


if __name__ == "__main__":
    main()
