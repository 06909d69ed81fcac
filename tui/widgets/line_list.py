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

_KEPT_LINES = 1_000


class LineList(ScrollView, Generic[Item], can_focus=True, inherit_bindings=False):
    BINDINGS: ClassVar = keymap.bindings("move")
    COMPONENT_CLASSES: ClassVar = {"line-list--cursor", "line-list--resting", "line-list--range"}

    def __init__(
        self, draw: Callable[[Item, int], Text], moved: Callable[[], None] = lambda: None, id: str | None = None
    ) -> None:
        super().__init__(id=id)
        self._draw, self._moved = draw, moved
        self.items: Sequence[Item] = ()
        self.cursor, self.empty = 0, ""
        self.range_start: int | None = None
        self._width, self._style = 0, Style()
        self._strips: dict[tuple[int, str, int, Style], Strip] = {}

    @property
    def current(self) -> Item | None:
        return self.items[self.cursor] if self.items else None

    @property
    def chosen(self) -> range:
        ends = (self.cursor, self.cursor if self.range_start is None else self.range_start)
        return range(min(ends), min(max(ends) + 1, len(self.items)))

    def fill(self, items: Sequence[Item], cursor: int | None = None, empty: str = "") -> None:
        self.items, self.empty, self.range_start, self._strips = items, empty, None, {}
        self.virtual_size = Size(0, len(items))
        self.move_to(self.cursor if cursor is None else cursor)
        self.call_after_refresh(self._show_cursor)

    def move_to(self, index: int) -> None:
        self.cursor = max(0, min(index, len(self.items) - 1))
        self._show_cursor()
        self.refresh()
        self._moved()

    def redraw(self, changed: Callable[[Item], bool] = lambda _: True) -> None:
        """For when items have come to look different."""
        self._strips = {key: own for key, own in self._strips.items() if not changed(self.items[key[0]])}
        self.refresh()

    def render_lines(self, crop: Region) -> list[Strip]:
        # Textual works both out anew at each asking, which costs as much as drawing a line.
        self._width, self._style = self.scrollable_content_region.width, self.rich_style
        if len(self._strips) > _KEPT_LINES:
            self._strips.clear()
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        index, width, console = self.scroll_offset.y + y, self._width, self.app.console
        if index >= len(self.items):
            return strip_of(Text(f" {self.empty}" * (index == 0), "dim"), width, self._style, console)
        part = "range" if index != self.cursor else "cursor" if self.has_focus else "resting"
        style = self.get_component_rich_style(f"line-list--{part}") if index in self.chosen else self._style
        mark = {"cursor": "▶", "resting": "▷", "range": "┃"}[part] if index in self.chosen else " "
        if (key := (index, mark, width, style)) not in self._strips:
            line = Text.assemble(mark, self._draw(self.items[index], width - 1))
            self._strips[key] = strip_of(line, width, style, console)
        return self._strips[key]

    def on_click(self, event: events.Click) -> None:
        self.move_to(self.scroll_offset.y + event.y)

    def action_down(self) -> None:
        self.move_to(self.cursor + 1)

    def action_up(self) -> None:
        self.move_to(self.cursor - 1)

    def action_page_down(self) -> None:
        self.move_to(self.cursor + self.size.height)

    def action_page_up(self) -> None:
        self.move_to(self.cursor - self.size.height)

    def action_first(self) -> None:
        self.move_to(0)

    def action_last(self) -> None:
        self.move_to(len(self.items))

    def _show_cursor(self) -> None:
        # With a line of margin, so that the next candidate and the last verdict stay in sight.
        margin = int(self.size.height > 4)
        self.scroll_to_region(Region(0, max(self.cursor - margin, 0), 1, 1 + 2 * margin), animate=False, immediate=True)
