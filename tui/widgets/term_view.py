"""One term: its evidence, and its rows."""

from dataclasses import dataclass

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical

from despur.core.display import listed, percent, shortened
from despur.core.explain.heat_map import HeatMap
from despur.core.find.candidates import Candidate
from despur.core.find.evidence import Evidence
from despur.core.find.suggest.belief import Suggestion
from despur.core.report.corpus_figures import evidence_facts, source_sheet
from despur.core.report.terminal import Palette, legend, pairs, plain, sheet_table
from despur.core.workspace.log.ledger import Verdict

from .heat_rows import HeatRows
from .panes import PlainText
from .steady import Steady

_KINDS = {"all": "rows", "contradicting": "rows that contradict it", "wrong": "rows that the model gets wrong"}


@dataclass
class TermPage:
    candidate: "Candidate"
    evidence: "Evidence"
    kind: str
    start: int
    total: int
    maps: "list[HeatMap]"


class TermView(Vertical):
    def __init__(self) -> None:
        super().__init__(classes="far")
        self._summary, self._evidence, self._heading = (
            Steady("summary"),
            Steady("evidence"),
            PlainText(classes="status"),
        )
        self.rows = HeatRows()
        self.page: TermPage | None = None

    def compose(self) -> ComposeResult:
        yield from (self._summary, self._evidence, self._heading, self.rows)

    def show(self, page: TermPage, palette: "Palette") -> None:
        self.page = page
        place = f", from {page.start + 1:,}" if page.start else ""
        heading = Text(
            f"{page.total:,} {_KINDS[page.kind]}{place}".replace("1 rows", "1 row", page.total == 1),
            "bold" if page.kind != "all" else "dim",
        )
        self._heading.say(
            Text.assemble(
                heading,
                "   ",
                legend(palette, str(page.maps[0].target) if page.maps[0].rival else "the prediction")
                if page.maps and page.maps[0].label
                else "",
            )
        )
        self.rows.fill(page.maps)

    def describe(self, verdict: "Verdict | None", with_evidence: bool, suggestion: "Suggestion | None") -> None:
        if (page := self.page) is None:
            return
        summary = Text.assemble(
            plain(shortened(page.candidate.term, 60), "bold"),
            "  ",
            plain(page.evidence.summary),
        )
        if suggestion:
            chance = percent(suggestion.spurious, 0)
            summary.append_text(plain(f" {chance} spurious: {suggestion.reason}.", "cyan"))
        if verdict and verdict.remark:
            summary.append_text(plain(f" Note: {shortened(verdict.remark, 200)}", "italic"))
        self._summary.say(summary)
        self._evidence.display = with_evidence
        if with_evidence:
            also = [("Also", listed((shortened(term, 30) for term in page.candidate.also), 8))] * bool(
                page.candidate.also
            )
            sources = [sheet_table(source_sheet(page.evidence, 5))] if page.evidence.sources else []
            self._evidence.say(Group(pairs(also + evidence_facts(page.evidence)), *sources))

    def clear(self, message: str = "") -> None:
        self.page = None
        self._summary.say(plain(message))
        self._evidence.display = False
        self._heading.say("")
        self.rows.fill(())
