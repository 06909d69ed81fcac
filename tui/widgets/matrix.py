"""The confusion matrix, with a cursor. With many labels it is a list of the most confused pairs."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from rich.text import Text
from textual.widget import Widget

from despur.tui import keymap

from .lines import column

_MOST_LABELS_IN_A_GRID = 8


class Matrix(Widget, can_focus=True):
    BINDINGS: ClassVar = keymap.bindings("move", "across")

    def __init__(self, moved: Callable[[], None]) -> None:
        super().__init__()
        self._moved, self._names, self._counts = moved, list[str](), list[list[int]]()
        self.true, self.predicted, self._columns = 0, 1, list[str]()
        self._pairs: list[tuple[int, int]] = []
        """With many labels, the cells that have mistakes, the fullest first."""

    @property
    def is_square(self) -> bool:
        """Whether its columns are labels too. Otherwise they say how each label fared."""
        return self._columns == self._names[: len(self._columns)]

    @property
    def cell_name(self) -> str:
        gap = " as " if self.is_square else ": "
        return gap.join([self._names[self.true], self._columns[self.predicted]]) if self._counts else ""

    def fill(self, names: Sequence[str], columns: Sequence[str], counts: list[list[int]]) -> None:
        self._names, self._columns, self._counts = list(names), list(columns), counts
        self._pairs = []
        if self.is_square and len(columns) > _MOST_LABELS_IN_A_GRID:
            cells = [(true, said) for true, row in enumerate(counts) for said, rows in enumerate(row) if rows]
            mistakes = [(true, said) for true, said in cells if true != said]
            self._pairs = sorted(mistakes, key=lambda cell: -counts[cell[0]][cell[1]])
        self._go(*(self._pairs[self._place] if self._pairs else (self.true, self.predicted)))

    def render(self) -> Text:
        if not self._counts:
            return Text()
        width, height = self.size.width, self.size.height if self.screen.has_class("-wide") else 8
        if self._pairs:
            return self._list_of_pairs(width, height)
        gutter = min(max(16, *map(len, self._names)), max(width // 3, 8))
        cell = max(7, min(max(map(len, self._columns)) + 3, (width - gutter) // len(self._counts[0])))
        columns = _around(self.predicted, len(self._counts[0]), (width - gutter) // cell)
        lines = [
            Text.assemble(
                column("true \\ predicted" if self.is_square else "label", gutter, "dim"),
                *(" " + column(self._columns[at], cell - 2, "bold", right=True).plain + " " for at in columns),
                style="bold",
            )
        ]
        for true in _around(self.true, len(self._counts), height - 1):
            lines.append(
                Text.assemble(
                    column(self._names[true], gutter, "bold"), *(self._cell(true, at, cell) for at in columns)
                )
            )
        return Text("\n", no_wrap=True).join(lines)

    def action_down(self) -> None:
        self._move_down(1)

    def action_up(self) -> None:
        self._move_down(-1)

    def action_left(self) -> None:
        if not self._pairs:
            self._go(self.true, self.predicted - 1)

    def action_right(self) -> None:
        if not self._pairs:
            self._go(self.true, self.predicted + 1)

    def action_first(self) -> None:
        self._move_down(-len(self._pairs or self._counts))

    def action_last(self) -> None:
        self._move_down(len(self._pairs or self._counts))

    action_page_up, action_page_down = action_first, action_last

    @property
    def _place(self) -> int:
        """The cursor's place in the list of pairs."""
        cell = self.true, self.predicted
        return self._pairs.index(cell) if cell in self._pairs else 0

    def _move_down(self, lines: int) -> None:
        if self._pairs:
            self._go(*self._pairs[max(0, min(self._place + lines, len(self._pairs) - 1))])
        else:
            self._go(self.true + lines, self.predicted)

    def _list_of_pairs(self, width: int, height: int) -> Text:
        half = max((width - 9) // 2, 4)
        lines = [Text.assemble(column("Rows", 7, right=True), "  ", column("Label", half), "Taken for", style="bold")]
        for place in _around(self._place, len(self._pairs), height - 1):
            true, said = self._pairs[place]
            rows = column(f"{self._counts[true][said]:,}", 6, right=True)
            is_current = place == self._place
            line = Text.assemble("▶" if is_current else " ", rows, "  ", column(self._names[true], half - 1), " ")
            line.append_text(column(self._columns[said], half))
            line.stylize("bold reverse" if is_current and self.has_focus else "")
            lines.append(line)
        return Text("\n", no_wrap=True).join(lines)

    def _cell(self, true: int, predicted: int, width: int) -> Text:
        count = self._counts[true][predicted]
        if (true, predicted) == (self.true, self.predicted):
            return Text.assemble(
                " " * (width - len(shown := f"[{count:,}]")), (shown, "bold reverse" if self.has_focus else "bold")
            )
        is_right = true == predicted if self.is_square else predicted in (0, 3)
        return column(f"{count:,} ", width, "dim" if is_right or not count else "", right=True)

    def _go(self, true: int, predicted: int) -> None:
        if self._counts:
            self.true, self.predicted = (
                max(0, min(true, len(self._counts) - 1)),
                max(0, min(predicted, len(self._counts[0]) - 1)),
            )
            self.refresh(layout=True)
            self._moved()


def _around(cursor: int, count: int, room: int) -> range:
    start = max(0, min(cursor - room // 2, count - max(room, 1)))
    return range(start, min(start + max(room, 1), count))
