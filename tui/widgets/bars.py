"""The line of screens at the top, and the line of keys at the bottom."""

from collections.abc import Sequence

from rich.style import Style
from rich.text import Text
from textual import events
from textual.widget import Widget

from despur.core.display import shortened
from despur.core.report.terminal import plain
from despur.tui import keymap
from despur.tui.host import host_of


class TopBar(Widget):
    def render(self) -> Text:
        app, width = host_of(self), self.size.width
        running, text = app.state.running, Text(no_wrap=True, end="")
        if app.state.opened is None:
            return Text(" despur", "bold")
        current = app.current_mode if app.current_mode in keymap.TABS else "more"
        for name, title in keymap.TABS.items():
            look = Style(bold=True, reverse=True) if name == current else Style()
            title = keymap.SCREENS.get(app.current_mode, title) if look else title
            key = app.key_for(f"app.{name}"), "" if look else "dim"
            tab = Text.assemble(" ", key, f" {title}", "•" * bool(running and name == "more"), " ", style=look)
            tab.apply_meta({"action": "more" if name == "more" else f"go('{name}')"})
            text.append_text(tab)
        aside = (
            f"{running[0].title}: {running[0].progress}"
            if running
            else app.state.project.outline().name + " has changed" * app.state.is_stale
        )
        if (room := width - text.cell_len - 1) > 20:
            note = plain(shortened(aside, room - 2), "bold" if running else "dim")
            note.align("right", room)
            text.append_text(note)
        return text

    async def on_click(self, event: events.Click) -> None:
        if action := event.style.meta.get("action"):
            await self.app.run_action(action)


class KeyBar(Widget):
    """As many of the screen's keys as fit, and always help and quit."""

    def __init__(self, scopes: Sequence[str]) -> None:
        super().__init__()
        self._scopes = scopes

    def render(self) -> Text:
        always, text = Text().join(self._entries(["app"])), Text(no_wrap=True, end="")
        for entry in self._entries(self._scopes):
            if text.cell_len + entry.cell_len + always.cell_len >= self.size.width:
                break
            text.append_text(entry)
        text.align("left", self.size.width - always.cell_len - 1)
        return text.append_text(always)

    def _entries(self, scopes: Sequence[str]) -> list[Text]:
        overrides = host_of(self).overrides
        keys = [key for key in keymap.in_scopes(scopes) if key.footer and self.screen.check_action(key.name, ())]
        return [
            Text.assemble(
                " ",
                plain(keymap.shown(key, overrides)[0], "bold"),
                (f" {key.footer}" + " " * (self.size.width >= 100), "dim"),
            )
            for key in keys
        ]
