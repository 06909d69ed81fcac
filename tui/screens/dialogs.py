"""The dialogs: a line to type in, a list to pick from, a finder of labels, and the help.

Screens open them with `ask`, `ask_path`, `pick` and `find_label`. Those return as soon as the dialog is up, and the
answer goes to a callback.
"""

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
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

# The most that fits on the frame of a dialog.
_MAX_HEADING_CHARACTERS = 70
# A picker with more choices than this scrolls.
_MAX_PICKER_LINES = 16
# The finder is low, so that the row that is being labelled stays in view.
_MAX_FINDER_LINES = 5
# What is typed in the finder is offered as a new label only from this length on.
_MIN_NEW_LABEL_LENGTH = 3


class PathSuggester(Suggester):
    """Completes what is typed to the name of a file or a folder."""

    def __init__(self) -> None:
        super().__init__(use_cache=False, case_sensitive=True)

    async def get_suggestion(self, value: str) -> str | None:
        """Return the first path, in sorted order, that begins with what is typed. A folder ends in a slash."""
        # pathlib would drop a final slash, and so complete the folder's name in place of its files.
        prefix = os.path.expanduser(value)  # noqa: PTH111
        match = min(glob.iglob(f"{glob.escape(prefix)}*"), default=None)  # noqa: PTH207
        if match is None:
            return None
        completed = value + match[len(prefix) :]
        if Path(match).is_dir():
            completed += "/"
        return printable(completed)


class TextBox(Input):
    """A box for one line of text, which holds no control characters."""

    def __init__(self, value: str = "", placeholder: str = "", suggester: Suggester | None = None) -> None:
        super().__init__(printable(value), printable(placeholder), suggester=suggester)
        # A blinking cursor would keep an idle connection busy.
        self.cursor_blink = False

    def _on_paste(self, event: events.Paste) -> None:
        """Join the pasted lines into one. Textual's handler runs next, and would keep only the first."""
        if re.search(r"[\r\n]", event.text):
            lines = [line.strip() for line in event.text.splitlines()]
            event.text = " ".join(line for line in lines if line)

    def validate_value(self, value: str) -> str:
        """Make each new value safe to print. Textual calls this whenever `value` is set."""
        return printable(value)


class Dialog(ModalScreen[None], inherit_bindings=False):
    """A widget in a frame, with a heading above it and a hint about the keys below."""

    BINDINGS: ClassVar = keymap.bindings("dialog")

    def __init__(self, heading: str, key_hint: str, content: Widget) -> None:
        super().__init__()
        self._content = content
        self._frame = Vertical(content)
        self._frame.border_title = plain(shortened(heading, _MAX_HEADING_CHARACTERS))
        self._frame.border_subtitle = key_hint

    def compose(self) -> ComposeResult:
        """Yield the frame."""
        yield self._frame

    def on_mount(self) -> None:
        """Give the focus to the content."""
        self.set_focus(self._content)

    async def action_close(self) -> None:
        """Close the dialog without an answer."""
        self.app.pop_screen()

    async def action_accept(self) -> None:
        """Close the dialog, and hand over its answer."""
        self.app.pop_screen()
        await self.accepted()

    async def accepted(self) -> None:
        """Hand over the answer. The dialog is gone by now."""


class Prompt(Dialog):
    """Asks for a line of text. A live prompt also calls `on_answer` at every change, as a search needs."""

    def __init__(self, heading: str, box: TextBox, on_answer: Callable[[str], object], live: bool, hint: str) -> None:
        super().__init__(heading, "Enter accepts; Esc or ^g closes", box)
        self._box = box
        self._answer_with = on_answer
        self._is_live = live
        self._hint = hint
        self._initial_value = box.value

    async def on_mount(self) -> None:  # type: ignore[override]
        """Show the hint below the box."""
        if self._hint:
            await self._frame.mount(Static(plain(self._hint, "dim")))

    def on_input_changed(self) -> None:
        """Hand over the text so far, if the prompt is live."""
        if self._is_live and self.is_current:
            self._answer_with(self._box.value)

    async def action_close(self) -> None:
        """Close the prompt. A live one goes back to the text that it began with."""
        await super().action_close()
        if self._is_live:
            self._answer_with(self._initial_value)

    async def accepted(self) -> None:
        """Hand over what was typed."""
        self._answer_with(self._box.value)


