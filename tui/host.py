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


class Host(App[None], inherit_bindings=False):
    def __init__(self, folder: Path, resources: "Resources") -> None:
        super().__init__()
        self.overrides: dict[str, str] = {}
        self.state = AppState(folder, Caller(resources, wording=self.wording))

    @property
    def palette(self) -> "Palette":
        return Palette.of(self.console, self.current_theme.dark, self.no_color)

    def key_for(self, name: str) -> str:
        [key] = [key for key in keymap.KEYS if key.id == name]
        return keymap.shown(key, self.overrides)[0]

    def wording(self, pointer: "Option | Command") -> str:
        return by_keys(pointer, self.key_for)

    def explained(self, error: BaseException | str) -> str:
        if isinstance(error, DespurError | DespurWarning):
            return worded(error.args, self.wording)
        if isinstance(error, OSError):
            return f"{error.strerror or error}. Nothing was saved."
        return str(error) if isinstance(error, Warning | str) else f"{type(error).__name__}: {error}"

    def tell(self, message: str, severity: Any = "information") -> None:
        shown = "\n".join(map(printable, message.split("\n")))
        self.notify(shown, severity=severity, markup=False, timeout=4 if severity == "information" else 10)

    def start_on_path(self, title: str, request_for: Callable[[Path], Request], typed: str) -> None:
        """Start a job on the path that the user typed, unless that is empty."""
        if typed.strip():
            self.state.start(title, request_for(Path(typed.strip()).expanduser()))

    async def action_go(self, mode: str) -> None:
        await self.switch_mode(mode)


def host_of(node: DOMNode) -> Host:
    return cast(Host, node.app)
