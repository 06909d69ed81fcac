"""What every screen has: the bars, a way to query the project, and a way to keep up with the workspace."""

import asyncio
from collections.abc import Callable
from typing import ClassVar, NamedTuple, TypeVar

from textual.app import ComposeResult
from textual.screen import Screen

from despur.core.report.terminal import Palette
from despur.core.workspace.jobs import Job
from despur.core.workspace.log.ledger import Verdict
from despur.core.workspace.project import Project
from despur.tui.host import Host, host_of
from despur.tui.state import AppState
from despur.tui.widgets.bars import KeyBar, TopBar

Result = TypeVar("Result")


class _Snapshot(NamedTuple):
    """What a screen has drawn from. Each field has a hook, which is called when it changes."""

    audit: tuple[Project | None, Palette] | None = None
    verdicts: dict[str, Verdict] | None = None
    jobs: list[Job] | None = None


class BaseScreen(Screen[None], inherit_bindings=False):
    """The base of the screens. A subclass gives its `body`, and overrides the `*_changed` hooks that concern it.

    Textual calls an `on_*` handler in every class that defines it, so a subclass never passes one on to `super()`.
    """

    SCOPES: ClassVar[tuple[str, ...]] = ()
    """The scopes of the keymap that the footer, the help and the command palette list for this screen."""

    def __init__(self) -> None:
        super().__init__()
        self._last_snapshot = _Snapshot()

    @property
    def host(self) -> Host:
        """The app."""
        return host_of(self)

    @property
    def state(self) -> AppState:
        """What all the screens share."""
        return self.host.state

    @property
    def project(self) -> Project:
        """The open project. It is replaced when another process changes the workspace."""
        return self.state.project

    def compose(self) -> ComposeResult:
        """Yield the screen's body between the two bars."""
        yield TopBar()
        yield from self.body()
        yield KeyBar(self.SCOPES)

    def body(self) -> ComposeResult:
        """Yield the widgets between the two bars."""
        yield from ()

    def on_mount(self) -> None:
        """Fill the screen for the first time."""
        self.catch_up()

    def on_screen_resume(self) -> None:
        """Take in what has changed while another screen was in front."""
        if self.is_mounted:
            self.catch_up()

    def catch_up(self) -> None:
        """Call each of the three `*_changed` hooks whose subject has changed since this screen last looked."""
        state = self.state
        before = self._last_snapshot
        try:
            now = _Snapshot(
                audit=(state.opened, self.host.palette),
                verdicts=state.verdicts if state.opened else None,
                jobs=state.known_jobs,
            )
            is_audit_new = _differs(now.audit, before.audit)
            are_verdicts_new = _differs(now.verdicts, before.verdicts)
            are_jobs_new = _differs(now.jobs, before.jobs)
            self._last_snapshot = now
            if is_audit_new:
                self.audit_changed()
            if are_verdicts_new:
                self.verdicts_changed()
            if are_jobs_new:
                self.jobs_changed()
        except Exception as error:
            self.host.show_error(error)
            return
        if is_audit_new or are_jobs_new:
            self.query_one(TopBar).refresh()

    def audit_changed(self) -> None:
        """React to a new corpus, model, trial or theme."""

    def verdicts_changed(self) -> None:
        """React to a change of the verdicts, made here or in another process."""

    def jobs_changed(self) -> None:
        """React to a job that has started, moved on or ended."""

    def fetch(
        self,
        name: str,
        work: Callable[[], Result],
        on_result: Callable[[Result], None],
        on_error: Callable[[str], None] | None = None,
        slow: bool = False,
        delay: float = 0,
    ) -> None:
        """Run `work` on a thread, after `delay` seconds, and hand its result to `on_result`.

        A later fetch of the same name cancels this one. The message of an error goes to `on_error`, or else becomes a
        notification. `slow` work has a thread apart, so that quick work never queues behind it.
        """
        thread = self.state.slow_thread if slow else self.state.quick_thread

        async def run() -> None:
            """Wait for the result, and hand it over in the event loop, where widgets may be changed."""
            await asyncio.sleep(delay)
            try:
                on_result(await thread.run(work))
            except Exception as error:
                if on_error is None:
                    self.host.show_error(error)
                else:
                    on_error(self.host.error_message(error))

        self.run_worker(run, group=name, exclusive=True)  # type: ignore[arg-type]

    def key_for(self, key_id: str) -> str:
        """Return the key to tell the user to press, for an entry of the keymap such as `judge.undo`."""
        return self.host.key_for(key_id)


def _differs(now: object, before: object) -> bool:
    # The test of identity spares comparing thousands of verdicts at each poll.
    return now is not before and now != before
