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
from dataclasses import dataclass, replace
from functools import partial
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
from .loading_advice import loading_advice
from .questions import Questions, questions_for
from .request import FixRequest
from .review import attempt
from .standing_reviews import open_review

# Within one stage, the time left is sent no more often than this.
_REPORT_SECONDS = 1.0


@dataclass(frozen=True)
class FirstLook:
    """A first look at the errors. It is quick to make, and so is sent before each rerun."""

    complaint: HeatMap | None = None
    """The heat map of the latest complaint."""
    should: str = ""
    """That complaint's right label."""
    cause: Cause | None = None


@dataclass(frozen=True)
class Rerun:
    """The outcome of one attempt."""

    stamp: tuple[int, int] | None
    """The mark of the workspace's log as it was when the work began."""
    fix: Fix | None = None
    dial: Dial | None = None


@dataclass(frozen=True)
class Stage:
    """What the worker is doing, with the time that it has left."""

    words: str


@dataclass(frozen=True)
class Notice:
    """A warning or an error to show to the user."""

    message: Message
    severity: str


@dataclass(frozen=True)
class SavedIn:
    """The news that a model's folder is written."""

    words: str


News = SavedIn | FirstLook | Questions | Rerun | Stage | Notice
"""All that the worker sends to the app."""


class LiveFix:
    """The app's handle on a worker, which it starts. The worker ends when this process does.

    `hear` is called with each piece of news, on another thread.
    """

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
        """Whether the worker's process is still running."""
        return self._process.poll() is None

    def ask(self, request: FixRequest) -> None:
        """Have a fix saved, or only tried if the request names no folder. Of those that pile up, the last is tried."""
        self._send(request)

    def close(self) -> None:
        """Tell the worker to end, once it has finished any folder that it is saving."""
        with suppress(OSError):
            self._process.stdin.close()  # type: ignore[union-attr]

    def _send(self, request: object) -> None:
        with suppress(OSError, ValueError):
            _write(self._process.stdin, request)

    def _listen(self, hear: Callable[[News], object]) -> None:
        for news in _read(self._process.stdout):
            hear(news)
        if self._process.wait():
            hear(Notice("The background work stopped, most likely for lack of memory. Every label is saved.", "error"))


def serve() -> None:
    """Run the worker's process: read requests from standard input, and write the news to standard output."""
    os.nice(10)
    # Whatever a library prints goes to standard error, so that it cannot corrupt the news.
    news_pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    requests: SimpleQueue[Any] = SimpleQueue()
    saving = threading.Lock()
    threading.Thread(target=_take_requests, args=(requests, saving), daemon=True).start()
    folder, allowed = requests.get()
    worker = Worker(folder, allowed, partial(_write, news_pipe))
    while True:
        waiting = [requests.get()]
        waiting += [requests.get() for _ in range(requests.qsize())]
        for request in waiting:
            if request.out:
                with saving:
                    worker.save(request, request.out)
        reruns = [request for request in waiting if not request.out]
        if reruns:
            worker.rerun(reruns[-1])


def _take_requests(requests: SimpleQueue[Any], saving: threading.Lock) -> None:
    """Queue the app's requests. Once the app is gone, exit as soon as no folder is being saved."""
    for request in _read(sys.stdin.buffer):
        requests.put(request)
    with saving:
        os._exit(0)


