"""A trial's progress, and its arms side by side."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult

from despur.core.commands.export.choice import chosen_treatment
from despur.core.commands.export.repaired import usual_name
from despur.core.commands.export.request import ExportRequest
from despur.core.commands.history import last_round, trials_of, turned_rows
from despur.core.commands.save import SaveRequest
from despur.core.commands.scan.ranking import risers as scanning_risers
from despur.core.commands.score import ScoreRequest
from despur.core.commands.trial.request import TrialRequest
from despur.core.display import listed
from despur.core.errors import InputError
from despur.core.repair.trial.results import Trial
from despur.core.report.terminal import answer, conclusion, plain
from despur.core.report.trial_answer import trial_opening, verdict_table
from despur.core.report.trial_figures import history_sheet, trial_details, trial_sheets, turn_sheet
from despur.core.workspace.jobs import Job
from despur.tui import keymap
from despur.tui.widgets.panes import Pane, PlainText, progress_line

from .base import BaseScreen
from .candidates import go_to_candidates
from .dialogs import ask, ask_path, pick

_QUESTIONS = {
    "evaluate": "A further labelled file to score on; leave it empty for none",
    "production": "Labelled production rows; leave it empty for none",
    "add": "Labelled rows of your own to train on; leave it empty for none",
    "label_map": "The corpus's labels as the files call them, as in 1=hateful,0=other",
    "by": "A column to slice the figures by; leave it empty for none",
}
_FILES = ("evaluate", "production", "add")


class TrialScreen(BaseScreen):
    SCOPES = ("trial",)
    BINDINGS: ClassVar = keymap.bindings(*SCOPES)

    def __init__(self) -> None:
        super().__init__()
        self._progress, self._pane = PlainText("progress"), Pane()
        self._given = PlainText("given")
        self._chosen: Trial | None = None
        """A round that the user picked, which may be exported though it is out of date."""

    def body(self) -> ComposeResult:
        yield from (self._progress, self._given, self._pane)

    def audit_changed(self) -> None:
        self._show(last_round(self.project))
        self._say_given()

    def verdicts_changed(self) -> None:
        self._show(last_round(self.project))

    def jobs_changed(self) -> None:
        job = self._job
        self._progress.display = job is not None and job.state in ("running", "failed")
        if last_round(self.project) is None:
            self._show(None)
        if job:
            self._progress.say(
                progress_line(job)
                if job.state == "running"
                else plain(f"The last trial {job.outcome(self.despur.wording)}", "bold red")
            )

    def action_start(self) -> None:
        self.state.start_trial()
        self.catch_up()

    async def action_give(self, option: str) -> None:
        asking = ask_path if option in _FILES else ask
        await asking(self.app, _QUESTIONS[option], partial(self._give, option), self.state.scoring.get(option, ""))

    async def action_positive(self) -> None:
        labels = {name: name for name in self.project.classes}
        current = self.state.scoring.get("positive")
        await pick(self.app, "Recall and false alarms of", labels, partial(self._give, "positive"), current)

    async def action_score(self) -> None:
        def start(path: str) -> None:
            options = {name: value for name, value in self.state.scoring.items() if name not in _FILES}
            models = self.state.permissions
            self.despur.start_on_path("Score", lambda file: ScoreRequest.of(path=file, models=models, **options), path)
            self.app.call_later(self.despur.action_go, "jobs" if path else "trial")

        await ask_path(self.app, "The file to score, with or without labels", start)

    def _give(self, option: str, value: str) -> None:
        if value and option in _FILES and not Path(value).exists():
            raise InputError(f"There is no file {value}. Check the path.")
        self.state.scoring = {name: own for name, own in (self.state.scoring | {option: value.strip()}).items() if own}
        self._say_given()

    def _say_given(self) -> None:
        given = [
            f"{option.replace('_', ' ')}: {Path(own).name if option in _FILES else own}"
            for option, own in self.state.scoring.items()
        ]
        self._given.display = bool(given)
        self._given.say(plain(f"For the next trial ({self.key_for('trial.start')}), {'; '.join(given)}", "cyan"))

    def action_cancel(self) -> None:
        if self._job is None:
            raise InputError("No trial is running.")
        self.state.jobs.cancel(self._job.id)

    async def action_next_round(self) -> None:
        (await go_to_candidates(self.despur)).start_round()

    async def action_export(self) -> None:
        number = self._chosen.round if self._chosen else None
        remedy = chosen_treatment(self.project, TrialRequest(), number)[0].remedy
        await ask(
            self.app,
            f"Export the rows, repaired by {remedy}, to",
            partial(
                self.despur.start_on_path, "Export", lambda path: ExportRequest(out=path, as_input=True, round=number)
            ),
            usual_name(self.project),
        )

    async def action_save(self) -> None:
        await ask(
            self.app,
            "Save the model in the folder",
            partial(
                self.despur.start_on_path, "Save", lambda path: SaveRequest(folder=path, models=self.state.permissions)
            ),
            "model",
        )

    async def action_history(self) -> None:
        rounds = {trial.round: trial for trial in reversed(trials_of(self.project))}
        choices = {
            number: f"{number}  {trial.recommended or trial.outcome} for {listed(trial.terms, 5)}"
            for number, trial in rounds.items()
        }
        await pick(self.app, "Round", choices, lambda number: self._show(rounds[number], chosen=True))

    @property
    def _job(self) -> "Job | None":
        return next((job for job in self.state.known_jobs if job.command[0] == "trial"), None)

    def _show(self, trial: "Trial | None", chosen: bool = False) -> None:
        self._chosen = trial if chosen else None
        self._pane.show(self._parts(trial))
        self._pane.scroll_home(animate=False)

    def _parts(self, trial: "Trial | None") -> Iterator[Any]:
        if trial is None:
            advice = f"Mark terms as spurious, then press {self.key_for('trial.start')}."
            if self._job and self._job.state == "running":
                advice = "It goes on if you leave this screen, quit, or lose the connection."
            yield Text(f"A trial retrains with each remedy and compares the results. {advice}", "dim")
            return
        yield from (*answer(trial_opening(trial)), "", verdict_table(trial))
        if trial == last_round(self.project) and (risers := scanning_risers(self.project)):
            yield plain(
                f"Taking the shortcut's place: {listed(risers)}. "
                f"Press {self.key_for('trial.next_round')} to judge them."
            )
        yield from (f"{entry['name']} was left out. {entry['reason']}" for entry in trial.left_out)
        yield from ("", Text("In detail", "bold"), *conclusion(trial))
        for sheet in [
            *trial_sheets(trial),
            *turn_sheet(trial, turned_rows(self.project, trial)),
            *trial_details(trial),
            history_sheet(trials_of(self.project)),
        ]:
            yield from ("", sheet)
        yield from trial.warnings
