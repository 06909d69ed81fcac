"""The tests of the explanations, and each label's most relevant words."""

from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult

from despur.core.commands.validate import ValidateRequest, stored_results
from despur.core.commands.words import relevant_words
from despur.core.report.validation_figures import validation_results, words_sheet
from despur.tui import keymap
from despur.tui.widgets.panes import Pane, PlainText, progress_line

from .choices import ExplainingScreen


class TestsScreen(ExplainingScreen):
    SCOPES = ("tests",)
    BINDINGS: ClassVar = keymap.bindings(*SCOPES)

    def __init__(self) -> None:
        super().__init__()
        self._progress, self._pane = PlainText("progress"), Pane()

    def body(self) -> ComposeResult:
        yield from (self._progress, self._pane)

    def audit_changed(self) -> None:
        self.choices_changed()

    def jobs_changed(self) -> None:
        running = [job for job in self.state.running if job.command[0] == "validate"]
        if running:
            self._progress.say(progress_line(running[0]))
        elif self._progress.display:
            self.choices_changed()
        self._progress.display = bool(running)

    def choices_changed(self) -> None:
        project = self.project

        def load() -> list[Any]:
            model = project.model_id(None)
            figures: list[Any] = validation_results(stored_results(project, model))
            invitation = Text(
                f"Press {self.key_for('tests.run')} to test how faithful the heat maps of {model} are.", "bold"
            )
            words = words_sheet(relevant_words(project, model, self.method, 30))
            return [part for figure in [*(figures or [invitation]), words] for part in (figure, "")]

        self.fetch("tests", load, self._pane.show, lambda message: self._pane.show([message]), slow=True)

    def action_run(self) -> None:
        self.state.start("Validation", ValidateRequest(models=(self.project.model_name_for_jobs(),)))
        self.catch_up()
