"""The app as a real process on a pseudo-terminal."""

import os
import select
import signal
import subprocess
import termios
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

from .measuring import DESPUR

# The most bytes of one read.
_READ_BYTES = 1 << 16


def _log_in(terminal: int) -> None:
    """Make this the child's controlling terminal. Under nohup, it would otherwise inherit a deafness to hang-ups."""
    os.login_tty(terminal)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


class Terminal:
    """The app on a terminal of that size, in columns and lines. It is killed when the `with` block ends."""

    def __init__(self, workspace: Path, size: tuple[int, int] = (80, 24), **environment: str) -> None:
        self._master, slave = os.openpty()
        termios.tcsetwinsize(slave, size[::-1])
        inherited = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES", "COLORTERM")}
        self.process = subprocess.Popen(
            [*DESPUR, "-w", workspace],
            env=inherited | {"TERM": "xterm-256color"} | environment,
            preexec_fn=lambda: _log_in(slave),
        )
        os.close(slave)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def type(self, keys: str) -> None:
        """Send keys to the app."""
        os.write(self._master, keys.encode())

    def read_until(self, text: str, seconds: float = 60) -> bytes:
        """Return the output up to the read that has the text. Raise if the app is silent for so many seconds."""
        output = b""
        while text.encode() not in output:
            if not select.select([self._master], [], [], seconds)[0]:
                raise TimeoutError(f"The app did not show {text!r}, but {output[-2_000:]!r}")
            output += os.read(self._master, _READ_BYTES)
        return output

    def read_for(self, seconds: float) -> bytes:
        """Return all that the app writes in so many seconds."""
        output = b""
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0 and select.select([self._master], [], [], left)[0]:
            output += os.read(self._master, _READ_BYTES)
        return output

    def wait(self, seconds: float) -> int:
        """Wait for the app to end, and return its exit status.

        It goes on reading, as a terminal does: an app whose output is not taken cannot end.
        """
        # Linux answers with an error once the app has closed its end.
        with suppress(OSError):
            end = time.monotonic() + seconds
            while self.process.poll() is None and time.monotonic() < end:
                self.read_for(0.05)
        return self.process.wait(5)

    def hang_up(self) -> None:
        """Close the terminal, as a dropped connection does."""
        os.close(self._master)
