"""Background work, and its logs."""

import time
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, Vertical

from despur.core.report.terminal import plain
from despur.core.workspace.jobs import Job
from despur.tui import keymap
from despur.tui.widgets.line_list import LineList
from despur.tui.widgets.lines import column
from despur.tui.widgets.panes import Pane

from .base import BaseScreen

_STATES = {"running": "bold cyan", "done": "green", "failed": "bold red", "cancelled": "dim"}


class JobsScreen(BaseScreen):
    SCOPES = ("jobs",)
    BINDINGS: ClassVar = keymap.bindings(*SCOPES)

    def __init__(self) -> None:
        super().__init__()
        self._list, self._log = LineList[Job](_line, self._show_log), Pane()

    def body(self) -> ComposeResult:
        yield Container(Vertical(self._list, classes="near"), Vertical(self._log, classes="far"), classes="split")

    def jobs_changed(self) -> None:
        self._list.fill(self.state.known_jobs, empty="No job has been started. Training and trials run as jobs.")

    def action_cancel(self) -> None:
        if self._list.current:
            self.state.jobs.cancel(self._list.current.id)

    def _show_log(self) -> None:
        if job := self._list.current:
            self._log.show(
                [
                    plain(f"despur {' '.join(job.command)}", "bold"),
                    plain(job.outcome(self.despur.wording), "dim"),
                    *job.log().splitlines(),
                ]
            )
        else:
            self._log.show([])


def _line(job: "Job", width: int) -> Text:
    started = time.strftime("%d %b %H:%M", time.localtime(job.started))
    return Text.assemble(
        " ",
        (started, "dim"),
        "  ",
        column(job.title, 16, "bold"),
        column(job.state, 10, _STATES[job.state]),
        column(job.progress, max(width - 41, 1)),
    )
