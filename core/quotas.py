"""The cores and the memory that this process may use, under a container's or a scheduler's limits."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


@cache
def cores() -> int:
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    shares = [own[0] / own[1] for own in _numbers("cpu.max") if len(own) == 2]
    shares += [
        quota[0] / period[0]
        for quota, period in zip(_numbers("cpu.cfs_quota_us"), _numbers("cpu.cfs_period_us"), strict=False)
        if quota
    ]
    return math.ceil(min([visible, *shares, *_of_slurm("SLURM_CPUS_PER_TASK")]))


def memory() -> int:
    """In bytes."""
    limits = [own[0] for name in ("memory.max", "memory.limit_in_bytes") for own in _numbers(name) if own]
    limits += [
        own << 20
        for own in (*_of_slurm("SLURM_MEM_PER_NODE"), *(own * cores() for own in _of_slurm("SLURM_MEM_PER_CPU")))
    ]
    return min([os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *limits])


def _numbers(name: str) -> Iterator[list[int]]:
    """From that file in this process's control group and in each above it. No limit is written max or -1."""
    lines = MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []
    for _, controllers, group in (line.split(":", 2) for line in lines):
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            with suppress(OSError):
                yield [
                    int(word)
                    for word in (CGROUPS / controllers / folder / name).read_text().split()
                    if word.isdecimal()
                ]


def _of_slurm(variable: str) -> list[int]:
    return [int(value)] if (value := os.environ.get(variable, "")).isdecimal() and int(value) else []
