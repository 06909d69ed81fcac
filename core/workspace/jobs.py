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
from typing import Any

from despur.core.display import listed
from despur.core.errors import InputError, Message, Unusable, Wording, message_from_json, message_to_json, worded
from despur.core.progress import StageClock

from .storage.disk import read_json, take_lock, write_json
from .workspace import make_folder

JOB_VARIABLE = "DESPUR_JOB"
RUNNING, DONE, FAILED, CANCELLED = "running", "done", "failed", "cancelled"
_REPORT_SECONDS = 0.25


@dataclass(frozen=True)
class Job:
    id: str
    title: str
    command: list[str]
    started: float
    state: str
    stage: str
    done: float | None
    log_path: str
    left: str = ""
    """The time that the stage has left, in words."""
    last_word: Message = ()
    """Its error, or what it wrote, for each front end to word in its own terms."""

    @property
    def progress(self) -> str:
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
        """Return the job as plain values. Its last word is in its log."""
        return {name: value for name, value in asdict(self).items() if name != "last_word"}

    def log(self, most: int = 20_000) -> str:
        with suppress(OSError), Path(self.log_path).open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - most))
            return file.read().decode(errors="replace")
        return ""


class Jobs:
    def __init__(self, workspace: Path) -> None:
        self._workspace, self._folder = workspace, workspace / "jobs"

    def start(self, title: str, arguments: Sequence[str]) -> Job:
        """Runs `despur ARGUMENTS` on this workspace, in a session of its own, so that a hang-up does not reach it."""
        make_folder(self._workspace)
        folder = self._folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
        folder.mkdir(parents=True)
        environment = {
            **os.environ,
            JOB_VARIABLE: str(folder.resolve()),
            "DESPUR_WORKSPACE": str(self._workspace.resolve()),
            "COLUMNS": "100",
        }
        with (folder / "alive").open("w") as alive, (folder / "log").open("w") as log:
            take_lock(alive)
            process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", "despur", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment,
                pass_fds=[alive.fileno()],
                start_new_session=True,
            )
        facts = {
            "title": title,
            "command": list(arguments),
            "started": time.time(),
            "pid": process.pid,
            "host": socket.gethostname(),
        }
        write_json(folder / "job.json", facts)
        threading.Thread(target=process.wait, daemon=True).start()
        return self.get(folder.name)

    def all(self) -> list[Job]:
        """Newest first."""
        jobs = [
            job for folder in self._folder.glob("*") if re.fullmatch(r"[\w-]+", folder.name) and (job := _read(folder))
        ]
        return sorted(jobs, key=lambda job: -job.started)

    def get(self, wanted: str) -> Job:
        """By its id or the end of it, or `last`."""
        jobs = self.all()
        if matches := [job for job in jobs if wanted == "last" or (wanted and job.id.endswith(wanted))]:
            return matches[0]
        raise InputError(
            f"There is no job '{wanted}'. "
            + (f"Choose from: {listed(job.id for job in jobs)}." if jobs else "None has been started.")
        )

    def cancel(self, wanted: str) -> Job:
        job = self.get(wanted)
        if job.state != RUNNING:
            raise InputError(f"The job {job.id} is not running: it is {job.state}.")
        folder = self._folder / job.id
        # A job on another machine finds this file when it next reports its progress.
        (folder / CANCELLED).touch()
        facts = read_json(folder / "job.json")
        if facts["host"] == socket.gethostname():
            with suppress(ProcessLookupError):
                os.killpg(int(facts["pid"]), signal.SIGKILL)
        return self.get(job.id)


class JobReporter:
    """The job's own side: it writes what the others read."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._stage, self._next = folder, "", 0.0
        self._clock = StageClock()

    @classmethod
    def of_this_process(cls) -> "JobReporter | None":
        return cls(Path(folder)) if (folder := os.environ.get(JOB_VARIABLE)) else None

    def __call__(self, stage: str, done: float | None) -> None:
        if stage != self._stage or time.monotonic() > self._next:
            self._stage, self._next = stage, time.monotonic() + _REPORT_SECONDS
            if (self._folder / CANCELLED).exists():
                raise KeyboardInterrupt
            left = self._clock.time_left(stage, done, time.monotonic())
            self._write("progress.json", {"stage": stage, "done": done, "left": left})

    def finish(self, status: int, last_word: Message) -> None:
        """Record the exit status, with the error or what was written."""
        self._write("exit.json", {"status": status, "last_word": message_to_json(last_word)})

    def _write(self, name: str, value: dict[str, Any]) -> None:
        with suppress(OSError):
            write_json(self._folder / name, value)


def _read(folder: Path) -> Job | None:
    try:
        facts, progress = read_json(folder / "job.json"), _optional(folder / "progress.json")
        stage, done = str(progress.get("stage", "Starting")), progress.get("done")
        return Job(
            folder.name,
            str(facts["title"]),
            list(facts["command"]),
            float(facts["started"]),
            _state(folder),
            stage,
            done,
            str(folder / "log"),
            str(progress.get("left", "")),
            message_from_json(_optional(folder / "exit.json").get("last_word", [])),
        )
    except (Unusable, OSError, KeyError, ValueError, TypeError):
        return None


def _state(folder: Path) -> str:
    # Asked before the exit status, or a job that ended in between would seem to have died.
    alive = _is_alive(folder)
    status = _optional(folder / "exit.json").get("status")
    if status == 0:
        return DONE
    if (folder / CANCELLED).exists():
        return CANCELLED
    return RUNNING if alive and status is None else FAILED


def _is_alive(folder: Path) -> bool:
    with (folder / "alive").open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _optional(path: Path) -> dict[str, Any]:
    with suppress(Unusable, ValueError, TypeError):
        return dict(read_json(path))
    return {}
