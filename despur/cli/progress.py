"""Progress and warnings, on stderr."""

import logging
import os
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from despur.core.display import printable
from despur.core.errors import LOG, Message
from despur.core.progress import StageClock, step_of

from .wording import said

_BAR_WIDTH = 24
_REDRAW_SECONDS = 0.1
# In a log, a step is named once it has run this long, and then again at this interval.
_QUIET_SECONDS_IN_A_LOG = 2.0
_LOG_SECONDS = 30.0


class Reporter:
    """Shows progress: on a terminal as one line that is redrawn, and in a log as a line for each long step."""

    def __init__(self) -> None:
        self._on_terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._job = None
        if "DESPUR_JOB" in os.environ:
            from despur.core.workspace.jobs import JobReporter

            self._job = JobReporter.of_this_process()
        self._started = time.monotonic()
        self._shown_at = 0.0
        self._stage = ""
        self._is_drawn = False
        self._said: set[str] = set()
        self._clock = StageClock()
        self._waiting: threading.Timer | None = None

    def __enter__(self) -> None:
        self._started = time.monotonic()
        LOG.setLevel(logging.INFO)
        LOG.addFilter(self._show_record)

    def __exit__(self, *error: object) -> None:
        LOG.removeFilter(self._show_record)
        self._cancel()
        self.clear()

    def __call__(self, stage: str, done: float | None) -> None:
        """Show a stage, with the share of it that is done if that is known."""
        if self._job:
            self._job(stage, done)
        now = time.monotonic()
        is_new = step_of(stage) != step_of(self._stage)
        left = self._clock.time_left(stage, done, now)
        if not is_new and now - self._shown_at <= (_REDRAW_SECONDS if self._on_terminal else _LOG_SECONDS):
            return
        if self._on_terminal:
            self._draw(f"{printable(stage)}…{_bar(done)} {now - self._started:.0f}s{left}")
        else:
            self._announce(f"{stage}: {done:.0%}{left}" if done else stage, _QUIET_SECONDS_IN_A_LOG if is_new else 0)
        self._shown_at = now
        self._stage = stage

    def clear(self) -> None:
        """Erase the line of progress."""
        if self._is_drawn:
            sys.stderr.write("\r\x1b[K")
            self._is_drawn = False

    def say(self, message: str) -> None:
        """Write a message that stays."""
        self.clear()
        # Whether anyone reads on must not change the exit code.
        with suppress(BrokenPipeError):
            print(*map(printable, message.split("\n")), sep="\n", file=sys.stderr, flush=True)

    def show_warning(self, message: Warning | str, *where: Any, **more: Any) -> None:
        """Show a warning once. This takes the place of `warnings.showwarning`."""
        self._say_once(f"warning: {said(message)}")

    def finish(self, status: int, last_word: Message) -> None:
        """Record how the command ended, if it runs as a job."""
        if self._job:
            self._job.finish(status, last_word)

    def _draw(self, line: str) -> None:
        # Wrapping is off while the line is drawn, so that it can be erased whatever its length.
        sys.stderr.write(f"\r\x1b[K\x1b[?7l{line}\x1b[?7h")
        sys.stderr.flush()
        self._is_drawn = True

    def _announce(self, line: str, delay: float) -> None:
        """Write a line after a delay, unless the next step has begun by then."""
        self._cancel()
        self._waiting = threading.Timer(delay, self.say, [line])
        self._waiting.daemon = True
        self._waiting.start()

    def _cancel(self) -> None:
        if self._waiting:
            self._waiting.cancel()

    def _show_record(self, record: logging.LogRecord) -> bool:
        """Show what the core logs, and keep it from the handlers that a user's model may have set up."""
        self._say_once(said(record.msg))
        return False

    def _say_once(self, line: str) -> None:
        if line not in self._said:
            self._said.add(line)
            self.say(line)


def _bar(done: float | None) -> str:
    """Return a bar with its percentage, or nothing if the share that is done is unknown."""
    if done is None:
        return ""
    filled = round(_BAR_WIDTH * done)
    return f" {'━' * filled}{'╌' * (_BAR_WIDTH - filled)} {done:.0%}"
