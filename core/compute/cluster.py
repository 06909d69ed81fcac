"""Runs work on an existing Dask cluster. Workers share no files with this machine: all they need is sent."""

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
from despur.core.repair.trial.training import Submit, Trained, run_task
from despur.core.threads import work_alone

CONNECT_SECONDS, WORKER_SECONDS, ANSWER_SECONDS, IDLE_SECONDS = 3, 600, 30, 60
_SCHEDULER_LOST = "The Dask scheduler no longer answers."


@contextmanager
def connected(address: str) -> Iterator[Any]:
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
    """Without its scheduler, a client would wait for ever to say goodbye."""
    try:
        yield
    finally:
        with suppress(TimeoutError, OSError):
            client.close(timeout=CONNECT_SECONDS)


@contextmanager
def cluster_executor(address: str, data: TrialData, tasks: int) -> Iterator[Submit]:
    with connected(address) as client:
        shared, places = _share(client, replace(data, resources=data.resources.for_workers())), _places(client)
        with _watched(client) as follow:
            yield lambda recipe: follow(client.submit(_run, shared, _Sealed((recipe, places)), pure=False))


def spread_on(address: str, work: Callable[[Any, Any], Any], shared: Any, pieces: Iterable[Any]) -> Iterator[Any]:
    with connected(address) as client:
        common = _share(client, shared)
        with _watched(client) as follow:
            pending = [follow(client.submit(_work_on, common, _Sealed((work, piece)), pure=False)) for piece in pieces]
            yield from (own.result() for own in pending)


@contextmanager
def _watched(client: Any) -> Iterator[Callable[[Any], Future[Any]]]:
    """Gives a call that turns a task into a future which fails, rather than waits, when the cluster has gone."""
    running, ended = dict[Any, Future[Any]](), threading.Event()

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
    """Each worker's number among those on its machine, by its address."""
    addresses = sorted(client.nthreads())
    hosts = [address.rpartition(":")[0] for address in addresses]
    return {address: hosts[:at].count(hosts[at]) for at, address in enumerate(addresses)}


def _watch(client: Any, running: dict[Any, Future[Trained]], ended: threading.Event) -> None:
    """Fails what is still running once the scheduler has gone, or has had no worker for a while."""
    seen, problem = time.monotonic(), None
    while not (problem or ended.wait(1)):
        try:
            seen = time.monotonic() if client.sync(client.scheduler.ncores, callback_timeout=ANSWER_SECONDS) else seen
            problem = "Every worker of the cluster has gone." if time.monotonic() - seen > IDLE_SECONDS else None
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
    """The workers tokenise a file each, and count its words once the split is known."""
    rows, fields = offsets_of(np.array(file_rows)), len(data.texts.fields)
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
    """Dask would otherwise take a dataclass apart, looking for futures in it."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _share(client: Any, value: Any) -> Any:
    # As a task's result it can be made again if its workers die, which scattered data cannot.
    return client.submit(_unseal, _Sealed(value), pure=False)


def _unseal(sealed: _Sealed) -> Any:
    return sealed.value


def _run(data: TrialData, sealed: _Sealed) -> Trained:
    from distributed import get_worker

    work_alone()
    (recipe, places), devices = sealed.value, sorted(data.resources.devices)
    return run_task(data, recipe, devices[places.get(get_worker().address, os.getpid()) % len(devices)])


def _work_on(shared: Any, sealed: _Sealed) -> Any:
    work_alone()
    work, piece = sealed.value
    return work(shared, piece)


def _hand_over(remote: Any, local: Future[Trained]) -> None:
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
    """One scan, with words numbered by first sight as a local one has them, and each part's table into it."""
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
    return Scan(
        b"".join(word + b"\n" for word in index), kinds, ids, np.concatenate([scan.shapes for scan in scans]), offsets
    ), tables


def _add(counts: list[Counts], tables: list[Array], size: int) -> Counts:
    totals = np.zeros((3, size), np.int32)
    for part, table in zip(counts, tables, strict=True):
        totals[:, table] += np.stack([part.occurrences, part.rows, part.groups])
    return Counts(*totals)
