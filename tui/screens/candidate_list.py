"""The half of the Candidates screen that keeps the ranked list in step with the verdicts."""

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, Vertical

from despur.core.commands.mark import require_known
from despur.core.commands.scan.ranking import all_candidates, as_candidate
from despur.core.commands.suggest.advice import candidates as advising_candidates
from despur.core.commands.suggest.advice import current as advising_current
from despur.core.display import listed
from despur.core.find.candidates import Candidate, Ranking
from despur.core.report.terminal import plain
from despur.tui.shortlist import Shortlist
from despur.tui.widgets.candidate_lines import CandidateLines
from despur.tui.widgets.line_list import LineList
from despur.tui.widgets.panes import PlainText

from .term_evidence import TermEvidenceScreen


class CandidateListScreen(TermEvidenceScreen):
    def __init__(self) -> None:
        super().__init__()
        self.list, self._lines = LineList[Candidate](self._line, self._moved), CandidateLines()
        self._status, self._heading = PlainText(classes="status"), PlainText(classes="heading")
        self._terms, self._event = set[str](), ""

    def body(self) -> ComposeResult:
        yield self._status
        yield Container(Vertical(self._heading, self.list, classes="near"), self._term, classes="split")

    def on_resize(self) -> None:
        self.call_after_refresh(self._say_heading)
        self._describe()

    def audit_changed(self) -> None:
        self._shown = None
        self.rank(self.shortlist.method, self.shortlist.sigma, self.shortlist.cell, keep_place=True)

    def verdicts_changed(self) -> None:
        before, self._verdicts = self._verdicts, self.state.verdicts
        if self.shortlist.is_suggested and self.list.items:
            self._learn()
        elif self.shortlist.hide_judged:
            self._refill()
        self.list.redraw(lambda entry: before.get(entry.term) != self._verdicts.get(entry.term))
        self._say_status()
        if self._term.page and self._term.page.candidate is self.list.current:
            self._describe()

    def _learn(self) -> None:
        """Orders what is below the cursor again. The line under it stays, and so does all above."""
        own, cursor = self.shortlist, self.list.cursor
        own.suggestions = {one.term: one for one in advising_current(self.project)[0]}
        kept = [one for one in self.list.items[: cursor + 1] if not (own.hide_judged and one.term in self._verdicts)]
        terms = {one.term for one in kept}
        self.list.fill([*kept, *(one for one in own.visible(self._verdicts) if one.term not in terms)], len(kept) - 1)

    def rank(self, method: str, sigma: float | None = None, cell: str | None = None, keep_place: bool = False) -> None:
        def load() -> "tuple[Ranking, dict[str, Candidate]]":
            narrowed = self.project.viewing(self.shortlist.label)
            return all_candidates(narrowed, method, sigma, cell), advising_candidates(self.project)

        def show(found: "tuple[Ranking, dict[str, Candidate]]") -> None:
            own, (ranking, suspects) = self.shortlist, found
            current = self.list.current if suspects.keys() == own.suspects.keys() else None
            own.suspects, own.suggestions = suspects, {one.term: one for one in advising_current(self.project)[0]}
            own.method, own.sigma, own.cell, own.ranked = method, sigma, cell, ranking.candidates
            self._terms = {entry.term for entry in own.everything()}
            self._event, self._lines = str(ranking.note or ""), CandidateLines.fitting(ranking.candidates)
            self._refill(current.term if current and (keep_place or current in own.added) else "")

        def failed(message: str) -> None:
            self._say_status()
            self.despur.tell(message, "error")

        self._status.say(Text(f"Ranking by {method}…", "dim"))
        if not self.list.items:
            self.list.fill([], 0, "Loading the candidates…")
        self.fetch("ranking", load, show, failed, slow=True)

    def open_term(self, term: str) -> None:
        """Goes to the term, which is added to the list if it is not there. It does so at once, for the next key."""
        if not term.strip():
            return
        [spelled] = self.project.spell([term])
        require_known(self.project, [term])
        if spelled not in self._terms or spelled in self.shortlist.plainly_genuine(self._verdicts):
            self.shortlist.added.insert(0, Candidate(spelled, "", 0.0, 0, False))
            self._terms.add(spelled)
            self.fetch(f"adding {spelled}", lambda: as_candidate(self.project, spelled), self._counted, slow=True)
        self.shortlist.search, self.shortlist.label = "", None
        self.shortlist.hide_judged &= spelled not in self._verdicts
        self._refill(spelled)

    def _counted(self, candidate: "Candidate") -> None:
        self.shortlist.added = [candidate if own.term == candidate.term else own for own in self.shortlist.added]
        self._refill()

    def start_round(self) -> None:
        self.shortlist = Shortlist(hide_judged=self.shortlist.hide_judged)
        self.rank("default")

    def terms_at_cursor(self) -> list[str]:
        return [self.list.items[at].term for at in self.list.chosen]

    def judged(self, terms: list[str], verdict: str | None) -> None:
        chosen, self.list.range_start = self.list.chosen, None
        self._event = f"{listed(terms, 2)}: {verdict or 'no verdict'}"
        self.list.move_to(chosen.stop if verdict else self.list.cursor)

    def undone(self, terms: list[str]) -> None:
        self._event = f"undid {listed(terms, 2)}"
        self._refill(terms[0] if terms[0] in self._terms else None)

    def _lead_with(self, candidates: "list[Candidate]") -> None:
        terms = {candidate.term for candidate in candidates}
        self.shortlist.added = [*candidates, *(own for own in self.shortlist.added if own.term not in terms)]
        self._terms |= terms
        self._set(top=True, search="", label=None)

    def _set(self, top: bool = False, **changes: object) -> None:
        vars(self.shortlist).update(changes)
        self._refill("" if top else None)

    def _refill(self, term: str | None = None) -> None:
        """With the cursor on the term, or at the top for ''. Otherwise it stays, or moves on from one that has gone."""
        items = self.shortlist.visible(self._verdicts)
        wanted = [term] if term is not None else [entry.term for entry in self.list.items[self.list.cursor :][:200]]
        places = {entry.term: at for at, entry in enumerate(items)} if any(wanted) else {}
        cursor = next((places[own] for own in wanted if own in places), 0 if term is not None else len(items))
        self.list.fill(items, cursor, f"Nothing to show. {self.key_for('candidates.add')} adds any term.")
        self.on_resize()

    def _line(self, candidate: "Candidate", width: int) -> Text:
        return self._lines.line(
            candidate,
            self._verdicts.get(candidate.term),
            width,
            self._suggestion(candidate),
            self.shortlist.is_suggested,
        )

    def _say_heading(self) -> None:
        self._heading.say(
            self._lines.heading(self.list.scrollable_content_region.width - 1, self.shortlist.is_suggested)
        )

    def _moved(self) -> None:
        self._say_status()
        if self.list.current is not self._shown:
            self._shown, self._starts = self.list.current, [0]
            self._fetch_term()

    def _say_status(self) -> None:
        judged = [verdict for term, verdict in self._verdicts.items() if term in self._terms]
        spurious = sum(verdict.verdict == "spurious" for verdict in self._verdicts.values())
        count = f"{len(judged):,} of {len(self._terms):,} judged, {spurious:,} spurious"
        if folded := len(self.shortlist.plainly_genuine(self._verdicts)):
            keys = self.key_for("candidates.unfold"), self.key_for("candidates.confirm")
            count += f", {folded:,} plainly genuine ({keys[0]} shows, {keys[1]} confirms)"
        event = self._event if self.list.range_start is None else f"{len(self.list.chosen):,} in the range"
        self._status.say(
            Text.assemble(
                (count, "bold"),
                plain(f" · {self.shortlist.describe()}", "dim"),
                plain(f" · {event}" * bool(event)),
            )
        )
