"""Text and figures that change only when their content does."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, ClassVar

from rich.console import Group, RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.widget import Widget
from textual.widgets import Static

from despur.core.report.figures import Chart, Sheet
from despur.core.report.plots import Plot
from despur.core.report.terminal import plain, sheet_table
from despur.core.workspace.jobs import Job
from despur.core.workspace.log.ledger import Verdict
from despur.tui import keymap


class PlainText(Static):
    """Never markup, and never redrawn with what it already shows."""

    def __init__(self, id: str | None = None, classes: str = "words") -> None:
        super().__init__(id=id, classes=classes, markup=False)
        self._shown: Any = None

    def say(self, content: RenderableType) -> None:
        if content != self._shown:
            self._shown = content
            self.update(plain(content) if isinstance(content, str) else content, layout=self.has_class("words"))


class Pane(VerticalScroll, inherit_bindings=False):
    BINDINGS: ClassVar = keymap.bindings("move")

    def __init__(self, id: str | None = None, can_focus: bool = True) -> None:
        super().__init__(id=id, can_focus=can_focus)
        self._content = Static(Text("Working…", "dim"))

    def compose(self) -> ComposeResult:
        yield self._content

    def show(self, parts: Iterable[Any]) -> None:
        self._content.update(Group(*map(drawn, parts)))

    action_down, action_up = VerticalScroll.action_scroll_down, VerticalScroll.action_scroll_up
    action_first, action_last = VerticalScroll.action_scroll_home, VerticalScroll.action_scroll_end


class ChartView(Widget):
    """A chart as high as the room that it is given."""

    chart: "Chart | None" = None

    def render(self) -> RenderableType:
        return Plot(self.chart, self.size.height) if self.chart else Text()


def drawn(part: Any) -> Any:
    if isinstance(part, str):
        return plain(part)
    if isinstance(part, Sheet):
        return sheet_table(replace(part, wraps=True))
    return Plot(part, 16) if isinstance(part, Chart) else part


def progress_line(job: "Job") -> Text:
    filled = round(24 * (job.done or 0))
    bar = Text.assemble(("━" * filled, "bold cyan"), ("╌" * (24 - filled), "dim"))
    return Text.assemble(plain(job.title, "bold"), "  ", bar, "  ", plain(job.progress))


def verdict_mark(verdict: "Verdict | None") -> Text:
    marks = {"spurious": ("✗", "bold #ff5f5f"), "genuine": ("✓", "bold green"), "unsure": ("?", "bold yellow")}
    return Text(*marks[verdict.verdict]) if verdict else Text(" ")
