"""One term: its evidence, and its rows."""

from dataclasses import dataclass

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical

from despur import core

from .heat_rows import HeatRows
from .panes import Words
from .steady import Steady

_KINDS = {"all": "rows", "contradicting": "rows that contradict it", "wrong": "rows that the model gets wrong"}


@dataclass
class TermPage:
    candidate: "core.scanning.Candidate"
    evidence: "core.viewing.Evidence"
    kind: str
    start: int
    total: int
    maps: "list[core.viewing.HeatMap]"


class TermView(Vertical):
    def __init__(self) -> None:
        super().__init__(classes="far")
        self._summary, self._evidence, self._heading = Steady("summary"), Steady("evidence"), Words(classes="status")
        self.rows = HeatRows()
        self.page: TermPage | None = None

    def compose(self) -> ComposeResult:
        yield from (self._summary, self._evidence, self._heading, self.rows)

    def show(self, page: TermPage, palette: "core.report.Palette") -> None:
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
                core.report.legend(palette, str(page.maps[0].target) if page.maps[0].rival else "the prediction")
                if page.maps and page.maps[0].label
                else "",
            )
        )
        self.rows.fill(page.maps)

    def describe(
        self, verdict: "core.judging.Verdict | None", with_evidence: bool, suggestion: "core.advising.Suggestion | None"
    ) -> None:
        if (page := self.page) is None:
            return
        summary = Text.assemble(
            core.report.plain(core.display.shortened(page.candidate.term, 60), "bold"),
            "  ",
            core.report.plain(page.evidence.summary),
        )
        if suggestion:
            chance = core.display.percent(suggestion.spurious, 0)
            summary.append_text(core.report.plain(f" {chance} spurious: {suggestion.reason}.", "cyan"))
        if verdict and verdict.remark:
            summary.append_text(core.report.plain(f" Note: {core.display.shortened(verdict.remark, 200)}", "italic"))
        self._summary.say(summary)
        self._evidence.display = with_evidence
        if with_evidence:
            also = [
                ("Also", core.display.listed((core.display.shortened(term, 30) for term in page.candidate.also), 8))
            ] * bool(page.candidate.also)
            sources = (
                [core.report.sheet_table(core.report.source_sheet(page.evidence, 5))] if page.evidence.sources else []
            )
            self._evidence.say(Group(core.report.pairs(also + core.report.evidence_facts(page.evidence)), *sources))

    def clear(self, message: str = "") -> None:
        self.page = None
        self._summary.say(core.report.plain(message))
        self._evidence.display = False
        self._heading.say("")
        self.rows.fill(())
