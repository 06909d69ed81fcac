"""What the screens share: the open audit, its jobs, and threads to ask it things without holding up the keys."""

import asyncio
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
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


class AppState:
    def __init__(self, folder: Path, caller: "core.opening.Caller") -> None:
        self.folder, self._caller, self.jobs = folder, caller, core.background.Jobs(folder)
        self.quick, self.slow = Lane(), Lane()
        self.remedies = set(core.catalogue.remedies_for_data())
        self.remedy_options: dict[str, float] = {}
        self.scoring: dict[str, str] = {}
        """The options of the next trial that say what it is scored on, by their flags."""
        self.known_jobs = self.jobs.all()
        self.opened: core.opening.OpenAudit | None = None
        self._stamp: list[int | None] = []
        self.reopen_if_changed()

    @property
    def audit(self) -> "core.opening.OpenAudit":
        assert self.opened is not None
        return self.opened

    @property
    def verdicts(self) -> "dict[str, core.judging.Verdict]":
        return core.judging.verdicts(self.audit)

    @property
    def running(self) -> "list[core.background.Job]":
        return [job for job in self.known_jobs if job.state == "running"]

    @property
    def is_stale(self) -> bool:
        return bool(core.opening.stale(self.audit))

    @property
    def allowed(self) -> "core.opening.Allowed":
        return self._caller.allowed

    @property
    def permissions(self) -> list[str]:
        """For a job, which may import the Python models that the app may."""
        return [f"--model={name}" for name in sorted(self.allowed.named) if name.startswith("py:")]

    def reopen_if_changed(self) -> bool:
        """Another process may have audited, trained or finished a trial."""
        stamp = core.opening.change_stamp(self.folder)
        if stamp == self._stamp:
            return False
        self._stamp = stamp
        opened = core.opening.open_if_audited(self.folder, self._caller)
        self.opened = opened or self.opened
        return opened is not None

    def start(self, title: str, command: str, *arguments: str) -> "core.background.Job":
        job = self.jobs.start(title, [command, f"--device={self._caller.allowed.device}", *arguments])
        self.known_jobs = [job, *self.known_jobs]
        return job

    def start_trial(self) -> None:
        core.judging.require_filter(self.audit)
        if any(job.command[0] == "trial" for job in self.running):
            raise core.InputError("A trial is already running. Wait for it, or cancel it.")
        if not self.remedies:
            raise core.InputError("No remedy is chosen. Choose at least one on the Filter screen.")
        request = core.trials.TrialRequest()
        name = core.trials.spec_for(self.audit, request).name
        model = [f"--model={name}"] if name in self._caller.allowed.named else []
        adding = replace(request, add=Path(self.scoring["add"]) if "add" in self.scoring else None)
        unsuited = core.treating.not_suited(self.audit, adding, core.judging.require_filter(self.audit))
        chosen = [name for name in core.catalogue.REMEDIES if name in self.remedies]
        remedies = [
            flag for name in [own for own in chosen if own not in unsuited] or chosen for flag in self.flags_of(name)
        ]
        if len(chosen) == len(core.catalogue.remedies_for_data()):
            remedies = [flag for flag in remedies if not flag.startswith("--remedy=")]
        costly = ["--choose-with-cnn"] if core.trials.is_costly(self.audit, request) and len(self.remedies) > 1 else []
        self.start(
            "Trial", "trial", *model, *remedies, *costly, *(f"--{flag}={value}" for flag, value in self.scoring.items())
        )

    def options_of(self, remedy: str) -> dict[str, float]:
        names = [option.name for option in core.catalogue.REMEDIES[remedy].options]
        return {name: value for name, value in self.remedy_options.items() if name in names}

    def flags_of(self, remedy: str) -> list[str]:
        return [
            f"--remedy={remedy}",
            *(f"--{name.replace('_', '-')}={value}" for name, value in self.options_of(remedy).items()),
        ]
