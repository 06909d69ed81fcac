"""A line to type in, a list to pick from, and the help."""

import glob
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from rich.table import Table
from rich.text import Text
from textual import events
from textual.app import App, ComposeResult
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.suggester import Suggester
from textual.widget import Widget
from textual.widgets import Input, Static

from despur.core.display import printable, shortened
from despur.core.report.terminal import plain
from despur.tui import keymap
from despur.tui.label_search import matches
from despur.tui.widgets.line_list import LineList
from despur.tui.widgets.lines import column
from despur.tui.widgets.panes import Pane

Value = TypeVar("Value")
_SHOWN_LABELS = 5
_SHORTEST_NEW_LABEL = 3


class PathSuggester(Suggester):
    async def get_suggestion(self, value: str) -> str | None:
        typed = os.path.expanduser(value)  # noqa: PTH111
        match = min(glob.iglob(f"{glob.escape(typed)}*"), default=None)  # noqa: PTH207
        return match and printable(value + match[len(typed) :] + "/" * Path(match).is_dir())


class TextBox(Input):
    def __init__(self, value: str = "", placeholder: str = "", suggester: Suggester | None = None) -> None:
        super().__init__(printable(value), printable(placeholder), suggester=suggester)
        # A blinking cursor would keep an idle connection busy.
        self.cursor_blink = False

    def _on_paste(self, event: events.Paste) -> None:
        """Textual would keep only the first line."""
        event.text = (
            " ".join(filter(None, map(str.strip, event.text.splitlines())))
            if re.search(r"[\r\n]", event.text)
            else event.text
        )

    def validate_value(self, value: str) -> str:
        return printable(value)


class Dialog(ModalScreen[None], inherit_bindings=False):
    BINDINGS: ClassVar = keymap.bindings("dialog")

    def __init__(self, heading: str, hint: str, content: Widget) -> None:
        super().__init__()
        self._frame, self._content = Vertical(content), content
        self._frame.border_title, self._frame.border_subtitle = (
            plain(shortened(heading, 70)),
            hint,
        )

    def compose(self) -> ComposeResult:
        yield self._frame

    def on_mount(self) -> None:
        self.set_focus(self._content)

    async def action_close(self) -> None:
        self.app.pop_screen()

    async def action_accept(self) -> None:
        self.app.pop_screen()
        await self.accepted()

    async def accepted(self) -> None:
        """Called once the dialog is gone."""


class Prompt(Dialog):
    def __init__(self, heading: str, box: TextBox, then: Callable[[str], object], live: bool, hint: str) -> None:
        super().__init__(heading, "Enter accepts; Esc or ^g closes", box)
        self._hint = hint
        self._box, self._then, self._live, self._first = box, then, live, box.value

    async def on_mount(self) -> None:  # type: ignore[override]
        if self._hint:
            await self._frame.mount(Static(plain(self._hint, "dim")))

    def on_input_changed(self) -> None:
        if self._live and self.is_current:
            self._then(self._box.value)

    async def action_close(self) -> None:
        await super().action_close()
        if self._live:
            self._then(self._first)

    async def accepted(self) -> None:
        self._then(self._box.value)


class Picker(Dialog, Generic[Value]):
    def __init__(
        self,
        heading: str,
        choices: Mapping[Value, str],
        then: Callable[[Value], object],
        current: Any,
        keys: Mapping[str, Value],
    ) -> None:
        """`keys` pick some of the choices at once."""
        self._keys = keys
        self._list = LineList[Value](lambda value, width: column(f" {choices[value]}", width))
        super().__init__(heading, "Enter picks; q closes", self._list)
        self._values, self._then, self._current = list(choices), then, current
        self._list.styles.height = min(len(choices), 16)

    def on_mount(self) -> None:
        self._list.fill(self._values, self._values.index(self._current) if self._current in self._values else 0)

    async def accepted(self) -> None:
        self._then(self._values[self._list.cursor])

    async def on_key(self, event: events.Key) -> None:
        if event.key in self._keys:
            event.stop()
            self._list.move_to(self._values.index(self._keys[event.key]))
            await self.action_accept()


