"""Runs a trial's tasks side by side on this machine: one to a core, or several to a GPU."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any

from ..errors import DespurError, Option
from ..models.spec import ModelSpec
from ..quotas import memory
from ..threads import limit_threads, thread_count, work_alone
from ..trial.plan import TrialData
from ..trial.recipes import Recipe
from ..trial.training import Submit, Trained, run_task

_BYTES_A_TOKEN, _BYTES_A_WORKER = 80, 600_000_000

_assigned: tuple[TrialData, str] | None = None


def worker_devices(data: TrialData, spec: ModelSpec, tasks: int, processes: bool = True) -> list[str]:
    """One entry for each worker to start."""
    devices = data.resources.devices
    if devices != ["cpu"] and spec.entry.sharing_a_gpu:
        wanted = devices * (spec.entry.sharing_a_gpu if processes else 1)
    else:
        wanted = ["cpu"] * (1 if spec.entry.uses_every_core else thread_count())
    fitting = memory() // (_BYTES_A_WORKER + _BYTES_A_TOKEN * len(data.corpus.tokens.ids))
    return wanted[: max(1, min(tasks, fitting, max(thread_count(), len(devices))))]


@contextmanager
def local_executor(spec: ModelSpec, processes: bool, data: TrialData, tasks: int) -> Iterator[Submit]:
    devices = worker_devices(data, spec, tasks, processes)
    if len(devices) > 1 and processes:
        with _processes(data, devices) as submit:
            yield submit
        return
    threads = ThreadPoolExecutor(len(devices), "trial", initializer=work_alone if len(devices) > 1 else None)
    free = SimpleQueue[str]()
    for device in devices:
        free.put(device)

    def run(recipe: Recipe) -> Trained:
        device = free.get()
        try:
            return run_task(data, recipe, None if device == "cpu" else device)
        finally:
            free.put(device)

    try:
        yield lambda recipe: threads.submit(run, recipe)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


@contextmanager
def _processes(data: TrialData, devices: list[str]) -> Iterator[Submit]:
    context, earlier = multiprocessing.get_context("spawn"), set(multiprocessing.active_children())
    taken = context.Value("i", 0)
    pool = ProcessPoolExecutor(len(devices), context, _start_worker, (data, devices, taken))
    try:
        yield lambda recipe: pool.submit(_run_assigned, recipe)
    except BaseException as error:
        for worker in set(multiprocessing.active_children()) - earlier:
            worker.kill()
        if isinstance(error, BrokenExecutor):
            raise DespurError(
                "A worker died, most likely for lack of memory. Run the trial again with fewer ",
                Option("threads"),
                "; it resumes.",
            ) from None
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(data: TrialData, devices: list[str], taken: Any) -> None:
    global _assigned
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    limit_threads(1)
    with taken.get_lock():
        _assigned, taken.value = (data, devices[taken.value % len(devices)]), taken.value + 1
    threading.Thread(target=_die_with_parent, daemon=True).start()


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run_assigned(recipe: Recipe) -> Trained:
    assert _assigned is not None
    return run_task(_assigned[0], recipe, _assigned[1])
