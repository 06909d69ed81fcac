"""Figures as HTML and SVG. The templates escape everything, so users' text stays text."""

import math
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from despur.core.display import percent, printable
from despur.core.explain.heat_map import HeatMap

from .figures import Chart, Series, Sheet

WIDTH, HEIGHT, LEFT, BOTTOM, MARGIN = 560, 260, 62, 36, 12


@cache
def templates() -> Environment:
    loader = FileSystemLoader(Path(__file__).parent)
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, finalize=_shown
    )
    environment.globals |= {"drawing": Drawing, "percent": percent}
    environment.tests["chart"] = lambda figure: isinstance(figure, Chart)
    return environment


def heat_map_html(heat: HeatMap) -> str:
    return str(_macros().notebook_heat(heat))


def sheet_html(sheet: Sheet) -> str:
    return str(_macros().sheet(sheet))


def _macros() -> Any:
    return templates().get_template("figures.html").module


def _shown(value: Any) -> Any:
    return printable(value) if type(value) is str else value


class Drawing:
    """A chart's places in an SVG."""

    width, height, left, right, floor = WIDTH, HEIGHT, LEFT, WIDTH - MARGIN, HEIGHT - BOTTOM

    def __init__(self, chart: Chart) -> None:
        self._chart, self._bounds = chart, chart.bounds()

    def x(self, value: float) -> int:
        first, last = self._bounds[:2]
        share = (
            math.log(value / first) / math.log(last / first) if self._chart.log_x else (value - first) / (last - first)
        )
        return round(self.left + 4 + share * (self.right - self.left - 8))

    def y(self, value: float) -> int:
        low, high = self._bounds[2:]
        return round(self.floor - 4 - (value - low) / (high - low) * (self.floor - MARGIN - 4))

    def path(self, series: Series) -> str:
        points = [f"{self.x(x)} {self.y(y)}" for x, y in zip(series.x, series.y, strict=True)]
        return "M" + "L".join(points) if series.joined else "".join(f"M{point}h0" for point in dict.fromkeys(points))

    def names(self, series: Series) -> list[tuple[int, int, str]]:
        """Those that do not run into one another."""
        placed: list[tuple[int, int, str]] = []
        for x, y, name in zip(map(self.x, series.x), map(self.y, series.y), series.names, strict=False):
            if all(
                abs(y - other_y) > 11 or x > other_x + 7 * len(other) + 8 or other_x > x + 7 * len(name) + 8
                for other_x, other_y, other in placed
            ):
                placed.append((x, y, name))
        return placed

    @property
    def x_ticks(self) -> list[tuple[int, str]]:
        first, last = self._bounds[:2]
        values = (
            [10.0**power for power in range(int(math.log10(last)) + 1)]
            if self._chart.log_x
            else _round_numbers(first, last)
        )
        return [(self.x(value), f"{value:,g}") for value in values]

    @property
    def y_ticks(self) -> list[tuple[int, str]]:
        return [(self.y(value), self._chart.y_format.format(value)) for value in _round_numbers(*self._bounds[2:])]


def _round_numbers(low: float, high: float) -> list[float]:
    power = 10 ** math.floor(math.log10((high - low) / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if (high - low) / (power * factor) <= 6)
    return [step * count for count in range(math.ceil(low / step), math.floor(high / step) + 1)]
