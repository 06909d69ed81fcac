"""The half of the Candidates screen that shows one term's evidence and rows."""

from despur import core

from ..shortlist import Shortlist
from ..widgets.term_view import TermPage, TermView
from .judging import JudgingScreen

# The key is answered first; a held key skips the terms that it passes.
_DETAIL_DELAY, _FLIPS_DELAY = 0.04, 0.15


class TermEvidenceScreen(JudgingScreen):
    def __init__(self) -> None:
        super().__init__()
        self.shortlist, self._term = Shortlist(), TermView()
        self._verdicts: dict[str, core.judging.Verdict] = {}
        self._kind, self._starts, self._flipped = "all", [0], False
        self._teachers: dict[str, list[int]] = {}
        self._shown: core.scanning.Candidate | None = None

    def action_show_rows(self, kind: str) -> None:
        if kind == "wrong":
            core.training.resolve(self.audit)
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
        audit, candidate, kind, start = self.audit, self._shown, self._kind, self._starts[-1]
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
                else core.viewing.evidence(core.opening.viewing(audit, self.shortlist.label), candidate.term)
            )
            rows = core.viewing.term_rows(
                audit, candidate.term, evidence.label, kind, first=self._teachers.get(candidate.term, ())
            )
            return TermPage(
                candidate,
                evidence,
                kind,
                start,
                len(rows),
                core.viewing.heat_maps(audit, rows[start : start + count], [candidate.term]),
            )

        self.fetch("term", load, self._show_term, self._term.clear, delay=_DETAIL_DELAY)

    def _show_term(self, page: TermPage) -> None:
        def add(flips: "core.viewing.Flips | None") -> None:
            page.evidence.flips = flips
            self._describe()

        self._term.show(page, self.despur.palette)
        self._describe()
        if page.evidence.flips is None:
            self.fetch(
                "flips",
                lambda: core.viewing.flips(self.audit, page.evidence, if_quick=True),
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

    def _suggestion(self, candidate: "core.scanning.Candidate") -> "core.advising.Suggestion | None":
        return self.shortlist.suggestions.get(candidate.term) if self.shortlist.is_suggested else None