class Picker(Dialog, Generic[Value]):
    """Asks for one of a list of choices. `pick` describes the arguments."""

    def __init__(
        self,
        heading: str,
        choices: Mapping[Value, str],
        on_answer: Callable[[Value], object],
        current: Any,
        hotkeys: Mapping[str, Value],
    ) -> None:
        self._list = LineList[Value](lambda value, width: column(f" {choices[value]}", width))
        super().__init__(heading, "Enter picks; q closes", self._list)
        self._values = list(choices)
        self._answer_with = on_answer
        self._current = current
        self._hotkeys = hotkeys
        self._list.styles.height = min(len(choices), _MAX_PICKER_LINES)

    def on_mount(self) -> None:
        """List the choices, with the cursor on the current one."""
        cursor = self._values.index(self._current) if self._current in self._values else 0
        self._list.fill(self._values, cursor)

    async def accepted(self) -> None:
        """Hand over the choice under the cursor."""
        self._answer_with(self._values[self._list.cursor])

    async def on_key(self, event: events.Key) -> None:
        """Pick a choice at once if its hotkey was pressed."""
        if event.key in self._hotkeys:
            event.stop()
            self._list.move_to(self._values.index(self._hotkeys[event.key]))
            await self.action_accept()


class LabelFinder(Dialog):
    """Narrows the labels as letters are typed. It stands at the foot of the screen, so that the row stays in view."""

    BINDINGS: ClassVar = keymap.bindings("finder")

    def __init__(self, heading: str, labels: Sequence[str], on_answer: Callable[[str], object]) -> None:
        self._box = TextBox(placeholder="A few letters, or the label's initials")
        super().__init__(heading, "Enter picks; Esc or ^g closes", self._box)
        self._labels = labels
        self._answer_with = on_answer
        self._listed_for: str | None = None
        """The letters that the list was last narrowed by."""
        self._list = LineList[str](self._label_line)
        self._list.can_focus = False
        self._list.styles.height = min(len(labels), _MAX_FINDER_LINES)

    async def on_mount(self) -> None:  # type: ignore[override]
        """List all the labels below the box."""
        await self._frame.mount(self._list)
        self._narrow()

    def on_input_changed(self) -> None:
        """Narrow the list to the new letters."""
        self._narrow()

    def action_step(self, step: int) -> None:
        """Move the cursor by so many labels."""
        self._narrow()
        self._list.move_to(self._list.cursor + step)

    async def accepted(self) -> None:
        """Hand over the label under the cursor, if any fits."""
        self._narrow()
        if label := self._list.current:
            self._answer_with(label)

    def _narrow(self) -> None:
        """List the labels that fit the letters, and last the letters themselves if they could be a new label.

        The keys call this too, since they may arrive before the message that the box has changed.
        """
        typed = self._box.value.strip()
        if typed == self._listed_for:
            return
        self._listed_for = typed
        offered = matches(typed, self._labels)
        is_known = typed.casefold() in map(str.casefold, self._labels)
        if len(typed) >= _MIN_NEW_LABEL_LENGTH and not is_known:
            offered.append(typed)
        self._list.fill(offered, 0, "No label fits.")

    def _label_line(self, label: str, width: int) -> Text:
        return column(f" {label}" if label in self._labels else f" Add a new label: {label}", width)


