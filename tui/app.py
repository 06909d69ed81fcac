"""The app: wiring between the screens, the keys and the workspace."""

import asyncio
import gc
import logging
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

from despur.core.commands.fix.command import has_model_to_fix
from despur.core.commands.report import ReportRequest
from despur.core.commands.train import TrainRequest
from despur.core.compute.resources import Resources
from despur.core.errors import LOG, DespurError
from despur.core.models.registry import plain_models

from . import keymap
from .host import Host
from .screens import MODES
from .screens.base import BaseScreen
from .screens.dialogs import Dialog, Help, ask, choices_of, pick

# How often the workspace is checked for what other processes have done.
_POLL_SECONDS = 0.5
# The longest that a key waits for a text box to take in the key before it.
_TEXT_BOX_TIMEOUT_SECONDS = 0.5
# From this many columns on, app.tcss puts the halves of a screen side by side.
_WIDE_COLUMNS = 120

_ACTIONS_NEEDING_AN_AUDIT = ("go", "more", "train", "report")
_ACTIONS_OFF_UNDER_A_DIALOG = (*_ACTIONS_NEEDING_AN_AUDIT, "light", "help", "command_palette")

# What the More menu says of each screen that it leads to.
_SCREEN_DESCRIPTIONS = {
    "sentence": "type a sentence, and see what each model makes of it",
    "rows": "the model's mistakes, row by row",
    "scores": "each word's score, as the thesis plots it",
    "corpus": "its labels, lengths and duplicates",
    "tests": "whether the explanations can be trusted",
    "jobs": "work that runs in the background",
}


