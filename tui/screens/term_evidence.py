"""The half of the Candidates screen that shows one term's evidence and rows."""

from despur.core.commands.explain.heat_maps import heat_maps
from despur.core.commands.show import evidence_of, flips_of, term_rows
from despur.core.find.candidates import Candidate
from despur.core.find.evidence import Flips
from despur.core.find.suggest.belief import Suggestion
from despur.core.workspace.log.ledger import Verdict
from despur.tui.shortlist import Shortlist
from despur.tui.widgets.term_view import TermPage, TermView

from .judging import JudgingScreen

# The key is answered first; a held key skips the terms that it passes.
_DETAIL_DELAY, _FLIPS_DELAY = 0.04, 0.15


class TermEvidenceScreen(JudgingScreen):
    def __init__(self) -> None:
        super().__init__()
        self.shortlist, self._term = Shortlist(), TermView()
        self._verdicts: dict[str, Verdict] = {}
        self._kind, self._starts, self._flipped = "all", [0], False
        self._teachers: dict[str, list[int]] = {}
        self._shown: Candidate | None = None

    def action_show_rows(self, kind: str) -> None:
        if kind == "wrong":
            self.project.model_id()
        self._kind, self._starts = "all" if kind == self._kind else kind, [0]
        self._fetch_term()

    def action_turn(self, step: int) -> None:
        page = self._term.page
        if step < 0:
            self._starts = self._starts[:-1] or [0]
        elif page and page.start + self._term.rows.fitting < page.total:
            self._starts.append(page.start + self._term.rows.fitting)
        self._fetch_term()

    def action_evidence(self) -> None:
        self._flipped = not self._flipped
        self._describe()

    def _fetch_term(self) -> None:
        project, candidate, kind, start = self.project, self._shown, self._kind, self._starts[-1]
        self.workers.cancel_group(self, "flips")
        if candidate is None:
            self.workers.cancel_group(self, "term")
            self._term.clear()
            return
        known, count = self._term.page, max(self.size.height // 2, 4)

        def load() -> TermPage:
            evidence = (
                known.evidence
                if known and known.candidate is candidate
                else evidence_of(project.viewing(self.shortlist.label), candidate.term)
            )
            rows = term_rows(
                project, candidate.term, evidence.label, kind, first=self._teachers.get(candidate.term, ())
            )
            return TermPage(
                candidate,
                evidence,
                kind,
                start,
                len(rows),
                heat_maps(project, rows[start : start + count], [candidate.term]),
            )

        self.fetch("term", load, self._show_term, self._term.clear, delay=_DETAIL_DELAY)

    def _show_term(self, page: TermPage) -> None:
        def add(flips: "Flips | None") -> None:
            page.evidence.flips = flips
            self._describe()

        self._term.show(page, self.despur.palette)
        self._describe()
        if page.evidence.flips is None:
            self.fetch(
                "flips",
                lambda: flips_of(self.project, page.evidence, if_quick=True),
                add,
                slow=True,
                delay=_FLIPS_DELAY,
            )

    def _describe(self) -> None:
        if page := self._term.page:
            self._term.describe(
                self._verdicts.get(page.candidate.term),
                (self.size.height >= 34) != self._flipped,
                self._suggestion(page.candidate),
            )

    def _suggestion(self, candidate: "Candidate") -> "Suggestion | None":
        return self.shortlist.suggestions.get(candidate.term) if self.shortlist.is_suggested else None
