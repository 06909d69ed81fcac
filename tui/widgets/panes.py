"""Widgets that show text and figures, and small pieces of text that several screens share."""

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

# The lines that a chart takes in a pane.
_CHART_HEIGHT = 16
# The cells of a job's progress bar.
_PROGRESS_BAR_WIDTH = 24
# The sign of each verdict, and its style.
_VERDICT_MARKS = {"spurious": ("✗", "bold #ff5f5f"), "genuine": ("✓", "bold green"), "unsure": ("?", "bold yellow")}


class PlainText(Static):
    """Text that is never read as markup, and is redrawn only when it changes."""

    def __init__(self, id: str | None = None, classes: str = "words") -> None:
        super().__init__(id=id, classes=classes, markup=False)
        self._shown: Any = None

    def show(self, content: RenderableType) -> None:
        """Show the content, unless it is already shown."""
        # Rich's texts compare as equal whatever their base styles.
        base_style = content.style if isinstance(content, Text) else None
        if (content, base_style) == self._shown:
            return
        self._shown = (content, base_style)
        renderable = plain(content) if isinstance(content, str) else content
        # Only the class "words" takes its height from its content, so only it needs a new layout.
        self.update(renderable, layout=self.has_class("words"))


class Pane(VerticalScroll, inherit_bindings=False):
    """A scrolling column of text, tables and charts."""

    BINDINGS: ClassVar = keymap.bindings("move")

    def __init__(self, id: str | None = None, can_focus: bool = True) -> None:
        super().__init__(id=id, can_focus=can_focus)
        self._content = Static(Text("Working…", "dim"))

    def compose(self) -> ComposeResult:
        """Yield the one widget that holds all the content."""
        yield self._content

    def show(self, parts: Iterable[Any]) -> None:
        """Replace the content. Each part is a string, a `Sheet`, a `Chart` or anything that Rich can draw."""
        self._content.update(Group(*map(_renderable, parts)))

    def show_message(self, message: str) -> None:
        """Replace the content with one message."""
        self.show([message])

    # Textual's ways to scroll, under the names that the keymap uses.
    action_down = VerticalScroll.action_scroll_down
    action_up = VerticalScroll.action_scroll_up
    action_first = VerticalScroll.action_scroll_home
    action_last = VerticalScroll.action_scroll_end


class ChartView(Widget):
    """A chart as high as the room that it is given."""

    chart: Chart | None = None

    def render(self) -> RenderableType:
        """Draw the chart, if there is one yet."""
        return Plot(self.chart, self.size.height) if self.chart else Text()


def _renderable(part: Any) -> Any:
    """Convert a part of a pane to something that Rich can draw."""
    if isinstance(part, str):
        return plain(part)
    if isinstance(part, Sheet):
        return sheet_table(replace(part, wraps=True))
    if isinstance(part, Chart):
        return Plot(part, _CHART_HEIGHT)
    return part


def progress_line(job: Job) -> Text:
    """Return a job's title, a progress bar and its current stage."""
    filled = round(_PROGRESS_BAR_WIDTH * (job.done or 0))
    bar = Text.assemble(("━" * filled, "bold cyan"), ("╌" * (_PROGRESS_BAR_WIDTH - filled), "dim"))
    return Text.assemble(plain(job.title, "bold"), "  ", bar, "  ", plain(job.progress))


def verdict_mark(verdict: Verdict | None) -> Text:
    """Return the sign of a verdict, or a space for none."""
    if verdict is None:
        return Text(" ")
    sign, style = _VERDICT_MARKS[verdict.verdict]
    return Text(sign, style)
