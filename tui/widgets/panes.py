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

from despur import core

from .. import keymap


class Words(Static):
    """Never markup, and never redrawn with what it already shows."""

    def __init__(self, id: str | None = None, classes: str = "words") -> None:
        super().__init__(id=id, classes=classes, markup=False)
        self._shown: Any = None

    def say(self, content: RenderableType) -> None:
        if content != self._shown:
            self._shown = content
            self.update(
                core.report.plain(content) if isinstance(content, str) else content, layout=self.has_class("words")
            )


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

    chart: "core.report.Chart | None" = None

    def render(self) -> RenderableType:
        return core.report.Plot(self.chart, self.size.height) if self.chart else Text()


def drawn(part: Any) -> Any:
    if isinstance(part, str):
        return core.report.plain(part)
    if isinstance(part, core.report.Sheet):
        return core.report.sheet_table(replace(part, wraps=True))
    return core.report.Plot(part, 16) if isinstance(part, core.report.Chart) else part


def progress_line(job: "core.background.Job") -> Text:
    filled = round(24 * (job.done or 0))
    bar = Text.assemble(("━" * filled, "bold cyan"), ("╌" * (24 - filled), "dim"))
    return Text.assemble(core.report.plain(job.title, "bold"), "  ", bar, "  ", core.report.plain(job.progress))


def verdict_mark(verdict: "core.judging.Verdict | None") -> Text:
    marks = {"spurious": ("✗", "bold #ff5f5f"), "genuine": ("✓", "bold green"), "unsure": ("?", "bold yellow")}
    return Text(*marks[verdict.verdict]) if verdict else Text(" ")
