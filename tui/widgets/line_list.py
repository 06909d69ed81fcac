"""A list that draws only the lines on screen, so that 50,000 cost no more than 20."""

from collections.abc import Callable, Sequence
from typing import ClassVar, Generic, TypeVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from despur.tui import keymap

from .lines import strip_of

Item = TypeVar("Item")

# The cache of drawn lines is emptied once it holds more than this.
_MAX_CACHED_LINES = 1_000


class LineList(ScrollView, Generic[Item], can_focus=True, inherit_bindings=False):
    """A scrolling list with one line an item, a cursor, and a range that the user may stretch from it.

    `draw_item` takes an item and a width, and returns its line. `on_move` is called whenever the cursor is placed.
    """

    BINDINGS: ClassVar = keymap.bindings("move")
    COMPONENT_CLASSES: ClassVar = {"line-list--cursor", "line-list--resting", "line-list--range"}

    def __init__(
        self, draw_item: Callable[[Item, int], Text], on_move: Callable[[], None] = lambda: None, id: str | None = None
    ) -> None:
        super().__init__(id=id)
        self._draw_item = draw_item
        self._report_move = on_move
        self.items: Sequence[Item] = ()
        self.cursor = 0
        self.range_start: int | None = None
        """The index at which the range began, or None if there is no range. The cursor is its other end."""
        self._empty_message = ""
        self._line_width = 0
        self._line_style = Style()
        self._cached_lines: dict[tuple[int, str, int, Style], Strip] = {}
        """By the item's index, and the mark, width and style that it was drawn with."""

    @property
    def current(self) -> Item | None:
        """The item under the cursor, or None if the list is empty."""
        return self.items[self.cursor] if self.items else None

    @property
    def selected(self) -> range:
        """The indices in the range, or that of the cursor alone if there is no range."""
        other_end = self.cursor if self.range_start is None else self.range_start
        first = min(self.cursor, other_end)
        last = max(self.cursor, other_end)
        return range(first, min(last + 1, len(self.items)))

    def fill(self, items: Sequence[Item], cursor: int | None = None, empty_message: str = "") -> None:
        """Replace the items, and drop the range. The cursor keeps its index unless one is given."""
        self.items = items
        self._empty_message = empty_message
        self.range_start = None
        self._cached_lines = {}
        self.virtual_size = Size(0, len(items))
        self.move_to(self.cursor if cursor is None else cursor)
        self.call_after_refresh(self._scroll_to_cursor)

    def move_to(self, index: int) -> None:
        """Put the cursor on an index, or on the nearest that exists."""
        self.cursor = max(0, min(index, len(self.items) - 1))
        self._scroll_to_cursor()
        self.refresh()
        self._report_move()

    def redraw(self, has_changed: Callable[[Item], bool] = lambda _: True) -> None:
        """Draw anew the items that have come to look different, which by default is all of them."""
        for cache_key in list(self._cached_lines):
            index = cache_key[0]
            if has_changed(self.items[index]):
                del self._cached_lines[cache_key]
        self.refresh()

    def render_lines(self, crop: Region) -> list[Strip]:
        """Draw the lines in view."""
        # Textual works both out anew at each asking, which costs as much as drawing a line.
        self._line_width = self.scrollable_content_region.width
        self._line_style = self.rich_style
        if len(self._cached_lines) > _MAX_CACHED_LINES:
            self._cached_lines.clear()
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        """Draw one line of the view, from the cache if it is there."""
        index = self.scroll_offset.y + y
        width = self._line_width
        if index >= len(self.items):
            filler = f" {self._empty_message}" if index == 0 else ""
            return strip_of(Text(filler, "dim"), width, self._line_style, self.app.console)
        mark, style = self._mark_and_style(index)
        cache_key = (index, mark, width, style)
        if cache_key not in self._cached_lines:
            line = Text.assemble(mark, self._draw_item(self.items[index], width - 1))
            self._cached_lines[cache_key] = strip_of(line, width, style, self.app.console)
        return self._cached_lines[cache_key]

    def on_click(self, event: events.Click) -> None:
        """Move the cursor to the line that was clicked."""
        self.move_to(self.scroll_offset.y + event.y)

    def action_down(self) -> None:
        """Move the cursor down a line."""
        self.move_to(self.cursor + 1)

    def action_up(self) -> None:
        """Move the cursor up a line."""
        self.move_to(self.cursor - 1)

    def action_page_down(self) -> None:
        """Move the cursor down a page."""
        self.move_to(self.cursor + self.size.height)

    def action_page_up(self) -> None:
        """Move the cursor up a page."""
        self.move_to(self.cursor - self.size.height)

    def action_first(self) -> None:
        """Move the cursor to the first item."""
        self.move_to(0)

    def action_last(self) -> None:
        """Move the cursor to the last item."""
        self.move_to(len(self.items))

    def _mark_and_style(self, index: int) -> tuple[str, Style]:
        """Return the sign that opens an item's line, and the style of the whole line."""
        if index not in self.selected:
            return " ", self._line_style
        if index != self.cursor:
            return "┃", self.get_component_rich_style("line-list--range")
        if self.has_focus:
            return "▶", self.get_component_rich_style("line-list--cursor")
        return "▷", self.get_component_rich_style("line-list--resting")

    def _scroll_to_cursor(self) -> None:
        # With a line of margin, so that the next candidate and the last verdict stay in sight.
        margin = 1 if self.size.height > 4 else 0
        region = Region(0, max(self.cursor - margin, 0), 1, 1 + 2 * margin)
        self.scroll_to_region(region, animate=False, immediate=True)
