"""From Rich text to the strips that Textual's Line API draws."""

from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.strip import Strip

from despur.core.report.terminal import plain


def strip_of(text: Text, width: int, base: Style, console: Console) -> Strip:
    """Every segment gets a style, since Textual's NO_COLOR filter fails on one without."""
    text = Text.assemble(text, end="")
    segments = [Segment(part.text, base + part.style) for part in text.render(console)]
    return Strip(segments).crop_extend(0, width, base)


def column(text: str, width: int, style: str = "", right: bool = False) -> Text:
    """Exactly so many cells wide, whatever the script."""
    cell = plain(text[: 2 * width + 1], style)
    cell.truncate(width, overflow="ellipsis")
    cell.align("right" if right else "left", width)
    return cell
