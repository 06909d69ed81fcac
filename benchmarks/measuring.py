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
    seconds: float
    gigabytes: float
    """The peak resident memory."""


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def alternating(works: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """The median seconds of each. They take turns, so that a slow spell of the machine falls on all."""
    times = [{name: seconds_of(work) for name, work in works.items()} for _ in range(rounds)]
    return {name: statistics.median(own[name] for own in times) for name in works}


def answer_of(*arguments: object) -> tuple[dict[str, Any], Cost]:
    """What a despur command prints under --json."""
    with tempfile.TemporaryFile() as output:
        cost = cost_of(*DESPUR, *arguments, "--json", output=output)
        output.seek(0)
        return json.load(output), cost


def cost_of(*command: object, output: IO[bytes] | int = subprocess.DEVNULL, statuses: Sequence[int] = (0,)) -> Cost:
    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=output)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    require(process.returncode in statuses, f"{command} succeeds")
    return Cost(time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9)


def median_cost(costs: Sequence[Cost]) -> Cost:
    return Cost(statistics.median(cost.seconds for cost in costs), max(cost.gigabytes for cost in costs))


def require(holds: object, claim: str) -> None:
    if not holds:
        sys.exit(f"It is not true that {claim}.")


def hardware() -> str:
    described = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    names = [line.partition(": ")[2] for line in described.splitlines() if line.startswith("model name")]
    return f"{next(iter(names), platform.machine())}, {thread_count()} threads"


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, and a row at a time, since some take minutes."""
    print(f"\n{title}\n\n| {' | '.join(columns)} |\n|{' --- |' * len(columns)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
