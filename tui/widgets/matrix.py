"""The confusion matrix, with a cursor. With many labels it is a list of the most confused pairs."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from rich.text import Text
from textual.widget import Widget

from despur.tui import keymap

from .lines import column

# With more labels than this, the most confused pairs are listed in place of the grid.
_MAX_LABELS_IN_A_GRID = 8
# The lines that the matrix gets where it stands above the rows. app.tcss has the same limit.
_NARROW_HEIGHT = 8
# In a multi-label task the columns are outcomes: found, missed, false alarm and absent. These two are correct.
_CORRECT_OUTCOMES = (0, 3)


class Matrix(Widget, can_focus=True):
    """A confusion matrix with a cursor on one cell. `on_move` is called whenever the cursor is placed."""

    BINDINGS: ClassVar = keymap.bindings("move", "across")

    def __init__(self, on_move: Callable[[], None]) -> None:
        super().__init__()
        self._report_move = on_move
        self._row_names: list[str] = []
        self._column_names: list[str] = []
        self._counts: list[list[int]] = []
        self._confused_pairs: list[tuple[int, int]] = []
        """With many labels, the cells that have mistakes, the fullest first. Empty where the grid is shown."""
        self.true = 0
        """The cursor's row."""
        self.predicted = 1
        """The cursor's column."""

    @property
    def columns_are_labels(self) -> bool:
        """Whether the columns are predicted labels. In a multi-label task they say how each label fared."""
        return self._column_names == self._row_names[: len(self._column_names)]

    @property
    def cell_name(self) -> str:
        """The cell under the cursor in words, such as "bad as good"."""
        if not self._counts:
            return ""
        link = " as " if self.columns_are_labels else ": "
        return f"{self._row_names[self.true]}{link}{self._column_names[self.predicted]}"

    def fill(self, row_names: Sequence[str], column_names: Sequence[str], counts: list[list[int]]) -> None:
        """Show new counts, indexed as `counts[true][predicted]`. The cursor stays on its cell where it can."""
        self._row_names = list(row_names)
        self._column_names = list(column_names)
        self._counts = counts
        has_many_labels = self.columns_are_labels and len(column_names) > _MAX_LABELS_IN_A_GRID
        self._confused_pairs = _confused_pairs(counts) if has_many_labels else []
        if self._confused_pairs:
            self._move_to(*self._confused_pairs[self._pair_index])
        else:
            self._move_to(self.true, self.predicted)

    def render(self) -> Text:
        """Draw the part of the grid, or of the list of pairs, that lies around the cursor."""
        if not self._counts:
            return Text()
        width = self.size.width
        height = self.size.height if self.screen.has_class("-wide") else _NARROW_HEIGHT
        lines = self._pair_lines(width, height) if self._confused_pairs else self._grid_lines(width, height)
        return Text("\n", no_wrap=True).join(lines)

    def action_down(self) -> None:
        """Move the cursor down a line."""
        self._move_down(1)

    def action_up(self) -> None:
        """Move the cursor up a line."""
        self._move_down(-1)

    def action_left(self) -> None:
        """Move the cursor left in the grid."""
        if not self._confused_pairs:
            self._move_to(self.true, self.predicted - 1)

    def action_right(self) -> None:
        """Move the cursor right in the grid."""
        if not self._confused_pairs:
            self._move_to(self.true, self.predicted + 1)

    def action_first(self) -> None:
        """Move the cursor to the first line."""
        self._move_down(-len(self._confused_pairs or self._counts))

    def action_last(self) -> None:
        """Move the cursor to the last line."""
        self._move_down(len(self._confused_pairs or self._counts))

    action_page_up = action_first
    action_page_down = action_last

    @property
    def _pair_index(self) -> int:
        """The cursor's place in the list of pairs."""
        cell = (self.true, self.predicted)
        return self._confused_pairs.index(cell) if cell in self._confused_pairs else 0

    def _move_down(self, lines: int) -> None:
        if self._confused_pairs:
            index = _clamped(self._pair_index + lines, len(self._confused_pairs))
            self._move_to(*self._confused_pairs[index])
        else:
            self._move_to(self.true + lines, self.predicted)

    def _move_to(self, true: int, predicted: int) -> None:
        """Put the cursor on a cell, or on the nearest that exists."""
        if not self._counts:
            return
        self.true = _clamped(true, len(self._counts))
        self.predicted = _clamped(predicted, len(self._counts[0]))
        self.refresh(layout=True)
        self._report_move()

    def _grid_lines(self, width: int, height: int) -> list[Text]:
        """Draw a heading, and the rows and columns that fit."""
        column_count = len(self._counts[0])
        longest_row_name = max(16, *map(len, self._row_names))
        gutter = min(longest_row_name, max(width // 3, 8))
        room = width - gutter
        longest_column_name = max(map(len, self._column_names))
        cell_width = max(7, min(longest_column_name + 3, room // column_count))
        shown_columns = _window_around(self.predicted, column_count, room // cell_width)

        corner = column("true \\ predicted" if self.columns_are_labels else "label", gutter, "dim")
        titles = [column(self._column_names[index], cell_width - 2, right=True).plain for index in shown_columns]
        lines = [Text.assemble(corner, *(f" {title} " for title in titles), style="bold")]
        for true in _window_around(self.true, len(self._counts), height - 1):
            cells = [self._grid_cell(true, predicted, cell_width) for predicted in shown_columns]
            lines.append(Text.assemble(column(self._row_names[true], gutter, "bold"), *cells))
        return lines

    def _grid_cell(self, true: int, predicted: int, width: int) -> Text:
        """Draw one count. The cursor's is in brackets, and those that hold no mistake are faint."""
        count = self._counts[true][predicted]
        if (true, predicted) == (self.true, self.predicted):
            bracketed = f"[{count:,}]"
            style = "bold reverse" if self.has_focus else "bold"
            return Text.assemble(" " * (width - len(bracketed)), (bracketed, style))
        is_correct = true == predicted if self.columns_are_labels else predicted in _CORRECT_OUTCOMES
        return column(f"{count:,} ", width, "dim" if is_correct or not count else "", right=True)

    def _pair_lines(self, width: int, height: int) -> list[Text]:
        """Draw a heading, and the confused pairs that fit."""
        name_width = max((width - 9) // 2, 4)
        lines = [
            Text.assemble(column("Rows", 7, right=True), "  ", column("Label", name_width), "Taken for", style="bold")
        ]
        cursor = self._pair_index
        for index in _window_around(cursor, len(self._confused_pairs), height - 1):
            true, predicted = self._confused_pairs[index]
            line = Text.assemble(
                "▶" if index == cursor else " ",
                column(f"{self._counts[true][predicted]:,}", 6, right=True),
                "  ",
                column(self._row_names[true], name_width - 1),
                " ",
                column(self._column_names[predicted], name_width),
            )
            if index == cursor and self.has_focus:
                line.stylize("bold reverse")
            lines.append(line)
        return lines


def _confused_pairs(counts: list[list[int]]) -> list[tuple[int, int]]:
    """Return the true and the predicted label of each cell that holds mistakes, the fullest first."""
    mistakes = {}
    for true, row in enumerate(counts):
        for predicted, count in enumerate(row):
            if count and true != predicted:
                mistakes[true, predicted] = count
    return sorted(mistakes, key=lambda cell: -mistakes[cell])


def _clamped(index: int, count: int) -> int:
    return max(0, min(index, count - 1))


def _window_around(cursor: int, count: int, room: int) -> range:
    """Return which of `count` indices to show where `room` fit, with the cursor as near the middle as may be."""
    size = max(room, 1)
    start = max(0, min(cursor - room // 2, count - size))
    return range(start, min(start + size, count))
