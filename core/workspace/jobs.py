"""Detached despur processes. Each holds a lock for as long as it lives, which tells a running job from a dead one."""

import fcntl
import os
import re
import secrets
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from despur.core.display import listed
from despur.core.errors import InputError, Message, Unusable, Wording, message_from_json, message_to_json, worded
from despur.core.progress import StageClock

from .storage.disk import read_json, take_lock, write_json
from .workspace import make_folder

JOB_VARIABLE = "DESPUR_JOB"
"""The environment variable that tells a job's process where its folder is."""

RUNNING = "running"
DONE = "done"
FAILED = "failed"
CANCELLED = "cancelled"

# The files in a job's folder.
_FACTS_FILE = "job.json"
_PROGRESS_FILE = "progress.json"
_EXIT_FILE = "exit.json"
_LOG_FILE = "log"
_LOCK_FILE = "alive"
_CANCEL_FILE = "cancelled"

# Within one stage, a job writes its progress no more often than this.
_REPORT_SECONDS = 0.25


@dataclass(frozen=True)
class Job:
    """A background process, as its folder showed it at one moment."""

    id: str
    title: str
    command: list[str]
    started: float
    state: str
    stage: str
    done: float | None
    """The share of the stage that is done, where that is known."""
    log_path: str
    left: str = ""
    """The time that the stage has left, in words."""
    last_word: Message = ()
    """The job's error, or what it wrote, for each front end to word in its own terms."""

    @property
    def progress(self) -> str:
        """The stage and how far it has come, in words. It is empty once the job has ended."""
        if self.state != RUNNING:
            return ""
        return self.stage if self.done is None else f"{self.stage}: {self.done:.0%}{self.left}"

    def outcome(self, wording: Wording) -> str:
        """Return the job's state, with what went wrong or what was written."""
        last_word = worded(self.last_word, wording)
        if self.state == FAILED and not last_word:
            last_word = "It died, and may have been killed."
        return f"{self.state}. {last_word}".rstrip()

    def to_json(self) -> dict[str, Any]:
        """Return the job as plain values, without its last word, which is in its log."""
        return {name: value for name, value in asdict(self).items() if name != "last_word"}

    def log(self, most: int = 20_000) -> str:
        """Return the last `most` bytes of what the job has printed, or '' if its log cannot be read."""
        with suppress(OSError), Path(self.log_path).open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(0, size - most))
            return file.read().decode(errors="replace")
        return ""


class Jobs:
    """The jobs of one workspace, each of which has a folder under `jobs/`."""

    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self._folder = workspace / "jobs"

    def start(self, title: str, arguments: Sequence[str]) -> Job:
        """Run `despur ARGUMENTS` on this workspace, in a session of its own, so that a hang-up does not reach it."""
        make_folder(self._workspace)
        folder = self._folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
        folder.mkdir(parents=True)
        environment = {
            **os.environ,
            JOB_VARIABLE: str(folder.resolve()),
            "DESPUR_WORKSPACE": str(self._workspace.resolve()),
            "COLUMNS": "100",
        }
        with (folder / _LOCK_FILE).open("w") as lock, (folder / _LOG_FILE).open("w") as log:
            # The process inherits the lock, and so holds it from its first moment to its last.
            take_lock(lock)
            process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", "despur", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment,
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )
        facts = {
            "title": title,
            "command": list(arguments),
            "started": time.time(),
            "pid": process.pid,
            "host": socket.gethostname(),
        }
        write_json(folder / _FACTS_FILE, facts)
        # A child that nobody waits for would stay as a zombie.
        threading.Thread(target=process.wait, daemon=True).start()
        return self.get(folder.name)

    def all(self) -> list[Job]:
        """Return every job whose folder can be read, the newest first."""
        folders = [folder for folder in self._folder.glob("*") if re.fullmatch(r"[\w-]+", folder.name)]
        jobs = [job for job in map(_read_job, folders) if job]
        return sorted(jobs, key=lambda job: -job.started)

    def get(self, wanted: str) -> Job:
        """Return the newest job whose id ends in `wanted`, or the newest of all for "last"."""
        jobs = self.all()
        for job in jobs:
            if wanted == "last" or (wanted and job.id.endswith(wanted)):
                return job
        choices = f"Choose from: {listed(job.id for job in jobs)}." if jobs else "None has been started."
        raise InputError(f"There is no job '{wanted}'. {choices}")

    def cancel(self, wanted: str) -> Job:
        """Stop a running job with every process that it started, and return it in its new state."""
        job = self.get(wanted)
        if job.state != RUNNING:
            raise InputError(f"The job {job.id} is not running: it is {job.state}.")
        folder = self._folder / job.id
        # A job on another machine finds this file when it next reports its progress.
        (folder / _CANCEL_FILE).touch()
        facts = read_json(folder / _FACTS_FILE)
        if facts["host"] == socket.gethostname():
            with suppress(ProcessLookupError):
                os.killpg(int(facts["pid"]), signal.SIGKILL)
        return self.get(job.id)


