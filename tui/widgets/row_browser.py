"""Heat maps with a cursor on one word. It holds a window of a long list of rows, and asks for others as it moves."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from despur.core.explain.heat_map import HeatMap, HeatToken
from despur.tui import keymap

from .heat_rows import HeatRows


class RowBrowser(HeatRows, can_focus=True):
    BINDINGS: ClassVar = keymap.bindings("move", "across")

    def __init__(self, wanted: Callable[[], None], moved: Callable[[], None]) -> None:
        super().__init__()
        self._wanted, self._moved = wanted, moved
        self.total = self.start = self.row = 0
        self._word: int | None = None
        """None is the row's most relevant word."""

    @property
    def token(self) -> "HeatToken | None":
        at = self.row - self.start
        return (
            self.maps[at].tokens[self._word_in(self.maps[at])]
            if 0 <= at < len(self.maps) and self.maps[at].tokens
            else None
        )

    def restart(self) -> None:
        self.start, self.row, self._word = 0, 0, None

    def show(self, total: int, maps: "Sequence[HeatMap]", empty: str) -> None:
        self.total = total
        self.fill(maps, empty)
        if maps and self.row >= self.start + self.fitting > self.start:
            self._go(self.row)
        self._moved()

    def cursor_in(self, number: int) -> "HeatToken | None":
        return self.token if self.has_focus and number == self.row - self.start else None

    def watch_has_focus(self, _: bool) -> None:
        self.lay_out()
        self._moved()

    def action_down(self) -> None:
        self._go(self.row + 1)

    def action_up(self) -> None:
        self._go(self.row - 1)

    def action_page_down(self) -> None:
        self._go(self.start + max(self.fitting, 1))

    def action_page_up(self) -> None:
        self._go(self.start - max(self.fitting, 1))

    def action_first(self) -> None:
        self._go(0)

    def action_last(self) -> None:
        self._go(self.total)

    def action_left(self) -> None:
        self._step(-1)

    def action_right(self) -> None:
        self._step(1)

    def _go(self, row: int) -> None:
        self.row, self._word = max(0, min(row, self.total - 1)), None
        if self.start <= self.row < self.start + self.fitting:
            self.lay_out()
        else:
            self.start = self.row
            self.fill(())
            self._wanted()
        self._moved()

    def _step(self, step: int) -> None:
        if self.token is not None:
            heat = self.maps[self.row - self.start]
            self._word = max(0, min(self._word_in(heat) + step, len(heat.tokens) - 1))
            self.lay_out()
            self._moved()

    def _word_in(self, heat: "HeatMap") -> int:
        return (
            max(range(len(heat.tokens)), key=lambda at: heat.tokens[at].relevance) if self._word is None else self._word
        )