class LabelFinder(Dialog):
    """Narrows the labels as letters are typed. It stands at the foot of the screen, so that the row stays in view."""

    BINDINGS: ClassVar = keymap.bindings("finder")

    def __init__(self, heading: str, labels: Sequence[str], then: Callable[[str], object]) -> None:
        self._box = TextBox(placeholder="A few letters, or the label's initials")
        super().__init__(heading, "Enter picks; Esc or ^g closes", self._box)
        self._labels, self._then = labels, then
        self._typed: str | None = None
        self._list = LineList[str](self._line)
        self._list.can_focus = False
        self._list.styles.height = min(len(labels), _SHOWN_LABELS)

    async def on_mount(self) -> None:  # type: ignore[override]
        await self._frame.mount(self._list)
        self._narrow()

    def on_input_changed(self) -> None:
        self._narrow()

    def action_step(self, way: int) -> None:
        self._narrow()
        self._list.move_to(self._list.cursor + way)

    async def accepted(self) -> None:
        self._narrow()
        if label := self._list.current:
            self._then(label)

    def _narrow(self) -> None:
        """What was typed is offered last, as a new label, if it is long enough to be one."""
        if self._typed != (typed := self._box.value.strip()):
            self._typed = typed
            is_new = len(typed) >= _SHORTEST_NEW_LABEL and typed.casefold() not in map(str.casefold, self._labels)
            self._list.fill([*matches(typed, self._labels), *([typed] if is_new else [])], 0, "No label fits.")

    def _line(self, label: str, width: int) -> Text:
        return column(f" {label}" if label in self._labels else f" Add a new label: {label}", width)


class Help(Dialog):
    def __init__(self, scopes: Sequence[str], overrides: Mapping[str, str]) -> None:
        self._pane, self._scopes, self._overrides = Pane(), scopes, overrides
        super().__init__("Keys", "q closes", self._pane)

    def on_mount(self) -> None:
        self._pane.show(self._parts())

    def _parts(self) -> Iterator[Any]:
        # A screen's own key takes the place of one that moves elsewhere.
        own = [key for key in keymap.in_scopes(self._scopes) if key.scope not in keymap.MOVING]
        taken = {name for key in own for name in keymap.shown(key, self._overrides)}
        for title, keys in zip(("Here", "Further keys"), keymap.by_need(self._scopes), strict=True):
            table = Table.grid(padding=(0, 2))
            for key in keys:
                names = keymap.shown(key, self._overrides)
                shown = " ".join(name for name in names if key in own or name not in taken)
                table.add_row(plain(shown, "bold"), Text(key.help), Text(key.id, "dim"))
            yield from (Text(title, "bold underline"), table, "") if keys else ()
        yield plain(f'To change a key, put a line such as  judge.spurious = "z"  in {keymap.keys_file()}', "dim")


def typed_path(typed: str) -> Path | None:
    """The file that was named, if the text names one. A long sentence is no valid name at all."""
    with suppress(OSError, RuntimeError, ValueError):
        return path if (path := Path(typed.strip().strip("'\"")).expanduser()).is_file() else None
    return None


async def ask(
    app: App[Any],
    heading: str,
    then: Callable[[str], object],
    value: str = "",
    live: bool = False,
    suggester: Suggester | None = None,
    hint: str = "",
) -> None:
    await app.push_screen(Prompt(heading, TextBox(value, suggester=suggester), then, live, hint))


async def ask_path(app: App[Any], heading: str, then: Callable[[str], object], value: str = "") -> None:
    """`then` gets the path without quotes around it, or '' for none."""

    def tidy(typed: str) -> None:
        name = typed.strip().strip("'\"")
        then(name and str(Path(name).expanduser()))

    await ask(app, heading, tidy, value, suggester=PathSuggester(use_cache=False, case_sensitive=True))


async def pick(
    app: App[Any],
    heading: str,
    choices: Mapping[Value, str],
    then: Callable[[Value], object],
    current: Any = None,
    keys: Mapping[str, Value] | None = None,
) -> None:
    if choices:
        await app.push_screen(Picker(heading, choices, then, current, keys or {}))


async def find_label(app: App[Any], heading: str, labels: Sequence[str], then: Callable[[str], object]) -> None:
    await app.push_screen(LabelFinder(heading, labels, then))
