"""The Rows screen: the confusion matrix, and the rows of one of its cells as heat maps."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, Vertical

from despur.core.commands.explain.confusion import cell_rows, confusion_table
from despur.core.commands.explain.heat_maps import heat_maps
from despur.core.display import shortened
from despur.core.explain.heat_map import HeatMap
from despur.core.report.terminal import legend, plain
from despur.tui import keymap
from despur.tui.widgets.matrix import Matrix
from despur.tui.widgets.panes import PlainText, verdict_mark
from despur.tui.widgets.row_browser import RowBrowser

from .candidates import go_to_candidates
from .dialogs import pick
from .explaining import ExplainingScreen
from .judging import JudgingScreen


class RowsScreen(JudgingScreen, ExplainingScreen):
    """Lets the user go from a cell of the confusion matrix to its rows, and judge any word in them."""

    SCOPES = ("rows", "judge")
    BINDINGS: ClassVar = keymap.bindings(*SCOPES)

    def __init__(self) -> None:
        super().__init__()
        self._matrix = Matrix(self._cell_changed)
        self._browser = RowBrowser(self.load_explanations, self._draw_headings)
        self._status = PlainText(classes="status")
        self._rows_heading = PlainText(classes="status")
        self._shows_test_rows = False
        self._model: str | None = None
        """The id of the model that the user picked, or None for the default."""

    def body(self) -> ComposeResult:
        """Yield the status line, and the matrix beside the rows."""
        yield self._status
        yield Container(
            Vertical(self._matrix, classes="near"),
            Vertical(self._rows_heading, self._browser, classes="far"),
            classes="split",
        )

    def audit_changed(self) -> None:
        """Fetch the matrix again."""
        self._load_matrix()

    def verdicts_changed(self) -> None:
        """Draw the mark of the word under the cursor again."""
        self._draw_headings()

    def load_explanations(self) -> None:
        """Fetch heat maps for the browser's window on the rows of the current cell."""
        project = self.project
        true = self._matrix.true
        predicted = self._matrix.predicted
        start = self._browser.start

        def load() -> tuple[int, list[HeatMap]]:
            rows = cell_rows(project, true, predicted, self._shows_test_rows, self._model)
            window = rows[start : start + self.size.height]
            return len(rows), heat_maps(project, window, (), self.target, self.method, self._model)

        def show(loaded: tuple[int, list[HeatMap]]) -> None:
            total, explained = loaded
            self._browser.show_window(total, explained, "No row is in this cell.")

        self.fetch("rows", load, show, self._show_error)

    def terms_at_cursor(self) -> list[str]:
        """Return the word under the cursor, if the rows have the focus."""
        token = self._browser.token
        return [token.term] if token and self._browser.has_focus else []

    def action_switch(self) -> None:
        """Move the focus between the matrix and the rows."""
        self.set_focus(self._matrix if self.focused is self._browser else self._browser)

    async def action_open(self) -> None:
        """Go from a cell into its rows, or from a word to its term on the Candidates screen."""
        if terms := self.terms_at_cursor():
            candidates_screen = await go_to_candidates(self.host)
            candidates_screen.open_term(terms[0])
        else:
            self.set_focus(self._browser)

    def action_split(self) -> None:
        """Switch between the training rows and the test rows."""
        self._shows_test_rows = not self._shows_test_rows
        self._load_matrix()

    async def action_model(self) -> None:
        """Ask which model's predictions to show."""

        def choose(model: str) -> None:
            self._model = model
            self._load_matrix()

        choices = {model: f"{title} ({model})" for model, title in self.project.model_titles().items()}
        await pick(self.app, "Model", choices, choose, self._model)

    def _load_matrix(self) -> None:
        """Fetch the confusion matrix. Filling it places its cursor, which loads the rows."""
        project = self.project
        if self._model not in project.model_titles():
            self._model = None
        self.fetch(
            "matrix",
            lambda: confusion_table(project, self._shows_test_rows, self._model),
            lambda names_and_counts: self._matrix.fill(*names_and_counts),
            self._show_error,
            slow=True,
        )

    def _cell_changed(self) -> None:
        self._browser.rewind()
        self.load_explanations()

    def _show_error(self, message: str) -> None:
        self._browser.show_window(0, (), message)

    def _draw_headings(self) -> None:
        self._status.show(self._status_text())
        self._rows_heading.show(self._cursor_text())

    def _status_text(self) -> Text:
        """Return which cell, split, model and method are shown."""
        model = self._model or self.project.outline().model or ""
        model_title = self.project.model_titles().get(model, "no model")
        split = "test" if self._shows_test_rows else "training"
        details = f" · {split} rows · {model_title}"
        if self.method:
            details += f" · {self.method}"
        return Text.assemble(plain(self._matrix.cell_name, "bold"), plain(details, "dim"))

    def _cursor_text(self) -> Text:
        """Return the cursor's row, its word with the verdict and the relevance, and the legend of the colours."""
        browser = self._browser
        token = browser.token
        parts: list[Text | str] = []
        if browser.total:
            parts.append(Text(f"{browser.row + 1:,} of {browser.total:,}   ", "dim"))
        if browser.has_focus and token:
            mark = verdict_mark(self.state.verdicts.get(token.term))
            parts += [mark, " ", plain(shortened(token.term, 24), "bold"), f" {token.relevance:+.2f}   "]
        if browser.total:
            parts.append(legend(self.host.palette, self.target or "the prediction"))
        return Text.assemble(*parts)
