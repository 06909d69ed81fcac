"""The view of `despur trial`."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

from despur.cli.options import Cluster, Details
from despur.cli.session import Answer, Session
from despur.cli.views import next_step, spaced
from despur.core.commands.export.repaired import usual_name
from despur.core.commands.history import turned_rows
from despur.core.commands.scan.ranking import risers
from despur.core.commands.trial.command import TrialCost, estimate, is_costly, run_trial
from despur.core.commands.trial.request import TrialRequest
from despur.core.display import listed
from despur.core.repair.trial.results import Trial, TurnedRow
from despur.core.report.terminal import answer_texts, trial_conclusion
from despur.core.report.trial_answer import trial_opening, verdict_table
from despur.core.report.trial_figures import changed_rows_sheets, trial_details, trial_sheets
from despur.core.report.trial_summary import trial_json

_WORTH_ASKING_SECONDS = 600


def run(session: Session, request: TrialRequest, details: Details = False, cluster: Cluster = None) -> Answer:
    """Run the trial, and show which remedy it recommends. A long one is announced first."""
    project = session.open(request, cluster)
    if request.estimate:
        cost = estimate(project, request)
        return Answer(asdict(cost), lambda: [str(cost)])
    if is_costly(project, request) and not (request.choose_with_cnn or cluster):
        request = replace(request, choose_with_cnn=_offer_cnn(session, request, estimate(project, request)))
    trial = run_trial(project, request)

    def view() -> Iterator[Any]:
        yield from trial_view(trial, turned_rows(project, trial), details)
        if terms := risers(project):
            yield f"Words that took the shortcut's place, and now lead despur scan: {listed(terms, 3)}."
        command, purpose = _what_next(trial, usual_name(project))
        yield from next_step(session.command(command), purpose)

    return Answer(trial_json(trial), view)


def trial_view(trial: Trial, turned: Sequence[tuple[TurnedRow, str]] = (), details: bool = False) -> Iterator[Any]:
    """Give a trial's verdict and its remedies. The details have every measure, and rows whose prediction changed."""
    yield from answer_texts(trial_opening(trial))
    yield from spaced([verdict_table(trial)])
    for remedy in trial.left_out:
        yield f"{remedy['name']} was left out. {remedy['reason']}"
    if details:
        yield ""
        yield from trial_conclusion(trial)
        yield from spaced([*trial_sheets(trial), *changed_rows_sheets(trial, turned), *trial_details(trial)])


def _offer_cnn(session: Session, request: TrialRequest, cost: TrialCost) -> bool:
    """Say what the trial costs, and return whether the user would rather choose the remedy with the CNN."""
    if len(request.remedies) == 1:
        session.progress.say(str(cost))
        return False
    session.progress.say(f"{cost} --choose-with-cnn would fine-tune only the original and the CNN's best remedy.")
    return cost.seconds > _WORTH_ASKING_SECONDS and session.can_ask and session.asks("Choose with the CNN?")


def _what_next(trial: Trial, export_name: str) -> tuple[str, str]:
    """Return the command to run next, and its purpose."""
    if trial.recommended != trial.exportable:
        return "save FOLDER", "save the repaired model"
    if trial.recommended:
        return f"export {shlex.quote(export_name)} --as-input", "write the repaired training rows"
    if trial.outcome == "undecided" and not any(file.choosing for file in trial.files):
        return "trial --production FILE", "let labelled production rows choose"
    return f"history {trial.round} --details", "see every measure"
