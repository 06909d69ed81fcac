"""Figures as HTML and SVG. The templates escape everything, so users' text stays text."""

import math
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from despur.core.display import percent, printable
from despur.core.explain.heat_map import HeatMap

from .figures import Chart, Series, Sheet

# All lengths are in the units of the SVG's view box.
# The space between the points and the edges of the plotted area.
_PADDING = 4
# The room that a point's name takes.
_LINE_HEIGHT = 11
_CHARACTER_WIDTH = 7
_NAME_GAP = 8


@cache
def templates() -> Environment:
    """Return the environment that loads the templates of this folder."""
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_printable_value,
    )
    environment.globals |= {"chart_layout": ChartLayout, "percent": percent}
    environment.tests["chart"] = lambda figure: isinstance(figure, Chart)
    return environment


def heat_map_html(heat: HeatMap) -> str:
    """Return a heat map as a fragment for a notebook."""
    return str(_macros().notebook_heat(heat))


def sheet_html(sheet: Sheet) -> str:
    """Return a table as a fragment of HTML."""
    return str(_macros().sheet(sheet))


def _macros() -> Any:
    return templates().get_template("figures.html").module


def _printable_value(value: Any) -> Any:
    """Replace the control and invisible characters in each string that a template shows."""
    # Markup is a subclass of str, and must stay markup.
    return printable(value) if type(value) is str else value


class _PointName(NamedTuple):
    """A name, and the point that it is written to the right of."""

    x: int
    y: int
    name: str

    @property
    def right(self) -> int:
        """Where the room that it takes ends."""
        return self.x + _CHARACTER_WIDTH * len(self.name) + _NAME_GAP

    def overlaps(self, other: "_PointName") -> bool:
        """Return whether two names would run into one another."""
        return abs(self.y - other.y) <= _LINE_HEIGHT and self.x <= other.right and other.x <= self.right


class ChartLayout:
    """Where the parts of a chart lie in its SVG. The macro `chart` of figures.html draws them."""

    width = 560
    height = 260
    # The edges of the plotted area. The ticks stand to the left of it and below it.
    left = 62
    right = width - 12
    top = 12
    bottom = height - 36

    def __init__(self, chart: Chart) -> None:
        self._chart = chart
        self._bounds = chart.bounds()

    def x(self, value: float) -> int:
        """Return the horizontal coordinate of a value."""
        x_min, x_max, _, _ = self._bounds
        if self._chart.log_x:
            share = math.log(value / x_min) / math.log(x_max / x_min)
        else:
            share = (value - x_min) / (x_max - x_min)
        return round(self.left + _PADDING + share * (self.right - self.left - 2 * _PADDING))

    def y(self, value: float) -> int:
        """Return the vertical coordinate of a value, which counts from the top."""
        _, _, y_min, y_max = self._bounds
        share = (value - y_min) / (y_max - y_min)
        return round(self.bottom - _PADDING - share * (self.bottom - self.top - _PADDING))

    def path(self, series: Series) -> str:
        """Return a series as the data of an SVG path."""
        points = [f"{self.x(x)} {self.y(y)}" for x, y in zip(series.x, series.y, strict=True)]
        if series.joined:
            return "M" + "L".join(points)
        # A line of no length, with round caps, is drawn as a dot.
        return "".join(f"M{point}h0" for point in dict.fromkeys(points))

    def point_names(self, series: Series) -> list[_PointName]:
        """Return the names of a series' points, without any that would run into an earlier one."""
        placed: list[_PointName] = []
        for x, y, name in zip(series.x, series.y, series.names, strict=False):
            point_name = _PointName(self.x(x), self.y(y), name)
            if not any(point_name.overlaps(other) for other in placed):
                placed.append(point_name)
        return placed

    @property
    def x_ticks(self) -> list[tuple[int, str]]:
        """The coordinate and the text of each tick of the horizontal axis."""
        if self._chart.log_x:
            values = [10.0**power for power in range(int(math.log10(self._bounds.x_max)) + 1)]
        else:
            values = _round_numbers(self._bounds.x_min, self._bounds.x_max)
        return [(self.x(value), f"{value:,g}") for value in values]

    @property
    def y_ticks(self) -> list[tuple[int, str]]:
        """The coordinate and the text of each tick of the vertical axis."""
        values = _round_numbers(self._bounds.y_min, self._bounds.y_max)
        return [(self.y(value), self._chart.y_format.format(value)) for value in values]


def _round_numbers(low: float, high: float) -> list[float]:
    """Return up to seven evenly spaced round numbers within a range. The step is 1, 2 or 5 times a power of ten."""
    power = 10 ** math.floor(math.log10((high - low) / 5))
    steps = [power * factor for factor in (1, 2, 5, 10)]
    step = next(step for step in steps if (high - low) / step <= 6)
    return [step * count for count in range(math.ceil(low / step), math.floor(high / step) + 1)]
