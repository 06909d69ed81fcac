"""Turns what a command shows into text for the terminal."""

import shutil
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from rich.console import Console
from rich.text import Text

from despur.core.explain.heat_map import HeatMap
from despur.core.report.figures import Chart, Sheet
from despur.core.report.plots import Plot
from despur.core.report.terminal import Palette, heat_text, legend, plain, sheet_table

_CHART_LINES = 16


@cache
def console() -> Console:
    """Return the console. Piped output is not cut to the 80 columns that Rich would assume."""
    return Console(width=None if sys.stdout.isatty() else shutil.get_terminal_size((120, 24)).columns, highlight=False)


def render(parts: Iterable[Any]) -> str:
    """Return strings, sheets, charts and Rich objects as text, one below the other."""
    with console().capture() as captured:
        for part in parts:
            # The terminal wraps these itself, so that a command can be copied whole.
            stays_whole = isinstance(part, str) or (isinstance(part, Text) and bool(part.no_wrap))
            console().print(_renderable(part), soft_wrap=stays_whole)
    return "".join(f"{line.rstrip(' ')}\n" for line in captured.get().split("\n")[:-1])


def _renderable(part: Any) -> Any:
    if isinstance(part, str):
        return plain(part)
    if isinstance(part, Sheet):
        return sheet_table(part)
    if isinstance(part, Chart):
        return Plot(part, _CHART_LINES)
    return part


def spaced(parts: Iterable[Any]) -> Iterator[Any]:
    """Give each part after an empty line."""
    for part in parts:
        yield ""
        yield part


def coloured(heat_map: HeatMap, most: int | None = None) -> Text:
    """Return a text coloured by relevance, cut to at most so many characters."""
    return heat_text(heat_map, Palette.of(console()), most)


def colour_legend(target: str = "the prediction", has_unread: bool = False) -> Text:
    """Return what the colours of a heat map mean."""
    return legend(Palette.of(console()), target, has_unread)


def next_step(command: str, purpose: str) -> Iterator[Any]:
    """Give the command to run next, with what it is for."""
    yield ""
    yield Text.assemble(("Next: ", "bold"), plain(command, "cyan"), plain(f"  # {purpose}", "dim"), no_wrap=True)
