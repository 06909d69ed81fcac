"""One term: its evidence, and its rows."""

from dataclasses import dataclass

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical

from despur.core.display import counted, listed, percent, shortened
from despur.core.explain.heat_map import HeatMap
from despur.core.find.candidates import Candidate
from despur.core.find.evidence import Evidence
from despur.core.find.suggest.belief import Suggestion
from despur.core.report.corpus_figures import evidence_facts, source_sheet
from despur.core.report.terminal import Palette, key_value_table, legend, plain, sheet_table
from despur.core.workspace.log.ledger import Verdict

from .heat_rows import HeatRows
from .panes import PlainText
from .steady_text import SteadyText

# What follows the count of rows, for each kind of row that can be shown.
_ROW_KIND_WORDS = {"all": "", "contradicting": " with another label", "wrong": " that the model gets wrong"}


@dataclass
class TermPage:
    """A term's evidence, with one page of the rows that hold it."""

    candidate: Candidate
    evidence: Evidence
    row_kind: str
    """Which of the term's rows are paged through: "all", "contradicting" or "wrong"."""
    start: int
    """The index of the page's first row."""
    total: int
    """How many rows of that kind there are."""
    heat_maps: list[HeatMap]


class TermView(Vertical):
    """The half of the Candidates screen that shows the term under the cursor."""

    def __init__(self) -> None:
        super().__init__(classes="far")
        self._summary = SteadyText("summary")
        self._evidence = SteadyText("evidence")
        self._rows_heading = PlainText(classes="status")
        self.rows = HeatRows()
        self.page: TermPage | None = None

    def compose(self) -> ComposeResult:
        """Yield the summary, the evidence, and the rows under their heading."""
        yield from (self._summary, self._evidence, self._rows_heading, self.rows)

    def show_page(self, page: TermPage, palette: Palette) -> None:
        """Show the rows of a page. `describe` shows the rest."""
        self.page = page
        self._rows_heading.show(_rows_heading(page, palette))
        self.rows.fill(page.heat_maps)

    def describe(self, verdict: Verdict | None, with_evidence: bool, suggestion: Suggestion | None) -> None:
        """Show the summary of the current page's term, and show or hide its evidence."""
        if self.page is None:
            return
        self._summary.show(_summary(self.page, verdict, suggestion))
        self._evidence.display = with_evidence
        if with_evidence:
            self._evidence.show(_evidence_tables(self.page))

    def clear(self, message: str = "") -> None:
        """Show no term, and only the message."""
        self.page = None
        self._summary.show(plain(message))
        self._evidence.display = False
        self._rows_heading.show("")
        self.rows.fill(())


def _rows_heading(page: TermPage, palette: Palette) -> Text:
    """Return which rows are shown, and the legend of their colours if a model has explained them."""
    words = counted(page.total, "row") + _ROW_KIND_WORDS[page.row_kind]
    if page.start:
        words += f", from {page.start + 1:,}"
    heading = Text.assemble((words, "dim" if page.row_kind == "all" else "bold"), "   ")
    if page.heat_maps and page.heat_maps[0].label:
        first = page.heat_maps[0]
        target = str(first.target) if first.rival else "the prediction"
        heading.append_text(legend(palette, target))
    return heading


def _summary(page: TermPage, verdict: Verdict | None, suggestion: Suggestion | None) -> Text:
    """Return the term and its evidence in a sentence, followed by any suggestion and any note."""
    summary = Text.assemble(plain(shortened(page.candidate.term, 60), "bold"), "  ", plain(page.evidence.summary))
    if suggestion:
        probability = percent(suggestion.spurious, 0)
        summary.append_text(plain(f" {probability} spurious: {suggestion.reason}.", "cyan"))
    if verdict and verdict.remark:
        summary.append_text(plain(f" Note: {shortened(verdict.remark, 200)}", "italic"))
    return summary


def _evidence_tables(page: TermPage) -> Group:
    """Return the terms that are folded into this one, the facts of its evidence, and the sources of its rows."""
    facts = evidence_facts(page.evidence)
    if page.candidate.also:
        folded_terms = [shortened(term, 30) for term in page.candidate.also]
        facts = [("Also", listed(folded_terms, 8)), *facts]
    if page.evidence.sources:
        return Group(key_value_table(facts), sheet_table(source_sheet(page.evidence, 5)))
    return Group(key_value_table(facts))
