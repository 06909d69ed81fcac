"""Keeps a fix up to date while the user works. It runs in a process of its own, so that no key waits for a model."""

import os
import pickle
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any

from despur.core.commands.explain.heat_maps import explain_texts
from despur.core.commands.save import SaveRequest, save
from despur.core.compute.resources import Resources
from despur.core.errors import DespurError, DespurWarning, Message
from despur.core.explain.heat_map import HeatMap
from despur.core.progress import StageClock
from despur.core.repair.fix.dial import Dial
from despur.core.repair.fix.records import Cause, Fix
from despur.core.workspace.project import Caller, Project, change_stamp

from .command import cause_in, fix, has_work, with_cause
from .job import FixJob
from .labels import stamp
from .questions import Questions, questions_for
from .request import FixRequest
from .review import attempt, open_review

_REPORT_SECONDS = 1.0


@dataclass(frozen=True)
class Look:
    """What is quick to know, and so is sent before each refit."""

    complaint: HeatMap | None = None
    """The latest."""
    should: str = ""
    cause: Cause | None = None


@dataclass(frozen=True)
class Refit:
    """The outcome of one attempt."""

    stamp: tuple[int, int] | None
    """Of the log as it was when the work began."""
    fix: Fix | None = None
    dial: Dial | None = None


@dataclass(frozen=True)
class Stage:
    """What the worker is doing, with the time that it has left."""

    words: str


@dataclass(frozen=True)
class Said:
    message: Message
    severity: str


@dataclass(frozen=True)
class SavedIn:
    """A model's folder is written."""

    words: str


News = SavedIn | Look | Questions | Refit | Stage | Said


class LiveFix:
    """The app's end. `hear` is called on another thread. The worker ends when this process does."""

    def __init__(self, folder: Path, allowed: Resources, hear: Callable[[News], object]) -> None:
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
    """The worker's end. It tells the app each result as soon as it has it."""

    def __init__(self, folder: Path, allowed: Resources, tell: Callable[[News], None]) -> None:
        self._folder, self._allowed, self._tell = folder, allowed, tell
        self._opened: tuple[object, Project] | None = None
        self._cause: tuple[object, Cause | None] = None, None
        self._warned = set[str]()
        self._clock = StageClock()
        self._reported = "", 0.0
        warnings.showwarning = self._warn

    @property
    def project(self) -> Project:
        """Opened again after another audit or another model."""
        settings_stamp = change_stamp(self._folder)[0]
        if self._opened is None or self._opened[0] != settings_stamp:
            self._opened = settings_stamp, Project.open(self._folder, Caller(self._allowed, self._report))
        return self._opened[1]

    def refit(self, request: FixRequest) -> None:
        refit = Refit(None)
        with self._reporting():
            refit = Refit(stamp(self.project))
            if has_work(self.project):
                refit = self._attempted(FixJob.of(self.project, request.tolerance, None), refit.stamp)
            else:
                self._tell(Look())
                self._tell(Questions())
        self._tell(refit)

    def _attempted(self, job: FixJob, log_stamp: tuple[int, int] | None) -> Refit:
        """A review that is open can go on while the models are still being loaded."""
        if review := open_review(job):
            self._tell(Questions.of_review(review))
        self._tell(look := self._look(job))
        tried = attempt(job)
        self._tell(questions_for(job, tried))
        return Refit(log_stamp, with_cause(tried.fix, look.cause), tried.dial())

    def save(self, request: FixRequest, folder: Path) -> None:
        with self._reporting():
            record = fix(self.project, request)
            if record.path is None:
                save(self.project, SaveRequest(folder=folder, models=(record.model,)))
            self._tell(SavedIn(f"Saved in {folder}/{'.' if record.path else ', without proof.'}"))
        self._tell(Stage(""))

    def _look(self, job: FixJob) -> Look:
        project, brief = job.project, job.brief
        if project.workspace.corpus.task.width > 1:
            return Look()
        asked = brief.complaints or job.fair_rows, project.workspace.verdicts.current(), job.live
        if asked != self._cause[0]:
            self._cause = asked, cause_in(job)
        if not brief.complaints:
            return Look(cause=self._cause[1])
        *texts, should = brief.complaints[-1]
        return Look(explain_texts(project, [texts], model=job.live)[0], should, self._cause[1])

    def _report(self, stage: str, done: float | None) -> None:
        now = time.monotonic()
        left = self._clock.time_left(stage, done, now)
        if stage != self._reported[0] or now - self._reported[1] > _REPORT_SECONDS:
            self._reported = stage, now
            self._tell(Stage(f"{stage}{left}…"))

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
