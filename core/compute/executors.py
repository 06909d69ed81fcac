"""Runs a trial's tasks side by side on this machine: one to a core, or one to a GPU."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from despur.core.errors import DespurError, Option
from despur.core.models.spec import ModelSpec
from despur.core.quotas import memory
from despur.core.repair.trial.plan import TrialData
from despur.core.repair.trial.training import Submit, Trained, TrialTask, run_task
from despur.core.threads import limit_threads, thread_count, work_alone

from .resources import Resources

# The memory of one worker: for each token of the corpus, and for its libraries.
_BYTES_A_TOKEN = 80
_BYTES_A_WORKER = 600_000_000

_assigned: tuple[TrialData, Resources, str] | None = None
"""In a worker's process: the trial's data, and the device that it works on."""


def worker_devices(resources: Resources, spec: ModelSpec, tokens: int, task_count: int) -> list[str]:
    """Return the device of each worker to start, for a corpus of so many tokens."""
    gpus = resources.gpus if spec.entry.uses_a_gpu else []
    if any(gpu.is_exclusive for gpu in gpus):
        # A card that takes only one process is already held by this one.
        devices = [gpus[0].name]
    elif gpus:
        devices = [gpu.name for gpu in gpus]
    else:
        devices = ["cpu"] * (1 if spec.entry.uses_every_core else thread_count())
    fitting = memory() // (_BYTES_A_WORKER + _BYTES_A_TOKEN * tokens)
    return devices[: max(1, min(task_count, fitting))]


@contextmanager
def local_executor(resources: Resources, spec: ModelSpec, data: TrialData, task_count: int) -> Iterator[Submit]:
    """Give a call that starts a task, in a process or on a thread."""
    devices = worker_devices(resources, spec, len(data.corpus.tokens.ids), task_count)
    # Seeds and loading are global to a process, so no two cards are ever trained on from one.
    if len(devices) > 1 and (resources.processes or devices[0] != "cpu"):
        with _processes(data, resources, devices) as submit:
            yield submit
        return
    # A lone worker keeps every card, over which a large model may have to be spread.
    worker_resources = resources.on("cpu") if devices[0] == "cpu" else resources
    threads = ThreadPoolExecutor(len(devices), "trial", initializer=work_alone if len(devices) > 1 else None)
    try:
        yield lambda task: threads.submit(run_task, data, task, worker_resources)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


@contextmanager
def _processes(data: TrialData, resources: Resources, devices: list[str]) -> Iterator[Submit]:
    """Give a call that starts a task in one of a pool of processes, one for each device."""
    from joblib.externals.loky.backend import get_context

    # A worker of loky's does not run the user's script again, which may have no main guard.
    context = get_context("spawn" if resources.processes else "loky")
    earlier_children = set(multiprocessing.active_children())
    # As an argument, the data would make each worker wait until the one before had started and read it.
    assignments = context.Queue()
    assignments.cancel_join_thread()
    for device in devices:
        assignments.put((data, resources, device))
    pool = ProcessPoolExecutor(len(devices), context, _start_worker, (assignments,))
    try:
        yield lambda task: pool.submit(_run_assigned, task)
    except BaseException as error:
        for worker in set(multiprocessing.active_children()) - earlier_children:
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


def _start_worker(assignments: Any) -> None:
    """Set up a worker's process. Its parent handles an interrupt, and it ends when its parent does."""
    global _assigned
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    limit_threads(1)
    threading.Thread(target=_die_with_parent, daemon=True).start()
    _assigned = assignments.get()


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run_assigned(task: TrialTask) -> Trained:
    assert _assigned is not None
    data, resources, device = _assigned
    return run_task(data, task, resources.on_if_usable(device))
