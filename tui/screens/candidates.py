"""The keys of the Candidates screen, on which terms are judged."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import ClassVar

from despur.core.commands.explain.confusion import confusion_cells
from despur.core.commands.mark import record_verdicts
from despur.core.commands.scan.command import ScanRequest
from despur.core.commands.scan.errors import Trace, trace_errors
from despur.core.commands.scan.ranking import as_candidate
from despur.core.commands.set import define_set
from despur.core.commands.suggest.advice import more_like
from despur.core.commands.suggest.command import SuggestRequest, undescribed
from despur.core.commands.suggest.language_models import download_notice
from despur.core.display import counted
from despur.core.errors import InputError
from despur.core.find.candidates import Candidate
from despur.core.find.registry import DETECTORS
from despur.core.terms.registry import pattern_spellings
from despur.core.terms.sets import TermSet
from despur.tui import keymap
from despur.tui.host import Host
from despur.tui.shortlist import ORDERS

from .candidate_list import CandidateListScreen
from .dialogs import ask, ask_path, choices_of, choices_or_none, pick

# The most labels whose meaning the user is asked for, before the suggestions start.
_MAX_LABELS_ASKED = 6
# The most members of a set that are added to the list.
_MAX_MEMBERS_LISTED = 60


class CandidatesScreen(CandidateListScreen):
    """The Candidates screen. Its bases hold the list and the view of a term, and this class has the further keys."""

    SCOPES = ("judge", "candidates")
    BINDINGS: ClassVar = keymap.bindings(*SCOPES)

    def action_group(self) -> None:
        """Mark the selected terms as spurious, with all the terms that are folded into them."""
        terms = []
        for index in self.list.selected:
            candidate = self.list.items[index]
            terms += [candidate.term, *candidate.also]
        self.judge(terms, "spurious")

    async def action_narrow(self) -> None:
        """Ask for a verdict that holds only for the candidate's label, in a multi-label task."""
        candidate = self.list.current
        if candidate is None:
            return

        def judge_for_label(verdict: str) -> None:
            record_verdicts(self.project.viewing(candidate.label), [candidate.term], verdict)
            self.catch_up()

        heading = f"{candidate.term}, for {candidate.label}"
        await pick(self.app, heading, choices_of(["spurious", "genuine"]), judge_for_label)

    def action_range(self) -> None:
        """Start a range at the cursor, or drop the range."""
        self.list.range_start = self.list.cursor if self.list.range_start is None else None
        self.list.move_to(self.list.cursor)

    async def action_suggest(self, descriptions: tuple[str, ...] = ()) -> None:
        """Start the suggestions as a job, after asking what each label means where its name does not say.

        Each answer calls this again, with one more `LABEL=meaning` in `descriptions`.
        """
        label = self._next_label_to_describe(len(descriptions))
        if label is not None:

            def go_on(meaning: str) -> None:
                self.call_later(self.action_suggest, (*descriptions, f"{label}={meaning}"))

            await ask(self.app, f"What does the label {label} mean?", go_on, hint="As in: a hateful post")
        elif notice := download_notice():
            choices = {
                SuggestRequest(describe=descriptions): "Fetch them",
                SuggestRequest(describe=descriptions, no_model=True): "Suggest without them",
            }
            await pick(self.app, notice, choices, partial(self.state.start, "Suggestions"))
        else:
            self.state.start("Suggestions", SuggestRequest(describe=descriptions))
            self.host.show_message("Suggesting, as a job.")

    def action_unfold(self) -> None:
        """Show or fold the terms that are plainly genuine."""
        self.shortlist.shows_plainly_genuine = not self.shortlist.shows_plainly_genuine
        self._refill()

    def action_confirm(self) -> None:
        """Mark all the terms that are plainly genuine as genuine."""
        if terms := self.shortlist.plainly_genuine(self._verdicts):
            record_verdicts(self.project, terms, "genuine")
            self._last_event = f"{counted(len(terms), 'term')}: genuine"
            self.catch_up()

    def action_more_like(self) -> None:
        """Lead the list with words that are like the members of the set under the cursor."""
        terms = self.terms_at_cursor()
        if not terms or not isinstance(self.project.parse(terms[0]), TermSet):
            raise InputError(f"Go to a set first, or make one with {self.key_for('candidates.define')}.")

        def load() -> list[Candidate]:
            return [as_candidate(self.project, word) for word in more_like(self.project, terms[0])]

        self.fetch("members", load, self._lead_with, slow=True)

    def action_hide(self) -> None:
        """Hide or show the terms that have a verdict."""
        self.shortlist.hides_judged = not self.shortlist.hides_judged
        self._refill()

    def action_reset(self) -> None:
        """Drop the range, the search and the label."""
        had_label = self.shortlist.label is not None
        self._clear_search_and_label()
        self._refill()
        if had_label:
            self._rank_again(keep_place=True)

    async def action_search(self) -> None:
        """Filter the list as the user types."""

        def search(typed: str) -> None:
            self.shortlist.search = typed
            self._refill_at_top()

        await ask(self.app, "Search", search, self.shortlist.search, live=True)

    async def action_add(self) -> None:
        """Ask for any term, and go to it."""
        hint = " ".join(pattern_spellings())
        await ask(self.app, "Add a word, a phrase, a stem* or a <pattern>", self.open_term, hint=hint)

    async def action_define(self) -> None:
        """Make a set of the terms in the range, and of any that are typed or are in a named file."""
        terms_in_range = self.terms_at_cursor() if self.list.range_start is not None else []

        def define_typed(typed: str) -> None:
            """Read `NAME: term, term` or `NAME: file`, and go to the new set."""
            name, _, members = typed.partition(":")
            # Unlike pathlib, os.path does not raise on a text that is no valid name of a file.
            if os.path.isfile(os.path.expanduser(members.strip())):  # noqa: PTH111, PTH113
                file = Path(members.strip()).expanduser()
                typed_terms = []
            else:
                file = None
                typed_terms = [term for term in members.split(",") if term.strip()]
            self.open_term(define_set(self.project, name, [*terms_in_range, *typed_terms], file))

        heading = f"A name for the set of these {len(terms_in_range)}" if terms_in_range else "A new set"
        await ask(self.app, heading, define_typed, hint="NAME: term, term, ...   or   NAME: a file of terms")

    def action_members(self) -> None:
        """Lead the list with the members of the current set, or with the terms that are folded into a term."""
        page = self._term_view.page
        if page is None or page.candidate is not self.list.current:
            return
        members_in_corpus = [member.term for member in page.evidence.members if member.rows]
        terms = members_in_corpus or page.candidate.also

        def load() -> list[Candidate]:
            return [as_candidate(self.project, term) for term in terms[:_MAX_MEMBERS_LISTED]]

        self.fetch("members", load, self._lead_with, slow=True)

    async def action_complaint(self) -> None:
        """Ask for rows that the model gets wrong, and lead the list with the terms that drive those errors."""
        heading = "A file of rows that the model gets wrong, or sentences parted by |"
        await ask_path(self.app, heading, self._trace_complaint)

    async def action_method(self) -> None:
        """Ask which method to rank by."""
        choices = {name: f"{name:<10} {detector.asks}" for name, detector in DETECTORS.items()}
        await pick(self.app, "Method", choices, self.rank, self.shortlist.method)

    async def action_label(self) -> None:
        """Ask which label's candidates to list."""

        def narrow(label: str | None) -> None:
            self.shortlist.label = label
            self._rank_again()

        choices = choices_or_none(self.project.classes, "every label")
        await pick(self.app, "Label", choices, narrow, self.shortlist.label)

    async def action_sort(self) -> None:
        """Ask which order to list the candidates in."""

        def sort(order: str) -> None:
            self.shortlist.order = order
            self._refill_at_top()

        await pick(self.app, "Order", choices_of(ORDERS), sort, self.shortlist.order)

    async def action_cell(self) -> None:
        """Ask for a cell of the confusion matrix, and rank by the relevance that is pooled in it."""
        model = self.project.model_id()
        choices: dict[str | None, str] = {None: "every cell of mistakes"}
        for true, predicted, row_count in confusion_cells(self.project):
            choices[f"{true}:{predicted}"] = f"{true} as {predicted} ({row_count:,})"
        method = self.shortlist.method
        if "cell" not in DETECTORS[method].options:
            method = self.project.relevance_method(model)

        def rank_in(cell: str | None) -> None:
            self.rank(method, cell=cell)

        await pick(self.app, "Pool relevance in", choices, rank_in, self.shortlist.cell)

    def _next_label_to_describe(self, described_count: int) -> str | None:
        if described_count >= _MAX_LABELS_ASKED:
            return None
        remaining = undescribed(self.project)[described_count:]
        return remaining[0] if remaining else None

    def _trace_complaint(self, typed: str) -> None:
        """Fetch the causes of the errors on a file, or on typed sentences."""
        if not typed:
            return
        # Unlike pathlib, os.path does not raise on a sentence that is too long to be the name of a file.
        is_file = os.path.isfile(typed)  # noqa: PTH113
        request = ScanRequest(errors=Path(typed)) if is_file else ScanRequest.of(error=typed.split(" | "))
        self.fetch("complaint", lambda: trace_errors(self.project, request), self._show_causes, slow=True)

    def _show_causes(self, traced: Trace) -> None:
        self._last_event = traced.note
        self._teaching_rows = {cause.candidate.term: cause.taught_by for cause in traced.causes}
        self._lead_with([replace(cause.candidate, new=True) for cause in traced.causes])


async def go_to_candidates(host: Host) -> CandidatesScreen:
    """Switch to the Candidates screen and return it, ready to be asked for a term or a ranking."""
    await host.switch_mode("candidates")
    assert isinstance(host.screen, CandidatesScreen)
    # If it caught up later, that would replace what the caller is about to ask of it.
    host.screen.catch_up()
    return host.screen
