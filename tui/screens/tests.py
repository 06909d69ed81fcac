"""The tests of the explanations, and each label's most relevant words."""

from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult

from despur import core

from .. import keymap
from ..widgets.panes import Pane, Words, progress_line
from .choices import ExplainingScreen


class TestsScreen(ExplainingScreen):
    SCOPES = ("tests",)
    BINDINGS: ClassVar = keymap.bindings(*SCOPES)

    def __init__(self) -> None:
        super().__init__()
        self._progress, self._pane = Words("progress"), Pane()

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
        audit = self.audit

        def load() -> list[Any]:
            model = core.training.resolve(audit, None)
            figures: list[Any] = core.report.validation_results(core.validating.stored_results(audit, model))
            invitation = Text(
                f"Press {self.key_for('tests.run')} to test how faithful the heat maps of {model} are.", "bold"
            )
            words = core.report.words_sheet(core.validating.relevant_words(audit, model, self.method, 30))
            return [part for figure in [*(figures or [invitation]), words] for part in (figure, "")]

        self.fetch("tests", load, self._pane.show, lambda message: self._pane.show([message]), slow=True)

    def action_run(self) -> None:
        self.state.start("Validation", "validate", f"--model={core.training.name_for_jobs(self.audit)}")
        self.catch_up()
