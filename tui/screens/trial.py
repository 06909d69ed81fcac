"""A trial's progress, and its arms side by side."""

from collections.abc import Iterator
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult

from despur import core

from .. import keymap
from ..widgets.panes import Pane, Words, progress_line
from .base import BaseScreen
from .dialogs import ask, pick


class TrialScreen(BaseScreen):
    SCOPES = ("trial",)
    BINDINGS: ClassVar = keymap.bindings(*SCOPES)

    def __init__(self) -> None:
        super().__init__()
        self._progress, self._pane = Words("progress"), Pane()

    def body(self) -> ComposeResult:
        yield from (self._progress, self._pane)

    def audit_changed(self) -> None:
        self._show(self.audit.history.last())

    def jobs_changed(self) -> None:
        job = self._job
        self._progress.display = job is not None and job.state in ("running", "failed")
        if self.audit.history.last() is None:
            self._show(None)
        if job:
            self._progress.say(
                progress_line(job)
                if job.state == "running"
                else core.plain(f"The last trial {job.outcome}", "bold red")
            )

    def action_start(self) -> None:
        self.desk.start_trial()
        self.catch_up()

    def action_cancel(self) -> None:
        if self._job is None:
            raise core.InputError("No trial is running.")
        self.desk.jobs.cancel(self._job.id)

    async def action_next_round(self) -> None:
        (await self.despur.candidates()).start_round()

    async def action_export(self) -> None:
        remedy = self.audit.treatment(core.TrialRequest()).remedy
        await ask(
            self.app,
            f"Export the rows, repaired by {remedy}, to",
            lambda path: self.despur.export("Export", "export", path),
            "repaired.csv",
        )

    async def action_history(self) -> None:
        rounds = {trial["round"]: trial for trial in reversed(self.audit.history.rounds())}
        choices = {
            number: f"{number}  {trial['recommended'] or 'no remedy'} for {core.listed(trial['terms'], 5)}"
            for number, trial in rounds.items()
        }
        await pick(self.app, "Round", choices, lambda number: self._show(rounds[number]))

    @property
    def _job(self) -> "core.Job | None":
        return next((job for job in self.desk.known_jobs if job.command[0] == "trial"), None)

    def _show(self, trial: dict[str, Any] | None) -> None:
        self._pane.show(self._parts(trial))
        self._pane.scroll_home(animate=False)

    def _parts(self, trial: dict[str, Any] | None) -> Iterator[Any]:
        if trial is None:
            advice = f"Mark terms as spurious, then press {self.key_for('trial.start')}."
            if self._job and self._job.state == "running":
                advice = "It goes on if you leave this screen, quit, or lose the connection."
            yield Text(f"A trial retrains with each remedy and compares the results. {advice}", "dim")
            return
        yield core.recommendation_text(trial)
        if trial is self.audit.history.last() and (risers := self.audit.history.risers()):
            yield core.plain(
                f"Taking the filter's place: {core.listed(risers)}. "
                f"Press {self.key_for('trial.next_round')} to judge them."
            )
        yield from (f"{entry['name']} was left out. {entry['reason']}" for entry in trial["left_out"])
        for sheet in [
            *core.trial_sheets(trial),
            *core.trial_details(trial),
            core.history_sheet(self.audit.history.rounds()),
        ]:
            yield from ("", sheet)
        yield from trial["warnings"]