class DespurApp(Host, inherit_bindings=False):
    """The Textual app. It has one mode for each screen, and handles the keys that work on all of them."""

    CSS_PATH = "app.tcss"
    TITLE = "despur"
    MODES: ClassVar = MODES
    BINDINGS: ClassVar = keymap.bindings("app")
    HORIZONTAL_BREAKPOINTS: ClassVar = [(0, "-narrow"), (_WIDE_COLUMNS, "-wide")]  # type: ignore[misc]

    def __init__(self, folder: Path, resources: Resources) -> None:
        super().__init__(folder, resources)
        self.animation_level = "none"

    async def on_mount(self) -> None:
        """Load the user's keys, open the first screen, and start to poll the workspace."""
        warnings.showwarning = self._show_warning
        LOG.setLevel(logging.INFO)
        LOG.addFilter(self._show_record)
        self.key_overrides = keymap.read_overrides()
        self.set_keymap(self.key_overrides)
        await self.switch_mode(self._first_screen if self.state.opened else "start")
        self.theme_changed_signal.subscribe(self, lambda _: self._refresh_screen())
        self.set_interval(_POLL_SECONDS, self.poll)

    async def on_event(self, event: events.Event) -> None:
        """Handle an event, and then wait until the focused text box has taken in what was typed.

        The next key may be the Enter that reads the box.
        """
        is_typed = isinstance(event, events.Key | events.Paste) and not event.is_forwarded
        await super().on_event(event)
        if is_typed and isinstance(self.focused, Input):
            taken_in = asyncio.Event()
            self.focused.call_later(taken_in.set)
            with suppress(TimeoutError):
                await asyncio.wait_for(taken_in.wait(), _TEXT_BOX_TIMEOUT_SECONDS)

    async def run_action(self, *arguments: Any, **options: Any) -> bool:
        """Run an action. An error in it becomes a message, and does not end the app."""
        try:
            return await super().run_action(*arguments, **options)
        except SkipAction:
            raise
        except Exception as error:
            self.show_error(error)
            return True

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Return whether one of the app's actions is available now."""
        if len(self.screen_stack) > 1:
            if action == "quit":
                # In a dialog, the same key closes the dialog.
                return not isinstance(self.screen, Dialog)
            if action in _ACTIONS_OFF_UNDER_A_DIALOG:
                return False
        return self.state.opened is not None or action not in _ACTIONS_NEEDING_AN_AUDIT

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        """Yield the entries of the command palette: the screen's keys, the app's keys, and the choice of theme."""
        for key in keymap.in_scopes([*_scopes_of(screen), "app"]):
            namespace = self if key.scope == "app" else screen
            names = " ".join(keymap.display_names(key, self.key_overrides))
            yield SystemCommand(key.help, names, partial(self.run_action, key.action or key.name, namespace))
        yield SystemCommand("Choose a theme", "", self.action_change_theme)

    async def poll(self) -> None:
        """Take in what other processes have done. Where nothing has changed, nothing is drawn."""
        # The timer goes on while the app closes, when the screens are losing their widgets.
        if not self.is_running:
            return
        state = self.state
        were_running = {job.id for job in state.running}
        try:
            state.known_jobs = state.jobs.all()
            state.reopen_if_changed()
        except (OSError, DespurError) as error:
            self.show_error(error)

        for job in state.known_jobs:
            if job.id in were_running and job.state != "running":
                severity = "error" if job.state == "failed" else "information"
                self.show_message(f"{job.title}: {job.outcome(self.wording)}", severity)

        is_first_audit_done = self.current_mode == "start" and state.opened and not state.running
        if is_first_audit_done and len(self.screen_stack) == 1:
            await self.switch_mode(self._first_screen)
        else:
            self._refresh_screen()

    async def action_help(self) -> None:
        """List the keys that work on the current screen."""
        scopes = [*_scopes_of(self.screen), *keymap.MOVEMENT_SCOPES, "app"]
        await self.push_screen(Help(scopes, self.key_overrides))

    async def action_more(self) -> None:
        """Offer the screens that have no tab. A screen's usual key picks it at once."""
        choices = {}
        hotkeys = {}
        for mode, description in _SCREEN_DESCRIPTIONS.items():
            key_id = f"app.{mode}"
            choices[mode] = f"{self.key_for(key_id)}  {keymap.MORE_SCREENS[mode]:<8} {description}"
            for name in keymap.textual_names(keymap.by_id(key_id), self.key_overrides):
                hotkeys[name] = mode
        await pick(self, "Go to", choices, partial(self.call_later, self.action_go), self.current_mode, hotkeys)

    def action_light(self) -> None:
        """Switch between the dark and the light theme."""
        self.theme = "textual-light" if self.current_theme.dark else "textual-dark"

    async def action_train(self) -> None:
        """Ask which model to train, and train it as a job."""

        def train(model: str) -> None:
            self.state.start(f"Training {model}", TrainRequest(model=model))

        await pick(self, "Train which model?", choices_of(plain_models()), train)

    async def action_report(self, with_rows: bool = True) -> None:
        """Ask for a path, and write the HTML report there as a job."""
        start = self.job_on_path("Report", lambda path: ReportRequest(out=path, no_rows=not with_rows))
        await ask(self, "Write the report to", start, "report.html")

    @property
    def _first_screen(self) -> str:
        return "fix" if has_model_to_fix(self.state.project) else "candidates"

    def on_unmount(self) -> None:
        """Stop showing what the core logs."""
        LOG.removeFilter(self._show_record)

    def _show_record(self, record: logging.LogRecord) -> bool:
        """Show what the core logs, such as how a file was read, and keep it from handlers that would print it."""
        self.show_message(self.error_message(record.msg))
        return False

    def _show_warning(self, message: Warning | str, *_: Any, **__: Any) -> None:
        self.show_message(self.error_message(message), "warning")

    def _refresh_screen(self) -> None:
        # A screen that is still opening has no widgets yet. It catches up by itself once it has.
        if self.screen_stack and isinstance(self.screen, BaseScreen) and self.screen.is_mounted:
            self.screen.catch_up()


def _scopes_of(screen: Screen[Any]) -> tuple[str, ...]:
    """Return the scopes of a screen's keys. Dialogs and Textual's built-in screens declare none."""
    return getattr(screen, "SCOPES", ())


def run_app(folder: Path, resources: Resources) -> None:
    """Run the app on a workspace until the user quits."""
    # A key must not wait for a collection that walks every candidate, nor for a working thread's turn to end.
    gc.set_threshold(700, 10, 1_000)
    sys.setswitchinterval(0.001)
    app = DespurApp(folder, resources)
    # The app replaces `warnings.showwarning`, and this puts it back.
    with warnings.catch_warnings():
        app.run()
    if app.return_code:
        raise DespurError("The app stopped on an error. Every verdict is saved.")
