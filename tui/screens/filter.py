"""The Filter screen: the verdicts, the rows that they touch, and what each remedy would do."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, Vertical

from despur.core.commands.export.preview import ChangedExample, Preview, preview_remedy
from despur.core.commands.export.repaired import usual_name
from despur.core.commands.export.request import ExportRequest
from despur.core.commands.filter import export_verdicts, verdict_coverage
from despur.core.commands.mark import MarkRequest, mark
from despur.core.commands.trial.request import TrialRequest
from despur.core.display import counted, listed, percent, shortened
from despur.core.errors import InputError
from despur.core.find.coverage import Coverage
from despur.core.repair.remedies.registry import REMEDIES, remedies_for_a_term, remedies_for_data
from despur.core.report.corpus_figures import reach_line
from despur.core.report.terminal import key_value_table, plain
from despur.core.workspace.log.ledger import Verdict
from despur.tui import keymap
from despur.tui.widgets.line_list import LineList
from despur.tui.widgets.lines import column
from despur.tui.widgets.panes import Pane, PlainText, verdict_mark

from .dialogs import ask, choices_or_none, pick
from .judging import JudgingScreen

_VERDICT_ORDER = ("spurious", "unsure", "genuine")
# The widths of the columns, in terminal cells.
_TERM_WIDTH = 22
_ROWS_WIDTH = 8
_REMEDY_WIDTH = 9
# How much of a row the preview quotes.
_QUOTED_CHARACTERS = 240
# The wait before a preview is made, so that a held key skips the remedies that it passes.
_PREVIEW_DELAY_SECONDS = 0.05


class FilterScreen(JudgingScreen):
    """Lists the verdicts and the remedies, beside a preview of the remedy under the cursor."""

    SCOPES = ("filter", "judge")
    BINDINGS: ClassVar = keymap.bindings(*SCOPES)

    def __init__(self) -> None:
        super().__init__()
        self._verdict_list = LineList[Verdict](self._verdict_line)
        self._remedy_list = LineList[str](self._remedy_line, self._load_preview, id="remedies")
        self._reach_text = PlainText("reach")
        self._preview_pane = Pane(can_focus=False)
        self._rows_by_term: dict[str, int] = {}

    def body(self) -> ComposeResult:
        """Yield the two lists, beside the preview."""
        verdicts_heading = PlainText(classes="heading")
        verdicts_heading.show(f"   {'Term':<{_TERM_WIDTH}}{'Rows':>{_ROWS_WIDTH}}  Note")
        remedies_heading = PlainText(classes="status")
        remedies_heading.show(Text("Remedies to try", "bold"))
        lists = Vertical(
            verdicts_heading, self._verdict_list, self._reach_text, remedies_heading, self._remedy_list, classes="near"
        )
        yield Container(lists, Vertical(self._preview_pane, classes="far"), classes="split")

    def audit_changed(self) -> None:
        """Draw everything again, as for new verdicts."""
        self.verdicts_changed()

    def verdicts_changed(self) -> None:
        """List the verdicts, and fetch the preview and the count of rows that each term is in."""
        verdicts = sorted(self.state.verdicts.values(), key=lambda verdict: _VERDICT_ORDER.index(verdict.verdict))
        advice = f"No verdicts yet. Press {self.key_for('app.candidates')} to judge the candidates."
        self._verdict_list.fill(verdicts, empty_message=advice)
        self._refill_remedies()
        self.fetch("reach", lambda: verdict_coverage(self.project), self._show_reach, self._reach_text.show, slow=True)

    def terms_at_cursor(self) -> list[str]:
        """Return the term under the cursor, if the list of verdicts has the focus."""
        verdict = self._verdict_list.current
        return [verdict.term] if verdict and self.focused is self._verdict_list else []

    def action_switch(self) -> None:
        """Move the focus to the other list."""
        self.set_focus(self._remedy_list if self.focused is self._verdict_list else self._verdict_list)

    def action_choose(self) -> None:
        """Take the remedy into the next trial, or out of it. From the verdicts, only move to the remedies."""
        if self.focused is self._remedy_list:
            self.state.remedies ^= {self._remedy}
        self.set_focus(self._remedy_list)
        self._remedy_list.redraw()

    async def action_options(self) -> None:
        """Ask for the options of the remedy under the cursor."""
        remedy = self._remedy
        options = REMEDIES[remedy].options
        if not options:
            raise InputError(f"{remedy} has no options.")

        def keep(typed: str) -> None:
            values = _parse_options(typed, example_name=options[0].name)
            # Making a request validates the values.
            TrialRequest(remedies=(remedy,), strengths=values)
            self.state.set_options(remedy, values)
            self._refill_remedies()

        current = " ".join(f"{name}={value:g}" for name, value in self.state.options_of(remedy).items())
        hint = "  ".join(f"{option.name}: {option.about}" for option in options)
        await ask(self.app, f"Options of {remedy}, as NAME=VALUE", keep, current, hint=hint)

    async def action_trial(self) -> None:
        """Start a trial of the chosen remedies, and go to its screen."""
        self.state.start_trial()
        await self.host.action_go("trial")

    async def action_export(self) -> None:
        """Ask for a path, and export the rows as the remedy under the cursor repairs them."""
        remedy = self._remedy
        strengths = self.state.options_of(remedy)
        start = self.host.job_on_path(
            "Export", lambda path: ExportRequest(out=path, as_input=True, remedy=remedy, strengths=strengths)
        )
        await ask(self.app, f"Export the rows, repaired by {remedy}, to", start, usual_name(self.project))

    async def action_assign(self) -> None:
        """Ask which remedy the term under the cursor gets, where remedies are mixed."""
        verdict = self._verdict_list.current
        if verdict is None:
            return

        def assign(remedy: str | None) -> None:
            mark(self.project, MarkRequest(terms=(verdict.term,), verdict=verdict.verdict, remedy=remedy))
            self.catch_up()

        choices = choices_or_none(remedies_for_a_term(), "by its kind")
        await pick(self.app, f"The remedy for {verdict.term}", choices, assign, verdict.remedy)

    async def action_wanted(self) -> None:
        """Ask for a path, and export which terms lack rows of which label."""
        start = self.host.job_on_path("Wants", lambda path: ExportRequest(out=path, wanted=True))
        await ask(self.app, "Export the wants to", start, "wanted.csv")

    async def action_probes(self) -> None:
        """Ask for a path, and export test insertions."""
        start = self.host.job_on_path("Test insertions", lambda path: ExportRequest(out=path, probes=True))
        await ask(self.app, "Export test insertions to", start, "probes.csv")

    async def action_export_verdicts(self) -> None:
        """Ask for a path, and write the verdicts there."""

        def write(typed: str) -> None:
            path = Path(typed).expanduser()
            export_verdicts(self.state.folder, path)
            self.host.show_message(f"Wrote {path}.")

        await ask(self.app, "Export the verdicts to", write, "verdicts.csv")

    @property
    def _remedy(self) -> str:
        """The remedy under the cursor."""
        return str(self._remedy_list.current)

    def _refill_remedies(self) -> None:
        """Draw the remedies anew. Filling the list places its cursor, which loads the preview."""
        self._remedy_list.fill(remedies_for_data())

    def _show_reach(self, coverage: Coverage) -> None:
        self._rows_by_term = coverage.rows_by_term
        self._reach_text.show(reach_line(coverage) if coverage.rows else "")
        self._verdict_list.redraw()

    def _verdict_line(self, verdict: Verdict, width: int) -> Text:
        """Draw a verdict's mark, its term, how many rows hold the term, and its note."""
        rows = f"{self._rows_by_term[verdict.term]:,}" if verdict.term in self._rows_by_term else ""
        note_width = max(width - _TERM_WIDTH - _ROWS_WIDTH - 4, 1)
        return Text.assemble(
            verdict_mark(verdict),
            " ",
            column(verdict.term, _TERM_WIDTH, "bold"),
            column(rows, _ROWS_WIDTH, right=True),
            "  ",
            column(verdict.remark, note_width, "italic"),
        )

    def _remedy_line(self, remedy: str, width: int) -> Text:
        """Draw whether a remedy is chosen, its name, the options that are set, and what it does."""
        checkbox = "[✓] " if remedy in self.state.remedies else "[ ] "
        options = "".join(f"{name} {value:g}. " for name, value in self.state.options_of(remedy).items())
        description_width = max(width - len(checkbox) - _REMEDY_WIDTH, 1)
        return Text.assemble(
            checkbox,
            column(remedy, _REMEDY_WIDTH, "bold"),
            column(options + REMEDIES[remedy].does, description_width, "dim"),
        )

    def _load_preview(self) -> None:
        """Fetch and show what the remedy under the cursor would do to the training rows."""
        remedy = self._remedy
        if not self.project.spurious_terms():
            self.workers.cancel_group(self, "preview")
            advice = "Once a term is marked spurious, the rows that each remedy changes show here."
            self._preview_pane.show([Text(advice, "dim")])
            return

        def load() -> Preview:
            return preview_remedy(
                self.project, TrialRequest(remedies=(remedy,), strengths=self.state.options_of(remedy))
            )

        def show(changes: Preview) -> None:
            self._preview_pane.show(_preview_parts(remedy, changes))

        self.fetch("preview", load, show, self._preview_pane.show_message, slow=True, delay=_PREVIEW_DELAY_SECONDS)


