"""The app as a real process on a pseudo-terminal."""

import os
import re
import select
import signal
import subprocess
import termios
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

from .measuring import DESPUR

_MOVE = re.compile(rb"\x1b\[\d+;\d+H|\n")


def _log_in(terminal: int) -> None:
    """Under nohup, the app would otherwise inherit its deafness to a hang-up."""
    os.login_tty(terminal)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


class Terminal:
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
        os.write(self._master, keys.encode())

    def read_until(self, text: str, seconds: float = 60) -> bytes:
        output = b""
        while text.encode() not in output:
            if not select.select([self._master], [], [], seconds)[0]:
                raise TimeoutError(f"The app did not show {text!r}, but {output[-2_000:]!r}")
            output += os.read(self._master, 1 << 16)
        return output

    def read_until_line(self, text: str, without: str, seconds: float = 60) -> None:
        """Until a line is drawn that has the one text and lacks the other."""
        output = b""
        while not any(
            text.encode() in line and without.encode() not in line
            for line in _MOVE.split(output)[:-1]
            if "·".encode() in line
        ):
            output += self.read_until("\x1b", seconds)

    def read_for(self, seconds: float) -> bytes:
        output, end = b"", time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0 and select.select([self._master], [], [], left)[0]:
            output += os.read(self._master, 1 << 16)
        return output

    def wait(self, seconds: float) -> int:
        """It goes on reading, as a terminal does: an app whose output is not taken cannot end."""
        # Linux answers with an error once the app has closed its end.
        with suppress(OSError):
            end = time.monotonic() + seconds
            while self.process.poll() is None and time.monotonic() < end:
                self.read_for(0.05)
        return self.process.wait(5)

    def hang_up(self) -> None:
        os.close(self._master)