class Worker:
    """Does the work in the worker's process. It tells the app each result as soon as it has it."""

    def __init__(self, folder: Path, allowed: Resources, tell: Callable[[News], None]) -> None:
        self._folder = folder
        self._allowed = allowed
        self._tell = tell
        self._project: Project | None = None
        self._settings_stamp: int | None = None
        # The last cause that was found, and the rows, verdicts and model that it was found for.
        self._cause: Cause | None = None
        self._cause_inputs: object = None
        self._warned: set[str] = set()
        self._clock = StageClock()
        self._last_stage = ""
        self._last_report_time = 0.0
        warnings.showwarning = self._warn

    @property
    def project(self) -> Project:
        """The open project. It is opened again after another audit or another model."""
        settings_stamp = change_stamp(self._folder)[0]
        if self._project is None or self._settings_stamp != settings_stamp:
            self._project = Project.open(self._folder, Caller(self._allowed, self._report))
            self._settings_stamp = settings_stamp
        return self._project

    def rerun(self, request: FixRequest) -> None:
        """Attempt a fix without saving it. A `Rerun` is sent at the end, even if there was no work or it failed."""
        rerun = Rerun(None)
        with self._telling_errors():
            rerun = Rerun(stamp(self.project))
            if has_work(self.project):
                # The app sets a threshold on the finished attempt, by its dial.
                job = FixJob.of(self.project, replace(request, threshold=None))
                rerun = self._attempt(job, rerun.stamp)
            else:
                self._tell(FirstLook())
                self._tell(Questions())
        self._tell(rerun)

    def save(self, request: FixRequest, folder: Path) -> None:
        """Run a fix, and save its leading candidate whether or not it is proven."""
        with self._telling_errors():
            record = fix(self.project, request)
            if record.path is None:
                save(self.project, SaveRequest(folder=folder, models=(record.model,)))
            caveat = "" if record.path else ", without proof"
            self._tell(SavedIn(f"Saved in {folder}/{caveat}. {loading_advice(folder, record)}"))
        self._tell(Stage(""))

    def _attempt(self, job: FixJob, log_stamp: tuple[int, int] | None) -> Rerun:
        """Attempt a fix, and send what is quick first: an open review can go on while the models are being loaded."""
        if review := open_review(job):
            self._tell(Questions.of_review(review))
        look = self._look(job)
        self._tell(look)
        tried = attempt(job)
        self._tell(questions_for(job, tried))
        return Rerun(log_stamp, with_cause(tried, look.cause), tried.dial())

    def _look(self, job: FixJob) -> FirstLook:
        """Find the cause and explain the latest complaint. Pairs of answers get neither."""
        project = job.project
        complaints = job.brief.complaints
        if project.workspace.corpus.task.width > 1:
            return FirstLook()
        cause_inputs = (complaints or job.fair_rows, project.verdicts(), job.live)
        if cause_inputs != self._cause_inputs:
            self._cause = cause_in(job)
            self._cause_inputs = cause_inputs
        if not complaints:
            return FirstLook(cause=self._cause)
        *texts, right_label = complaints[-1]
        [heat_map] = explain_texts(project, [texts], model=job.live)
        return FirstLook(heat_map, right_label, self._cause)

    def _report(self, stage: str, done: float | None) -> None:
        """Send the progress, if the stage is new or the last report is old."""
        now = time.monotonic()
        time_left = self._clock.time_left(stage, done, now)
        if stage != self._last_stage or now - self._last_report_time > _REPORT_SECONDS:
            self._last_stage = stage
            self._last_report_time = now
            self._tell(Stage(f"{stage}{time_left}…"))

    @contextmanager
    def _telling_errors(self) -> Iterator[None]:
        """Send any error of the block to the app, so that the worker lives on."""
        try:
            yield
        except DespurError as error:
            self._tell(Notice(error.args, "error"))
        except Exception as error:
            self._tell(Notice(f"{type(error).__name__}: {error}", "error"))

    def _warn(self, message: Warning | str, *_: Any, **__: Any) -> None:
        """Send each of despur's own warnings once. This takes the place of `warnings.showwarning`."""
        if isinstance(message, DespurWarning) and str(message) not in self._warned:
            self._warned.add(str(message))
            self._tell(Notice(message.args, "warning"))


def _write(pipe: IO[bytes] | None, value: object) -> None:
    assert pipe is not None
    pickle.dump(value, pipe)
    pipe.flush()


def _read(pipe: IO[bytes] | None) -> Iterator[Any]:
    """Yield the values of a pipe until it closes. Unpickling is safe, since both ends are this program."""
    assert pipe is not None
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            yield pickle.load(pipe)
