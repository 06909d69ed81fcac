"""The screen of the first run: the demo, or a file with its columns."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult

from despur.core.commands.audit.command import AuditRequest
from despur.core.commands.demo import DemoRequest
from despur.core.commands.peek import PeekRequest, Preview, peek
from despur.core.errors import InputError
from despur.core.files.options import ReadOptions
from despur.core.report.corpus_figures import corpus_lines, peek_sheet
from despur.core.report.terminal import plain, sheet_table
from despur.tui import keymap
from despur.tui.widgets.bars import KeyBar
from despur.tui.widgets.line_list import LineList
from despur.tui.widgets.panes import Pane, PlainText, progress_line

from .base import BaseScreen
from .dialogs import ask_path, pick

# The lines of the menu, each with its description.
_MENU = {
    "Audit a file": "CSV, TSV, JSON, Parquet, a workbook, or a folder a label",
    "Try the demo": "synthetic café reviews with one planted shortcut",
}
_AUDIT_A_FILE_INDEX = 0
_ACTIONS_NEEDING_A_PREVIEW = ("text", "pair", "label", "back")


class StartScreen(BaseScreen):
    """Leads to the first audit in three steps: a menu, a preview of the file, and the progress of the job."""

    SCOPES = ("start",)
    BINDINGS: ClassVar = keymap.bindings(*SCOPES)

    def __init__(self) -> None:
        super().__init__()
        self._welcome = PlainText("welcome")
        self._pane = Pane()
        self._menu = LineList[str](_menu_line)
        self._path = Path()
        self._options = ReadOptions()
        """The columns that the user has chosen."""
        self._preview: Preview | None = None
        """What `peek` says of the file, or None while the menu is shown."""

    def body(self) -> ComposeResult:
        """Yield the headline, the menu, and the pane of the preview."""
        yield from (self._welcome, self._menu, self._pane)

    def on_mount(self) -> None:
        """Fill the menu."""
        self._menu.fill(list(_MENU))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Return whether a key can be used at this step. A running job can only be cancelled."""
        if self.state.running:
            return action == "back"
        return self._preview is not None or action not in _ACTIONS_NEEDING_A_PREVIEW

    def jobs_changed(self) -> None:
        """Show the progress of the job, or why the last one failed."""
        jobs = self.state.known_jobs
        if jobs and jobs[0].state == "failed":
            self._draw(jobs[0].outcome(self.host.wording))
        else:
            self._draw()

    async def action_choose(self) -> None:
        """Audit the file in the preview, or else follow the line of the menu."""
        if self._preview is not None:
            self._start_audit(self._preview)
        elif self._menu.cursor == _AUDIT_A_FILE_INDEX:
            await ask_path(self.app, "The file or folder; → completes its name", self._open_file)
        else:
            self.state.start("Demo", DemoRequest(no_trial=True))
        self.catch_up()

    def action_back(self) -> None:
        """Cancel any running job, and go back to the menu."""
        for job in self.state.running:
            self.state.jobs.cancel(job.id)
        self._preview = None
        self._draw()

    async def action_text(self) -> None:
        """Ask which column is the text."""
        await self._pick_column("The text", lambda column: replace(self._options, text=(column,)))

    async def action_pair(self) -> None:
        """Ask which column is the second text of a pair."""
        first_text = self._preview.corpus.account.text[:1] if self._preview else []
        await self._pick_column("The second text", lambda column: replace(self._options, text=(*first_text, column)))

    async def action_label(self) -> None:
        """Ask which column is the label."""
        await self._pick_column("The label", lambda column: replace(self._options, label=column))

    async def _pick_column(self, heading: str, options_with: Callable[[str], ReadOptions]) -> None:
        """Offer the columns with some of their values, and read the file again with the one that is picked."""
        samples = self._preview.columns if self._preview else {}
        choices = {column: f"{column:<22} {' | '.join(values)}" for column, values in samples.items()}
        await pick(self.app, heading, choices, lambda column: self._load_preview(options_with(column)))

    def _open_file(self, typed: str) -> None:
        if typed:
            self._path = Path(typed)
            self._load_preview(ReadOptions())

    def _load_preview(self, options: ReadOptions) -> None:
        """Fetch how the file would be read with some options, which are kept unless that fails."""

        def load() -> Preview:
            request = PeekRequest.of(paths=self._path, text=options.text, label=options.label)
            return peek(request, self.host.wording)

        def show(preview: Preview) -> None:
            self._preview = preview
            self._options = options
            self._draw()

        self._welcome.show(f"Reading {self._path.name}…")
        self.fetch("peek", load, show, self._draw, slow=True)

    def _start_audit(self, preview: Preview) -> None:
        if preview.problem:
            raise InputError(self._next_step(preview))
        request = AuditRequest.of(paths=self._path, text=self._options.text, label=self._options.label)
        self.state.start("Audit", request)

    def _next_step(self, preview: Preview) -> str:
        """Say what stops an audit of the file, or how to start one, and which keys choose the columns."""
        keys = f"Press {self.key_for('start.text')} to choose the text, or {self.key_for('start.label')} the label."
        if not preview.problem:
            return f"Press {self.key_for('start.choose')} to audit. {keys}"
        return f"{preview.cause} {keys}"

    def _draw(self, error_message: str = "") -> None:
        """Draw the current step, with any error above the preview."""
        self._menu.display = not self.state.running and self._preview is None
        self._welcome.show(self._headline())
        parts: list[Any] = []
        if error_message:
            parts.append(plain(error_message, "bold red"))
        if self._preview:
            corpus = self._preview.corpus
            parts += [*corpus_lines(corpus), "", sheet_table(peek_sheet(corpus.account, self._preview.columns))]
        self._pane.show(parts)
        self.set_focus(self._menu if self._menu.display else self._pane)
        self.query_one(KeyBar).refresh()

    def _headline(self) -> Text:
        """Return the progress of the job, the next step for the file, or the welcome."""
        if self.state.running:
            return progress_line(self.state.running[0])
        if self._preview is not None:
            return plain(self._next_step(self._preview), "bold")
        return Text.assemble(
            ("Find what a text classifier has wrongly learned, and fix it.\n", "bold"),
            plain(f"There is no audit in {self.state.folder} yet.", "dim"),
        )


def _menu_line(title: str, width: int) -> Text:
    return Text.assemble((f" {title:<14}", "bold"), (_MENU[title], "dim"))
