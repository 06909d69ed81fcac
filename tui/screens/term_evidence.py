"""The part of the Candidates screen that shows one term's evidence and rows."""

from despur.core.commands.explain.heat_maps import heat_maps
from despur.core.commands.show import evidence_of, flips_of, term_rows
from despur.core.find.candidates import Candidate
from despur.core.find.evidence import Flips
from despur.core.find.suggest.belief import Suggestion
from despur.core.workspace.log.ledger import Verdict
from despur.tui.shortlist import Shortlist
from despur.tui.widgets.term_view import TermPage, TermView

from .judging import JudgingScreen

# The wait before a term is loaded, so that the key is answered first, and a held key skips the terms that it passes.
_PAGE_DELAY_SECONDS = 0.04
# The further wait before a term's flips are measured, which runs the model.
_FLIPS_DELAY_SECONDS = 0.15
# From this many lines on, the evidence is shown unless the user hides it.
_TALL_SCREEN_LINES = 34
# The fewest rows that are loaded for a page.
_MIN_PAGE_ROWS = 4


class TermEvidenceScreen(JudgingScreen):
    """Loads the evidence and the rows of the selected candidate, and pages through the rows."""

    def __init__(self) -> None:
        super().__init__()
        self.shortlist = Shortlist()
        self._term_view = TermView()
        self._verdicts: dict[str, Verdict] = {}
        """The verdicts as this screen last drew them."""
        self._candidate: Candidate | None = None
        """The candidate that is shown, or is being loaded."""
        self._row_kind = "all"
        self._page_starts = [0]
        """The index of the first row of each page up to the current one. Pages differ in how many rows fit."""
        self._is_evidence_toggled = False
        self._teaching_rows: dict[str, list[int]] = {}
        """For each cause of the last complaint, the training rows that taught it, which are shown first."""

    def action_show_rows(self, kind: str) -> None:
        """Show only the term's "contradicting" or "wrong" rows. Asking for the same again shows all."""
        if kind == "wrong":
            # This raises if there is no model.
            self.project.model_id()
        self._row_kind = "all" if kind == self._row_kind else kind
        self._page_starts = [0]
        self._load_page()

    def action_turn(self, step: int) -> None:
        """Turn to the next page of rows, or to the one before if the step is negative."""
        page = self._term_view.page
        if step < 0:
            self._page_starts = self._page_starts[:-1] or [0]
        elif page:
            next_start = page.start + self._term_view.rows.shown_count
            if next_start < page.total:
                self._page_starts.append(next_start)
        self._load_page()

    def action_evidence(self) -> None:
        """Show or hide the evidence."""
        self._is_evidence_toggled = not self._is_evidence_toggled
        self._describe_term()

    def _select(self, candidate: Candidate | None) -> None:
        """Load the first page of a candidate, unless it is the selected one already."""
        if candidate is not self._candidate:
            self._candidate = candidate
            self._page_starts = [0]
            self._load_page()

    def _load_page(self) -> None:
        """Fetch the current page of the selected candidate. Its evidence is reused if it is on screen."""
        project = self.project
        candidate = self._candidate
        self.workers.cancel_group(self, "flips")
        if candidate is None:
            self.workers.cancel_group(self, "term")
            self._term_view.clear()
            return
        shown_page = self._term_view.page
        kind = self._row_kind
        start = self._page_starts[-1]
        row_count = max(self.size.height // 2, _MIN_PAGE_ROWS)

        def load() -> TermPage:
            """Gather the evidence, and explain the rows of the page."""
            term = candidate.term
            if shown_page and shown_page.candidate is candidate:
                evidence = shown_page.evidence
            else:
                evidence = evidence_of(project.viewing(self.shortlist.label), term)
            rows = term_rows(project, term, evidence.label, kind, first=self._teaching_rows.get(term, ()))
            explained = heat_maps(project, rows[start : start + row_count], [term])
            return TermPage(candidate, evidence, kind, start, len(rows), explained)

        self.fetch("term", load, self._show_page, self._term_view.clear, delay=_PAGE_DELAY_SECONDS)

    def _show_page(self, page: TermPage) -> None:
        """Show a page, and then measure how many predictions its term flips, unless that is known."""

        def measure_flips() -> Flips | None:
            return flips_of(self.project, page.evidence, if_quick=True)

        def show_flips(flips: Flips | None) -> None:
            page.evidence.flips = flips
            self._describe_term()

        self._term_view.show_page(page, self.host.palette)
        self._describe_term()
        if page.evidence.flips is None:
            self.fetch("flips", measure_flips, show_flips, slow=True, delay=_FLIPS_DELAY_SECONDS)

    def _describe_term(self) -> None:
        """Draw the summary and the evidence of the term on screen."""
        page = self._term_view.page
        if page is None:
            return
        with_evidence = self.size.height >= _TALL_SCREEN_LINES
        if self._is_evidence_toggled:
            with_evidence = not with_evidence
        verdict = self._verdicts.get(page.candidate.term)
        self._term_view.describe(verdict, with_evidence, self._suggestion_for(page.candidate))

    def _suggestion_for(self, candidate: Candidate) -> Suggestion | None:
        return self.shortlist.suggestions.get(candidate.term) if self.shortlist.is_suggested else None
