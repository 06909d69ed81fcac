"""One pool of threads for every kernel. Results never depend on its size."""

import os
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from typing import TypeVar

from despur.core.quotas import cores

Item = TypeVar("Item")
Result = TypeVar("Result")

_limit: int | None = None
_local = threading.local()


def limit_threads(count: int | None) -> None:
    """Set how many threads the kernels use. With None they use every core."""
    global _limit
    _limit = count


def work_alone() -> None:
    """Keep the calling thread's kernels on that thread, because its siblings have the other cores."""
    _local.alone = True


def thread_count() -> int:
    """Return how many threads a kernel that is called from this thread may use."""
    if getattr(_local, "alone", False):
        return 1
    return _limit or cores()


@cache
def _pool(size: int, process: int) -> ThreadPoolExecutor:
    # Keyed by process, because a forked child inherits the pool but not its threads.
    return ThreadPoolExecutor(size, "despur", initializer=work_alone)


def parallel(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply a function to each item on the pool's threads, and return the results in order.

    The calling thread works too: short work would be half over before a second sleeping thread had found a core.
    """
    waiting = deque(enumerate(items))
    threads = thread_count()
    if len(waiting) < 2 or threads == 1:
        return [function(item) for _, item in waiting]

    results: dict[int, Result] = {}
    work = partial(_work_through, waiting, function, results)
    pool = _pool(threads - 1, os.getpid())
    futures = [pool.submit(work) for _ in range(min(threads, len(waiting)) - 1)]
    try:
        work_alone()
        work()
    finally:
        _local.alone = False
        for future in futures:
            if not future.cancel():
                future.result()
    return [results[number] for number in range(len(results))]


def _work_through(
    waiting: deque[tuple[int, Item]], function: Callable[[Item], Result], results: dict[int, Result]
) -> None:
    """Take numbered items from the shared queue until it is empty, and put each result under its number."""
    try:
        while True:
            try:
                number, item = waiting.popleft()
            except IndexError:
                return
            results[number] = function(item)
    finally:
        # After a failure, the other threads stop too.
        waiting.clear()


@contextmanager
def in_background(work: Callable[[], Result]) -> Iterator[Callable[[], Result]]:
    """Start work that keeps one core busy, beside the caller's own. Yield a call that waits for its result.

    With a single thread, the work is done when its result is first asked for.
    """
    if thread_count() == 1:
        yield cache(work)
        return
    with ThreadPoolExecutor(1, "despur-meanwhile") as thread:
        yield thread.submit(work).result


class TurnOrder:
    """Lets the items of one `parallel` each do their last step in order."""

    def __init__(self) -> None:
        self._ended: defaultdict[int, threading.Event] = defaultdict(threading.Event)
        self._guard = threading.Lock()

    @contextmanager
    def holding(self, number: int) -> Iterator[Callable[[], object]]:
        """Hold an item's turn, and yield a call that waits for the item before it.

        The turn passes on when the block ends, even after a failure.
        """
        with self._guard:
            previous_ended = self._ended[number - 1]
            this_ended = self._ended[number]
        try:
            yield previous_ended.wait if number else lambda: None
        finally:
            this_ended.set()


def thread_slices(count: int, least: int = 1) -> list[slice]:
    """Divide `count` items into one slice for each thread, or fewer, so that each has at least `least` items."""
    parts = max(1, min(thread_count(), count // least))
    return [slice(count * part // parts, count * (part + 1) // parts) for part in range(parts)]


def use_threads(count: int) -> None:
    """Hold the kernels to so many threads, and every library that is loaded from now on."""
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), str(count)))
    limit_threads(count)