class Help(Dialog):
    """Lists the keys of some scopes, with what each does and its id."""

    def __init__(self, scopes: Sequence[str], overrides: Mapping[str, str]) -> None:
        self._pane = Pane()
        super().__init__("Keys", "q closes", self._pane)
        self._scopes = scopes
        self._overrides = overrides

    def on_mount(self) -> None:
        """Fill the pane."""
        self._pane.show(self._parts())

    def _parts(self) -> Iterator[Any]:
        """Yield the screen's main keys, the further ones, and how to change a key."""
        main_keys, further_keys = keymap.main_and_further(self._scopes)
        for title, keys in (("Here", main_keys), ("Further keys", further_keys)):
            if keys:
                yield Text(title, "bold underline")
                yield self._table(keys)
                yield ""
        yield plain(f'To change a key, put a line such as  judge.spurious = "z"  in {keymap.keys_file()}', "dim")

    def _table(self, keys: Iterable[keymap.Key]) -> Table:
        """Return a table of keys. A movement key is left out where the screen has another use for it."""
        taken: set[str] = set()
        for key in keymap.in_scopes(self._scopes):
            if key.scope not in keymap.MOVEMENT_SCOPES:
                taken.update(keymap.display_names(key, self._overrides))
        table = Table.grid(padding=(0, 2))
        for key in keys:
            names = keymap.display_names(key, self._overrides)
            if key.scope in keymap.MOVEMENT_SCOPES:
                names = [name for name in names if name not in taken]
            table.add_row(plain(" ".join(names), "bold"), Text(key.help), Text(key.id, "dim"))
        return table


def file_named_by(typed: str) -> Path | None:
    """Return the file that a typed text names, or None if it names none."""
    # A long sentence is no valid name at all, and asking about it raises.
    with suppress(OSError, RuntimeError, ValueError):
        path = Path(_unquoted(typed)).expanduser()
        if path.is_file():
            return path
    return None


def _unquoted(typed: str) -> str:
    return typed.strip().strip("'\"")


def choices_of(names: Iterable[str]) -> dict[str, str]:
    """Return choices for `pick`, each of which is shown as itself."""
    return {name: name for name in names}


def choices_or_none(names: Iterable[str], none_title: str) -> dict[str | None, str]:
    """Return choices for `pick`: first None, which is shown as `none_title`, and then the names."""
    choices: dict[str | None, str] = {None: none_title}
    for name in names:
        choices[name] = name
    return choices


async def ask(
    app: App[Any],
    heading: str,
    on_answer: Callable[[str], object],
    value: str = "",
    live: bool = False,
    suggester: Suggester | None = None,
    hint: str = "",
) -> None:
    """Open a prompt for a line of text, which holds `value` at first. With `live`, every change is an answer."""
    await app.push_screen(Prompt(heading, TextBox(value, suggester=suggester), on_answer, live, hint))


async def ask_path(app: App[Any], heading: str, on_answer: Callable[[str], object], value: str = "") -> None:
    """Open a prompt that completes paths. The answer has no quotes around it and `~` expanded, or is empty."""

    def tidy(typed: str) -> None:
        name = _unquoted(typed)
        on_answer(str(Path(name).expanduser()) if name else "")

    await ask(app, heading, tidy, value, suggester=PathSuggester())


async def pick(
    app: App[Any],
    heading: str,
    choices: Mapping[Value, str],
    on_answer: Callable[[Value], object],
    current: Any = None,
    hotkeys: Mapping[str, Value] | None = None,
) -> None:
    """Open a list to pick from, unless it would be empty.

    `choices` maps each value to the line that shows it. The cursor starts on `current`, and each of the `hotkeys`
    picks its value at once.
    """
    if choices:
        await app.push_screen(Picker(heading, choices, on_answer, current, hotkeys or {}))


async def find_label(app: App[Any], heading: str, labels: Sequence[str], on_answer: Callable[[str], object]) -> None:
    """Open a finder, in which the user picks a label by a few of its letters, or types a new one."""
    await app.push_screen(LabelFinder(heading, labels, on_answer))
