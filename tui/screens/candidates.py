"""The keys of the screen on which terms are judged."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import ClassVar

from despur.core.commands.explain.confusion import cells as viewing_cells
from despur.core.commands.mark import record as judging_record
from despur.core.commands.scan.command import ScanRequest
from despur.core.commands.scan.errors import Trace, trace
from despur.core.commands.scan.ranking import as_candidate
from despur.core.commands.set import define as defining_define
from despur.core.commands.suggest.advice import more_like
from despur.core.commands.suggest.command import SuggestRequest, undescribed
from despur.core.commands.suggest.language_models import download_notice
from despur.core.display import counted
from despur.core.errors import InputError
from despur.core.find.registry import DETECTORS
from despur.core.terms.registry import pattern_spellings
from despur.tui import keymap
from despur.tui.host import Host
from despur.tui.shortlist import ORDERS

from .candidate_list import CandidateListScreen
from .dialogs import ask, ask_path, pick

_MOST_ASKED = 6


class CandidatesScreen(CandidateListScreen):
    SCOPES = ("judge", "candidates")
    BINDINGS: ClassVar = keymap.bindings(*SCOPES)

    def action_group(self) -> None:
        self.record(
            [term for at in self.list.chosen for entry in [self.list.items[at]] for term in (entry.term, *entry.also)],
            "spurious",
        )

    async def action_narrow(self) -> None:
        if entry := self.list.current:

            def record(verdict: str) -> None:
                judging_record(self.project.viewing(entry.label), [entry.term], verdict)
                self.catch_up()

            await pick(
                self.app, f"{entry.term}, for {entry.label}", {own: own for own in ("spurious", "genuine")}, record
            )

    def action_range(self) -> None:
        self.list.range_start = self.list.cursor if self.list.range_start is None else None
        self.list.move_to(self.list.cursor)

    async def action_suggest(self, described: tuple[str, ...] = ()) -> None:
        """First asks what each label means, where its name does not say."""
        if bare := undescribed(self.project)[len(described) :][:1] if len(described) < _MOST_ASKED else []:

            def go_on(text: str) -> None:
                self.call_later(self.action_suggest, (*described, f"{bare[0]}={text}"))

            await ask(self.app, f"What does the label {bare[0]} mean?", go_on, hint="As in: a hateful post")
        elif notice := download_notice():
            ways = {
                SuggestRequest(describe=described): "Fetch them",
                SuggestRequest(describe=described, no_model=True): "Suggest without them",
            }
            await pick(self.app, notice, ways, partial(self.state.start, "Suggestions"))
        else:
            self.state.start("Suggestions", SuggestRequest(describe=described))
            self.despur.tell("Suggesting, as a job.")

    def action_unfold(self) -> None:
        self._set(unfolded=not self.shortlist.unfolded)

    def action_confirm(self) -> None:
        if terms := self.shortlist.plainly_genuine(self._verdicts):
            judging_record(self.project, terms, "genuine")
            self._event = f"{counted(len(terms), 'term')}: genuine"
            self.catch_up()

    def action_more_like(self) -> None:
        if not (name := "".join(self.terms_at_cursor()[:1])).startswith("<set:"):
            raise InputError(f"Go to a set first, or make one with {self.key_for('candidates.define')}.")
        self.fetch(
            "members",
            lambda: [as_candidate(self.project, own) for own in more_like(self.project, name)],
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
            hint=" ".join(pattern_spellings()),
        )

    async def action_define(self) -> None:
        chosen = self.terms_at_cursor() if self.list.range_start is not None else []

        def define(typed: str) -> None:
            name, _, rest = typed.partition(":")
            file = Path(rest.strip()).expanduser() if os.path.isfile(os.path.expanduser(rest.strip())) else None  # noqa: PTH111, PTH113
            terms = [] if file else [own for own in rest.split(",") if own.strip()]
            self.open_term(defining_define(self.project, name, [*chosen, *terms], file))

        heading = f"A name for the set of these {len(chosen)}" if chosen else "A new set"
        await ask(self.app, heading, define, hint="NAME: term, term, ...   or   NAME: a file of terms")

    def action_members(self) -> None:
        page = self._term.page
        if page and page.candidate is self.list.current:
            terms = [member.term for member in page.evidence.members if member.rows] or page.candidate.also
            self.fetch(
                "members",
                lambda: [as_candidate(self.project, term) for term in terms[:60]],
                self._lead_with,
                slow=True,
            )

    async def action_complaint(self) -> None:
        def show(found: "Trace") -> None:
            self._event, self._teachers = found.note, {cause.candidate.term: cause.taught_by for cause in found.causes}
            self._lead_with([replace(cause.candidate, new=True) for cause in found.causes])

        def start(typed: str) -> None:
            what = Path(typed) if os.path.isfile(typed) else typed.split(" | ")  # noqa: PTH113
            if typed:
                request = ScanRequest(errors=what) if isinstance(what, Path) else ScanRequest.of(error=what)
                self.fetch("complaint", lambda: trace(self.project, request), show, slow=True)

        await ask_path(self.app, "A file of rows that the model gets wrong, or sentences parted by |", start)

    async def action_method(self) -> None:
        choices = {name: f"{name:<10} {entry.asks}" for name, entry in DETECTORS.items()}
        await pick(self.app, "Method", choices, self.rank, self.shortlist.method)

    async def action_label(self) -> None:
        choices: dict[str | None, str] = {
            None: "every label",
            **{name: name for name in self.project.classes},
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
        model = self.project.model_id()
        cells: dict[str | None, str] = {None: "every cell of mistakes"}
        cells |= {
            f"{true}:{predicted}": f"{true} as {predicted} ({rows:,})"
            for true, predicted, rows in viewing_cells(self.project)
        }
        entry, method = DETECTORS[self.shortlist.method], self.shortlist.method
        pooled = method if "cell" in entry.options else self.project.relevance_method(model)
        await pick(self.app, "Pool relevance in", cells, lambda cell: self.rank(pooled, cell=cell), self.shortlist.cell)


async def go_to_candidates(app: Host) -> CandidatesScreen:
    await app.switch_mode("candidates")
    assert isinstance(app.screen, CandidatesScreen)
    # Now, or its own catching up would replace what the caller is about to ask of it.
    app.screen.catch_up()
    return app.screen
