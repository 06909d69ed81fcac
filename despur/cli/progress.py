"""Progress and warnings, on stderr."""

import os
import sys
import time
from contextlib import suppress
from typing import Any

from despur import core

from .wording import said

_BAR = 24
_QUIET_SECONDS_IN_A_LOG, _LOG_SECONDS = 5.0, 30.0


class Reporter:
    """On a terminal, one line that is redrawn. In a log, a line for each stage of long work."""

    def __init__(self) -> None:
        self._on_terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._job = core.background.JobReporter.of_this_process() if "DESPUR_JOB" in os.environ else None
        self._started, self._last, self._stage, self._drawn = time.monotonic(), 0.0, "", False
        self._warned: set[str] = set()

    def __enter__(self) -> None:
        self._started = time.monotonic()

    def __exit__(self, *error: object) -> None:
        self.clear()

    def __call__(self, stage: str, done: float | None) -> None:
        if self._job:
            self._job(stage, done)
        now, is_new = time.monotonic(), stage != self._stage
        if self._on_terminal and (is_new or now - self._last > 0.1):
            filled = round(_BAR * (done or 0))
            bar = "" if done is None else f" {'━' * filled}{'╌' * (_BAR - filled)} {done:.0%}"
            # Wrapping is off while the line is drawn, so that it can be erased whatever its length.
            sys.stderr.write(
                f"\r\x1b[K\x1b[?7l{core.display.printable(stage)}…{bar} {now - self._started:.0f}s\x1b[?7h"
            )
            sys.stderr.flush()
            self._last, self._stage, self._drawn = now, stage, True
        elif (
            not self._on_terminal
            and now - self._started > _QUIET_SECONDS_IN_A_LOG
            and (is_new or now - self._last > _LOG_SECONDS)
        ):
            self.say(stage + (f": {done:.0%}" if done else ""))
            self._last, self._stage = now, stage

    def clear(self) -> None:
        if self._drawn:
            sys.stderr.write("\r\x1b[K")
            self._drawn = False

    def say(self, message: str) -> None:
        self.clear()
        # Whether anyone reads on must not change the exit code.
        with suppress(BrokenPipeError):
            print(*map(core.display.printable, message.split("\n")), sep="\n", file=sys.stderr, flush=True)

    def show_warning(self, message: Warning | str, *where: Any, **more: Any) -> None:
        if str(message) not in self._warned:
            self._warned.add(str(message))
            self.say(f"warning: {said(message)}")

    def finish(self, status: int) -> None:
        if self._job:
            self._job.finish(status)
