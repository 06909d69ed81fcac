"""What the screens share: the open audit, its jobs, and threads to ask it things without holding up the keys."""

import asyncio
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from despur.core.commands.request import Request
from despur.core.commands.trial.command import is_costly, spec_for
from despur.core.commands.trial.request import TrialRequest
from despur.core.commands.trial.treatments import not_suited
from despur.core.compute.resources import Resources
from despur.core.errors import InputError
from despur.core.repair.remedies.registry import REMEDIES, remedies_for_data
from despur.core.workspace.jobs import Job, Jobs
from despur.core.workspace.log.ledger import Verdict
from despur.core.workspace.project import Caller, Project, change_stamp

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
    def __init__(self, folder: Path, caller: "Caller") -> None:
        self.folder, self._caller, self.jobs = folder, caller, Jobs(folder)
        self.quick, self.slow = Lane(), Lane()
        self.remedies = set(remedies_for_data())
        self.remedy_options: dict[str, float] = {}
        self.scoring: dict[str, str] = {}
        """The options of the next trial that say what it is scored on, by their fields in its request."""
        self.known_jobs = self.jobs.all()
        self.opened: Project | None = None
        self._stamp: list[int | None] = []
        self.reopen_if_changed()

    @property
    def project(self) -> "Project":
        assert self.opened is not None
        return self.opened

    @property
    def verdicts(self) -> "dict[str, Verdict]":
        return self.project.verdicts()

    @property
    def running(self) -> "list[Job]":
        return [job for job in self.known_jobs if job.state == "running"]

    @property
    def is_stale(self) -> bool:
        return bool(self.project.staleness())

    @property
    def resources(self) -> "Resources":
        return self._caller.resources

    @property
    def permissions(self) -> tuple[str, ...]:
        """The Python models that the app may import, which a job must name to do the same."""
        return tuple(name for name in sorted(self.resources.named) if name.startswith("py:"))

    def reopen_if_changed(self) -> bool:
        """Another process may have audited, trained or finished a trial."""
        stamp = change_stamp(self.folder)
        if stamp == self._stamp:
            return False
        self._stamp = stamp
        opened = Project.open_if_audited(self.folder, self._caller)
        self.opened = opened or self.opened
        return opened is not None

    def start(self, title: str, request: Request) -> Job:
        """Run a request as a job, on the app's device."""
        command, *arguments = request.arguments()
        job = self.jobs.start(title, [command, f"--device={self.resources.device}", *arguments])
        self.known_jobs = [job, *self.known_jobs]
        return job

    def start_trial(self) -> None:
        """Start a trial of those of the chosen remedies that suit the spurious terms."""
        terms = self.project.require_spurious_terms()
        if any(job.command[0] == TrialRequest.COMMAND for job in self.running):
            raise InputError("A trial is already running. Wait for it, or cancel it.")
        if not self.remedies:
            raise InputError("No remedy is chosen. Choose at least one on the Filter screen.")
        request = TrialRequest.of(**self.scoring)
        model = spec_for(self.project, request).name
        unsuited = not_suited(self.project, request, terms)
        chosen = [name for name in REMEDIES if name in self.remedies]
        remedies = [name for name in chosen if name not in unsuited] or chosen
        request = replace(
            request,
            model=model if model in self.resources.named else None,
            # With none named, the trial itself leaves out those that do not suit, and says why.
            remedies=() if len(chosen) == len(remedies_for_data()) else tuple(remedies),
            strengths={name: value for remedy in remedies for name, value in self.options_of(remedy).items()},
            choose_with_cnn=is_costly(self.project, request) and len(chosen) > 1,
        )
        self.start("Trial", request)

    def options_of(self, remedy: str) -> dict[str, float]:
        names = [option.name for option in REMEDIES[remedy].options]
        return {name: value for name, value in self.remedy_options.items() if name in names}
