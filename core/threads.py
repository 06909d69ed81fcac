"""One pool of threads for every kernel. Results never depend on its size."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_limit: int | None = None
_local = threading.local()


def limit_threads(count: int | None) -> None:
    global _limit
    _limit = count


def work_alone() -> None:
    """Keeps the calling thread's kernels on that thread, because its siblings have the other cores."""
    _local.alone = True


def thread_count() -> int:
    if getattr(_local, "alone", False):
        return 1
    return _limit or (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


@cache
def _pool(size: int, process: int) -> ThreadPoolExecutor:
    # Keyed by process, because a forked child inherits the pool but not its threads.
    return ThreadPoolExecutor(size, "despur", initializer=work_alone)


def parallel(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    work = list(items)
    if len(work) < 2 or thread_count() == 1:
        return [function(item) for item in work]
    return list(_pool(thread_count(), os.getpid()).map(function, work))


def shares(count: int, least: int = 1) -> list[slice]:
    """Divides `count` items among the threads, giving each at least `least`."""
    parts = max(1, min(thread_count(), count // least))
    return [slice(count * part // parts, count * (part + 1) // parts) for part in range(parts)]
