"""The confusion matrix, and the rows of one of its cells as heat maps."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, Vertical

from despur.core.commands.explain.confusion import cell_rows, matrix
from despur.core.commands.explain.heat_maps import heat_maps
from despur.core.display import shortened
from despur.core.explain.heat_map import HeatMap
from despur.core.report.terminal import legend, plain
from despur.tui import keymap
from despur.tui.widgets.matrix import Matrix
from despur.tui.widgets.panes import PlainText, verdict_mark
from despur.tui.widgets.row_browser import RowBrowser

from .candidates import go_to_candidates
from .choices import ExplainingScreen
from .dialogs import pick
from .judging import JudgingScreen


class RowsScreen(JudgingScreen, ExplainingScreen):
    SCOPES = ("rows", "judge")
    BINDINGS: ClassVar = keymap.bindings(*SCOPES)

    def __init__(self) -> None:
        super().__init__()
        self._matrix, self._browser = Matrix(self._cell_moved), RowBrowser(self.choices_changed, self._say_word)
        self._status, self._word = PlainText(classes="status"), PlainText(classes="status")
        self._test = False
        self._model: str | None = None

    def body(self) -> ComposeResult:
        yield self._status
        yield Container(
            Vertical(self._matrix, classes="near"), Vertical(self._word, self._browser, classes="far"), classes="split"
        )

    def audit_changed(self) -> None:
        project = self.project
        self._model = self._model if self._model in project.model_titles() else None
        self.fetch(
            "matrix",
            lambda: matrix(project, self._test, self._model),
            lambda found: self._matrix.fill(*found),
            self._fail,
            slow=True,
        )

    def verdicts_changed(self) -> None:
        self._say_word()

    def choices_changed(self) -> None:
        project, cell, start = self.project, (self._matrix.true, self._matrix.predicted), self._browser.start

        def load() -> "tuple[int, list[HeatMap]]":
            rows = cell_rows(project, *cell, self._test, self._model)
            return len(rows), heat_maps(
                project, rows[start : start + self.size.height], (), self.target, self.method, self._model
            )

        self.fetch("rows", load, lambda found: self._browser.show(*found, "No row is in this cell."), self._fail)

    def terms_at_cursor(self) -> list[str]:
        return [self._browser.token.term] if self._browser.has_focus and self._browser.token else []

    def action_switch(self) -> None:
        self.set_focus(self._matrix if self.focused is self._browser else self._browser)

    async def action_open(self) -> None:
        if terms := self.terms_at_cursor():
            (await go_to_candidates(self.despur)).open_term(terms[0])
        else:
            self.set_focus(self._browser)

    def action_split(self) -> None:
        self._test = not self._test
        self.audit_changed()

    async def action_model(self) -> None:
        def choose(model: str) -> None:
            self._model = model
            self.audit_changed()

        await pick(
            self.app,
            "Model",
            {name: f"{title} ({name})" for name, title in self.project.model_titles().items()},
            choose,
            self._model,
        )

    def _cell_moved(self) -> None:
        self._browser.restart()
        self.choices_changed()

    def _fail(self, message: str) -> None:
        self._browser.show(0, (), message)

    def _say_word(self) -> None:
        browser, token, cell = self._browser, self._browser.token, self._matrix.cell_name
        model = self.project.model_titles().get(self._model or self.project.outline().model or "", "no model")
        self._status.say(
            Text.assemble(
                plain(cell, "bold"),
                plain(
                    f" · {'test' if self._test else 'training'} rows · {model}"
                    + f" · {self.method}" * bool(self.method),
                    "dim",
                ),
            )
        )
        place = Text(f"{browser.row + 1:,} of {browser.total:,}   " * bool(browser.total), "dim")
        if browser.has_focus and token:
            word = Text.assemble(
                verdict_mark(self.state.verdicts.get(token.term)),
                " ",
                plain(shortened(token.term, 24), "bold"),
                f" {token.relevance:+.2f}   ",
            )
            place = Text.assemble(place, word)
        self._word.say(
            Text.assemble(place, legend(self.despur.palette, self.target or "the prediction") if browser.total else "")
        )
