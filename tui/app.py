"""The app: wiring between the screens, the keys and the workspace."""

import asyncio
import gc
import sys
import warnings
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from textual import events
from textual.actions import SkipAction
from textual.app import SystemCommand
from textual.screen import Screen
from textual.widgets import Input

from despur.core.commands.fix.command import comes_first
from despur.core.commands.report import ReportRequest
from despur.core.commands.train import TrainRequest
from despur.core.compute.resources import Resources
from despur.core.errors import DespurError
from despur.core.models.registry import plain_models

from . import keymap
from .host import Host
from .screens import MODES
from .screens.base import BaseScreen
from .screens.dialogs import Dialog, Help, ask, pick

_POLL_SECONDS = 0.5
_MORE = {
    "sentence": "type a sentence, and see what each model makes of it",
    "rows": "the model's mistakes, row by row",
    "scores": "each word's score, as the thesis plots it",
    "corpus": "its labels, lengths and duplicates",
    "tests": "whether the explanations can be trusted",
    "jobs": "work that runs in the background",
}


class DespurApp(Host, inherit_bindings=False):
    CSS_PATH = "app.tcss"
    TITLE = "despur"
    MODES: ClassVar = MODES
    BINDINGS: ClassVar = keymap.bindings("app")
    HORIZONTAL_BREAKPOINTS: ClassVar = [(0, "-narrow"), (120, "-wide")]  # type: ignore[misc]

    def __init__(self, folder: Path, resources: "Resources") -> None:
        super().__init__(folder, resources)
        self.animation_level = "none"

    async def on_mount(self) -> None:
        warnings.showwarning = lambda message, *_, **__: self.tell(self.explained(message), "warning")
        self.overrides = keymap.read_overrides()
        self.set_keymap(self.overrides)
        await self.switch_mode(self._first_screen if self.state.opened else "start")
        self.theme_changed_signal.subscribe(self, lambda _: self._refresh_screen())
        self.set_interval(_POLL_SECONDS, self.poll)

    async def on_event(self, event: events.Event) -> None:
        is_typed = isinstance(event, events.Key | events.Paste) and not event.is_forwarded
        await super().on_event(event)
        # Let a text box take in each key before the next is looked at, which may be the Enter that reads it.
        if is_typed and isinstance(box := self.focused, Input):
            taken = asyncio.Event()
            box.call_later(taken.set)
            with suppress(TimeoutError):
                await asyncio.wait_for(taken.wait(), 0.5)

    async def run_action(self, *arguments: Any, **options: Any) -> bool:
        try:
            return await super().run_action(*arguments, **options)
        except SkipAction:
            raise
        except Exception as error:
            self.tell(self.explained(error), "error")
            return True

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if len(self.screen_stack) > 1 and action in (
            "go",
            "more",
            "train",
            "report",
            "light",
            "help",
            "quit",
            "command_palette",
        ):
            return action == "quit" and not isinstance(self.screen, Dialog)
        return self.state.opened is not None or action not in ("go", "more", "train", "report")

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for key in keymap.in_scopes([*getattr(screen, "SCOPES", ()), "app"]):
            run = partial(self.run_action, key.action or key.name, self if key.scope == "app" else screen)
            yield SystemCommand(key.help, " ".join(keymap.shown(key, self.overrides)), run)
        yield SystemCommand("Choose a theme", "", self.action_change_theme)

    async def poll(self) -> None:
        """Notices what other processes have done. Where nothing has changed, nothing is drawn."""
        state, before = self.state, {job.id for job in self.state.running}
        try:
            state.known_jobs = state.jobs.all()
            state.reopen_if_changed()
        except (OSError, DespurError) as error:
            self.tell(self.explained(error), "error")
        for job in (job for job in state.known_jobs if job.id in before and job.state != "running"):
            self.tell(f"{job.title}: {job.outcome(self.wording)}", "error" if job.state == "failed" else "information")
        if self.current_mode == "start" and state.opened and not state.running and len(self.screen_stack) == 1:
            await self.switch_mode(self._first_screen)
        else:
            self._refresh_screen()

    async def action_help(self) -> None:
        await self.push_screen(Help([*getattr(self.screen, "SCOPES", ()), "move", "across", "app"], self.overrides))

    async def action_more(self) -> None:
        choices = {
            name: f"{self.key_for(f'app.{name}')}  {keymap.SCREENS[name]:<8} {about}" for name, about in _MORE.items()
        }
        keys = {key: name for name in _MORE for key in keymap.keys_of(f"app.{name}", self.overrides)}
        await pick(self, "Go to", choices, partial(self.call_later, self.action_go), self.current_mode, keys)

    def action_light(self) -> None:
        self.theme = "textual-light" if self.current_theme.dark else "textual-dark"

    async def action_train(self) -> None:
        def train(name: str) -> None:
            self.state.start(f"Training {name}", TrainRequest(model=name))

        await pick(self, "Train which model?", {name: name for name in plain_models()}, train)

    async def action_report(self, with_rows: bool = True) -> None:
        start = partial(self.start_on_path, "Report", lambda path: ReportRequest(out=path, no_rows=not with_rows))
        await ask(self, "Write the report to", start, "report.html")

    @property
    def _first_screen(self) -> str:
        return "fix" if comes_first(self.state.project) else "candidates"

    def _refresh_screen(self) -> None:
        # A timer may still fire while the app closes, when there is no screen.
        if self.screen_stack and isinstance(self.screen, BaseScreen):
            self.screen.catch_up()


def run_app(folder: Path, resources: "Resources") -> None:
    # A key must not wait for a collection that walks every candidate, nor for a working thread's turn to end.
    gc.set_threshold(700, 10, 1_000)
    sys.setswitchinterval(0.001)
    app = DespurApp(folder, resources)
    with warnings.catch_warnings():
        app.run()
    if app.return_code:
        raise DespurError("The app stopped on an error. Every verdict is saved.")
