"""Charts drawn in Braille dots, two across and four down to a character."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions
from rich.text import Text

from despur.core.arrays import Array
from despur.core.display import printable, shortened

from .figures import GREY, Chart, Series

_DOTS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]])
# Series are told apart by these as well as by colour.
_MARKS = "●▲■◆✕○△□◇+abcdefghijklmnopqrstuvwxyz"


@dataclass
class Plot:
    chart: Chart
    height: int = 14

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        chart, (left, right, low, high) = self.chart, self.chart.bounds()
        rows = max(self.height - 4, 3)
        ticks = {row: chart.y_format.format(np.linspace(high, low, rows)[row]) for row in (0, rows // 2, rows - 1)}
        gutter = max(map(len, ticks.values()))
        canvas = _Canvas(chart, max(options.max_width - gutter - 2, 10), rows)
        lines = [Text(printable(chart.title), "bold")]
        for row, line in enumerate(canvas.lines()):
            lines.append(Text.assemble((f"{ticks.get(row, ''):>{gutter}} {'┤' if row in ticks else '│'}", "dim"), line))
        ends = [f"{value:,.0f}" if value == round(value) or value > 99 else f"{value:.2g}" for value in (left, right)]
        middle = chart.x_label.center(max(canvas.width - len("".join(ends)), 0))
        lines += [
            Text(f"{'':>{gutter}} └{'─' * canvas.width}", "dim"),
            Text(f"{'':>{gutter}}  {middle.join(ends)}", "dim"),
        ]
        for line in lines:
            line.truncate(options.max_width)
            line.no_wrap = True
            yield line
        named = [
            *zip(_MARKS, _marked(chart), strict=False),
            *(("⠶", line) for line in chart.series if line.name and not line.marked),
        ]
        if not named:
            return
        yield Text("  ").join(
            Text.assemble((f"{mark}\u00a0", series.colour), printable(series.name)) for mark, series in named
        )


def _marked(chart: Chart) -> list[Series]:
    return [series for series in chart.series if series.name and series.marked]


class _Canvas:
    def __init__(self, chart: Chart, width: int, height: int) -> None:
        self.width, self._height, self._chart = width, height, chart
        self._dots = np.zeros((height, width), np.int64)
        self._colours = np.full((height, width), "", object)
        self._written: dict[tuple[int, int], str] = {}
        marks = {id(series): mark for mark, series in zip(_MARKS, _marked(chart), strict=False)}
        for y, name in chart.rules:
            self._rule(y, name)
        for series in chart.series:
            self._draw(series, marks.get(id(series)))
        for series in chart.series:
            self._name_points(series)

    def lines(self) -> Iterator[Text]:
        for row in range(self._height):
            line = Text()
            for column, dots in enumerate(self._dots[row].tolist()):
                line.append(
                    self._written.get((row, column), chr(0x2800 + dots) if dots else " "), self._colours[row, column]
                )
            yield line

    def _place(self, xs: Array, ys: Array) -> tuple[Array, Array]:
        left, right, low, high = self._chart.bounds()
        across = np.log(xs / left) / np.log(right / left) if self._chart.log_x else (xs - left) / (right - left)
        return np.rint((high - ys) / (high - low) * (4 * self._height - 1)).astype(int), np.rint(
            across * (2 * self.width - 1)
        ).astype(int)

    def _draw(self, series: Series, mark: str | None) -> None:
        rows, columns = points = self._place(np.asarray(series.x, float), np.asarray(series.y, float))
        if series.joined and len(rows) > 1:
            steps = np.linspace(0, len(rows) - 1, 8 * self.width)
            rows, columns = (np.rint(np.interp(steps, np.arange(len(point)), point)).astype(int) for point in points)
        np.bitwise_or.at(self._dots, (rows // 4, columns // 2), _DOTS[rows % 4, columns % 2])
        self._colours[rows // 4, columns // 2] = series.colour
        every = max(len(points[0]) // 4, 1) if series.joined else 1
        for row, column in zip(points[0][::-every] // 4, points[1][::-every] // 2, strict=True) if mark else ():
            self._written[row, column] = str(mark)

    def _rule(self, y: float, name: str) -> None:
        row = self._place(np.array([self._chart.bounds()[0]]), np.array([y]))[0][0]
        self._dots[row // 4] |= _DOTS[row % 4, 0]
        self._colours[row // 4] = GREY
        self._write(row // 4, self.width - len(name), name, "dim")

    def _name_points(self, series: Series) -> None:
        count = len(series.names)
        rows, columns = self._place(np.asarray(series.x[:count], float), np.asarray(series.y[:count], float))
        for row, column, name in zip(rows // 4, columns // 2, series.names, strict=True):
            text = f"{shortened(printable(name), 14)} "
            places = ((row, column + 1), (row, column - cell_len(text)), (max(row - 1, 0), column))
            any(self._write(*place, text, "") for place in places)

    def _write(self, row: int, column: int, text: str, style: str) -> bool:
        """Only where it covers no other writing."""
        cells = range(column, column + cell_len(text))
        if not cells or column < 0 or cells.stop > self.width or any((row, at) in self._written for at in cells):
            return False
        self._written |= {(row, at): "" for at in cells} | {(row, column): text}
        self._colours[row, column] = style
        return True
