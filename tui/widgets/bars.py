"""The line of tabs at the top of a screen, and the line of keys at the bottom."""

from collections.abc import Sequence

from rich.style import Style
from rich.text import Text
from textual import events
from textual.widget import Widget

from despur.core.display import shortened
from despur.core.report.terminal import plain
from despur.tui import keymap
from despur.tui.host import host_of

# The note beside the tabs is left out unless it has more columns than this.
_MIN_NOTE_WIDTH = 20
# From this many columns on, the keys in the footer stand further apart.
_ROOMY_FOOTER_WIDTH = 100


class TopBar(Widget):
    """The tabs, and beside them the progress of a job or the name of the corpus."""

    def render(self) -> Text:
        """Draw the bar. Before the first audit there are no tabs."""
        if host_of(self).state.opened is None:
            return Text(" despur", "bold")
        bar = Text(no_wrap=True, end="")
        for name in keymap.TABS:
            bar.append_text(self._tab(name))
        note, style = self._note()
        room = self.size.width - bar.cell_len - 1
        if room > _MIN_NOTE_WIDTH:
            aligned_note = plain(shortened(note, room - 2), style)
            aligned_note.align("right", room)
            bar.append_text(aligned_note)
        return bar

    async def on_click(self, event: events.Click) -> None:
        """Run the action of the tab that was clicked."""
        if action := event.style.meta.get("action"):
            await self.app.run_action(action)

    def _tab(self, name: str) -> Text:
        """Draw one tab. The More tab takes the title of the screen behind it, and has a dot while a job runs."""
        host = host_of(self)
        current_tab = host.current_mode if host.current_mode in keymap.TABS else "more"
        title = keymap.TABS[name]
        if name == current_tab:
            title = keymap.MORE_SCREENS.get(host.current_mode, title)
            style = Style(bold=True, reverse=True)
            key_style = ""
        else:
            style = Style()
            key_style = "dim"
        if name == "more" and host.state.running:
            title += "•"
        tab = Text.assemble(" ", (host.key_for(f"app.{name}"), key_style), f" {title} ", style=style)
        tab.apply_meta({"action": "more" if name == "more" else f"go('{name}')"})
        return tab

    def _note(self) -> tuple[str, str]:
        """Return the words beside the tabs, and their style."""
        state = host_of(self).state
        if state.running:
            job = state.running[0]
            return f"{job.title}: {job.progress}", "bold"
        corpus_name = state.project.outline().name
        if state.is_stale:
            return f"{corpus_name} has changed", "dim"
        return corpus_name, "dim"


class KeyBar(Widget):
    """The footer: as many of the screen's keys as fit, and always help and quit."""

    def __init__(self, scopes: Sequence[str]) -> None:
        super().__init__()
        self._scopes = scopes

    def render(self) -> Text:
        """Draw the screen's keys on the left, and the app's on the right."""
        app_keys = Text().join(self._entries(["app"]))
        bar = Text(no_wrap=True, end="")
        for entry in self._entries(self._scopes):
            if bar.cell_len + entry.cell_len + app_keys.cell_len >= self.size.width:
                break
            bar.append_text(entry)
        bar.align("left", self.size.width - app_keys.cell_len - 1)
        return bar.append_text(app_keys)

    def _entries(self, scopes: Sequence[str]) -> list[Text]:
        """Draw each key of the scopes that has a caption, and that the screen allows now."""
        host = host_of(self)
        gap = " " if self.size.width >= _ROOMY_FOOTER_WIDTH else ""
        return [
            Text.assemble(" ", plain(host.key_for(key.id), "bold"), (f" {key.footer}{gap}", "dim"))
            for key in keymap.in_scopes(scopes)
            if key.footer and self.screen.check_action(key.name, ())
        ]
