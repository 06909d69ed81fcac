"""The Trial screen: a trial's progress, and its arms side by side."""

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
from despur.core.commands.scan.ranking import risers
from despur.core.commands.score import ScoreRequest
from despur.core.commands.trial.request import TrialRequest
from despur.core.display import listed
from despur.core.errors import InputError
from despur.core.repair.trial.results import Trial
from despur.core.report.terminal import answer_texts, plain, trial_conclusion
from despur.core.report.trial_answer import trial_opening, verdict_table
from despur.core.report.trial_figures import changed_rows_sheets, history_sheet, trial_details, trial_sheets
from despur.core.workspace.jobs import Job
from despur.tui import keymap
from despur.tui.widgets.panes import Pane, PlainText, progress_line

from .base import BaseScreen
from .candidates import go_to_candidates
from .dialogs import ask, ask_path, choices_of, pick

# The heading of the prompt for each option of the next trial, by its field in `TrialRequest`.
_OPTION_PROMPTS = {
    "evaluate": "A further labelled file to score on; leave it empty for none",
    "production": "Labelled production rows; leave it empty for none",
    "add": "Labelled rows of your own to train on; leave it empty for none",
    "label_map": "The corpus's labels as the files call them, as in 1=hateful,0=other",
    "by": "A column to slice the figures by; leave it empty for none",
}
_FILE_OPTIONS = ("evaluate", "production", "add")