def _parse_options(typed: str, example_name: str) -> dict[str, float]:
    """Read `NAME=VALUE` pairs that have spaces between them."""
    values = {}
    for pair in typed.split():
        name, _, value = pair.partition("=")
        try:
            values[name] = float(value)
        except ValueError:
            raise InputError(f"Write an option as {example_name}=0.5, or leave the box empty.") from None
    return values


def _preview_parts(remedy: str, changes: Preview) -> Iterator[Any]:
    """Yield how many rows a remedy changes, its warnings, and examples of the changed rows."""
    counts = f"{counted(changes.changed, 'row')}, removing {changes.removed:,}"
    if changes.added:
        counts += f" and adding {changes.added:,}"
    label_shares = [f"{label} {percent(share)}" for label, share in changes.label_shares.items()]
    yield Text.assemble((remedy, "bold"), plain(f" changes {counts}. Then: {listed(label_shares, 3)}."))
    yield from changes.warnings
    example_lines = []
    for example in changes.examples:
        example_lines += _example_lines(example)
    yield key_value_table(example_lines)


def _example_lines(example: ChangedExample) -> list[tuple[str, str | Text]]:
    """Return the captions and texts that show a row as removed, as reweighted, or before and after an edit."""
    row = example.row
    weight = example.weight
    before = shortened(example.before, _QUOTED_CHARACTERS)
    if weight == 0:
        return [(f"{row} removed", plain(before))]
    if weight != 1:
        return [(f"{row} × {weight:.2f}", plain(before))]
    after = shortened(example.after, _QUOTED_CHARACTERS)
    return [(f"{row} from", plain(before, "dim")), ("  to", after)]
