"""A trial's progress, and its arms side by side."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult

from despur import core

from .. import keymap
from ..widgets.panes import Pane, Words, progress_line
from .base import BaseScreen
from .candidates import go_to_candidates
from .dialogs import ask, ask_path, pick

_QUESTIONS = {
    "eval": "A further labelled file to score on; leave it empty for none",
    "production": "Labelled production rows; leave it empty for none",
    "add": "Labelled rows of your own to train on; leave it empty for none",
    "label-map": "The corpus's labels as the files call them, as in 1=hateful,0=other",
    "by": "A column to slice the figures by; leave it empty for none",
}
_FILES = ("eval", "production", "add")


class TrialScreen(BaseScreen):
    SCOPES = ("trial",)
    BINDINGS: ClassVar = keymap.bindings(*SCOPES)

    def __init__(self) -> None:
        super().__init__()
        self._progress, self._pane = Words("progress"), Pane()
        self._given = Words("given")
        self._chosen: core.trials.Trial | None = None
        """A round that the user picked, which may be exported though it is out of date."""

    def body(self) -> ComposeResult:
        yield from (self._progress, self._given, self._pane)

    def audit_changed(self) -> None:
        self._show(core.trials.last_round(self.audit))
        self._say_given()

    def verdicts_changed(self) -> None:
        self._show(core.trials.last_round(self.audit))

    def jobs_changed(self) -> None:
        job = self._job
        self._progress.display = job is not None and job.state in ("running", "failed")
        if core.trials.last_round(self.audit) is None:
            self._show(None)
        if job:
            self._progress.say(
                progress_line(job)
                if job.state == "running"
                else core.report.plain(f"The last trial {self.despur.reworded(job.outcome)}", "bold red")
            )

    def action_start(self) -> None:
        self.state.start_trial()
        self.catch_up()

    async def action_give(self, flag: str) -> None:
        asking = ask_path if flag in _FILES else ask
        await asking(self.app, _QUESTIONS[flag], partial(self._give, flag), self.state.scoring.get(flag, ""))

    async def action_positive(self) -> None:
        labels = {name: name for name in core.opening.classes(self.audit)}
        current = self.state.scoring.get("positive")
        await pick(self.app, "Recall and false alarms of", labels, partial(self._give, "positive"), current)

    async def action_score(self) -> None:
        def start(path: str) -> None:
            options = [f"--{flag}={value}" for flag, value in self.state.scoring.items() if flag not in _FILES]
            self.despur.export("Score", "score", path, *options, *self.state.permissions)
            self.app.call_later(self.despur.action_go, "jobs" if path else "trial")

        await ask_path(self.app, "The file to score, with or without labels", start)

    def _give(self, flag: str, value: str) -> None:
        if value and flag in _FILES and not Path(value).exists():
            raise core.InputError(f"There is no file {value}. Check the path.")
        self.state.scoring = {name: own for name, own in (self.state.scoring | {flag: value.strip()}).items() if own}
        self._say_given()

    def _say_given(self) -> None:
        given = [
            f"{flag.replace('-', ' ')}: {Path(own).name if flag in _FILES else own}"
            for flag, own in self.state.scoring.items()
        ]
        self._given.display = bool(given)
        self._given.say(
            core.report.plain(f"For the next trial ({self.key_for('trial.start')}), {'; '.join(given)}", "cyan")
        )

    def action_cancel(self) -> None:
        if self._job is None:
            raise core.InputError("No trial is running.")
        self.state.jobs.cancel(self._job.id)

    async def action_next_round(self) -> None:
        (await go_to_candidates(self.despur)).start_round()

    async def action_export(self) -> None:
        number = self._chosen.round if self._chosen else None
        remedy = core.repairing.chosen_treatment(self.audit, core.trials.TrialRequest(), number)[0].remedy
        options = ["--as-input", *[f"--round={number}"] * bool(number)]
        await ask(
            self.app,
            f"Export the rows, repaired by {remedy}, to",
            lambda path: self.despur.export("Export", "export", path, *options),
            core.exporting.usual_name(self.audit),
        )

    async def action_save(self) -> None:
        await ask(
            self.app,
            "Save the model in the folder",
            lambda path: self.despur.export("Save", "save", path, *self.state.permissions),
            "model",
        )

    async def action_history(self) -> None:
        rounds = {trial.round: trial for trial in reversed(core.trials.rounds(self.audit))}
        choices = {
            number: f"{number}  {trial.recommended or trial.outcome} for {core.display.listed(trial.terms, 5)}"
            for number, trial in rounds.items()
        }
        await pick(self.app, "Round", choices, lambda number: self._show(rounds[number], chosen=True))

    @property
    def _job(self) -> "core.background.Job | None":
        return next((job for job in self.state.known_jobs if job.command[0] == "trial"), None)

    def _show(self, trial: "core.trials.Trial | None", chosen: bool = False) -> None:
        self._chosen = trial if chosen else None
        self._pane.show(self._parts(trial))
        self._pane.scroll_home(animate=False)

    def _parts(self, trial: "core.trials.Trial | None") -> Iterator[Any]:
        if trial is None:
            advice = f"Mark terms as spurious, then press {self.key_for('trial.start')}."
            if self._job and self._job.state == "running":
                advice = "It goes on if you leave this screen, quit, or lose the connection."
            yield Text(f"A trial retrains with each remedy and compares the results. {advice}", "dim")
            return
        yield from (*core.report.answer(core.report.trial_opening(trial)), "", core.report.verdict_table(trial))
        if trial == core.trials.last_round(self.audit) and (risers := core.scanning.risers(self.audit)):
            yield core.report.plain(
                f"Taking the shortcut's place: {core.display.listed(risers)}. "
                f"Press {self.key_for('trial.next_round')} to judge them."
            )
        yield from (f"{entry['name']} was left out. {entry['reason']}" for entry in trial.left_out)
        yield from ("", Text("In detail", "bold"), *core.report.conclusion(trial))
        for sheet in [
            *core.report.trial_sheets(trial),
            *core.report.turn_sheet(trial, core.trials.turned_rows(self.audit, trial)),
            *core.report.trial_details(trial),
            core.report.history_sheet(core.trials.rounds(self.audit)),
        ]:
            yield from ("", sheet)
        yield from trial.warnings
