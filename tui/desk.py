"""What the screens share: the open audit, its jobs, and threads to ask it things without holding up the keys."""

import asyncio
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, TypeVar

from despur import core

Result = TypeVar("Result")


class Lane:
    """One thread that skips what has been cancelled. It is a daemon, so that quitting never waits for it."""

    def __init__(self) -> None:
        self._waiting: queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]]] = queue.SimpleQueue()
        threading.Thread(target=self._serve, daemon=True).start()

    async def run(self, work: Callable[[], Result]) -> Result:
        future: Future[Result] = Future()
        self._waiting.put((future, work))
        return await asyncio.wrap_future(future)

    def _serve(self) -> None:
        while True:
            future, work = self._waiting.get()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work())
                except Exception as error:
                    future.set_exception(error)


class Desk:
    def __init__(self, folder: Path, resources: "core.Resources") -> None:
        self.folder, self.resources, self.jobs = folder, resources, core.Jobs(folder)
        self.quick, self.slow = Lane(), Lane()
        self.remedies = set(core.REMEDIES)
        self.scoring: dict[str, str] = {}
        """The options of the next trial that say what it is scored on, by their flags."""
        self.known_jobs = self.jobs.all()
        self.opened: core.Audit | None = None
        self._stamp: list[int | None] = []
        self.reopen_if_changed()

    @property
    def audit(self) -> "core.Audit":
        assert self.opened is not None
        return self.opened

    @property
    def verdicts(self) -> "dict[str, core.Verdict]":
        return self.audit.filter.log.current()

    @property
    def running(self) -> "list[core.Job]":
        return [job for job in self.known_jobs if job.state == "running"]

    def reopen_if_changed(self) -> bool:
        """Another process may have audited, trained or finished a trial."""
        stamp = [
            path.stat().st_mtime_ns if path.exists() else None
            for path in (self.folder / "despur.json", self.folder / "trials")
        ]
        if stamp == self._stamp:
            return False
        self._stamp = stamp
        try:
            self.opened = core.Audit.open(self.folder, self.resources)
        except core.NoAudit:
            return False
        return True

    def start(self, title: str, command: str, *arguments: str) -> "core.Job":
        job = self.jobs.start(title, [command, f"--device={self.resources.device}", *arguments])
        self.known_jobs = [job, *self.known_jobs]
        return job

    def start_trial(self) -> None:
        self.audit.filter.terms()
        if any(job.command[0] == "trial" for job in self.running):
            raise core.InputError("A trial is already running. Wait for it, or cancel it.")
        if not self.remedies:
            raise core.InputError("No remedy is chosen. Choose at least one on the Filter screen.")
        spec = self.audit.trials.spec_for(core.TrialRequest())
        model = [f"--model={spec.name}"] if spec.name in self.resources.named else []
        remedies = [f"--remedy={name}" for name in core.REMEDIES if name in self.remedies]
        costly = ["--choose-with-cnn"] if spec.family == "hf" and len(remedies) > 1 else []
        self.start(
            "Trial", "trial", *model, *remedies, *costly, *(f"--{flag}={value}" for flag, value in self.scoring.items())
        )
