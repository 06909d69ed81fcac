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
from .trial_summary import outcome_title, trial_sentences

_TONE_STYLES = {"plain": "", "strong": "bold", "faint": "dim", "good": "bold green", "bad": "bold red"}

# Orange for and blue against, from weak to strong: a pair that survives colour blindness and 256 colours.
_ORANGES_ON_DARK = ("#875f00", "#af5f00", "#d78700", "#ffaf00")
_BLUES_ON_DARK = ("#00005f", "#005f87", "#0087d7", "#5fafff")
_ORANGES_ON_LIGHT = ("#ffd7af", "#ffaf87", "#ffaf5f", "#ff8700")
_BLUES_ON_LIGHT = ("#d7d7ff", "#afd7ff", "#87afff", "#5f87ff")
# What follows a word, by its level of relevance, where there are no shades.
_SIGNS = {2: "⁺", 3: "⁺", 4: "⁺⁺", -2: "⁻", -3: "⁻", -4: "⁻⁻"}


@dataclass(frozen=True)
class Palette:
    """How a terminal shows a level of relevance, from -4 (against) to 4 (for).

    Beside its colour, relevance shows as bold for and underline against, and by signs where there are no shades.
    """

    shades: bool = True
    """Whether the terminal has enough colours to tell the levels apart."""
    dark: bool = True
    """Whether its background is dark."""

    @classmethod
    def of(cls, console: Console, dark: bool = True, no_colour: bool = False) -> Self:
        """Return the palette that a console can show."""
        has_many_colours = console.color_system in ("256", "truecolor")
        return cls(shades=has_many_colours and not (console.no_color or no_colour), dark=dark)

    def style(self, level: int) -> Style:
        """Return the style of a word at a level of relevance."""
        strength = abs(level)
        # None leaves an attribute as the surrounding text has it, where False would turn it off.
        emphasis = Style(bold=level >= 2 or None, underline=level <= -2 or None)
        if self.shades and strength > 0:
            ink = "#ffffff" if self.dark and strength < 3 else "#000000"
            return emphasis + Style(color=ink, bgcolor=self._backgrounds(level)[strength - 1])
        if not self.shades and strength > 1:
            return emphasis + Style.parse("#000000 on #ffff00" if level > 0 else "#ffffff on #0000ff")
        return emphasis

    def sign(self, level: int) -> str:
        """Return what is written after a word at a level of relevance."""
        return "" if self.shades else _SIGNS.get(level, "")

    def _backgrounds(self, level: int) -> tuple[str, ...]:
        if level > 0:
            return _ORANGES_ON_DARK if self.dark else _ORANGES_ON_LIGHT
        return _BLUES_ON_DARK if self.dark else _BLUES_ON_LIGHT


def plain(text: str, style: str = "") -> Text:
    """Return text that is safe to print: it is not read as markup, and its control characters are replaced."""
    return Text(printable(text), style)


def heat_text(heat: HeatMap, palette: Palette, most: int | None = None, cursor: HeatToken | None = None) -> Text:
    """Return a row with each word shaded by its relevance, and each run of marked words between « and ».

    `most` cuts it to about so many characters. The token at `cursor` is shown in reverse.
    """
    pieces = [(piece, level, token) for piece, level, token in heat.pieces(most, cursor) if piece]
    # There is an unmarked token beyond each end, so that every token has two neighbours.
    is_marked = [False, *(token.marked for _, _, token in pieces if token), False]
    text = Text()
    number = 0
    for piece, level, token in pieces:
        if token is None:
            text.append(printable(piece.replace("\r\n", "\n").replace("\n", " ↵ ")))
            continue
        number += 1
        style = palette.style(level) if token.read else Style(dim=True, strike=True)
        if token.marked and not is_marked[number - 1]:
            text.append("«", "bold")
        text.append(printable(piece) + palette.sign(level), style + Style(reverse=token is cursor or None))
        if token.marked and not is_marked[number + 1]:
            text.append("»", "bold")
    return text


def legend(palette: Palette, target: str = "the prediction", unread: bool = False) -> Text:
    """Return the key to a heat map. With `unread`, it also shows how a word looks that the model did not read."""
    text = Text.assemble(
        (f"for{palette.sign(3)}", palette.style(3)),
        (" and ", "dim"),
        (f"against{palette.sign(-3)}", palette.style(-3)),
        (f" {printable(target)}", "dim"),
    )
    if unread:
        text.append("; ", "dim")
        text.append("unread", "dim strike")
    return text


def sheet_table(sheet: Sheet) -> RenderableType:
    """Return a sheet as a Rich table, between its title and its caption."""
    table = Table(
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
        header_style="bold",
        border_style="dim",
    )
    for number, (name, is_number) in enumerate(sheet.headings):
        # A last column of text is the one that gives way in a narrow terminal.
        is_prose = not is_number and number == len(sheet.columns) - 1
        table.add_column(
            plain(name), justify="right" if is_number else "left", no_wrap=not is_prose, overflow="ellipsis"
        )
    for row in sheet.cells:
        cells = [plain(cell.text, _TONE_STYLES[cell.tone]) for cell in row]
        cells[-1].no_wrap = not sheet.wraps
        table.add_row(*cells)

    parts: list[RenderableType] = [table]
    if sheet.title:
        parts.insert(0, plain(sheet.title, "bold"))
    if sheet.caption:
        parts.append(plain(sheet.caption, "dim"))
    return Group(*parts)


def key_value_table(rows: Iterable[tuple[str, str | Text]], style: str = "dim") -> Table:
    """Return names and their values as two aligned columns. `style` is that of the names."""
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for name, value in rows:
        table.add_row(plain(name, style), plain(value) if isinstance(value, str) else value)
    return table


def answer_texts(lines: Sequence[str]) -> list[Text]:
    """Return a command's answer, with its first sentence in bold."""
    first_sentence, stop, rest = lines[0].partition(". ")
    return [Text.assemble(plain(first_sentence + stop, "bold"), plain(rest)), *map(plain, lines[1:])]


def trial_conclusion(trial: Trial) -> list[Text]:
    """Return a trial's plain sentences, then its outcome with the reason, and then remarks on the remedies."""
    lines = [plain(sentence) for sentence in trial_sentences(trial)]
    lines.append(Text())
    lines.append(Text.assemble(plain(f"{outcome_title(trial)} ", "bold"), plain(trial.reason)))
    plans = [recipe.treatment.plan for recipe in trial.recipes.values() if recipe.treatment and recipe.treatment.plan]
    if plans:
        steps = [f"{remedy} {unbound(term)}" for term, remedy in plans[0]]
        lines.append(plain(f"mixed: {listed(steps, 8)}.", "dim"))
    if trial.not_suited:
        names = [remedy["name"] for remedy in trial.not_suited]
        lines.append(plain(f"Not tried, as not suited: {listed(names)}.", "dim"))
    return lines


def as_plain_text(parts: Iterable[RenderableType]) -> str:
    """Return renderables as one string, without colour or spaces at the ends of lines."""
    console = Console(width=110, color_system=None, force_jupyter=False)
    with console.capture() as captured:
        console.print(*parts, sep="\n")
    return "\n".join(line.rstrip() for line in captured.get().splitlines())
