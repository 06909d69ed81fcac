"""What screens and widgets may ask of the app that they run in."""

from pathlib import Path
from typing import Any, cast

from textual.app import App
from textual.dom import DOMNode

from despur import core

from . import keymap
from .state import AppState
from .wording import by_keys, reworded


class Host(App[None], inherit_bindings=False):
    def __init__(self, folder: Path, allowed: "core.opening.Allowed") -> None:
        super().__init__()
        self.overrides: dict[str, str] = {}
        self.state = AppState(folder, core.opening.Caller(allowed, wording=self.wording))

    @property
    def palette(self) -> "core.report.Palette":
        return core.report.Palette.of(self.console, self.current_theme.dark, self.no_color)

    def key_for(self, name: str) -> str:
        [key] = [key for key in keymap.KEYS if key.id == name]
        return keymap.shown(key, self.overrides)[0]

    def wording(self, pointer: "core.errors.Option | core.errors.Command") -> str:
        return by_keys(pointer, self.key_for)

    def reworded(self, said: str) -> str:
        return reworded(said, self.key_for)

    def explained(self, error: BaseException | str) -> str:
        if isinstance(error, core.DespurError | core.errors.DespurWarning):
            return core.errors.worded(error.args, self.wording)
        if isinstance(error, OSError):
            return f"{error.strerror or error}. Nothing was saved."
        return str(error) if isinstance(error, Warning | str) else f"{type(error).__name__}: {error}"

    def tell(self, message: str, severity: Any = "information") -> None:
        shown = "\n".join(map(core.display.printable, message.split("\n")))
        self.notify(shown, severity=severity, markup=False, timeout=4 if severity == "information" else 10)

    def export(self, title: str, command: str, path: str, *options: str) -> None:
        if path.strip():
            self.state.start(title, command, *options, "--", str(Path(path.strip()).expanduser()))

    async def action_go(self, mode: str) -> None:
        await self.switch_mode(mode)


def host_of(node: DOMNode) -> Host:
    return cast(Host, node.app)
