"""Timing, and the tables that the benchmarks print."""

import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from despur.core.threads import thread_count

DESPUR = (sys.executable, "-m", "despur")


@dataclass(frozen=True)
class Cost:
    """The wall time and the memory that a process took."""

    seconds: float
    gigabytes: float
    """The peak resident memory."""


def seconds_of(work: Callable[[], object]) -> float:
    """Call `work`, and return the seconds that it took."""
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def alternating(works: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Return the median seconds of each piece of work. They take turns, so that a slow spell falls on all."""
    times = [{name: seconds_of(work) for name, work in works.items()} for _ in range(rounds)]
    return {name: statistics.median(seconds[name] for seconds in times) for name in works}


def answer_of(*arguments: object) -> tuple[dict[str, Any], Cost]:
    """Run a despur command with --json, and return what it prints and what it cost."""
    with tempfile.TemporaryFile() as output:
        cost = cost_of(*DESPUR, *arguments, "--json", output=output)
        output.seek(0)
        return json.load(output), cost


def cost_of(*command: object, output: IO[bytes] | int = subprocess.DEVNULL, statuses: Sequence[int] = (0,)) -> Cost:
    """Run a command, and return what it cost. Exit if its status is not one of `statuses`."""
    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=output)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    require(process.returncode in statuses, f"{command} succeeds")
    return Cost(time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9)


def median_cost(costs: Sequence[Cost]) -> Cost:
    """Return the median time of several runs, and the greatest memory."""
    return Cost(statistics.median(cost.seconds for cost in costs), max(cost.gigabytes for cost in costs))


def require(holds: object, claim: str) -> None:
    """Exit with the claim if it does not hold, since the figures would then mean nothing."""
    if not holds:
        sys.exit(f"It is not true that {claim}.")


def hardware() -> str:
    """Return the processor's name and the number of threads that despur uses, as a table's title."""
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    processor = names[0] if names else platform.machine()
    return f"{processor}, {thread_count()} threads"


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table a row at a time, since some rows take minutes."""
    print(f"\n{title}\n\n| {' | '.join(columns)} |\n|{' --- |' * len(columns)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
