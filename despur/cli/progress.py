"""Progress and warnings, on stderr."""

import logging
import os
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from despur import core

from .wording import said

_BAR = 24
_QUIET_SECONDS_IN_A_LOG, _LOG_SECONDS = 2.0, 30.0


class Reporter:
    """On a terminal, one line that is redrawn. In a log, a line for each step that takes a while."""

    def __init__(self) -> None:
        self._on_terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._job = core.background.JobReporter.of_this_process() if "DESPUR_JOB" in os.environ else None
        self._started, self._last, self._stage, self._drawn = time.monotonic(), 0.0, "", False
        self._said: set[str] = set()
        self._clock = core.progress.StageClock()
        self._waiting: threading.Timer | None = None

    def __enter__(self) -> None:
        self._started = time.monotonic()
        core.errors.LOG.setLevel(logging.INFO)
        core.errors.LOG.addFilter(self._show_record)

    def __exit__(self, *error: object) -> None:
        core.errors.LOG.removeFilter(self._show_record)
        self._cancel()
        self.clear()

    def __call__(self, stage: str, done: float | None) -> None:
        if self._job:
            self._job(stage, done)
        now, is_new = time.monotonic(), core.progress.step_of(stage) != core.progress.step_of(self._stage)
        left = self._clock.time_left(stage, done, now)
        if self._on_terminal and (is_new or now - self._last > 0.1):
            filled = round(_BAR * (done or 0))
            bar = "" if done is None else f" {'━' * filled}{'╌' * (_BAR - filled)} {done:.0%}"
            # Wrapping is off while the line is drawn, so that it can be erased whatever its length.
            sys.stderr.write(
                f"\r\x1b[K\x1b[?7l{core.display.printable(stage)}…{bar} {now - self._started:.0f}s{left}\x1b[?7h"
            )
            sys.stderr.flush()
            self._last, self._stage, self._drawn = now, stage, True
        elif not self._on_terminal and (is_new or now - self._last > _LOG_SECONDS):
            self._announce(stage + (f": {done:.0%}{left}" if done else ""), _QUIET_SECONDS_IN_A_LOG * is_new)
            self._last, self._stage = now, stage

    def _announce(self, line: str, delay: float) -> None:
        """Unless the next step has begun by then."""
        self._cancel()
        self._waiting = threading.Timer(delay, self.say, [line])
        self._waiting.daemon = True
        self._waiting.start()

    def _cancel(self) -> None:
        if self._waiting:
            self._waiting.cancel()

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
        self._say_once(f"warning: {said(message)}")

    def _show_record(self, record: logging.LogRecord) -> bool:
        """Show what the core logs, and keep it from the handlers that a user's model may have set up."""
        self._say_once(said(record.msg))
        return False

    def _say_once(self, line: str) -> None:
        if line not in self._said:
            self._said.add(line)
            self.say(line)

    def finish(self, status: int) -> None:
        if self._job:
            self._job.finish(status)
