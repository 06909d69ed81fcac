"""Runs work on an existing Dask cluster.

Rows and trained weights are sent to the workers. A checkpoint or a Python model is loaded by each worker itself.
"""

import asyncio
import logging
import os
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, InvalidStateError
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from despur.core.arrays import Array, offsets_of
from despur.core.corpus.corpus import Corpus, Dataset
from despur.core.corpus.counts import Counts, count_words
from despur.core.corpus.split import Role
from despur.core.corpus.texts import Texts
from despur.core.corpus.tokenizer import Scan, Tokenizer
from despur.core.corpus.tokens import translate
from despur.core.errors import DespurError, InputError, needs_extra
from despur.core.repair.trial.plan import TrialData
from despur.core.repair.trial.training import Submit, Trained, resources_for_training, run_task
from despur.core.threads import work_alone

# How long to wait for the scheduler, for its first worker, for any answer of it, and once all workers have gone.
CONNECT_SECONDS = 3
WORKER_SECONDS = 600
ANSWER_SECONDS = 30
IDLE_SECONDS = 60
_SCHEDULER_LOST = "The Dask scheduler no longer answers."


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Give a client of the scheduler, once that has a worker."""
    with needs_extra("cluster", "A cluster"):
        from distributed import Client, KilledWorker

    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {address}. Check that it runs, and that the address is like tcp://HOST:8786."
        ) from None
    with _closing(client), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
            yield client
        except (KilledWorker, TimeoutError, ModuleNotFoundError) as error:
            raise DespurError(
                f"The cluster failed: {error} Check that its workers run, with this version of despur."
            ) from None


@contextmanager
def _closing(client: Any) -> Iterator[None]:
    """Close the client afterwards. Without its scheduler, it would wait for ever to say goodbye."""
    try:
        yield
    finally:
        with suppress(TimeoutError, OSError):
            client.close(timeout=CONNECT_SECONDS)


@contextmanager
def cluster_executor(address: str, data: TrialData, task_count: int) -> Iterator[Submit]:
    """Give a call that starts one of a trial's tasks on the cluster."""
    with connected(address) as client:
        shared = _share(client, replace(data, resources=data.resources.for_workers()))
        places = _places(client)
        with _watched(client) as follow:
            yield lambda task: follow(client.submit(_run, shared, _Sealed((task, places)), pure=False))


def spread_on(address: str, work: Callable[[Any, Any], Any], shared: Any, pieces: Iterable[Any]) -> Iterator[Any]:
    """Give `work(shared, piece)` for each piece, in order, as the cluster computes them."""
    with connected(address) as client:
        common = _share(client, shared)
        with _watched(client) as follow:
            futures = [follow(client.submit(_work_on, common, _Sealed((work, piece)), pure=False)) for piece in pieces]
            for future in futures:
                yield future.result()


@contextmanager
def _watched(client: Any) -> Iterator[Callable[[Any], Future[Any]]]:
    """Give a call that turns a task into a future which fails, rather than waits, when the cluster has gone."""
    running: dict[Any, Future[Any]] = {}
    ended = threading.Event()

    def follow(remote: Any) -> Future[Any]:
        local = running[remote] = Future[Any]()
        # If its worker dies before the result is fetched, the fetch never returns, and must not hold up the exit.
        fetch = threading.Thread(target=_hand_over, args=(remote, local), daemon=True)
        remote.add_done_callback(lambda _: fetch.start())
        return local

    threading.Thread(target=_watch, args=(client, running, ended), daemon=True).start()
    try:
        yield follow
    finally:
        ended.set()


def _places(client: Any) -> dict[str, int]:
    """Return each worker's number among those on its machine, by its address."""
    addresses = sorted(client.nthreads())
    hosts = [address.rpartition(":")[0] for address in addresses]
    return {address: hosts[:number].count(hosts[number]) for number, address in enumerate(addresses)}


def _watch(client: Any, running: dict[Any, Future[Trained]], ended: threading.Event) -> None:
    """Fail what is still running once the scheduler has gone, or has had no worker for a while."""
    last_seen = time.monotonic()
    problem = None
    while not (problem or ended.wait(1)):
        try:
            if client.sync(client.scheduler.ncores, callback_timeout=ANSWER_SECONDS):
                last_seen = time.monotonic()
            if time.monotonic() - last_seen > IDLE_SECONDS:
                problem = "Every worker of the cluster has gone."
        except (OSError, RuntimeError, AttributeError, CancelledError):
            problem = _SCHEDULER_LOST
    # A task may still be sent after the loss.
    while problem and not ended.wait(0.2):
        for local in list(running.values()):
            with suppress(InvalidStateError):
                local.set_exception(DespurError(f"{problem} Run the command again; a trial resumes."))