class JobReporter:
    """The job's own side: it writes the progress and the exit status that other processes read."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._stage = ""
        self._next_report = 0.0
        self._clock = StageClock()

    @classmethod
    def of_this_process(cls) -> Self | None:
        """Return the reporter for this process, or None if it was not started as a job."""
        folder = os.environ.get(JOB_VARIABLE)
        return cls(Path(folder)) if folder else None

    def __call__(self, stage: str, done: float | None) -> None:
        """Record the progress if it is time to, or raise `KeyboardInterrupt` if the job has been cancelled."""
        if stage == self._stage and time.monotonic() <= self._next_report:
            return
        self._stage = stage
        self._next_report = time.monotonic() + _REPORT_SECONDS
        if (self._folder / _CANCEL_FILE).exists():
            raise KeyboardInterrupt
        time_left = self._clock.time_left(stage, done, time.monotonic())
        self._write(_PROGRESS_FILE, {"stage": stage, "done": done, "left": time_left})

    def finish(self, status: int, last_word: Message) -> None:
        """Record the exit status, with the error or what was written."""
        self._write(_EXIT_FILE, {"status": status, "last_word": message_to_json(last_word)})

    def _write(self, name: str, value: dict[str, Any]) -> None:
        with suppress(OSError):
            write_json(self._folder / name, value)


def _read_job(folder: Path) -> Job | None:
    """Return the job in a folder, or None if its files are missing or damaged."""
    try:
        facts = read_json(folder / _FACTS_FILE)
        progress = _read_or_empty(folder / _PROGRESS_FILE)
        return Job(
            id=folder.name,
            title=str(facts["title"]),
            command=list(facts["command"]),
            started=float(facts["started"]),
            state=_state_of(folder),
            stage=str(progress.get("stage", "Starting")),
            done=progress.get("done"),
            log_path=str(folder / _LOG_FILE),
            left=str(progress.get("left", "")),
            last_word=message_from_json(_read_or_empty(folder / _EXIT_FILE).get("last_word", [])),
        )
    except (Unusable, OSError, KeyError, ValueError, TypeError):
        return None


def _state_of(folder: Path) -> str:
    """Return a job's state. One that neither lives nor left an exit status has failed."""
    # Asked before the exit status, or a job that ended in between would seem to have died.
    is_alive = _is_alive(folder)
    status = _read_or_empty(folder / _EXIT_FILE).get("status")
    if status == 0:
        return DONE
    if (folder / _CANCEL_FILE).exists():
        return CANCELLED
    return RUNNING if is_alive and status is None else FAILED


def _is_alive(folder: Path) -> bool:
    """Return whether some process still holds the job's lock."""
    with (folder / _LOCK_FILE).open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _read_or_empty(path: Path) -> dict[str, Any]:
    with suppress(Unusable, ValueError, TypeError):
        return dict(read_json(path))
    return {}
