"""Runs a trial's tasks side by side on this machine: one to a core, or several to a GPU."""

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
from despur.core.repair.trial.recipes import Recipe
from despur.core.repair.trial.training import Submit, Trained, run_task
from despur.core.threads import limit_threads, thread_count, work_alone

_BYTES_A_TOKEN, _BYTES_A_WORKER = 80, 600_000_000

_assigned: tuple[TrialData, str] | None = None


def worker_devices(data: TrialData, spec: ModelSpec, tasks: int, processes: bool = True) -> list[str]:
    """One entry for each worker to start."""
    devices = data.resources.devices
    if devices != ["cpu"] and spec.entry.sharing_a_gpu:
        wanted = devices * (spec.entry.sharing_a_gpu if processes else 1)
    else:
        wanted = ["cpu"] * (1 if spec.entry.uses_every_core else thread_count())
    # A card that takes one process only is already held by this one.
    wanted = wanted[:1] if wanted[0] != "cpu" and any(gpu.is_exclusive for gpu in data.resources.gpus) else wanted  # type: ignore[attr-defined]
    fitting = memory() // (_BYTES_A_WORKER + _BYTES_A_TOKEN * len(data.corpus.tokens.ids))
    return wanted[: max(1, min(tasks, fitting, max(thread_count(), len(devices))))]


@contextmanager
def local_executor(spec: ModelSpec, processes: bool, data: TrialData, tasks: int) -> Iterator[Submit]:
    devices = worker_devices(data, spec, tasks, processes)
    # Seeds, loading and graph capture are global to a process, so no two cards are ever driven from one.
    if len(devices) > 1 and (processes or devices[0] != "cpu"):
        with _processes(data, devices, has_main_guard=processes) as submit:
            yield submit
        return
    threads = ThreadPoolExecutor(len(devices), "trial", initializer=work_alone if len(devices) > 1 else None)
    try:
        yield lambda recipe: threads.submit(run_task, data, recipe, None if devices[0] == "cpu" else devices[0])
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


@contextmanager
def _processes(data: TrialData, devices: list[str], has_main_guard: bool) -> Iterator[Submit]:
    from joblib.externals.loky.backend import get_context

    # A worker of loky's does not run the user's script again.
    context, earlier = get_context("spawn" if has_main_guard else "loky"), set(multiprocessing.active_children())
    # As an argument, the data would make each worker wait until the one before had started and read it.
    places = context.Queue()
    places.cancel_join_thread()
    for device in devices:
        places.put((data, device))
    pool = ProcessPoolExecutor(len(devices), context, _start_worker, (places,))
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


def _start_worker(places: Any) -> None:
    global _assigned
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    limit_threads(1)
    threading.Thread(target=_die_with_parent, daemon=True).start()
    _assigned = places.get()


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run_assigned(recipe: Recipe) -> Trained:
    assert _assigned is not None
    return run_task(_assigned[0], recipe, _assigned[1])
