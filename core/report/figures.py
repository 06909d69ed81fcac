"""Tables and charts as plain data, which a terminal and a page each draw in their own way."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Tone = Literal["plain", "strong", "faint", "good", "bad"]

# Okabe and Ito's colours, which stay apart under colour blindness, as a 256-colour terminal has them.
COLOURS = ("#d78700", "#0087d7", "#00af87", "#d75faf", "#d75f00", "#5fafd7", "#afaf00", "#875fd7")
GREY = "#808080"


@dataclass(frozen=True)
class Cell:
    """A text in a table, and how it is stressed."""

    text: str
    tone: Tone = "plain"


@dataclass
class Sheet:
    """A table, with its title and caption."""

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
        """Each column's name, and whether it holds numbers."""
        return [(name.removeprefix(">"), name.startswith(">")) for name in self.columns]

    @property
    def cells(self) -> list[list[Cell]]:
        """The rows, with every entry as a Cell."""
        return [[_as_cell(entry) for entry in row] for row in self.rows]


@dataclass
class Series:
    """A line, or a cloud of points, in a chart."""

    name: str
    """What the legend calls it. Without a name it is not in the legend."""
    x: Sequence[float]
    y: Sequence[float]
    colour: str
    joined: bool = True
    """Whether a line joins the points."""
    names: Sequence[str] = ()
    """Names for the first few points, to be written beside them."""
    marked: bool = True
    """Whether a terminal draws it with a symbol of its own, or just with dots."""


class Bounds(NamedTuple):
    """The ranges of a chart's two axes."""

    x_min: float
    x_max: float
    y_min: float
    y_max: float


@dataclass
class Chart:
    """Some series on one pair of axes."""

    title: str
    x_label: str
    series: list[Series]
    rules: list[tuple[float, str]] = field(default_factory=list)
    """Horizontal lines, each as its height and its name."""
    y_format: str = "{:.3g}"
    log_x: bool = False

    def bounds(self) -> Bounds:
        """Return the ranges that hold every point and rule. Neither is empty, so that each can be divided by."""
        xs: list[float] = []
        ys: list[float] = []
        for series in self.series:
            if len(series.x):
                xs += [min(series.x), max(series.x)]
                ys += [min(series.y), max(series.y)]
        ys += [height for height, _ in self.rules]
        x_min = min(xs, default=1.0)
        y_min = min(ys, default=0.0)
        return Bounds(x_min, max([*xs, x_min + 1e-9]), y_min, max([*ys, y_min + 1e-9]))


def colour(number: int) -> str:
    """Return the colour of a chart's series by its number. After the last, they start again."""
    return COLOURS[number % len(COLOURS)]


def _as_cell(entry: object) -> Cell:
    return entry if isinstance(entry, Cell) else Cell(str(entry))
