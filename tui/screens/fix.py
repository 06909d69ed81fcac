"""The screen on which a model is fixed: a complaint, its cause, a review by key, and the folder."""

from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from textual import events

from despur.core.commands.export.request import ExportRequest
from despur.core.commands.fix.command import usual_folder
from despur.core.commands.fix.request import FixRequest
from despur.core.commands.mark import record_verdicts
from despur.core.commands.save import require_new_folder
from despur.core.commands.undo import undo
from despur.core.display import counted, listed
from despur.core.errors import DespurError, InputError
from despur.core.files.options import ReadOptions
from despur.core.workspace.given_rows import NoLabel
from despur.core.workspace.statement import Statement, add_statement
from despur.tui import keymap

from .dialogs import PathSuggester, ask, ask_path, file_named_by
from .review import ReviewScreen

# A part of a typed goal is a bound if it holds one of these, and otherwise a metric.
_COMPARISON_SIGNS = "<>≤≥"


class FixScreen(ReviewScreen):
    """The Fix screen. Its base draws it and takes the labels, and this class has all the other keys."""

    SCOPES = ("fix",)
    BINDINGS: ClassVar = keymap.bindings(*SCOPES)

    async def on_paste(self, event: events.Paste) -> None:
        """Offer pasted text as a complaint."""
        await self.action_complain(" ".join(event.text.split()))

    async def action_complain(self, typed: str = "") -> None:
        """Ask for a sentence that the model gets wrong, or for a file of them."""
        # This raises if there is no model.
        self.project.model_id()
        fields = self.project.outline().fields
        await ask(
            self.app,
            "A sentence that the model gets wrong, or a file of them",
            partial(self.call_later, self._take_complaint),
            typed,
            suggester=PathSuggester(),
            hint=f"Part the {' and the '.join(fields)} by  | " if len(fields) > 1 else "",
        )

    def action_mark(self, whole_set: bool = False) -> None:
        """Mark the first unjudged cause as spurious, or the whole set that a cause belongs to."""
        causes = self._look.cause.terms if self._look.cause else []
        if not causes:
            raise InputError("No term is a known cause.")
        markable = [cause for cause in causes if cause.verdict is None or (whole_set and cause.in_set)]
        if not markable:
            raise InputError("There is no cause without a verdict.")
        cause = markable[0]
        term = cause.in_set if whole_set and cause.in_set else cause.term
        record_verdicts(self.project, [term], "spurious")
        self.host.show_message(f"Marked as spurious: {term}.")
        self.catch_up()

    async def action_production(self) -> None:
        """Ask for a file of production rows."""

        def take_file(path: str) -> None:
            self._log_statement(production=Path(path) if path else None)

        await ask_path(self.app, "A file of production rows, with or without labels", take_file)

    async def action_goal(self) -> None:
        """Ask for the metric to improve, and for bounds to keep."""

        def take_goal(typed: str) -> None:
            parts = [part.strip() for part in typed.split(",") if part.strip()]
            bounds = [part for part in parts if any(sign in part for sign in _COMPARISON_SIGNS)]
            metrics = [part for part in parts if part not in bounds]
            self._log_statement(goal=metrics[0] if metrics else None, required=bounds)

        await ask(self.app, "A metric, bounds or both", take_goal, hint="As in: false_alarms, recall>=0.8")

    def action_undo(self) -> None:
        """Undo the last label, verdict or complaint."""
        undone = undo(self.project)
        # One label needs no message, since its row comes back on the screen.
        is_one_label = undone == [counted(1, "label")]
        if not undone:
            self.host.show_message("There is nothing to undo.")
        elif not is_one_label:
            self.host.show_message(f"Undid {listed(undone, 3)}.")
        self.catch_up()

    def action_move(self, direction: int) -> None:
        """Move the threshold one step up (1) or down (-1)."""
        dial = self._rerun.dial
        if dial is None:
            raise InputError(
                "The threshold is chosen for you. To move it by hand, give labelled production rows with five or more "
                "on each side."
            )
        threshold = dial.chosen if self._threshold is None else self._threshold
        self._threshold = dial.moved(threshold, direction)
        self._draw()

    def action_trade(self) -> None:
        """Accept the greater loss that would buy a fix, or take that back."""
        offered = self._rerun.fix.offered_tolerance if self._rerun.fix else None
        if offered is None and self._tolerance is None:
            raise InputError("No greater loss would buy a fix.")
        self._tolerance = offered
        self._request_rerun()
        self._draw()

    def action_reset(self) -> None:
        """Go back to the threshold that serves the goal."""
        self._threshold = None
        self._draw()

    async def action_save(self) -> None:
        """Ask for a folder, and save the fixed model there. An unproved fix can be saved too."""
        fix = self._rerun.fix
        if fix is None or fix.remedy is None:
            raise InputError("There is no fix to save yet.")
        if fix.outcome == "repair":
            heading = "Save the fixed model in"
        else:
            heading = "This fix is not proved. Save it all the same in"
        await ask_path(self.app, heading, self._save_in, str(usual_folder()))

    async def action_export(self) -> None:
        """Ask for a path, and export the labelled production rows."""
        start = self.host.job_on_path("Export", lambda path: ExportRequest(out=path, labelled=True))
        await ask_path(self.app, "Export the labelled rows to", start, "labelled.csv")

    async def _take_complaint(self, typed: str, true_label: str | None = None) -> None:
        """Log a typed sentence or a named file as complaints. Ask for the true label where no file gives it."""
        if not typed.strip():
            return
        path = file_named_by(typed)
        is_pair = len(self.project.outline().fields) > 1
        try:
            if path:
                self._log_statement(should=true_label, errors=path)
            else:
                self._log_statement(should=true_label, texts=typed.split(" | ") if is_pair else [typed])
        except NoLabel:
            try_again = partial(self.call_later, self._take_complaint, typed)
            await self._ask_for_label("What should the model say?", try_again)
        except (DespurError, OSError) as error:
            self.host.show_error(error)

    def _save_in(self, typed: str) -> None:
        """Have the worker save the fix, with the threshold and the tolerance that the user has set."""
        if not typed:
            return
        folder = Path(typed)
        require_new_folder(self.project, folder)
        request = FixRequest(out=folder, threshold=self._threshold, tolerance=self._tolerance, writes_sheet=False)
        self._running_worker().ask(request)
        self.host.show_message(f"Saving in {typed}/…")

    def _log_statement(self, **fields: Any) -> None:
        """Add a `Statement` to the log. Its files are read with the label map that the Trial screen has."""
        reading = ReadOptions(label_map=self.state.scoring.get("label_map"))
        add_statement(self.project, Statement(reading=reading, **fields))
        self.catch_up()
