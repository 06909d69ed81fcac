"""The Tests screen: the tests of the explanations, and each label's most relevant words."""

from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult

from despur.core.commands.validate import ValidateRequest, stored_results
from despur.core.commands.words import relevant_words
from despur.core.report.validation_figures import validation_results, words_sheet
from despur.tui import keymap
from despur.tui.widgets.panes import Pane, PlainText, progress_line

from .explaining import ExplainingScreen

# How many of each label's most relevant words are listed.
_WORDS_PER_LABEL = 30


class TestsScreen(ExplainingScreen):
    """Shows how faithful the model's heat maps have been found to be, and starts the job that measures it."""

    SCOPES = ("tests",)
    BINDINGS: ClassVar = keymap.bindings(*SCOPES)

    def __init__(self) -> None:
        super().__init__()
        self._progress = PlainText("progress")
        self._pane = Pane()

    def body(self) -> ComposeResult:
        """Yield the progress of a running job, and the pane of results."""
        yield from (self._progress, self._pane)

    def audit_changed(self) -> None:
        """Fetch the results again."""
        self.load_explanations()

    def jobs_changed(self) -> None:
        """Show the progress of a validation, and fetch its results when it has ended."""
        validations = [job for job in self.state.running if job.command[0] == ValidateRequest.COMMAND]
        was_running = self._progress.display
        if validations:
            self._progress.show(progress_line(validations[0]))
        elif was_running:
            self.load_explanations()
        self._progress.display = bool(validations)

    def load_explanations(self) -> None:
        """Fetch the stored results of the tests, and the most relevant words by the current method."""
        project = self.project

        def load() -> list[Any]:
            """Return the figures, with a blank line after each."""
            model = project.model_id(None)
            figures: list[Any] = validation_results(stored_results(project, model))
            if not figures:
                advice = f"Press {self.key_for('tests.run')} to test how faithful the heat maps of {model} are."
                figures = [Text(advice, "bold")]
            words = words_sheet(relevant_words(project, model, self.method, _WORDS_PER_LABEL))
            parts = []
            for figure in [*figures, words]:
                parts += [figure, ""]
            return parts

        self.fetch("tests", load, self._pane.show, self._pane.show_message, slow=True)

    def action_run(self) -> None:
        """Start the tests as a job."""
        self.state.start("Validation", ValidateRequest(models=(self.project.model_name_for_jobs(),)))
        self.catch_up()
