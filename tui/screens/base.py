"""What every screen has: the bars, a way to ask the audit, and a way to keep up with the workspace."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, cast

from textual.app import ComposeResult
from textual.screen import Screen

from despur import core

from .. import keymap
from ..desk import Desk
from ..widgets.bars import KeyBar, TopBar

if TYPE_CHECKING:
    from ..app import DespurApp

Result = TypeVar("Result")


def explained(error: Exception) -> str:
    if isinstance(error, core.DespurError):
        return str(error)
    return (
        f"{error.strerror or error}. Nothing was saved."
        if isinstance(error, OSError)
        else f"{type(error).__name__}: {error}"
    )


class BaseScreen(Screen[None], inherit_bindings=False):
    SCOPES: ClassVar[tuple[str, ...]] = ()

    def __init__(self) -> None:
        super().__init__()
        self._seen: dict[str, Any] = {}

    @property
    def despur(self) -> "DespurApp":
        return cast("DespurApp", self.app)

    @property
    def desk(self) -> Desk:
        return self.despur.desk

    @property
    def audit(self) -> "core.Audit":
        return self.desk.audit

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
        desk = self.desk
        try:
            now = {
                "audit": (desk.opened, self.despur.palette),
                "verdicts": desk.verdicts if desk.opened else None,
                "jobs": desk.known_jobs,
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
            self.despur.tell(explained(error), "error")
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
                then(await (self.desk.slow if slow else self.desk.quick).run(work))
            except Exception as error:
                message = self.no_model if isinstance(error, core.NoModel) else explained(error)
                (failed or partial(self.despur.tell, severity="error"))(message)

        self.run_worker(run, group=name, exclusive=True)  # type: ignore[arg-type]

    def key_for(self, name: str) -> str:
        [key] = [key for key in keymap.KEYS if key.id == name]
        return keymap.shown(key, self.despur.overrides)[0]

    @property
    def no_model(self) -> str:
        return f"This needs a model, and the audit has none. Press {self.key_for('app.train')} to train one."
