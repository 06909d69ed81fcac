"""The cores and the memory that this process may use, under a container's or a scheduler's limits."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

CGROUPS = Path("/sys/fs/cgroup")
"""Where Linux mounts the control groups."""
MEMBERSHIP = Path("/proc/self/cgroup")
"""Lists the control groups of this process, one a line, as `id:controllers:group`."""
_MEBIBYTE = 1 << 20


@cache
def cores() -> int:
    """Return how many cores this process may use. A fractional quota is rounded up."""
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limits: list[float] = [visible]
    # Version 2 of cgroups has the quota and its period in one file, and version 1 has them in two.
    for numbers in _cgroup_numbers("cpu.max"):
        if len(numbers) == 2:
            quota, period = numbers
            limits.append(quota / period)
    for quotas, periods in zip(_cgroup_numbers("cpu.cfs_quota_us"), _cgroup_numbers("cpu.cfs_period_us"), strict=False):
        if quotas:
            limits.append(quotas[0] / periods[0])
    if slurm_cores := _slurm_limit("SLURM_CPUS_PER_TASK"):
        limits.append(slurm_cores)
    return math.ceil(min(limits))


def memory() -> int:
    """Return how many bytes of memory this process may use."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for file_name in ("memory.max", "memory.limit_in_bytes"):
        limits += [numbers[0] for numbers in _cgroup_numbers(file_name) if numbers]
    if per_node := _slurm_limit("SLURM_MEM_PER_NODE"):
        limits.append(per_node * _MEBIBYTE)
    if per_core := _slurm_limit("SLURM_MEM_PER_CPU"):
        limits.append(per_core * cores() * _MEBIBYTE)
    return min(limits)


def _cgroup_numbers(file_name: str) -> Iterator[list[int]]:
    """Yield the numbers in a file of this process's control group, and of each group above it.

    "No limit" is written as max or -1, and both are left out.
    """
    lines = MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []
    for line in lines:
        _, controllers, group_name = line.split(":", 2)
        group = Path(group_name.lstrip("/"))
        for folder in (group, *group.parents):
            with suppress(OSError):
                words = (CGROUPS / controllers / folder / file_name).read_text().split()
                yield [int(word) for word in words if word.isdecimal()]


def _slurm_limit(variable: str) -> int:
    """Return the number in one of Slurm's environment variables, or 0 for no limit."""
    value = os.environ.get(variable, "")
    return int(value) if value.isdecimal() else 0
