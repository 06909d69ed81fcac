"""What every screen has: the bars, a way to ask the audit, and a way to keep up with the workspace."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, TypeVar

from textual.app import ComposeResult
from textual.screen import Screen

from despur.core.workspace.project import Project
from despur.tui.host import Host, host_of
from despur.tui.state import AppState
from despur.tui.widgets.bars import KeyBar, TopBar

Result = TypeVar("Result")


class BaseScreen(Screen[None], inherit_bindings=False):
    SCOPES: ClassVar[tuple[str, ...]] = ()

    def __init__(self) -> None:
        super().__init__()
        self._seen: dict[str, Any] = {}

    @property
    def despur(self) -> Host:
        return host_of(self)

    @property
    def state(self) -> AppState:
        return self.despur.state

    @property
    def project(self) -> "Project":
        return self.state.project

    def compose(self) -> ComposeResult:
        yield TopBar()
        yield from self.body()
        yield KeyBar(self.SCOPES)

    def body(self) -> ComposeResult:
        yield from ()

    def on_mount(self) -> None:
        self.catch_up()

    def on_screen_resume(self) -> None:
        if self.is_mounted:
            self.catch_up()

    def catch_up(self) -> None:
        """Calls each of the three hooks below whose subject has changed since this screen last looked."""
        state = self.state
        try:
            now = {
                "audit": (state.opened, self.despur.palette),
                "verdicts": state.verdicts if state.opened else None,
                "jobs": state.known_jobs,
            }
            changed, self._seen = (
                [
                    name
                    for name, value in now.items()
                    if value is not self._seen.get(name) and value != self._seen.get(name)
                ],
                now,
            )
            for name in changed:
                getattr(self, f"{name}_changed")()
        except Exception as error:
            self.despur.tell(self.despur.explained(error), "error")
            return
        if {"audit", "jobs"} & set(changed):
            self.query_one(TopBar).refresh()

    def audit_changed(self) -> None:
        """There is a new corpus, model, trial or theme."""

    def verdicts_changed(self) -> None:
        """Here, or in another process."""

    def jobs_changed(self) -> None:
        """One has started, moved on or ended."""

    def fetch(
        self,
        name: str,
        work: Callable[[], Result],
        then: Callable[[Result], None],
        failed: Callable[[str], None] | None = None,
        slow: bool = False,
        delay: float = 0,
    ) -> None:
        """Runs `work` on a thread and hands its result to `then`. A later fetch of the same name replaces it."""

        async def run() -> None:
            await asyncio.sleep(delay)
            try:
                then(await (self.state.slow if slow else self.state.quick).run(work))
            except Exception as error:
                (failed or partial(self.despur.tell, severity="error"))(self.despur.explained(error))

        self.run_worker(run, group=name, exclusive=True)  # type: ignore[arg-type]

    def key_for(self, name: str) -> str:
        return self.despur.key_for(name)
