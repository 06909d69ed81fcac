"""Text that changes with every key, and keeps its height where it can."""

from rich.console import RenderableType
from textual.strip import Strip
from textual.widget import Widget

_SPARE_LINES = 2


class Steady(Widget):
    """A new height would move all that is below, and have Textual lay out and draw the whole screen again."""

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self._content: RenderableType = ""
        self._lines, self._width, self._height = list[Strip](), 0, 0

    def say(self, content: RenderableType) -> None:
        self._content, self._width = content, self.size.width
        console = self.app.console
        options = console.options.update(width=max(self._width, 1), highlight=False, markup=False)
        lines = console.render_lines(content, options, style=self.rich_style) if self._width else []
        self._lines = [Strip(line) for line in lines]
        if not max(len(lines), 1) <= self._height <= len(lines) + _SPARE_LINES:
            self.styles.height = self._height = max(len(lines), 1)
        self.refresh()

    def on_resize(self) -> None:
        if self.size.width != self._width:
            self.say(self._content)

    def render_line(self, y: int) -> Strip:
        return self._lines[y] if y < len(self._lines) else Strip.blank(self.size.width, self.rich_style)
