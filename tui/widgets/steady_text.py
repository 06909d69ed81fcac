"""Text that changes with every key, and keeps its height where it can."""

from rich.console import RenderableType
from textual.strip import Strip
from textual.widget import Widget

# How many blank lines the widget keeps before it shrinks.
_MAX_SPARE_LINES = 2


class SteadyText(Widget):
    """Text that grows when it must, and shrinks only once several of its lines are blank.

    A new height would move all that is below, and have Textual lay out and draw the whole screen again.
    """

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self._content: RenderableType = ""
        self._lines: list[Strip] = []
        self._width = 0
        """The width that the lines were wrapped to."""
        self._height = 0

    def show(self, content: RenderableType) -> None:
        """Replace the content, and change the height if it no longer suits."""
        self._content = content
        self._width = self.size.width
        self._lines = self._wrapped_content()
        needed_height = max(len(self._lines), 1)
        if not needed_height <= self._height <= len(self._lines) + _MAX_SPARE_LINES:
            self._height = needed_height
            self.styles.height = needed_height
        self.refresh()

    def on_resize(self) -> None:
        """Wrap the content again if the width has changed."""
        if self.size.width != self._width:
            self.show(self._content)

    def render_line(self, y: int) -> Strip:
        """Draw one line of the content, or a spare line."""
        return self._lines[y] if y < len(self._lines) else Strip.blank(self.size.width, self.rich_style)

    def _wrapped_content(self) -> list[Strip]:
        """Render the content as lines. There are none until the widget has a width."""
        if not self._width:
            return []
        console = self.app.console
        options = console.options.update(width=self._width, highlight=False, markup=False)
        return [Strip(line) for line in console.render_lines(self._content, options, style=self.rich_style)]
