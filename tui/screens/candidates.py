"""The screen on which terms are judged."""

import os
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, Vertical

from despur import core

from .. import keymap
from ..host import Host
from ..shortlist import ORDERS, Shortlist
from ..widgets.candidate_lines import CandidateLines
from ..widgets.line_list import LineList
from ..widgets.panes import Words
from ..widgets.term_view import TermPage, TermView
from .dialogs import ask, ask_path, pick
from .judging import JudgingScreen

# The key is answered first; a held key skips the terms that it passes.
_DETAIL_DELAY, _FLIPS_DELAY = 0.04, 0.15
_MOST_ASKED = 6


class CandidatesScreen(JudgingScreen):
    SCOPES = ("judge", "candidates")
    BINDINGS: ClassVar = keymap.bindings(*SCOPES)

    def __init__(self) -> None:
        super().__init__()
        self.shortlist, self._lines = Shortlist(), CandidateLines()
        self.list = LineList[core.scanning.Candidate](self._line, self._moved)
        self._status, self._heading, self._term = Words(classes="status"), Words(classes="heading"), TermView()
        self._terms, self._verdicts = set[str](), dict[str, core.judging.Verdict]()
        self._kind, self._starts, self._flipped, self._event = "all", [0], False, ""
        self._teachers: dict[str, list[int]] = {}
        self._shown: core.scanning.Candidate | None = None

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
        own.suggestions = {one.term: one for one in core.advising.current(self.audit)[0]}
        kept = [one for one in self.list.items[: cursor + 1] if not (own.hide_judged and one.term in self._verdicts)]
        terms = {one.term for one in kept}
        self.list.fill([*kept, *(one for one in own.visible(self._verdicts) if one.term not in terms)], len(kept) - 1)

    def rank(self, method: str, sigma: float | None = None, cell: str | None = None, keep_place: bool = False) -> None:
        def load() -> "tuple[core.scanning.Ranking, dict[str, core.scanning.Candidate]]":
            narrowed = core.opening.viewing(self.audit, self.shortlist.label)
            return core.scanning.all_candidates(narrowed, method, sigma, cell), core.advising.candidates(self.audit)

        def show(found: "tuple[core.scanning.Ranking, dict[str, core.scanning.Candidate]]") -> None:
            own, (ranking, suspects) = self.shortlist, found
            current = self.list.current if suspects.keys() == own.suspects.keys() else None
            own.suspects, own.suggestions = suspects, {one.term: one for one in core.advising.current(self.audit)[0]}
            own.method, own.sigma, own.cell, own.ranked = method, sigma, cell, ranking.candidates
            self._terms = {entry.term for entry in own.everything()}
            self._event, self._lines = str(ranking.note or ""), CandidateLines.fitting(ranking.candidates)
            self._refill(current.term if current and (keep_place or current in own.added) else "")

        def failed(message: str) -> None:
            self._say_status()
            self.despur.tell(message, "error")

        self._status.say(Text(f"Ranking by {method}…", "dim"))
        self.fetch("ranking", load, show, failed, slow=True)

    def open_term(self, term: str) -> None:
        """Goes to the term, which is added to the list if it is not there. It does so at once, for the next key."""
        if not term.strip():
            return
        [spelled] = core.judging.spell(self.audit, [term])
        core.judging.require_known(self.audit, [term])
        if spelled not in self._terms or spelled in self.shortlist.plainly_genuine(self._verdicts):
            self.shortlist.added.insert(0, core.scanning.Candidate(spelled, "", 0.0, 0, False))
            self._terms.add(spelled)
            self.fetch(
                f"adding {spelled}", lambda: core.scanning.as_candidate(self.audit, spelled), self._counted, slow=True
            )
        self.shortlist.search, self.shortlist.label = "", None
        self.shortlist.hide_judged &= spelled not in self._verdicts
        self._refill(spelled)

    def _counted(self, candidate: "core.scanning.Candidate") -> None:
        self.shortlist.added = [candidate if own.term == candidate.term else own for own in self.shortlist.added]
        self._refill()

    def start_round(self) -> None:
        self.shortlist = Shortlist(hide_judged=self.shortlist.hide_judged)
        self.rank("default")

    def terms_at_cursor(self) -> list[str]:
        return [self.list.items[at].term for at in self.list.chosen]

    def judged(self, terms: list[str], verdict: str | None) -> None:
        chosen, self.list.range_start = self.list.chosen, None
        self._event = f"{core.display.listed(terms, 2)}: {verdict or 'no verdict'}"
        self.list.move_to(chosen.stop if verdict else self.list.cursor)

    def undone(self, terms: list[str]) -> None:
        self._event = f"undid {core.display.listed(terms, 2)}"
        self._refill(terms[0] if terms[0] in self._terms else None)

    def action_group(self) -> None:
        self.record(
            [term for at in self.list.chosen for entry in [self.list.items[at]] for term in (entry.term, *entry.also)],
            "spurious",
        )

    async def action_narrow(self) -> None:
        if entry := self.list.current:

            def record(verdict: str) -> None:
                core.judging.record(core.opening.viewing(self.audit, entry.label), [entry.term], verdict)
                self.catch_up()

            await pick(
                self.app, f"{entry.term}, for {entry.label}", {own: own for own in ("spurious", "genuine")}, record
            )

    def action_range(self) -> None:
        self.list.range_start = self.list.cursor if self.list.range_start is None else None
        self.list.move_to(self.list.cursor)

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

    async def action_suggest(self, described: tuple[str, ...] = ()) -> None:
        """First asks what each label means, where its name does not say."""
        if (
            bare := core.suggesting.undescribed(self.audit)[len(described) :][:1]
            if len(described) < _MOST_ASKED
            else []
        ):

            def go_on(text: str) -> None:
                self.call_later(self.action_suggest, (*described, f"--describe={bare[0]}={text}"))

            await ask(self.app, f"What does the label {bare[0]} mean?", go_on, hint="As in: a hateful post")
        else:
            self.state.start("Suggestions", "suggest", *described)
            self.despur.tell("Suggesting, as a job. The first time, it fetches two models of 1.1 GB in all.")

    def action_unfold(self) -> None:
        self._set(unfolded=not self.shortlist.unfolded)

    def action_confirm(self) -> None:
        if terms := self.shortlist.plainly_genuine(self._verdicts):
            core.judging.record(self.audit, terms, "genuine")
            self._event = f"{core.display.counted(len(terms), 'term')}: genuine"
            self.catch_up()

    def action_more_like(self) -> None:
        if not (name := "".join(self.terms_at_cursor()[:1])).startswith("<set:"):
            raise core.InputError(f"Go to a set first, or make one with {self.key_for('candidates.define')}.")
        self.fetch(
            "members",
            lambda: [core.scanning.as_candidate(self.audit, own) for own in core.advising.more_like(self.audit, name)],
            self._lead_with,
            slow=True,
        )

    def action_hide(self) -> None:
        self._set(hide_judged=not self.shortlist.hide_judged)

    def action_reset(self) -> None:
        was_narrowed = self.shortlist.label is not None
        self._set(search="", label=None)
        if was_narrowed:
            self.rank(self.shortlist.method, self.shortlist.sigma, self.shortlist.cell, keep_place=True)

    async def action_search(self) -> None:
        await ask(self.app, "Search", lambda text: self._set(top=True, search=text), self.shortlist.search, live=True)

    async def action_add(self) -> None:
        await ask(
            self.app,
            "Add a word, a phrase, a stem* or a <pattern>",
            self.open_term,
            hint=" ".join(core.catalogue.pattern_spellings()),
        )

    async def action_define(self) -> None:
        chosen = self.terms_at_cursor() if self.list.range_start is not None else []

        def define(typed: str) -> None:
            name, _, rest = typed.partition(":")
            file = Path(rest.strip()).expanduser() if os.path.isfile(os.path.expanduser(rest.strip())) else None  # noqa: PTH111, PTH113
            terms = [] if file else [own for own in rest.split(",") if own.strip()]
            self.open_term(core.defining.define(self.audit, name, [*chosen, *terms], file))

        heading = f"A name for the set of these {len(chosen)}" if chosen else "A new set"
        await ask(self.app, heading, define, hint="NAME: term, term, ...   or   NAME: a file of terms")

    def action_members(self) -> None:
        page = self._term.page
        if page and page.candidate is self.list.current:
            terms = [own.term for own in page.evidence.members if own.rows] or page.candidate.also
            self.fetch(
                "members",
                lambda: [core.scanning.as_candidate(self.audit, own) for own in terms[:60]],
                self._lead_with,
                slow=True,
            )

    async def action_complaint(self) -> None:
        def show(found: "core.tracing.Trace") -> None:
            self._event, self._teachers = found.note, {own.candidate.term: own.taught_by for own in found.causes}
            self._lead_with([replace(own.candidate, new=True) for own in found.causes])

        def start(typed: str) -> None:
            what = Path(typed) if os.path.isfile(typed) else typed.split(" | ")  # noqa: PTH113
            if typed:
                self.fetch("complaint", lambda: core.tracing.trace(self.audit, what), show, slow=True)

        await ask_path(self.app, "A file of rows that the model gets wrong, or sentences parted by |", start)

    def _lead_with(self, candidates: "list[core.scanning.Candidate]") -> None:
        terms = {own.term for own in candidates}
        self.shortlist.added = [*candidates, *(own for own in self.shortlist.added if own.term not in terms)]
        self._terms |= terms
        self._set(top=True, search="", label=None)

    async def action_method(self) -> None:
        choices = {name: f"{name:<10} {entry.asks}" for name, entry in core.catalogue.DETECTORS.items()}
        await pick(self.app, "Method", choices, self.rank, self.shortlist.method)

    async def action_label(self) -> None:
        choices: dict[str | None, str] = {
            None: "every label",
            **{name: name for name in core.opening.classes(self.audit)},
        }

        def narrow(label: str | None) -> None:
            self.shortlist.label = label
            self.rank(self.shortlist.method, self.shortlist.sigma, self.shortlist.cell)

        await pick(self.app, "Label", choices, narrow, self.shortlist.label)

    async def action_sort(self) -> None:
        await pick(
            self.app,
            "Order",
            {name: name for name in ORDERS},
            lambda order: self._set(top=True, order=order),
            self.shortlist.order,
        )

    async def action_cell(self) -> None:
        model = core.training.resolve(self.audit)
        cells: dict[str | None, str] = {None: "every cell of mistakes"}
        cells |= {
            f"{true}:{predicted}": f"{true} as {predicted} ({rows:,})"
            for true, predicted, rows in core.viewing.cells(self.audit)
        }
        entry, method = core.catalogue.DETECTORS[self.shortlist.method], self.shortlist.method
        pooled = method if "cell" in entry.options else core.training.relevance_method(self.audit, model)
        await pick(self.app, "Pool relevance in", cells, lambda cell: self.rank(pooled, cell=cell), self.shortlist.cell)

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

    def _line(self, candidate: "core.scanning.Candidate", width: int) -> Text:
        return self._lines.line(
            candidate,
            self._verdicts.get(candidate.term),
            width,
            self._suggestion(candidate),
            self.shortlist.is_suggested,
        )

    def _suggestion(self, candidate: "core.scanning.Candidate") -> "core.advising.Suggestion | None":
        return self.shortlist.suggestions.get(candidate.term) if self.shortlist.is_suggested else None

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
                core.report.plain(f" · {self.shortlist.describe()}", "dim"),
                core.report.plain(f" · {event}" * bool(event)),
            )
        )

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


async def go_to_candidates(app: Host) -> CandidatesScreen:
    await app.switch_mode("candidates")
    assert isinstance(app.screen, CandidatesScreen)
    # Now, or its own catching up would replace what the caller is about to ask of it.
    app.screen.catch_up()
    return app.screen
