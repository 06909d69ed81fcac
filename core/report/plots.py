"""Charts for a terminal, drawn in Braille dots: two across and four down to a character."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions
from rich.text import Text

from despur.core.arrays import Array
from despur.core.display import printable, shortened

from .figures import GREY, Chart, Series

# The code of the Braille character that has no dots.
_BLANK_BRAILLE = 0x2800
# The bit that each dot adds to that code, by its row and column within the character.
_DOT_BITS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]])
_DOTS_DOWN = 4
_DOTS_ACROSS = 2
# Series are told apart by these as well as by colour.
_MARKS = "●▲■◆✕○△□◇+abcdefghijklmnopqrstuvwxyz"
# The title, the axis, its labels and the legend each take a line.
_FRAME_LINES = 4


@dataclass
class Plot:
    """A chart as a Rich renderable, `height` lines high and as wide as the room that it is given."""

    chart: Chart
    height: int = 14

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        for line in self._lines(options.max_width):
            line.truncate(options.max_width)
            line.no_wrap = True
            yield line
        if legend := self._legend_entries():
            yield Text("  ").join(legend)

    def _lines(self, width: int) -> list[Text]:
        """Return the title, the canvas beside its vertical axis, and the horizontal axis."""
        chart = self.chart
        bounds = chart.bounds()
        rows = max(self.height - _FRAME_LINES, 3)
        row_values = np.linspace(bounds.y_max, bounds.y_min, rows)
        ticks = {row: chart.y_format.format(row_values[row]) for row in (0, rows // 2, rows - 1)}
        gutter = max(map(len, ticks.values()))
        canvas = _Canvas(chart, max(width - gutter - 2, 10), rows)

        lines = [Text(printable(chart.title), "bold")]
        for row, drawn in enumerate(canvas.lines()):
            axis = "┤" if row in ticks else "│"
            lines.append(Text.assemble((f"{ticks.get(row, ''):>{gutter}} {axis}", "dim"), drawn))
        first = _axis_end(bounds.x_min)
        last = _axis_end(bounds.x_max)
        x_label = chart.x_label.center(max(canvas.width - len(first) - len(last), 0))
        indent = " " * gutter
        lines.append(Text(f"{indent} └{'─' * canvas.width}", "dim"))
        lines.append(Text(f"{indent}  {first}{x_label}{last}", "dim"))
        return lines

    def _legend_entries(self) -> list[Text]:
        """Return each named series with its symbol. Those that are drawn in dots alone come last."""
        symbols = _marked_series(self.chart)
        symbols += [("⠶", series) for series in self.chart.series if series.name and not series.marked]
        return [Text.assemble((f"{mark}\u00a0", series.colour), printable(series.name)) for mark, series in symbols]


def _axis_end(value: float) -> str:
    return f"{value:,.0f}" if value == round(value) or value > 99 else f"{value:.2g}"


def _marked_series(chart: Chart) -> list[tuple[str, Series]]:
    """Return each series that is drawn with a symbol, after that symbol."""
    marked = [series for series in chart.series if series.name and series.marked]
    return list(zip(_MARKS, marked, strict=False))


class _Canvas:
    """A chart drawn on a grid of characters. Symbols and names cover the dots beneath them."""

    def __init__(self, chart: Chart, width: int, height: int) -> None:
        self.width = width
        self._height = height
        self._bounds = chart.bounds()
        self._is_log_x = chart.log_x
        self._dot_bits = np.zeros((height, width), np.int64)
        self._styles = np.full((height, width), "", object)
        # By row and column. A text stands in its first cell, and the other cells that it covers hold "".
        self._texts: dict[tuple[int, int], str] = {}

        for y, name in chart.rules:
            self._draw_rule(y, name)
        marks = {id(series): mark for mark, series in _marked_series(chart)}
        for series in chart.series:
            self._draw_series(series, marks.get(id(series)))
        for series in chart.series:
            self._name_points(series)

    def lines(self) -> Iterator[Text]:
        """Yield each row of characters, from the top."""
        for row in range(self._height):
            line = Text()
            for column, bits in enumerate(self._dot_bits[row].tolist()):
                dots = chr(_BLANK_BRAILLE + bits) if bits else " "
                line.append(self._texts.get((row, column), dots), self._styles[row, column])
            yield line

    def _dot_rows(self, ys: Array) -> Array:
        """Return the row of dots for each value, counted from the top."""
        _, _, y_min, y_max = self._bounds
        shares = (y_max - ys) / (y_max - y_min)
        return np.rint(shares * (_DOTS_DOWN * self._height - 1)).astype(int)

    def _dot_columns(self, xs: Array) -> Array:
        """Return the column of dots for each value."""
        x_min, x_max, _, _ = self._bounds
        shares = np.log(xs / x_min) / np.log(x_max / x_min) if self._is_log_x else (xs - x_min) / (x_max - x_min)
        return np.rint(shares * (_DOTS_ACROSS * self.width - 1)).astype(int)

    def _draw_series(self, series: Series, mark: str | None) -> None:
        """Draw a series in dots, and put its symbol on each point of a cloud or on a few points of a line."""
        dot_rows = self._dot_rows(np.asarray(series.y, float))
        dot_columns = self._dot_columns(np.asarray(series.x, float))
        if series.joined and len(dot_rows) > 1:
            self._set_dots(self._interpolated(dot_rows), self._interpolated(dot_columns), series.colour)
        else:
            self._set_dots(dot_rows, dot_columns, series.colour)
        if mark is None:
            return
        stride = max(len(dot_rows) // 4, 1) if series.joined else 1
        # Counting from the end gives the last point a symbol.
        for dot_row, dot_column in zip(dot_rows[::-stride], dot_columns[::-stride], strict=True):
            self._texts[dot_row // _DOTS_DOWN, dot_column // _DOTS_ACROSS] = mark

    def _interpolated(self, coordinates: Array) -> Array:
        """Return one coordinate of many dots along the straight lines between some points."""
        steps = np.linspace(0, len(coordinates) - 1, 8 * self.width)
        return np.rint(np.interp(steps, np.arange(len(coordinates)), coordinates)).astype(int)

    def _set_dots(self, dot_rows: Array, dot_columns: Array, colour: str) -> None:
        cells = (dot_rows // _DOTS_DOWN, dot_columns // _DOTS_ACROSS)
        np.bitwise_or.at(self._dot_bits, cells, _DOT_BITS[dot_rows % _DOTS_DOWN, dot_columns % _DOTS_ACROSS])
        self._styles[cells] = colour

    def _draw_rule(self, y: float, name: str) -> None:
        """Draw a dotted horizontal line, with its name at the right end."""
        row, row_within = divmod(self._dot_rows(np.array([y]))[0], _DOTS_DOWN)
        self._dot_bits[row] |= _DOT_BITS[row_within, 0]
        self._styles[row] = GREY
        self._try_to_write(row, self.width - len(name), name, "dim")

    def _name_points(self, series: Series) -> None:
        """Write each name to the right of its point, or else to the left, or else above, or else not at all."""
        count = len(series.names)
        rows = self._dot_rows(np.asarray(series.y[:count], float)) // _DOTS_DOWN
        columns = self._dot_columns(np.asarray(series.x[:count], float)) // _DOTS_ACROSS
        for row, column, name in zip(rows, columns, series.names, strict=True):
            text = f"{shortened(printable(name), 14)} "
            for text_row, text_column in ((row, column + 1), (row, column - cell_len(text)), (max(row - 1, 0), column)):
                if self._try_to_write(text_row, text_column, text, ""):
                    break

    def _try_to_write(self, row: int, column: int, text: str, style: str) -> bool:
        """Write a text if it fits and covers no other, and return whether it was written."""
        columns = range(column, column + cell_len(text))
        fits = len(columns) > 0 and column >= 0 and columns.stop <= self.width
        if not fits or any((row, covered) in self._texts for covered in columns):
            return False
        for covered in columns:
            self._texts[row, covered] = ""
        self._texts[row, column] = text
        self._styles[row, column] = style
        return True
