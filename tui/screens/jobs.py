"""The Jobs screen: background work, and its logs."""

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

_STATE_STYLES = {"running": "bold cyan", "done": "green", "failed": "bold red", "cancelled": "dim"}
# The widths of the columns, in terminal cells. That of the time includes the spaces around it.
_TIME_WIDTH = 15
_TITLE_WIDTH = 16
_STATE_WIDTH = 10


class JobsScreen(BaseScreen):
    """Lists the workspace's jobs, beside the log of the one under the cursor."""

    SCOPES = ("jobs",)
    BINDINGS: ClassVar = keymap.bindings(*SCOPES)

    def __init__(self) -> None:
        super().__init__()
        self._job_list = LineList[Job](_job_line, self._show_log)
        self._log_pane = Pane()

    def body(self) -> ComposeResult:
        """Yield the list beside the log."""
        yield Container(
            Vertical(self._job_list, classes="near"), Vertical(self._log_pane, classes="far"), classes="split"
        )

    def jobs_changed(self) -> None:
        """List the jobs again, which also reads the current one's log again."""
        advice = "No job has been started. Training and trials run as jobs."
        self._job_list.fill(self.state.known_jobs, empty_message=advice)

    def action_cancel(self) -> None:
        """Cancel the job under the cursor."""
        if job := self._job_list.current:
            self.state.jobs.cancel(job.id)

    def _show_log(self) -> None:
        """Show the command line, the outcome and the log of the job under the cursor."""
        job = self._job_list.current
        if job is None:
            self._log_pane.show([])
            return
        command = plain(f"despur {' '.join(job.command)}", "bold")
        outcome = plain(job.outcome(self.host.wording), "dim")
        self._log_pane.show([command, outcome, *job.log().splitlines()])


def _job_line(job: Job, width: int) -> Text:
    """Draw when a job started, its title, its state and its progress."""
    started = time.strftime("%d %b %H:%M", time.localtime(job.started))
    progress_width = max(width - _TIME_WIDTH - _TITLE_WIDTH - _STATE_WIDTH, 1)
    return Text.assemble(
        " ",
        (started, "dim"),
        "  ",
        column(job.title, _TITLE_WIDTH, "bold"),
        column(job.state, _STATE_WIDTH, _STATE_STYLES[job.state]),
        column(job.progress, progress_width),
    )
