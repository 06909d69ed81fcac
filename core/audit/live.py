"""Keeps a fix up to date while the user works. It runs in a process of its own, so that no key waits for a model."""

import os
import pickle
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any

from ..errors import DespurError, DespurWarning, Message
from ..execution.resources import Allowed
from ..explain.heat_map import HeatMap
from ..fix.dial import Dial as Dial
from ..fix.records import Blamed, Fix
from ..patch.taught import rows_of_records
from ..proof.evidence import PRODUCTION_ROWS
from ..services.brief import kept_brief
from ..workspace.files import write_json
from .fixing import FixRequest, attempt, fix, has_work
from .labelling import queue, stamp
from .opening import Caller, OpenAudit, change_stamp, open_audit
from .saving import save
from .tracing import cause_of
from .viewing import explain_texts

_ROWS_AHEAD = 40


@dataclass(frozen=True)
class Look:
    """What is quick to know, and so is sent before each refit."""

    complaint: HeatMap | None
    """The latest."""
    should: str
    cause: list[Blamed]
    upcoming: dict[tuple[str, ...], HeatMap]
    """Always toward the goal's label, so that the colours do not give the model's own answer away."""


@dataclass(frozen=True)
class Refit:
    stamp: tuple[int, int] | None
    """Of the log as it was when the work began."""
    fix: Fix | None = None
    dial: Dial | None = None
    curve: list[list[float]] = field(default_factory=list)
    """For each refit so far: the rows labelled, the goal's figure before and after, and the ends of its interval."""


@dataclass(frozen=True)
class Said:
    message: Message
    severity: str


News = Look | Refit | Said


class LiveFix:
    """The app's end. `hear` is called on another thread. The worker ends when this process does."""

    def __init__(self, folder: Path, allowed: Allowed, hear: Callable[[News], object]) -> None:
        command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, start_new_session=True
        )
        self._send((folder, allowed))
        threading.Thread(target=self._listen, args=(hear,), daemon=True).start()

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, request: FixRequest) -> None:
        """Have a fix saved, or only tried if the request names no folder. Of those that pile up, the last is tried."""
        self._send(request)

    def close(self) -> None:
        with suppress(OSError):
            self._process.stdin.close()  # type: ignore[union-attr]

    def _send(self, request: object) -> None:
        with suppress(OSError, ValueError):
            _write(self._process.stdin, request)

    def _listen(self, hear: Callable[[News], object]) -> None:
        for news in _read(self._process.stdout):
            hear(news)
        if self._process.wait():
            hear(Said("The background work stopped, most likely for lack of memory. Every label is saved.", "error"))


def serve() -> None:
    os.nice(10)
    out, requests = os.fdopen(os.dup(1), "wb"), SimpleQueue[Any]()
    os.dup2(2, 1)
    saving = threading.Lock()
    threading.Thread(target=_take_requests, args=(requests, saving), daemon=True).start()
    folder, allowed = requests.get()
    worker = Worker(folder, allowed, lambda news: _write(out, news))
    while True:
        waiting = [requests.get(), *(requests.get() for _ in range(requests.qsize()))]
        for request in waiting:
            if request.out:
                with saving:
                    worker.save(request, request.out)
        for request in [request for request in waiting if not request.out][-1:]:
            worker.refit(request)


def _take_requests(requests: SimpleQueue[Any], saving: threading.Lock) -> None:
    """Once the app is gone, only a folder that is being saved is worth finishing."""
    for request in _read(sys.stdin.buffer):
        requests.put(request)
    with saving:
        os._exit(0)


class Worker:
    def __init__(self, folder: Path, allowed: Allowed, tell: Callable[[News], None]) -> None:
        self._folder, self._allowed, self._tell = folder, allowed, tell
        self._opened: tuple[object, OpenAudit] | None = None
        self._heat: dict[tuple[str, ...], HeatMap] = {}
        self._cause: tuple[object, list[Blamed]] = None, []
        self._warned = set[str]()
        warnings.showwarning = self._warn

    @property
    def audit(self) -> OpenAudit:
        """Opened again after another audit or another model, which make the cached states useless."""
        if self._opened is None or self._opened[0] != change_stamp(self._folder)[0]:
            self._opened, self._heat = (
                (change_stamp(self._folder)[0], open_audit(self._folder, Caller(self._allowed))),
                {},
            )
        return self._opened[1]

    def refit(self, request: FixRequest) -> None:
        found = Refit(None)
        with self._reporting():
            found = Refit(stamp(audit := self.audit))
            self._tell(self._look(audit))
            if has_work(audit):
                tried = attempt(audit, request)
                cause = (
                    self._cause[1]
                    if tried.contest.taught.complaints
                    else cause_of(audit, tried.contest.taught.rows, tried.contest.taught.task)
                )
                found = Refit(
                    found.stamp,
                    replace(tried.fix, cause=cause),
                    tried.dial(),
                    _curve(audit, tried.fix),
                )
        self._tell(found)

    def save(self, request: FixRequest, folder: Path) -> None:
        with self._reporting():
            record = fix(self.audit, request)
            if record.path is None:
                save(self.audit, folder, record.model)
            self._tell(Said(f"Saved in {folder}/{'.' if record.path else ', without proof.'}", "information"))

    def _look(self, audit: OpenAudit) -> Look:
        brief, corpus = kept_brief(audit.workspace), audit.workspace.corpus
        if corpus.task.width > 1:
            return Look(None, "", [], {})
        if (known := (brief.complaints, audit.workspace.verdicts.current(), audit.models.default)) != self._cause[0]:
            self._cause = known, cause_of(audit, *rows_of_records(corpus, brief.complaints))
        upcoming = [record[:-1] for record in queue(audit, _ROWS_AHEAD).upcoming]
        new = [texts for texts in upcoming if texts not in self._heat]
        self._heat |= dict(zip(new, explain_texts(audit, new, brief.goal(audit.workspace).label), strict=True))
        last = brief.complaints[-1:]
        heat = explain_texts(audit, [record[:-1] for record in last])
        return Look(
            next(iter(heat), None), last[0][-1] if last else "", self._cause[1], {it: self._heat[it] for it in upcoming}
        )

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except DespurError as error:
            self._tell(Said(error.args, "error"))
        except Exception as error:
            self._tell(Said(f"{type(error).__name__}: {error}", "error"))

    def _warn(self, message: Warning | str, *_: Any, **__: Any) -> None:
        if isinstance(message, DespurWarning) and str(message) not in self._warned:
            self._warned.add(str(message))
            self._tell(Said(message.args, "warning"))


def _curve(audit: OpenAudit, found: Fix) -> list[list[float]]:
    """It is kept, so that it is still there when the app is opened again. An undo takes its later points away."""
    if found.measured_on != PRODUCTION_ROWS or found.goal.figure not in found.intervals:
        return []
    cache, name = audit.workspace.cache, f"{found.original}-curve-{found.goal.figure}.json"
    point = [
        found.rows,
        found.before[found.goal.figure],
        found.after[found.goal.figure],
        *found.intervals[found.goal.figure],
    ]
    curve = [*(earlier for earlier in cache.stored_json(name) or () if earlier[0] < found.rows), point]
    cache.keep(name, {"value": curve}, write_json)
    return curve


def _write(pipe: IO[bytes] | None, value: object) -> None:
    assert pipe is not None
    pickle.dump(value, pipe)
    pipe.flush()


def _read(pipe: IO[bytes] | None) -> Iterator[Any]:
    """Both ends are this program, and the pipe is theirs alone."""
    assert pipe is not None
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            yield pickle.load(pipe)
