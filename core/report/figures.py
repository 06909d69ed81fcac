"""Tables and charts as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

Tone = Literal["plain", "strong", "faint", "good", "bad"]

# Okabe and Ito's colours, which stay apart under colour blindness, as a 256-colour terminal has them.
COLOURS = ("#d78700", "#0087d7", "#00af87", "#d75faf", "#d75f00", "#5fafd7", "#afaf00", "#875fd7")
GREY = "#808080"


@dataclass(frozen=True)
class Cell:
    text: str
    tone: Tone = "plain"


@dataclass
class Sheet:
    title: str
    columns: Sequence[str]
    """A name that starts with > is of a column of numbers."""
    rows: Sequence[Sequence[object]]
    """Each entry is a Cell, or plain text."""
    caption: str = ""
    wraps: bool = False
    """Whether the last column runs on to further lines, rather than being cut."""

    @property
    def headings(self) -> list[tuple[str, bool]]:
        return [(name.removeprefix(">"), name.startswith(">")) for name in self.columns]

    @property
    def cells(self) -> list[list[Cell]]:
        return [[cell if isinstance(cell, Cell) else Cell(str(cell)) for cell in row] for row in self.rows]


@dataclass
class Series:
    name: str
    x: Sequence[float]
    y: Sequence[float]
    colour: str
    joined: bool = True
    names: Sequence[str] = ()
    """For the first few points, to be written beside them."""
    marked: bool = True
    """Whether a terminal draws it with a symbol of its own, or just with dots."""


@dataclass
class Chart:
    title: str
    x_label: str
    series: list[Series]
    rules: list[tuple[float, str]] = field(default_factory=list)
    """Horizontal lines, each with its name."""
    y_format: str = "{:.3g}"
    log_x: bool = False

    def bounds(self) -> tuple[float, float, float, float]:
        xs = [pick(series.x) for series in self.series if len(series.x) for pick in (min, max)] or [1.0]
        ys = [pick(series.y) for series in self.series if len(series.y) for pick in (min, max)] + [
            y for y, _ in self.rules
        ] or [0.0]
        return min(xs), max(max(xs), min(xs) + 1e-9), min(ys), max(max(ys), min(ys) + 1e-9)


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]
