"""Heat maps with a cursor on one word."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from despur.core.explain.heat_map import HeatMap, HeatToken
from despur.tui import keymap

from .heat_rows import HeatRows


class RowBrowser(HeatRows, can_focus=True):
    """A window on a long list of rows, with a cursor on one token.

    When the cursor leaves the window, `load_window` is called. It should pass the rows from `start` on to
    `show_window`. `on_move` is called whenever the token under the cursor may have changed.
    """

    BINDINGS: ClassVar = keymap.bindings("move", "across")

    def __init__(self, load_window: Callable[[], None], on_move: Callable[[], None]) -> None:
        super().__init__()
        self._load_window = load_window
        self._report_move = on_move
        self.total = 0
        """The length of the whole list."""
        self.start = 0
        """The index in the whole list of the window's first row."""
        self.row = 0
        """The index in the whole list of the cursor's row."""
        self._chosen_token: int | None = None
        """The index of the token that the user moved to. Until then, the cursor is on the most relevant."""

    @property
    def token(self) -> HeatToken | None:
        """The token under the cursor, or None if its row is empty or has not been loaded."""
        index = self.row - self.start
        if not 0 <= index < len(self.heat_maps):
            return None
        tokens = self.heat_maps[index].tokens
        return tokens[self._token_index(tokens)] if tokens else None

    def rewind(self) -> None:
        """Go back to the first row, ready for another list."""
        self.start = 0
        self.row = 0
        self._chosen_token = None

    def show_window(self, total: int, heat_maps: Sequence[HeatMap], empty_message: str) -> None:
        """Show the rows from `start` on, of a list that has `total`."""
        self.total = total
        self.fill(heat_maps, empty_message)
        # The cursor may have moved on while the rows were loading, or fewer of them may fit now.
        if heat_maps and self.shown_count and self.row >= self.start + self.shown_count:
            self._move_to_row(self.row)
        self._report_move()

    def cursor_in(self, index: int) -> HeatToken | None:
        """Return the token under the cursor, if it is in that heat map and the widget has the focus."""
        return self.token if self.has_focus and index == self.row - self.start else None

    def watch_has_focus(self, _: bool) -> None:
        """Show or hide the cursor as the focus comes and goes."""
        self.lay_out()
        self._report_move()

    def action_down(self) -> None:
        """Move to the next row."""
        self._move_to_row(self.row + 1)

    def action_up(self) -> None:
        """Move to the row before."""
        self._move_to_row(self.row - 1)

    def action_page_down(self) -> None:
        """Move to the first row below the window."""
        self._move_to_row(self.start + max(self.shown_count, 1))

    def action_page_up(self) -> None:
        """Move up by as many rows as the window shows."""
        self._move_to_row(self.start - max(self.shown_count, 1))

    def action_first(self) -> None:
        """Move to the first row of the list."""
        self._move_to_row(0)

    def action_last(self) -> None:
        """Move to the last row of the list."""
        self._move_to_row(self.total)

    def action_left(self) -> None:
        """Move to the token before."""
        self._move_along_row(-1)

    def action_right(self) -> None:
        """Move to the next token."""
        self._move_along_row(1)

    def _move_to_row(self, row: int) -> None:
        """Put the cursor on a row. If that is out of view, start a new window there."""
        self.row = max(0, min(row, self.total - 1))
        self._chosen_token = None
        if self.start <= self.row < self.start + self.shown_count:
            self.lay_out()
        else:
            self.start = self.row
            self.fill(())
            self._load_window()
        self._report_move()

    def _move_along_row(self, step: int) -> None:
        """Move the cursor by so many tokens, without leaving its row."""
        if self.token is None:
            return
        tokens = self.heat_maps[self.row - self.start].tokens
        self._chosen_token = max(0, min(self._token_index(tokens) + step, len(tokens) - 1))
        self.lay_out()
        self._report_move()

    def _token_index(self, tokens: Sequence[HeatToken]) -> int:
        if self._chosen_token is not None:
            return self._chosen_token
        return max(range(len(tokens)), key=lambda index: tokens[index].relevance)
