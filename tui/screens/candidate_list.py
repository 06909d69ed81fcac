"""The part of the Candidates screen that keeps the ranked list in step with the verdicts."""

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, Vertical

from despur.core.commands.mark import require_known
from despur.core.commands.scan.ranking import all_candidates, as_candidate
from despur.core.commands.suggest.advice import current_suggestions, suggested_candidates
from despur.core.display import listed
from despur.core.find.candidates import Candidate, Ranking
from despur.core.find.registry import DEFAULT_METHOD
from despur.core.find.suggest.belief import Suggestion
from despur.core.report.terminal import plain
from despur.tui.shortlist import Shortlist
from despur.tui.widgets.candidate_lines import CandidateLines
from despur.tui.widgets.line_list import LineList
from despur.tui.widgets.panes import PlainText

from .term_evidence import TermEvidenceScreen

# When the cursor's candidate leaves the list, this many lines from it are searched for one that has stayed.
_CURSOR_LOOKAHEAD = 200


class CandidateListScreen(TermEvidenceScreen):
    """Ranks the candidates, lists them, and says in a status line how far the judging has come."""

    def __init__(self) -> None:
        super().__init__()
        self.list = LineList[Candidate](self._candidate_line, self._cursor_moved)
        self._lines = CandidateLines()
        self._status = PlainText(classes="status")
        self._heading = PlainText(classes="heading")
        self._listed_terms: set[str] = set()
        """The terms of the shortlist, with those that its filters hide."""
        self._last_event = ""
        """What the status line ends with, such as the last verdict."""

    def body(self) -> ComposeResult:
        """Yield the status line, and the list beside the view of its current term."""
        yield self._status
        yield Container(Vertical(self._heading, self.list, classes="near"), self._term_view, classes="split")

    def on_resize(self) -> None:
        """Draw again what depends on the size of the screen."""
        self._draw_heading_and_term()

    def audit_changed(self) -> None:
        """Rank the candidates again, and load the current term anew."""
        self._candidate = None
        self._rank_again(keep_place=True)

    def verdicts_changed(self) -> None:
        """Bring the list, the status line and the term's summary up to date with the verdicts."""
        before = self._verdicts
        self._verdicts = self.state.verdicts
        if self.shortlist.is_suggested and self.list.items:
            self._reorder_below_cursor()
        elif self.shortlist.hides_judged:
            self._refill()
        self.list.redraw(lambda candidate: before.get(candidate.term) != self._verdicts.get(candidate.term))
        self._draw_status()
        page = self._term_view.page
        if page and page.candidate is self.list.current:
            self._describe_term()

    def rank(self, method: str, sigma: float | None = None, cell: str | None = None, keep_place: bool = False) -> None:
        """Fetch a ranking and list it. The cursor goes to the top, unless `keep_place` or its term was added."""

        def load() -> tuple[Ranking, dict[str, Candidate]]:
            narrowed = self.project.viewing(self.shortlist.label)
            return all_candidates(narrowed, method, sigma, cell), suggested_candidates(self.project)

        def show(loaded: tuple[Ranking, dict[str, Candidate]]) -> None:
            """List the ranking. New suspects always send the cursor to the top."""
            ranking, suspects = loaded
            shortlist = self.shortlist
            at_cursor = self.list.current if suspects.keys() == shortlist.suspects.keys() else None
            shortlist.suggestions = self._current_suggestions()
            shortlist.suspects = suspects
            shortlist.method = method
            shortlist.sigma = sigma
            shortlist.cell = cell
            shortlist.ranked = ranking.candidates
            self._listed_terms = {candidate.term for candidate in shortlist.unfiltered()}
            self._last_event = str(ranking.note or "")
            self._lines = CandidateLines.fitting(ranking.candidates)
            if at_cursor and (keep_place or at_cursor in shortlist.added):
                self._refill_at_term(at_cursor.term)
            else:
                self._refill_at_top()

        def show_error(message: str) -> None:
            self._draw_status()
            self.host.show_message(message, "error")

        self._status.show(Text(f"Ranking by {method}…", "dim"))
        if not self.list.items:
            self.list.fill([], 0, "Loading the candidates…")
        self.fetch("ranking", load, show, show_error, slow=True)

    def open_term(self, typed: str) -> None:
        """Put the cursor on a term, which is added to the list if it is not there.

        The cursor moves at once, so that the next key judges that term. The figures of an added term follow.
        """
        if not typed.strip():
            return
        [term] = self.project.spell([typed])
        require_known(self.project, [typed])
        if term not in self._listed_terms or term in self.shortlist.plainly_genuine(self._verdicts):
            placeholder = Candidate(term, label="", score=0.0, rows=0, significant=False)
            self.shortlist.added.insert(0, placeholder)
            self._listed_terms.add(term)
            self.fetch(f"adding {term}", lambda: as_candidate(self.project, term), self._replace_placeholder, slow=True)
        self._clear_search_and_label()
        if term in self._verdicts:
            self.shortlist.hides_judged = False
        self._refill_at_term(term)

    def start_round(self) -> None:
        """Go back to the default ranking, where the terms that took a shortcut's place come first."""
        self.shortlist = Shortlist(hides_judged=self.shortlist.hides_judged)
        self.rank(DEFAULT_METHOD)

    def terms_at_cursor(self) -> list[str]:
        """Return the terms in the range, or the one under the cursor."""
        return [self.list.items[index].term for index in self.list.selected]

    def after_verdict(self, terms: list[str], verdict: str | None) -> None:
        """Drop the range, and move on past what was judged. Taking a verdict away leaves the cursor where it is."""
        next_index = self.list.selected.stop if verdict else self.list.cursor
        self.list.range_start = None
        self._last_event = f"{listed(terms, 2)}: {verdict or 'no verdict'}"
        self.list.move_to(next_index)

    def after_undo(self, terms: list[str]) -> None:
        """Go back to the term whose verdict was undone, if it is listed."""
        self._last_event = f"undid {listed(terms, 2)}"
        if terms[0] in self._listed_terms:
            self._refill_at_term(terms[0])
        else:
            self._refill()

    def _rank_again(self, keep_place: bool = False) -> None:
        self.rank(self.shortlist.method, self.shortlist.sigma, self.shortlist.cell, keep_place)

    def _current_suggestions(self) -> dict[str, Suggestion]:
        """Return the suggestions by term. They learn from every verdict."""
        suggestions, _ = current_suggestions(self.project)
        return {suggestion.term: suggestion for suggestion in suggestions}

    def _reorder_below_cursor(self) -> None:
        """Order what is below the cursor by the latest suggestions. The line under it stays, and so does all above."""
        self.shortlist.suggestions = self._current_suggestions()
        kept = list(self.list.items[: self.list.cursor + 1])
        if self.shortlist.hides_judged:
            kept = [candidate for candidate in kept if candidate.term not in self._verdicts]
        kept_terms = {candidate.term for candidate in kept}
        below = [candidate for candidate in self.shortlist.visible(self._verdicts) if candidate.term not in kept_terms]
        self.list.fill([*kept, *below], len(kept) - 1)

    def _replace_placeholder(self, loaded: Candidate) -> None:
        """Give an added term its figures."""
        self.shortlist.added = [loaded if added.term == loaded.term else added for added in self.shortlist.added]
        self._refill()

    def _lead_with(self, leading: list[Candidate]) -> None:
        """Put some candidates at the top of the list, and go there."""
        terms = {candidate.term for candidate in leading}
        added_earlier = [candidate for candidate in self.shortlist.added if candidate.term not in terms]
        self.shortlist.added = [*leading, *added_earlier]
        self._listed_terms |= terms
        self._clear_search_and_label()
        self._refill_at_top()

    def _clear_search_and_label(self) -> None:
        self.shortlist.search = ""
        self.shortlist.label = None

    def _refill(self) -> None:
        """List the shortlist anew. The cursor stays on its term, or moves on to the next that is still there."""
        cursor = self.list.cursor
        following = [candidate.term for candidate in self.list.items[cursor : cursor + _CURSOR_LOOKAHEAD]]
        visible = self.shortlist.visible(self._verdicts)
        self._fill_list(visible, _index_of_first(following, visible, default=len(visible)))

    def _refill_at_term(self, term: str) -> None:
        """List the shortlist anew, with the cursor on a term, or at the top if that is hidden."""
        visible = self.shortlist.visible(self._verdicts)
        self._fill_list(visible, _index_of_first([term], visible, default=0))

    def _refill_at_top(self) -> None:
        """List the shortlist anew, with the cursor at the top."""
        self._fill_list(self.shortlist.visible(self._verdicts), 0)

    def _fill_list(self, visible: list[Candidate], cursor: int) -> None:
        self.list.fill(visible, cursor, f"Nothing to show. {self.key_for('candidates.add')} adds any term.")
        self._draw_heading_and_term()

    def _cursor_moved(self) -> None:
        self._draw_status()
        self._select(self.list.current)

    def _candidate_line(self, candidate: Candidate, width: int) -> Text:
        verdict = self._verdicts.get(candidate.term)
        return self._lines.line(candidate, verdict, width, self._suggestion_for(candidate), self.shortlist.is_suggested)

    def _draw_heading_and_term(self) -> None:
        # The heading is as wide as the list, which is known only once the screen is laid out.
        self.call_after_refresh(self._draw_heading)
        self._describe_term()

    def _draw_heading(self) -> None:
        width = self.list.scrollable_content_region.width - 1
        self._heading.show(self._lines.heading(width, self.shortlist.is_suggested))

    def _draw_status(self) -> None:
        """Draw the counts, the ranking and its filters, and the size of the range or else the last event."""
        event = self._last_event if self.list.range_start is None else f"{len(self.list.selected):,} in the range"
        self._status.show(
            Text.assemble(
                (self._progress_words(), "bold"),
                plain(f" · {self.shortlist.describe()}", "dim"),
                plain(f" · {event}" if event else ""),
            )
        )

    def _progress_words(self) -> str:
        """Say how many terms are judged, are spurious, and are taken to be plainly genuine."""
        judged = sum(term in self._listed_terms for term in self._verdicts)
        spurious = sum(verdict.verdict == "spurious" for verdict in self._verdicts.values())
        words = f"{judged:,} of {len(self._listed_terms):,} judged, {spurious:,} spurious"
        if plainly_genuine := self.shortlist.plainly_genuine(self._verdicts):
            keys = f"{self.key_for('candidates.unfold')} shows, {self.key_for('candidates.confirm')} confirms"
            words += f", {len(plainly_genuine):,} plainly genuine ({keys})"
        return words


def _index_of_first(terms: list[str], visible: list[Candidate], default: int) -> int:
    """Return the index in `visible` of the first of the terms that is there."""
    index_of = {candidate.term: index for index, candidate in enumerate(visible)}
    return next((index_of[term] for term in terms if term in index_of), default)
