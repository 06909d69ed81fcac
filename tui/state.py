"""What the screens share: the open project, its jobs, and threads to query it without holding up the keys."""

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


class WorkerThread:
    """A thread that runs functions in turn, and skips those that were cancelled while they waited.

    It is a daemon, so that quitting never waits for it.
    """

    def __init__(self) -> None:
        self._waiting: queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]]] = queue.SimpleQueue()
        threading.Thread(target=self._serve, daemon=True).start()

    async def run(self, work: Callable[[], Result]) -> Result:
        """Call a function on the thread, and return its result or raise its error."""
        future: Future[Result] = Future()
        self._waiting.put((future, work))
        return await asyncio.wrap_future(future)

    def _serve(self) -> None:
        """Run what is queued, for as long as the process lives."""
        while True:
            future, work = self._waiting.get()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work())
                except Exception as error:
                    future.set_exception(error)


class AppState:
    """The workspace as the app last saw it, and the user's choices for the next trial."""

    def __init__(self, folder: Path, caller: Caller) -> None:
        self.folder = folder
        self._caller = caller
        self.jobs = Jobs(folder)
        self.quick_thread = WorkerThread()
        """For what follows the cursor, which must not queue behind slow work."""
        self.slow_thread = WorkerThread()
        """For what may load a model or go over the whole corpus."""
        self.remedies = set(remedies_for_data())
        """The remedies of the next trial."""
        self.remedy_options: dict[str, float] = {}
        """The options that the user has set, of all the remedies together."""
        self.scoring: dict[str, str] = {}
        """The options of the next trial that say what it is scored on, by their fields in its request."""
        self.known_jobs = self.jobs.all()
        """The jobs as of the last poll, the newest first."""
        self.opened: Project | None = None
        """The project, or None while the folder holds no audit."""
        self._stamp: list[int | None] = []
        self.reopen_if_changed()

    @property
    def project(self) -> Project:
        """The project, for the screens that only open once there is one."""
        assert self.opened is not None
        return self.opened

    @property
    def verdicts(self) -> dict[str, Verdict]:
        """The current verdicts, by term."""
        return self.project.verdicts()

    @property
    def running(self) -> list[Job]:
        """The jobs that were running at the last poll."""
        return [job for job in self.known_jobs if job.state == "running"]

    @property
    def is_stale(self) -> bool:
        """Whether the input files have changed since the audit."""
        return bool(self.project.staleness())

    @property
    def resources(self) -> Resources:
        """The device and the models that the app was started with."""
        return self._caller.resources

    @property
    def allowed_python_models(self) -> tuple[str, ...]:
        """The Python models that the app may import, which a job must name to do the same."""
        return tuple(name for name in sorted(self.resources.named) if name.startswith("py:"))

    def reopen_if_changed(self) -> None:
        """Open the project again if another process has audited, trained or finished a trial."""
        stamp = change_stamp(self.folder)
        if stamp == self._stamp:
            return
        self._stamp = stamp
        self.opened = Project.open_if_audited(self.folder, self._caller) or self.opened

    def start(self, title: str, request: Request) -> Job:
        """Run a request as a job, on the app's device."""
        command, *arguments = request.arguments()
        job = self.jobs.start(title, [command, f"--device={self.resources.device}", *arguments])
        # A new list, since a screen notices a change by comparing with the list that it last saw.
        self.known_jobs = [job, *self.known_jobs]
        return job

    def start_trial(self) -> None:
        """Start a trial of the chosen remedies, as a job."""
        terms = self.project.require_spurious_terms()
        if any(job.command[0] == TrialRequest.COMMAND for job in self.running):
            raise InputError("A trial is already running. Wait for it, or cancel it.")
        if not self.remedies:
            raise InputError("No remedy is chosen. Choose at least one on the Filter screen.")
        self.start("Trial", self._trial_request(terms))

    def options_of(self, remedy: str) -> dict[str, float]:
        """Return the options that the user has set for one remedy."""
        names = [option.name for option in REMEDIES[remedy].options]
        return {name: value for name, value in self.remedy_options.items() if name in names}

    def set_options(self, remedy: str, options: dict[str, float]) -> None:
        """Replace the options that the user has set for one remedy."""
        replaced = self.options_of(remedy)
        others = {name: value for name, value in self.remedy_options.items() if name not in replaced}
        self.remedy_options = others | options

    def _trial_request(self, terms: tuple[str, ...]) -> TrialRequest:
        """Return the request for a trial of those of the chosen remedies that suit the spurious terms."""
        request = TrialRequest.of(**self.scoring)
        model = spec_for(self.project, request).name
        unsuited = not_suited(self.project, request, terms)
        chosen = [name for name in REMEDIES if name in self.remedies]
        remedies = [name for name in chosen if name not in unsuited] or chosen
        are_all_chosen = len(chosen) == len(remedies_for_data())
        strengths: dict[str, float] = {}
        for remedy in remedies:
            strengths |= self.options_of(remedy)
        return replace(
            request,
            model=model if model in self.resources.named else None,
            # With none named, the trial itself leaves out those that do not suit, and says why.
            remedies=() if are_all_chosen else tuple(remedies),
            strengths=strengths,
            choose_with_cnn=is_costly(self.project, request) and len(chosen) > 1,
        )
