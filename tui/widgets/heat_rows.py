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

_MOST_LINES = 4


class HeatRows(Widget):
    def __init__(self) -> None:
        super().__init__()
        self.maps: Sequence[HeatMap] = ()
        self.fitting = 0
        """How many of the maps are on screen."""
        self._empty, self._lines = "", list[Text]()

    def fill(self, maps: "Sequence[HeatMap]", empty: str = "") -> None:
        self.maps, self._empty = maps, empty
        self.lay_out()

    def on_resize(self) -> None:
        self.lay_out()

    def lay_out(self) -> None:
        (width, height), self._lines, self.fitting = self.size, [], 0
        rivals = [own.rival for own in self.maps if own.rival]
        longest = max((cell_len(own.caption) for own in (*self.maps, *rivals)), default=0)
        gutter = min(longest, width // (7 if rivals else 4)) + 1
        for number, heat in enumerate(self.maps if width > 8 else ()):
            lines = self._wrapped(number, heat, gutter, width - gutter)
            if self._lines and len(self._lines) + len(lines) > height:
                break
            self._lines += lines + [Text()] * (height > 24)
            self.fitting += 1
        self._lines = self._lines or list(plain(self._empty, "dim").wrap(self.app.console, max(width, 1)))
        self.refresh()

    def render_line(self, y: int) -> Strip:
        return strip_of(
            self._lines[y] if y < len(self._lines) else Text(), self.size.width, self.rich_style, self.app.console
        )

    def cursor_in(self, number: int) -> "HeatToken | None":
        return None

    def _wrapped(self, number: int, heat: "HeatMap", gutter: int, width: int) -> list[Text]:
        if heat.rival is None:
            return self._beside_caption(number, heat, gutter, width)
        half = (width - gutter - 3) // 2
        sides = [self._beside_caption(at, own, gutter, half) for at, own in ((number, heat), (-1, heat.rival))]
        for line in (line for side in sides for line in side):
            line.truncate(gutter + half, pad=True)
        prompt = " ".join(heat.prompt[-4 * width :].split())
        folded = column(
            f"…{prompt[-(gutter + width - 2) :]}" if len(prompt) >= gutter + width else prompt,
            gutter + width,
            "dim italic",
        )
        pairs = zip_longest(*sides, fillvalue=Text(" " * (gutter + half)))
        return [folded] * bool(prompt) + [Text.assemble(left, (" │ ", "dim"), right) for left, right in pairs]

    def _beside_caption(self, number: int, heat: "HeatMap", gutter: int, width: int) -> list[Text]:
        most_lines = max(2, min(_MOST_LINES, self.size.height // 4))
        # Wide characters take two cells, and wrapping wastes a little of each line.
        start = heat.text[:200]
        most = int(0.85 * width * most_lines * max(len(start), 1) / max(cell_len(start), len(start), 1))
        text = heat_text(heat, host_of(self).palette, most, self.cursor_in(number))
        lines = list(text.wrap(self.app.console, width))[: most_lines + 1]
        captions = self._captions(heat, gutter - 1)
        lines += [Text()] * (len(captions) - len(lines))
        style = "dim" if heat.label in (None, heat.true_label) else "bold"
        return [
            Text.assemble(column(captions[at] if at < len(captions) else "", gutter - 1, style), " ", line)
            for at, line in enumerate(lines)
        ]

    @staticmethod
    def _captions(heat: "HeatMap", width: int) -> list[str]:
        truth, arrow, predicted = heat.caption.partition(" → ")
        return [truth, f"→ {predicted}"] if arrow and cell_len(heat.caption) > width else [heat.caption]
