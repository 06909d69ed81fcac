"""The screen on which a model is fixed: a complaint, its cause, a review by key, and the folder."""

from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from textual import events

from despur.core.commands.export.request import ExportRequest
from despur.core.commands.fix.command import usual_folder
from despur.core.commands.fix.request import FixRequest
from despur.core.commands.mark import record
from despur.core.commands.save import require_new_folder
from despur.core.commands.undo import undo
from despur.core.display import listed
from despur.core.errors import DespurError, InputError
from despur.core.files.options import ReadOptions
from despur.core.workspace.given_rows import NoLabel
from despur.core.workspace.statement import Statement, state
from despur.tui import keymap

from .dialogs import PathSuggester, ask, ask_path, typed_path
from .review import ReviewScreen


class FixScreen(ReviewScreen):
    """The keys for all but labelling."""

    SCOPES = ("fix",)
    BINDINGS: ClassVar = keymap.bindings(*SCOPES)

    async def on_paste(self, event: events.Paste) -> None:
        await self.action_complain(" ".join(event.text.split()))

    async def action_complain(self, typed: str = "") -> None:
        self.project.model_id()
        fields = self.project.outline().fields
        await ask(
            self.app,
            "A sentence that the model gets wrong, or a file of them",
            partial(self.call_later, self._complained),
            typed,
            suggester=PathSuggester(use_cache=False, case_sensitive=True),
            hint=f"Part the {' and the '.join(fields)} by  | " if len(fields) > 1 else "",
        )

    async def _complained(self, typed: str, should: str | None = None) -> None:
        """The right label is asked for only where the file does not give it."""
        path, is_pair = typed_path(typed), len(self.project.outline().fields) > 1
        given: dict[str, Any] = {"errors": path} if path else {"texts": typed.split(" | ") if is_pair else [typed]}
        try:
            if typed.strip():
                self._state(should=should, **given)
        except NoLabel:
            await self._choose_label("What should the model say?", partial(self.call_later, self._complained, typed))
        except (DespurError, OSError) as error:
            self.despur.tell(self.despur.explained(error), "error")

    def action_mark(self, whole_set: bool = False) -> None:
        terms = self._look.cause.terms if self._look.cause else []
        unjudged = [term for term in terms if term.verdict is None or (whole_set and term.in_set)]
        if not unjudged:
            raise InputError("There is no cause without a verdict." if terms else "No term is a known cause.")
        marked = (whole_set and unjudged[0].in_set) or unjudged[0].term
        record(self.project, [marked], "spurious")
        self.despur.tell(f"Marked as spurious: {marked}.")
        self.catch_up()

    async def action_production(self) -> None:
        def give(path: str) -> None:
            self._state(production=Path(path) if path else None)

        await ask_path(self.app, "A file of production rows, with or without labels", give)

    async def action_goal(self) -> None:
        def give(typed: str) -> None:
            parts = [part.strip() for part in typed.split(",") if part.strip()]
            bounds = [part for part in parts if set(part) & set("<>≤≥")]
            self._state(goal=next((part for part in parts if part not in bounds), None), required=bounds)

        await ask(self.app, "A metric, bounds or both", give, hint="As in: false_alarms, recall>=0.8")

    def action_undo(self) -> None:
        undone = undo(self.project)
        if undone != ["1 label"]:
            self.despur.tell(f"Undid {listed(undone, 3)}." if undone else "There is nothing to undo.")
        self.catch_up()

    def action_move(self, way: int) -> None:
        if (dial := self._refit.dial) is None:
            raise InputError(
                "The threshold is chosen for you. To move it by hand, give labelled production rows with five or more "
                "on each side."
            )
        self._threshold = dial.moved(dial.chosen if self._threshold is None else self._threshold, way)
        self._draw()

    def action_trade(self) -> None:
        """Accept the greater loss that would buy a fix, or take that back."""
        trade = self._refit.fix.trade if self._refit.fix else None
        if trade is None and self._tolerance is None:
            raise InputError("No greater loss would buy a fix.")
        self._tolerance = trade.goal.tolerance if trade else None
        self._ask_worker()
        self._draw()

    def action_reset(self) -> None:
        self._threshold = None
        self._draw()

    async def action_save(self) -> None:
        def save(path: str) -> None:
            if path:
                require_new_folder(self.project, Path(path))
                request = FixRequest(
                    out=Path(path), threshold=self._threshold, tolerance=self._tolerance, writes_sheet=False
                )
                self._live.ask(request)
                self.despur.tell(f"Saving in {path}/…")

        fix = self._refit.fix
        if fix is None or fix.remedy is None:
            raise InputError("There is no fix to save yet.")
        heading = "Save the fixed model in"
        if fix.outcome != "repair":
            heading = "This fix is not proved. Save it all the same in"
        await ask_path(self.app, heading, save, str(usual_folder()))

    async def action_export(self) -> None:
        start = partial(self.despur.start_on_path, "Export", lambda path: ExportRequest(out=path, labelled=True))
        await ask_path(self.app, "Export the labelled rows to", start, "labelled.csv")

    def _state(self, **given: Any) -> None:
        """Files are read with the pairing of labels that the Trial screen has."""
        reading = ReadOptions(label_map=self.state.scoring.get("label_map"))
        state(self.project, Statement(reading=reading, **given))
        self.catch_up()
