"""The screen on which a model is fixed: a complaint, its cause, labels by key, the threshold, and the folder."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from rich.console import Group
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.message import Message

from despur import core

from .. import keymap
from ..widgets import fix_parts
from ..widgets.bars import KeyBar
from ..widgets.panes import Words
from .base import BaseScreen
from .dialogs import PathSuggester, ask, ask_path, pick, typed_path

_DONE = "(these labels)"


class Heard(Message):
    def __init__(self, news: "core.live.News") -> None:
        super().__init__()
        self.news = news


class FixScreen(BaseScreen):
    SCOPES = ("fix",)
    BINDINGS: ClassVar = keymap.bindings(*SCOPES)

    def __init__(self) -> None:
        super().__init__()
        self._status, self._outcome = Words(classes="status"), Words("outcome")
        self._complaint, self._row, self._effect = (
            Words("complaint", "words part"),
            Words("row", "part"),
            Words("effect", "part"),
        )
        self._worker: core.live.LiveFix | None = None
        self._look, self._refit = core.live.Look(None, "", [], {}), core.live.Refit(None)
        self._queue, self._label = core.labelling.Queue([], 0, 0, 0), ""
        self._asked: object = ()
        """The state of the workspace that the worker was last told of."""
        self._threshold: float | None = None
        self._tolerance: float | None = None
        self._had_rows = False

    def body(self) -> ComposeResult:
        yield from (self._status, self._outcome, self._complaint, self._row, self._effect)

    def on_unmount(self) -> None:
        if self._worker:
            self._worker.close()

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def catch_up(self) -> None:
        super().catch_up()
        if (now := (core.labelling.stamp(self.audit), core.opening.outline(self.audit).model)) != self._asked:
            self._asked = now
            try:
                self._queue, self._label = core.labelling.queue(self.audit), core.briefing.goal_label(self.audit)
            except core.DespurError as error:
                self.despur.tell(self.despur.explained(error), "error")
            if now[1]:
                self._live.ask(core.fixing.FixRequest(tolerance=self._tolerance))
            self._draw(effect=False)

    def audit_changed(self) -> None:
        self.call_after_refresh(self._draw)

    def on_heard(self, message: Heard) -> None:
        if isinstance(news := message.news, core.live.Said):
            self.despur.tell(core.errors.worded(news.message, self.despur.wording), news.severity)
            return
        if isinstance(news, core.live.Look):
            self._look = news
        else:
            self._refit = news
        self._draw(effect=news is self._refit)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """The footer offers what can be done now."""
        return bool(self._queue.upcoming) or action not in ("yes", "no")

    async def on_paste(self, event: events.Paste) -> None:
        await self.action_complain(" ".join(event.text.split()))

    async def action_complain(self, typed: str = "") -> None:
        core.training.resolve(self.audit)
        fields = core.opening.outline(self.audit).fields
        hint = f"Part the {' and the '.join(fields)} by  | " * (len(fields) > 1)
        heading, then = (
            "A sentence that the model gets wrong, or a file of them",
            partial(self.call_later, self._complained),
        )
        await ask(
            self.app, heading, then, typed, suggester=PathSuggester(use_cache=False, case_sensitive=True), hint=hint
        )

    async def _complained(self, typed: str, should: str | None = None) -> None:
        """The right label is asked for only where the file does not give it."""
        path, is_pair = typed_path(typed), len(core.opening.outline(self.audit).fields) > 1
        given: dict[str, Any] = {"errors": path} if path else {"texts": typed.split(" | ") if is_pair else [typed]}
        try:
            if typed.strip():
                self._state(should=should, **given)
        except core.briefing.NoLabel:
            await self._choose_label("What should the model say?", partial(self.call_later, self._complained, typed))
        except (core.DespurError, OSError) as error:
            self.despur.tell(self.despur.explained(error), "error")

    def action_mark(self, whole_set: bool = False) -> None:
        unjudged = [entry for entry in self._cause if entry.verdict is None or (whole_set and entry.in_set)]
        if not unjudged:
            raise core.InputError("There is no cause without a verdict." if self._cause else "No cause is known yet.")
        core.judging.record(self.audit, [term := (whole_set and unjudged[0].in_set) or unjudged[0].term], "spurious")
        self.despur.tell(f"Marked as spurious: {term}.")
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

    async def action_answer(self, has_label: bool) -> None:
        others = [name for name in core.opening.classes(self.audit) if name != self._label]
        if core.opening.has_several_labels(self.audit) or not (has_label or len(others) == 1):
            await self.action_label()
        else:
            self._give(self._label if has_label else others[0])

    async def action_label(self) -> None:
        if self._queue.upcoming:
            await self._choose_label("The row's label", self._give)

    def action_skip(self) -> None:
        self._give(None)

    def action_undo(self) -> None:
        undone = core.judging.undo(self.audit)
        if undone != ["1 label"]:
            self.despur.tell(f"Undid {core.display.listed(undone, 3)}." if undone else "There is nothing to undo.")
        self.catch_up()

    def action_move(self, way: int) -> None:
        if (dial := self._refit.dial) is None:
            raise core.InputError("The threshold needs at least five labelled production rows on each side.")
        self._threshold = dial.moved(dial.chosen if self._threshold is None else self._threshold, way)
        self._draw()

    def action_trade(self) -> None:
        """Accept the greater loss that would buy a fix, or take that back."""
        trade = self._refit.fix.trade if self._refit.fix else None
        if trade is None and self._tolerance is None:
            raise core.InputError("No greater loss would buy a fix.")
        self._tolerance = trade.goal.tolerance if trade else None
        self._refit = replace(self._refit, stamp=None)
        self._live.ask(core.fixing.FixRequest(tolerance=self._tolerance))
        self._draw()

    def action_reset(self) -> None:
        self._threshold = None
        self._draw()

    async def action_save(self) -> None:
        def save(path: str) -> None:
            if path:
                core.saving.require_new_folder(self.audit, Path(path))
                request = core.fixing.FixRequest(out=Path(path), threshold=self._threshold, tolerance=self._tolerance)
                self._live.ask(request)
                self.despur.tell(f"Saving in {path}/…")

        if not (fix := self._refit.fix):
            raise core.InputError("There is no fix to save yet.")
        heading = (
            "Save the fixed model in" if fix.outcome == "repair" else "This fix is not proved. Save it all the same in"
        )
        await ask_path(self.app, heading, save, str(core.fixing.usual_folder()))

    async def action_export(self) -> None:
        then = partial(self.despur.export, "Export", "export")
        await ask_path(self.app, "Export the labelled rows to", lambda path: then(path, "--labelled"), "labelled.csv")

    @property
    def _live(self) -> "core.live.LiveFix":
        if self._worker is None or not self._worker.is_alive:
            self._worker = core.live.LiveFix(
                self.state.folder, self.state.allowed, lambda news: self.post_message(Heard(news))
            )
        return self._worker

    @property
    def _cause(self) -> "list[core.fixing.Blamed]":
        return self._look.cause or (self._refit.fix.cause if self._refit.fix else [])

    def _state(self, **given: Any) -> None:
        """Files are read with the pairing of labels that the Trial screen has."""
        reading = core.auditing.ReadOptions(label_map=self.state.scoring.get("label-map"))
        core.briefing.state(self.audit, core.briefing.Statement(reading=reading, **given))
        self.catch_up()

    def _give(self, label: str | None) -> None:
        for record in self._queue.upcoming[:1]:
            core.labelling.label(self.audit, record, label)
            self.catch_up()

    async def _choose_label(self, heading: str, then: Any, chosen: tuple[str, ...] = ()) -> None:
        """Where a row can have several, each pick takes a label in or out, and the first line ends that."""
        names = core.opening.classes(self.audit)
        if not core.opening.has_several_labels(self.audit):
            await pick(self.app, heading, {name: name for name in names}, then)
            return

        def toggle(name: str) -> None:
            if name == _DONE:
                then(", ".join(chosen) or "none")
            else:
                self.call_later(self._choose_label, heading, then, tuple({*chosen} ^ {name}))

        choices = {_DONE: "Done" if chosen else "None of them"} | {
            name: f"[{' x'[name in chosen]}] {name}" for name in names
        }
        await pick(self.app, heading, choices, toggle)

    def _draw(self, effect: bool = True) -> None:
        """The chart is left alone where only a label was given, so that the key is answered at once."""
        fix, width, has_model = self._refit.fix, self.size.width - 2, core.opening.outline(self.audit).model is not None
        is_behind = has_model and self._refit.stamp != core.labelling.stamp(self.audit)
        self._status.say(fix_parts.status(self._queue, fix, is_behind, width))
        if fix:
            self._outcome.say(fix_parts.outcome(fix, is_behind, self.key_for))
        else:
            self._outcome.say(Text(self._next_step(has_model), "bold"))
        self._draw_complaint(width)
        self._draw_row(width)
        if effect:
            # The parts above have just changed height, and the chart must fit what they leave.
            self.call_after_refresh(self._draw_effect)

    def _next_step(self, has_model: bool) -> str:
        if not has_model:
            return f"There is no model to fix. Press {self.key_for('app.train')} to train one."
        if self._queue.complaints or self._queue.labelled:
            return "Trying a patch…"
        return f"Press {self.key_for('fix.complain')}, and type or paste a sentence that the model gets wrong."

    def _draw_complaint(self, width: int) -> None:
        parts = list(fix_parts.complaint(self._look, self._cause, self.despur.palette, width, self.key_for))
        waiting = "Loading the model…" if self._queue.complaints else "Its heat map and its cause will show here."
        self._complaint.border_title = "The complaint" if self._queue.complaints < 2 else "The latest complaint"
        self._complaint.say(Text("\n").join(parts) if parts else Text(waiting, "dim"))

    def _draw_row(self, width: int) -> None:
        queue, keys = (
            self._queue,
            [self.key_for(f"fix.{name}") for name in ("yes", "no", "skip", "production", "label")],
        )
        if not queue.upcoming:
            done = "Every row has a label or was skipped. " * bool(queue.labelled)
            self._row.border_title = "Production rows"
            self._row.say(
                Text(
                    f"{done}Press {keys[3]} to give "
                    f"{'more' if done else 'a sample of the text that the model meets in use'}. It needs no labels.",
                    "dim",
                )
            )
        else:
            texts, room = queue.upcoming[0][:-1], width * max(self._row.size.height - 1, 1) * 9 // 10
            question = f"Is it '{core.display.shortened(self._label, 30)}'?  {keys[0]} yes  {keys[1]} no"
            question = f"{keys[4]} gives its labels" if core.opening.has_several_labels(self.audit) else question
            shown = fix_parts.row(texts, self._look.upcoming.get(texts), self.despur.palette, room)
            self._row.border_title = "A production row, drawn at random"
            self._row.say(
                Text.assemble(
                    core.report.plain(f"{question}  {keys[2]} skip", "cyan"), (f"  {queue.left:,} left\n", "dim"), shown
                )
            )
        if self._had_rows != (has_rows := bool(queue.upcoming)):
            self._had_rows = has_rows
            self.query_one(KeyBar).refresh()

    def _draw_effect(self) -> None:
        refit, height = self._refit, self._effect.size.height
        self._effect.border_title = "The effect"
        if refit.fix and refit.dial and self._threshold is not None:
            self._effect.say(fix_parts.dial(refit.dial, self._threshold, refit.fix.goal.label, height, self.key_for))
        elif refit.fix and refit.curve:
            self._effect.say(core.report.Plot(core.report.goal_chart(refit.fix, refit.curve), height + 1))
        else:
            notes = refit.fix.notes[:1] if refit.fix else []
            self._effect.say(
                Group(
                    *map(core.report.plain, notes),
                    Text("From 20 labelled rows on, a curve here shows when more stop helping.", "dim"),
                )
            )
