"""Heat maps and tables as Rich objects, for the command line and the app alike. Users' text is never markup."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from rich import box
from rich.console import Console, Group, RenderableType
from rich.style import Style
from rich.table import Table
from rich.text import Text

from despur.core.display import listed, printable, unbound
from despur.core.explain.heat_map import HeatMap, HeatToken
from despur.core.repair.trial.results import Trial

from .figures import Sheet
from .trial_summary import outcome_title, summary_of

TONES = {"plain": "", "strong": "bold", "faint": "dim", "good": "bold green", "bad": "bold red"}

# Orange for and blue against, from weak to strong: a pair that survives colour blindness and 256 colours.
_DARK = (("#875f00", "#af5f00", "#d78700", "#ffaf00"), ("#00005f", "#005f87", "#0087d7", "#5fafff"))
_LIGHT = (("#ffd7af", "#ffaf87", "#ffaf5f", "#ff8700"), ("#d7d7ff", "#afd7ff", "#87afff", "#5f87ff"))
_SIGNS = {2: "⁺", 3: "⁺", 4: "⁺⁺", -2: "⁻", -3: "⁻", -4: "⁻⁻"}


@dataclass(frozen=True)
class Palette:
    """Relevance also shows as bold for and underline against, and by signs where shades cannot be told apart."""

    shades: bool = True
    dark: bool = True

    @classmethod
    def of(cls, console: Console, dark: bool = True, no_colour: bool = False) -> Self:
        return cls(console.color_system in ("256", "truecolor") and not (console.no_color or no_colour), dark)

    def style(self, level: int) -> Style:
        strength = abs(level)
        cue = Style(bold=level >= 2 or None, underline=level <= -2 or None)
        if not self.shades:
            return (
                cue + Style.parse("#000000 on #ffff00" if level > 0 else "#ffffff on #0000ff") if strength > 1 else cue
            )
        if not level:
            return cue
        ink = "#ffffff" if self.dark and strength < 3 else "#000000"
        return cue + Style(color=ink, bgcolor=(_DARK if self.dark else _LIGHT)[level < 0][strength - 1])

    def sign(self, level: int) -> str:
        return "" if self.shades else _SIGNS.get(level, "")


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def heat_text(heat: HeatMap, palette: Palette, most: int | None = None, cursor: HeatToken | None = None) -> Text:
    text, pieces = Text(), [piece for piece in heat.pieces(most, cursor) if piece[0]]
    marked = [token.marked for _, _, token in pieces if token]
    number = 0
    for piece, level, token in pieces:
        if token is None:
            text.append(printable(piece.replace("\r\n", "\n").replace("\n", " ↵ ")))
            continue
        style = palette.style(level) if token.read else Style(dim=True, strike=True)
        opens, closes = (token.marked and not any(marked[max(near, 0) : near + 1]) for near in (number - 1, number + 1))
        text.append("«" * opens, "bold")
        text.append(printable(piece) + palette.sign(level), style + Style(reverse=token is cursor or None))
        text.append("»" * closes, "bold")
        number += 1
    return text


def legend(palette: Palette, target: str = "the prediction", unread: bool = False) -> Text:
    parts = [(f"{word}{palette.sign(level)}", palette.style(level)) for word, level in (("for", 3), ("against", -3))]
    text = Text.assemble(parts[0], (" and ", "dim"), parts[1], (f" {printable(target)}", "dim"))
    return text.append_text(Text.assemble(("; ", "dim"), ("unread", "dim strike"))) if unread else text


def sheet_table(sheet: Sheet) -> RenderableType:
    table = Table(
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
        header_style="bold",
        border_style="dim",
    )
    for number, (name, is_number) in enumerate(sheet.headings):
        is_prose = not is_number and number == len(sheet.columns) - 1
        table.add_column(
            plain(name), justify="right" if is_number else "left", no_wrap=not is_prose, overflow="ellipsis"
        )
    for row in sheet.cells:
        cells = [plain(cell.text, TONES[cell.tone]) for cell in row]
        cells[-1].no_wrap = not sheet.wraps
        table.add_row(*cells)
    title, caption = (
        [plain(sheet.title, "bold")] * bool(sheet.title),
        [plain(sheet.caption, "dim")] * bool(sheet.caption),
    )
    return Group(*title, table, *caption)


def pairs(rows: Iterable[tuple[str, str | Text]], style: str = "dim") -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for name, value in rows:
        table.add_row(plain(name, style), plain(value) if isinstance(value, str) else value)
    return table


def answer(lines: Sequence[str]) -> list[Text]:
    """With the first sentence in bold."""
    title, stop, rest = lines[0].partition(". ")
    return [Text.assemble(plain(title + stop, "bold"), plain(rest)), *map(plain, lines[1:])]


def conclusion(trial: Trial) -> list[Text]:
    """The plain sentences, and then the outcome with its reason."""
    outcome = Text.assemble(plain(f"{outcome_title(trial)} ", "bold"), plain(trial.reason))
    plans = [recipe.treatment.plan for recipe in trial.recipes.values() if recipe.treatment and recipe.treatment.plan][
        :1
    ]
    remarks = [f"mixed: {listed((f'{remedy} {unbound(term)}' for term, remedy in plan), 8)}." for plan in plans]
    remarks += [f"Not tried, as not suited: {listed(own['name'] for own in trial.not_suited)}."] * bool(
        trial.not_suited
    )
    return [*map(plain, summary_of(trial)), Text(), outcome, *(plain(remark, "dim") for remark in remarks)]


def as_plain_text(parts: Iterable[RenderableType]) -> str:
    console = Console(width=110, color_system=None, force_jupyter=False)
    with console.capture() as captured:
        console.print(*parts, sep="\n")
    return "\n".join(line.rstrip() for line in captured.get().splitlines())
