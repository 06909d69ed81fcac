"""The first run: the demo, or a file with its columns."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult

from despur.core.commands.audit.command import AuditRequest
from despur.core.commands.demo import DemoRequest
from despur.core.commands.peek import PeekRequest, peek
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

_CHOICES = {
    "Audit a file": "CSV, TSV, JSON, Parquet, a workbook, or a folder a label",
    "Try the demo": "synthetic café reviews with one planted shortcut",
}


class StartScreen(BaseScreen):
    SCOPES = ("start",)
    BINDINGS: ClassVar = keymap.bindings(*SCOPES)

    def __init__(self) -> None:
        super().__init__()
        self._welcome, self._pane = PlainText("welcome"), Pane()
        self._menu = LineList[str](lambda name, _: Text.assemble((f" {name:<14}", "bold"), (_CHOICES[name], "dim")))
        self._path, self._options = Path(), ReadOptions()
        self._peeked: dict[str, Any] | None = None

    def body(self) -> ComposeResult:
        yield from (self._welcome, self._menu, self._pane)

    def on_mount(self) -> None:
        self._menu.fill(list(_CHOICES))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if self.state.running:
            return action == "back"
        return self._peeked is not None or action not in ("text", "pair", "label", "back")

    def jobs_changed(self) -> None:
        last = next(iter(self.state.known_jobs), None)
        self._draw(last.outcome(self.despur.wording) if last and last.state == "failed" else "")

    async def action_choose(self) -> None:
        if self._peeked is not None:
            self._start_audit(self._peeked)
        elif self._menu.cursor == 0:
            await ask_path(self.app, "The file or folder; → completes its name", self._open)
        else:
            self.state.start("Demo", DemoRequest(no_trial=True))
        self.catch_up()

    def action_back(self) -> None:
        for job in self.state.running:
            self.state.jobs.cancel(job.id)
        self._peeked = None
        self._draw()

    async def action_text(self) -> None:
        await self._pick_column("The text", lambda name: replace(self._options, text=(name,)))

    async def action_pair(self) -> None:
        first = tuple(self._peeked["text"][:1]) if self._peeked else ()
        await self._pick_column("The second text", lambda name: replace(self._options, text=(*first, name)))

    async def action_label(self) -> None:
        await self._pick_column("The label", lambda name: replace(self._options, label=name))

    async def _pick_column(self, title: str, options: "Callable[[str], ReadOptions]") -> None:
        columns = self._peeked["columns"] if self._peeked else {}
        await pick(
            self.app,
            title,
            {name: f"{name:<22} {' | '.join(values)}" for name, values in columns.items()},
            lambda name: self._peek(options(name)),
        )

    def _open(self, typed: str) -> None:
        if typed:
            self._path = Path(typed)
            self._peek(ReadOptions())

    def _peek(self, options: "ReadOptions") -> None:
        def show(peeked: dict[str, Any]) -> None:
            self._peeked, self._options = peeked, options
            self._draw()

        self._welcome.say(f"Reading {self._path.name}…")
        self.fetch(
            "peek",
            lambda: peek(PeekRequest.of(paths=self._path, text=options.text, label=options.label), self.despur.wording),
            show,
            self._draw,
            slow=True,
        )

    def _start_audit(self, peeked: dict[str, Any]) -> None:
        if peeked["problem"]:
            raise InputError(self._question(peeked))
        self.state.start("Audit", AuditRequest.of(paths=self._path, text=self._options.text, label=self._options.label))

    def _question(self, peeked: dict[str, Any]) -> str:
        keys = f"Press {self.key_for('start.text')} to choose the text, or {self.key_for('start.label')} the label."
        return (
            f"{peeked['problem'].partition(' Add the ')[0]} {keys}"
            if peeked["problem"]
            else f"Press {self.key_for('start.choose')} to audit. {keys}"
        )

    def _draw(self, trouble: str = "") -> None:
        running, peeked = self.state.running, self._peeked
        self._menu.display = not running and peeked is None
        if running:
            self._welcome.say(progress_line(running[0]))
        elif peeked is not None:
            self._welcome.say(plain(self._question(peeked), "bold"))
        else:
            self._welcome.say(
                Text.assemble(
                    ("Find what a text classifier has wrongly learned, and fix it.\n", "bold"),
                    plain(f"There is no audit in {self.state.folder} yet.", "dim"),
                )
            )
        preview = [*corpus_lines(peeked), "", sheet_table(peek_sheet(peeked))] if peeked else []
        self._pane.show([plain(trouble, "bold red")] * bool(trouble) + preview)
        self.set_focus(self._menu if self._menu.display else self._pane)
        self.query_one(KeyBar).refresh()
