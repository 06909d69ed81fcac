"""Type a sentence, and see what each model makes of it."""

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

from .choices import ExplainingScreen
from .dialogs import TextBox

_MOST_MODELS, _MOST_CHARACTERS = 6, 1_000


class SentenceScreen(ExplainingScreen):
    SCOPES = ("sentence",)
    BINDINGS: ClassVar = keymap.bindings(*SCOPES)

    def __init__(self) -> None:
        super().__init__()
        self._pane, self._has_maps = Pane(), False

    def body(self) -> ComposeResult:
        fields = self.project.outline().fields
        yield from (TextBox(placeholder=f"Type {name if len(fields) > 1 else 'a sentence'}") for name in fields)
        yield self._pane

    def on_screen_resume(self) -> None:
        self._boxes_first()

    def on_mount(self) -> None:
        self._boxes_first()

    def audit_changed(self) -> None:
        self.choices_changed()

    def on_input_changed(self) -> None:
        self.choices_changed()

    def choices_changed(self) -> None:
        project, texts = self.project, [box.value for box in self.query(TextBox)]

        def load() -> "list[tuple[str, HeatMap]]":
            project.model_id(None)
            titles = list(project.model_titles().items())[:_MOST_MODELS] if any(texts) else []
            request = ExplainRequest(text=tuple(texts), target=self.target, method=self.method)
            return [(title, explain(project, replace(request, models=(name,))).heat_map) for name, title in titles]

        if any(texts) and not self._has_maps:
            self._pane.show([Text("Loading the models…", "dim")])
        self.fetch(
            "sentence",
            load,
            lambda maps: self._pane.show(self._parts(maps)),
            lambda message: self._pane.show(["", message]),
            slow=True,
        )

    def action_leave(self) -> None:
        self.set_focus(self._pane)

    def action_edit(self) -> None:
        self.set_focus(self._pane if isinstance(self.focused, TextBox) else self.query(TextBox).first())

    def _boxes_first(self) -> None:
        if boxes := self.query(TextBox):
            self.set_focus(boxes.first())

    def _parts(self, maps: "list[tuple[str, HeatMap]]") -> Iterator[Any]:
        palette, self._has_maps = self.despur.palette, self._has_maps or bool(maps)
        for title, heat in maps:
            chance = percent(probability_of(str(heat.label), heat.probabilities), 0)
            yield Text.assemble(
                plain(f"{title}: ", "dim"),
                plain(f"{heat.label} {chance}", "bold"),
                plain(f"   logit for {heat.target} {heat.score:+.2f}", "dim"),
            )
            yield from (heat_text(heat, palette, _MOST_CHARACTERS), "")
        if maps:
            yield legend(
                palette,
                self.target or "each model's prediction",
                any(not token.read for _, heat in maps for token in heat.tokens),
            )
        else:
            yield Text(
                "Each model's prediction and relevance show here as you type. After a trial, "
                "the repaired models do too.",
                "dim",
            )