def build_on_cluster(
    address: str, data: Dataset, file_rows: Sequence[int], tokenizer: Tokenizer, split: str, seed: int
) -> Corpus:
    """Build a corpus on the workers. Each tokenises one file, and counts its words once the split is known."""
    rows = offsets_of(np.array(file_rows))
    fields = len(data.texts.fields)
    with connected(address) as client:
        shards = [_share(client, _shard(data.texts, start * fields, stop * fields)) for start, stop in pairwise(rows)]
        remote = [client.submit(_scan, shard, _Sealed(tokenizer), pure=False) for shard in shards]
        scan, tables = _merge(client.gather(remote))
        corpus = Corpus.build(data, tokenizer, split, seed, scan)
        if fields == 1:
            training = [np.flatnonzero(part != Role.TEST) for part in np.split(corpus.roles, rows[1:-1])]
            counts = client.gather(client.map(_count, remote, training, pure=False))
            corpus.__dict__["word_counts"] = _add(counts, tables, len(scan.kinds))
    return corpus


class _Sealed:
    """A value that Dask passes on whole. It would take a dataclass apart, looking for futures in it."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _share(client: Any, value: Any) -> Any:
    """Send a value to the workers. As a task's result it can be made again if they die, which scattered data cannot."""
    return client.submit(_unseal, _Sealed(value), pure=False)


def _unseal(sealed: _Sealed) -> Any:
    return sealed.value


def _run(data: TrialData, sealed: _Sealed) -> Trained:
    """Run one of a trial's tasks in a worker, on the card that is its own if the task needs one."""
    from distributed import get_worker

    work_alone()
    task, places = sealed.value
    place = places.get(get_worker().address, os.getpid())
    return run_task(data, task, resources_for_training(data, task.recipe.spec, 1).on_nth_gpu(place))


def _work_on(shared: Any, sealed: _Sealed) -> Any:
    work_alone()
    work, piece = sealed.value
    return work(shared, piece)


def _hand_over(remote: Any, local: Future[Trained]) -> None:
    """Give a finished task's result, or its error, to the local future."""
    with suppress(InvalidStateError):
        try:
            local.set_result(remote.result())
        except (CancelledError, asyncio.CancelledError):
            local.set_exception(DespurError(f"{_SCHEDULER_LOST} Run the command again; a trial resumes."))
        except BaseException as error:
            local.set_exception(error)


def _shard(texts: Texts, first: int, last: int) -> Texts:
    offsets = texts.offsets[first : last + 1]
    return Texts(texts.data[offsets[0] : offsets[-1]], offsets - offsets[0], texts.fields)


def _scan(texts: Texts, tokenizer: _Sealed) -> Scan:
    return tokenizer.value.scan(texts)


def _count(scan: Scan, rows: Array) -> Counts:
    return count_words(scan.ids, len(scan.kinds), scan.offsets, rows)


def _merge(scans: list[Scan]) -> tuple[Scan, list[Array]]:
    """Return one scan, with words numbered by first sight as a local one has them, and each part's table into it."""
    index: dict[bytes, int] = {}
    tables = [
        np.array([index.setdefault(word, len(index)) for word in scan.words.split(b"\n")[:-1]], np.int32)
        for scan in scans
    ]
    kinds = np.zeros(len(index), np.uint8)
    for scan, table in reversed(list(zip(scans, tables, strict=True))):
        kinds[table] = scan.kinds
    ids = np.concatenate([translate(scan.ids, table) for scan, table in zip(scans, tables, strict=True)])
    offsets = offsets_of(np.concatenate([np.diff(scan.offsets) for scan in scans]))
    words = b"".join(word + b"\n" for word in index)
    shapes = np.concatenate([scan.shapes for scan in scans])
    return Scan(words, kinds, ids, shapes, offsets), tables


def _add(counts: list[Counts], tables: list[Array], size: int) -> Counts:
    """Return the sum of the parts' counts, in the words of the merged scan."""
    totals = np.zeros((3, size), np.int32)
    for part, table in zip(counts, tables, strict=True):
        totals[:, table] += np.stack([part.occurrences, part.rows, part.groups])
    return Counts(*totals)