class TrialScreen(BaseScreen):
    """Starts trials, shows the result of one, and exports or saves what it recommends."""

    SCOPES = ("trial",)
    BINDINGS: ClassVar = keymap.bindings(*SCOPES)

    def __init__(self) -> None:
        super().__init__()
        self._progress = PlainText("progress")
        self._pane = Pane()
        self._options_text = PlainText("given")
        self._picked_trial: Trial | None = None
        """A round that the user picked, which may be exported though it is out of date."""

    def body(self) -> ComposeResult:
        """Yield the progress, the options of the next trial, and the pane of results."""
        yield from (self._progress, self._options_text, self._pane)

    def audit_changed(self) -> None:
        """Show the last round, which may be new."""
        self._show_trial(last_round(self.project))
        self._draw_options()

    def verdicts_changed(self) -> None:
        """Show the last round, which the verdicts may have put out of date."""
        self._show_trial(last_round(self.project))

    def jobs_changed(self) -> None:
        """Show the progress of a running trial, or why the last one failed."""
        job = self._last_trial_job
        self._progress.display = job is not None and job.state in ("running", "failed")
        if last_round(self.project) is None:
            # The advice that stands in for a result depends on whether a trial runs.
            self._show_trial(None)
        if job is None:
            return
        if job.state == "running":
            self._progress.show(progress_line(job))
        else:
            self._progress.show(plain(f"The last trial {job.outcome(self.host.wording)}", "bold red"))

    def action_start(self) -> None:
        """Start a trial as a job."""
        self.state.start_trial()
        self.catch_up()

    async def action_give(self, option: str) -> None:
        """Ask for the value of an option of the next trial."""
        open_prompt = ask_path if option in _FILE_OPTIONS else ask
        current = self.state.scoring.get(option, "")
        await open_prompt(self.app, _OPTION_PROMPTS[option], partial(self._set_option, option), current)

    async def action_positive(self) -> None:
        """Ask which label is the positive one, for recall and false alarms."""
        labels = choices_of(self.project.classes)
        current = self.state.scoring.get("positive")
        await pick(self.app, "Recall and false alarms of", labels, partial(self._set_option, "positive"), current)

    async def action_score(self) -> None:
        """Ask for a file, and score the model and its repair on it. The result is in the job's log."""

        def request_for(path: Path) -> ScoreRequest:
            options = {name: value for name, value in self.state.scoring.items() if name not in _FILE_OPTIONS}
            return ScoreRequest.of(path=path, models=self.state.allowed_python_models, **options)

        start = self.host.job_on_path("Score", request_for)

        def start_and_follow(typed: str) -> None:
            start(typed)
            self.app.call_later(self.host.action_go, "jobs" if typed else "trial")

        await ask_path(self.app, "The file to score, with or without labels", start_and_follow)

    def action_cancel(self) -> None:
        """Cancel the running trial."""
        job = self._last_trial_job
        if job is None:
            raise InputError("No trial is running.")
        self.state.jobs.cancel(job.id)

    async def action_next_round(self) -> None:
        """Go to the candidates, to judge what took the shortcut's place."""
        candidates_screen = await go_to_candidates(self.host)
        candidates_screen.start_round()

    async def action_export(self) -> None:
        """Ask for a path, and export the rows as the remedy that the shown round recommends repairs them."""
        round_number = self._picked_trial.round if self._picked_trial else None
        treatment = chosen_treatment(self.project, TrialRequest(), round_number)[0]
        start = self.host.job_on_path("Export", lambda path: ExportRequest(out=path, as_input=True, round=round_number))
        await ask(self.app, f"Export the rows, repaired by {treatment.remedy}, to", start, usual_name(self.project))

    async def action_save(self) -> None:
        """Ask for a folder, and save the recommended model there."""
        models = self.state.allowed_python_models
        start = self.host.job_on_path("Save", lambda path: SaveRequest(folder=path, models=models))
        await ask(self.app, "Save the model in the folder", start, "model")

    async def action_history(self) -> None:
        """Ask which round to show."""
        trials = {trial.round: trial for trial in reversed(trials_of(self.project))}
        choices = {
            number: f"{number}  {trial.recommended or trial.outcome} for {listed(trial.terms, 5)}"
            for number, trial in trials.items()
        }
        await pick(self.app, "Round", choices, lambda number: self._show_trial(trials[number], is_picked=True))

    @property
    def _last_trial_job(self) -> Job | None:
        return next((job for job in self.state.known_jobs if job.command[0] == TrialRequest.COMMAND), None)

    def _set_option(self, option: str, value: str) -> None:
        """Keep the value of an option for the next trial. An empty one drops the option."""
        if value and option in _FILE_OPTIONS and not Path(value).exists():
            raise InputError(f"There is no file {value}. Check the path.")
        if value.strip():
            self.state.scoring[option] = value.strip()
        else:
            self.state.scoring.pop(option, None)
        self._draw_options()

    def _draw_options(self) -> None:
        """List the options that are set for the next trial, if there are any."""
        settings = []
        for option, value in self.state.scoring.items():
            short_value = Path(value).name if option in _FILE_OPTIONS else value
            settings.append(f"{option.replace('_', ' ')}: {short_value}")
        self._options_text.display = bool(settings)
        words = f"For the next trial ({self.key_for('trial.start')}), {'; '.join(settings)}"
        self._options_text.show(plain(words, "cyan"))

    def _show_trial(self, trial: Trial | None, is_picked: bool = False) -> None:
        """Show a round from its top, or say what a trial is if there has been none."""
        self._picked_trial = trial if is_picked else None
        if trial is None:
            self._pane.show([self._introduction()])
        else:
            self._pane.show([*self._summary_parts(trial), *self._detail_parts(trial)])
        self._pane.scroll_home(animate=False)

    def _introduction(self) -> Text:
        """Say what a trial is, and how to start one or that the running one needs no watching."""
        job = self._last_trial_job
        if job and job.state == "running":
            advice = "It goes on if you leave this screen, quit, or lose the connection."
        else:
            advice = f"Mark terms as spurious, then press {self.key_for('trial.start')}."
        return Text(f"A trial retrains with each remedy and compares the results. {advice}", "dim")

    def _summary_parts(self, trial: Trial) -> Iterator[Any]:
        """Yield the outcome, the table of remedies, what took the shortcut's place, and what was left out."""
        yield from answer_texts(trial_opening(trial))
        yield ""
        yield verdict_table(trial)
        rising_terms = risers(self.project) if trial == last_round(self.project) else []
        if rising_terms:
            yield plain(
                f"Taking the shortcut's place: {listed(rising_terms)}. "
                f"Press {self.key_for('trial.next_round')} to judge them."
            )
        for remedy in trial.left_out:
            yield f"{remedy['name']} was left out. {remedy['reason']}"

    def _detail_parts(self, trial: Trial) -> Iterator[Any]:
        """Yield the full conclusion, every table of the round, the history of rounds, and the warnings."""
        yield ""
        yield Text("In detail", "bold")
        yield from trial_conclusion(trial)
        sheets = [
            *trial_sheets(trial),
            *changed_rows_sheets(trial, turned_rows(self.project, trial)),
            *trial_details(trial),
            history_sheet(trials_of(self.project)),
        ]
        for sheet in sheets:
            yield ""
            yield sheet
        yield from trial.warnings
