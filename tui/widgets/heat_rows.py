"""Rows as heat maps: as many as fit, each cut to a few lines, so that no row can push the others out."""

from collections.abc import Sequence
from itertools import zip_longest

from rich.cells import cell_len
from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget

from despur.core.explain.heat_map import HeatMap, HeatToken
from despur.core.report.terminal import heat_text, plain
from despur.tui.host import host_of

from .lines import column, strip_of

# A row is cut to about a quarter of the widget's height, within these bounds.
_MIN_LINES_PER_ROW = 2
_MAX_LINES_PER_ROW = 4
# Wrapping wastes a little of each line. This is the share that text is expected to fill.
_LINE_FILL = 0.85
# How much of a row is sampled for wide characters, which take two cells each.
_SAMPLED_CHARACTERS = 200
# A widget that is this narrow, or has not been laid out yet, draws no rows.
_TOO_NARROW = 8
# A widget that is higher than this leaves a blank line between rows.
_ROOMY_HEIGHT = 24
# What stands between the two answers of a preference pair.
_DIVIDER = " │ "


class HeatRows(Widget):
    """Heat maps one below the other, each with its caption in a gutter on the left."""

    def __init__(self) -> None:
        super().__init__()
        self.heat_maps: Sequence[HeatMap] = ()
        self.shown_count = 0
        """How many of the heat maps are on screen."""
        self._empty_message = ""
        self._lines: list[Text] = []

    def fill(self, heat_maps: Sequence[HeatMap], empty_message: str = "") -> None:
        """Show these heat maps, or the message if there are none."""
        self.heat_maps = heat_maps
        self._empty_message = empty_message
        self.lay_out()

    def on_resize(self) -> None:
        """Wrap the rows to the new size."""
        self.lay_out()

    def lay_out(self) -> None:
        """Wrap rows into lines until the widget is full. The first row is shown even if it does not fit."""
        width, height = self.size
        self._lines = []
        self.shown_count = 0
        if width > _TOO_NARROW:
            gutter = self._gutter_width()
            for index, heat_map in enumerate(self.heat_maps):
                lines = self._row_lines(heat_map, self.cursor_in(index), gutter, width - gutter)
                if self._lines and len(self._lines) + len(lines) > height:
                    break
                self._lines += lines
                if height > _ROOMY_HEIGHT:
                    self._lines.append(Text())
                self.shown_count += 1
        if not self._lines:
            self._lines = list(plain(self._empty_message, "dim").wrap(self.app.console, max(width, 1)))
        self.refresh()

    def render_line(self, y: int) -> Strip:
        """Draw one of the lines that `lay_out` made."""
        line = self._lines[y] if y < len(self._lines) else Text()
        return strip_of(line, self.size.width, self.rich_style, self.app.console)

    def cursor_in(self, index: int) -> HeatToken | None:
        """Return the token to highlight in one of the heat maps. Only a subclass has a cursor."""
        return None

    def _gutter_width(self) -> int:
        """Return the cells for a caption and the space after it. Pairs have two gutters, so theirs are narrower."""
        rivals = [heat_map.rival for heat_map in self.heat_maps if heat_map.rival]
        longest = max((cell_len(heat_map.caption) for heat_map in (*self.heat_maps, *rivals)), default=0)
        limit = self.size.width // (7 if rivals else 4)
        return min(longest, limit) + 1

    def _row_lines(self, heat_map: HeatMap, cursor: HeatToken | None, gutter: int, width: int) -> list[Text]:
        """Return the lines of one row. A preference pair has its two answers side by side, under their prompt."""
        if heat_map.rival is None:
            return self._captioned_lines(heat_map, cursor, gutter, width)
        answer_width = (width - gutter - len(_DIVIDER)) // 2
        side_width = gutter + answer_width
        left_lines = self._captioned_lines(heat_map, cursor, gutter, answer_width)
        right_lines = self._captioned_lines(heat_map.rival, None, gutter, answer_width)
        for line in (*left_lines, *right_lines):
            line.truncate(side_width, pad=True)

        lines = _prompt_lines(heat_map.prompt[-4 * width :], gutter + width)
        for left, right in zip_longest(left_lines, right_lines, fillvalue=Text(" " * side_width)):
            lines.append(Text.assemble(left, (_DIVIDER, "dim"), right))
        return lines

    def _captioned_lines(self, heat_map: HeatMap, cursor: HeatToken | None, gutter: int, width: int) -> list[Text]:
        """Wrap one text to `width`, beside its caption. The caption of a wrong prediction is bold."""
        max_lines = max(_MIN_LINES_PER_ROW, min(_MAX_LINES_PER_ROW, self.size.height // 4))
        max_characters = _characters_that_fit(heat_map.text, width, max_lines)
        text = heat_text(heat_map, host_of(self).palette, max_characters, cursor)
        text_lines = list(text.wrap(self.app.console, width))[: max_lines + 1]
        captions = _caption_lines(heat_map, gutter - 1)
        style = "dim" if heat_map.label in (None, heat_map.true_label) else "bold"
        return [
            Text.assemble(column(caption or "", gutter - 1, style), " ", line or "")
            for caption, line in zip_longest(captions, text_lines)
        ]


def _characters_that_fit(text: str, width: int, line_count: int) -> int:
    """Estimate how many characters of a text fill so many lines."""
    sample = text[:_SAMPLED_CHARACTERS]
    characters = max(len(sample), 1)
    cells = max(cell_len(sample), characters)
    return int(_LINE_FILL * width * line_count * characters / cells)


def _caption_lines(heat_map: HeatMap, width: int) -> list[str]:
    """Return a row's caption, with the prediction on a second line if one line is too short for it."""
    return heat_map.caption_parts if cell_len(heat_map.caption) > width else [heat_map.caption]


def _prompt_lines(prompt: str, width: int) -> list[Text]:
    """Return the end of a prompt as one line, or no line if the prompt is blank."""
    prompt = " ".join(prompt.split())
    if not prompt:
        return []
    if len(prompt) >= width:
        prompt = f"…{prompt[-(width - 2) :]}"
    return [column(prompt, width, "dim italic")]
