"""The keys of the screen on which terms are judged."""

import os
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from despur import core

from .. import keymap
from ..host import Host
from ..shortlist import ORDERS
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
                core.judging.record(core.opening.viewing(self.audit, entry.label), [entry.term], verdict)
                self.catch_up()

            await pick(
                self.app, f"{entry.term}, for {entry.label}", {own: own for own in ("spurious", "genuine")}, record
            )

    def action_range(self) -> None:
        self.list.range_start = self.list.cursor if self.list.range_start is None else None
        self.list.move_to(self.list.cursor)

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
        elif notice := core.suggesting.download_notice():
            ways = {
                ("suggest", *described): "Fetch them",
                ("suggest", "--no-model", *described): "Suggest without them",
            }
            await pick(self.app, notice, ways, lambda words: self.state.start("Suggestions", *words))
        else:
            self.state.start("Suggestions", "suggest", *described)
            self.despur.tell("Suggesting, as a job.")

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
            terms = [member.term for member in page.evidence.members if member.rows] or page.candidate.also
            self.fetch(
                "members",
                lambda: [core.scanning.as_candidate(self.audit, term) for term in terms[:60]],
                self._lead_with,
                slow=True,
            )

    async def action_complaint(self) -> None:
        def show(found: "core.tracing.Trace") -> None:
            self._event, self._teachers = found.note, {cause.candidate.term: cause.taught_by for cause in found.causes}
            self._lead_with([replace(cause.candidate, new=True) for cause in found.causes])

        def start(typed: str) -> None:
            what = Path(typed) if os.path.isfile(typed) else typed.split(" | ")  # noqa: PTH113
            if typed:
                self.fetch("complaint", lambda: core.tracing.trace(self.audit, what), show, slow=True)

        await ask_path(self.app, "A file of rows that the model gets wrong, or sentences parted by |", start)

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


async def go_to_candidates(app: Host) -> CandidatesScreen:
    await app.switch_mode("candidates")
    assert isinstance(app.screen, CandidatesScreen)
    # Now, or its own catching up would replace what the caller is about to ask of it.
    app.screen.catch_up()
    return app.screen
