"""Cuts Rich text to a width: as a column of a line, or as a strip for Textual's Line API."""

from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.strip import Strip

from despur.core.report.terminal import plain


def strip_of(text: Text, width: int, base_style: Style, console: Console) -> Strip:
    """Render one line of text as a strip of exactly `width` cells."""
    line = Text.assemble(text, end="")
    # Every segment gets a style, since Textual's NO_COLOR filter fails on one without.
    segments = [Segment(segment.text, base_style + segment.style) for segment in line.render(console)]
    return Strip(segments).crop_extend(0, width, base_style)


def column(text: str, width: int, style: str = "", right: bool = False) -> Text:
    """Pad or cut a text to exactly `width` cells, whatever its script. `right` aligns it to the right."""
    # The slice spares measuring all of a very long text.
    cell = plain(text[: 2 * width + 1], style)
    cell.truncate(width, overflow="ellipsis")
    cell.align("right" if right else "left", width)
    return cell
