"""The Try screen: type a sentence, and see what each model makes of it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult

from despur.core.commands.explain.command import ExplainRequest, explain
from despur.core.display import percent, probability_of
from despur.core.explain.heat_map import HeatMap
from despur.core.report.terminal import heat_text, legend, plain
from despur.tui import keymap
from despur.tui.widgets.panes import Pane

from .dialogs import TextBox
from .explaining import ExplainingScreen

# The most models that explain the sentence. Each of them runs at every key.
_MAX_MODELS = 6
# How much of the sentence a heat map shows.
_MAX_CHARACTERS = 1_000

Explanations = list[tuple[str, HeatMap]]
"""The title of each model, with its heat map of the sentence."""


class SentenceScreen(ExplainingScreen):
    """Shows each model's prediction and heat map for a sentence, as it is typed."""

    SCOPES = ("sentence",)
    BINDINGS: ClassVar = keymap.bindings(*SCOPES)

    def __init__(self) -> None:
        super().__init__()
        self._pane = Pane()
        self._has_shown_a_result = False

    def body(self) -> ComposeResult:
        """Yield a box for each text field of the corpus, and the pane of heat maps."""
        fields = self.project.outline().fields
        for field in fields:
            yield TextBox(placeholder=f"Type {field}" if len(fields) > 1 else "Type a sentence")
        yield self._pane

    def on_screen_resume(self) -> None:
        """Be ready for typing when the user comes back."""
        self._focus_first_box()

    def on_mount(self) -> None:
        """Be ready for typing from the start."""
        self._focus_first_box()

    def audit_changed(self) -> None:
        """Explain the sentence again, since the models may be new."""
        self.load_explanations()

    def on_input_changed(self) -> None:
        """Explain the sentence as it now stands."""
        self.load_explanations()

    def load_explanations(self) -> None:
        """Fetch each model's heat map of what the boxes hold."""
        project = self.project
        texts = tuple(box.value for box in self.query(TextBox))

        def load() -> Explanations:
            """Run the models. With no model this raises, even before anything is typed."""
            project.model_id(None)
            if not any(texts):
                return []
            request = ExplainRequest(text=texts, target=self.target, method=self.method)
            explanations = []
            for model, title in list(project.model_titles().items())[:_MAX_MODELS]:
                explanation = explain(project, replace(request, models=(model,)))
                explanations.append((title, explanation.heat_map))
            return explanations

        if any(texts) and not self._has_shown_a_result:
            self._pane.show([Text("Loading the models…", "dim")])
        self.fetch("sentence", load, self._show_explanations, lambda message: self._pane.show(["", message]), slow=True)

    def action_leave(self) -> None:
        """Leave the box, so that the screen's keys work."""
        self.set_focus(self._pane)

    def action_edit(self) -> None:
        """Leave the box, or go back into the first one."""
        self.set_focus(self._pane if isinstance(self.focused, TextBox) else self.query(TextBox).first())

    def _focus_first_box(self) -> None:
        if boxes := self.query(TextBox):
            self.set_focus(boxes.first())

    def _show_explanations(self, explanations: Explanations) -> None:
        """Show the heat maps, or say what will show here while the boxes are empty."""
        if explanations:
            self._has_shown_a_result = True
            self._pane.show(self._parts(explanations))
        else:
            advice = (
                "Each model's prediction and relevance show here as you type. After a trial, "
                "the repaired models do too."
            )
            self._pane.show([Text(advice, "dim")])

    def _parts(self, explanations: Explanations) -> Iterator[Any]:
        """Yield each model's prediction and heat map, and then the legend."""
        palette = self.host.palette
        has_unread_tokens = False
        for title, heat_map in explanations:
            probability = probability_of(str(heat_map.label), heat_map.probabilities)
            yield Text.assemble(
                plain(f"{title}: ", "dim"),
                plain(f"{heat_map.label} {percent(probability, 0)}", "bold"),
                plain(f"   logit for {heat_map.target} {heat_map.score:+.2f}", "dim"),
            )
            yield heat_text(heat_map, palette, _MAX_CHARACTERS)
            yield ""
            if not all(token.read for token in heat_map.tokens):
                has_unread_tokens = True
        yield legend(palette, self.target or "each model's prediction", has_unread_tokens)
