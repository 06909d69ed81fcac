"""What screens and widgets may ask of the app that they run in."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

from textual.app import App
from textual.dom import DOMNode

from despur.core.commands.request import Request
from despur.core.compute.resources import Resources
from despur.core.display import printable
from despur.core.errors import Command, DespurError, DespurWarning, Option, worded
from despur.core.report.terminal import Palette
from despur.core.workspace.project import Caller

from . import keymap
from .state import AppState
from .wording import by_keys

# How long a message stays on the screen.
_INFORMATION_SECONDS = 4
# How long a warning or an error stays.
_PROBLEM_SECONDS = 10


class Host(App[None], inherit_bindings=False):
    """The base of the app. It imports no screen, so screens and widgets can import it without a cycle."""

    def __init__(self, folder: Path, resources: Resources) -> None:
        super().__init__()
        self.key_overrides: dict[str, str] = {}
        """The keys that the user's keys.toml sets, by the ids of their entries in the keymap."""
        self.state = AppState(folder, Caller(resources, wording=self.wording))

    @property
    def palette(self) -> Palette:
        """The colours of heat maps, for this terminal and the current theme."""
        return Palette.of(self.console, self.current_theme.dark, self.no_color)

    def key_for(self, key_id: str) -> str:
        """Return the key to tell the user to press, for an entry of the keymap such as `judge.undo`."""
        return keymap.display_names(keymap.by_id(key_id), self.key_overrides)[0]

    def wording(self, pointer: Option | Command) -> str:
        """Word an option or a command that a message points to, as the key to press."""
        return by_keys(pointer, self.key_for)

    def error_message(self, error: BaseException | str) -> str:
        """Return what to tell the user about an error or a warning."""
        if isinstance(error, DespurError | DespurWarning):
            return worded(error.args, self.wording)
        if isinstance(error, OSError):
            return f"{error.strerror or error}. Nothing was saved."
        if isinstance(error, Warning | str):
            return str(error)
        return f"{type(error).__name__}: {error}"

    def show_message(self, message: str, severity: Any = "information") -> None:
        """Show a notification. Its severity is "information", "warning" or "error"."""
        text = "\n".join(map(printable, message.split("\n")))
        seconds = _INFORMATION_SECONDS if severity == "information" else _PROBLEM_SECONDS
        self.notify(text, severity=severity, markup=False, timeout=seconds)

    def show_error(self, error: BaseException) -> None:
        """Show an exception as a notification."""
        self.show_message(self.error_message(error), "error")

    def job_on_path(self, title: str, request_for: Callable[[Path], Request]) -> Callable[[str], None]:
        """Return a callback for a prompt, which starts a job on the typed path unless that is empty."""

        def start(typed: str) -> None:
            if typed.strip():
                path = Path(typed.strip()).expanduser()
                self.state.start(title, request_for(path))

        return start

    async def action_go(self, mode: str) -> None:
        """Switch to the screen of that name."""
        await self.switch_mode(mode)


def host_of(node: DOMNode) -> Host:
    """Return the app that a screen or a widget runs in."""
    return cast(Host, node.app)
