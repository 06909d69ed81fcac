"""Widgets on their own, without a workspace."""

from rich.text import Text
from textual.app import App

from despur.tui.widgets.panes import PlainText


async def test_the_same_words_are_redrawn_in_a_new_style():
    async with App().run_test() as pilot:
        widget = PlainText()
        await pilot.app.mount(widget)
        for style in ("", "dim", ""):
            widget.show(Text("Fixed.", style))
            assert widget.content.style == style
